"""A small table with a column of each kind that can be hidden or tokenized, and nulls in all."""

import datetime as dt
from decimal import Decimal

import pandas as pd

# The table is stored three times: clear, with every one of these tokenized, and with them hidden.
LABELS = ["emp", "boss", "dept", "name", "hired", "seen", "fte", "bonus", "active"]
DOMAINS = {name: name for name in LABELS} | {"boss": "emp"}


def table():
    day, moment = dt.date.fromisoformat, pd.Timestamp
    rows = [
        (1, None, "ops", "Ann Lee", day("2019-01-31"), moment("2024-01-31 09:30"), 1.0, "10.50"),
        (2, 1, "ops", "bob", day("2020-02-29"), moment("2024-02-01"), 0.5, "0.25"),
        (3, 1, "lab", "Çelik_ß", day("2020-12-01"), None, 0.75, None),
        (4, 3, "Ops", " dee ", None, moment("2023-12-31 23:59:59"), None, "-3.00"),
        (5, 3, None, None, day("2020-02-29"), moment("2024-01-31 09:30"), 1.0, "10.50"),
        (6, 9, "lab", "", day("2023-07-04"), moment("2021-06-15 12:00"), 0.25, "7.00"),
        (70, 6, "ops ", "Ann 100%", day("2019-01-01"), moment("2024-03-10 01:02:03"), 0.5, "1.00"),
    ]
    frame = pd.DataFrame(rows, columns=LABELS[:-1])
    return frame.astype({"boss": "Int64", "dept": "string", "name": "string"}).assign(
        bonus=[None if pd.isna(each) else Decimal(each) for each in frame.bonus],
        active=pd.array([True, False, True, None, True, False, True]),
        id=range(len(frame)),
        site=["ops", "north", "lab", "south", "north", "lab", "north"],
        salary=pd.array([5000, 4200, 6100, 3900, None, 4200, 7000]),
    )


def write(store, *, order_index=False):
    options = {"order_index": ["hired", "seen"]} if order_index else {}
    store.write("clear", table(), [])
    store.write("tokens", table(), ["salary"], tokenize=DOMAINS)
    store.write("hidden", table(), ["salary"], hide=LABELS)
    if order_index:
        store.write("indexed", table(), ["salary"], hide=["seen"], tokenize=["hired"], **options)
