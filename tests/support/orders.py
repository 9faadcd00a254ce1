"""A table with every kind of protection, and with products."""

import pandas as pd

ORDERS = pd.DataFrame(
    {
        "buyer": ["Ana", "Bo", "Cy", "Di", "Ed"],
        "shop": ["north", "south", "north", "south", "north"],
        "price": [2.5, -4, None, 8.25, 1],
        "units": [3, 5, 7, 1, 16],
    }
)
WHOLE_ORDERS = {"hide": "buyer", "tokenize": "shop", "products": [("price", "units")]}


def require_orders(table, key):
    """`table` also has the column `share`, of each row's units."""
    revenue = (table.price * table.units).groupby(table.shop).sum()
    assert revenue.he.decrypt(key).to_dict() == {"north": 23.5, "south": -11.75}
    plain = table.he.decrypt(key)
    assert plain.buyer.tolist() == ORDERS.buyer.tolist()
    assert plain.share.tolist() == (ORDERS.units / 32).tolist()
