"""What the tests of hidden and tokenized columns in databases share."""

import datetime as dt
from decimal import Decimal

import pandas as pd

from tests.support.sql_tables import plain_sql, table_names

PROTECTED = {
    "encrypt": ["salary"],
    "hide": ["name", "born", "rate"],
    "tokenize": {"emp": "person", "dept": "dept", "hired": "hired"},
    "order_index": ["salary", "born", "hired"],
}


def people():
    return pd.DataFrame(
        {
            "id": [1, 2, 3, 4],
            "emp": [700101, 700102, 700103, 700104],
            "name": pd.Series(["Zoë Quill", "O'Varga", None, "Wexford"], dtype=object),
            "dept": pd.Categorical(
                ["logistics", "research", "logistics", None], ["research", "logistics", "spare"]
            ),
            "born": [dt.date(1969, 12, 31), dt.date(1990, 5, 17), None, dt.date(1984, 2, 29)],
            "hired": pd.to_datetime(["2020-01-31 08:30", "2021-06-01 00:00", None, None]),
            "rate": [Decimal("0.80"), Decimal("1.00"), None, Decimal("0.25")],
            "salary": [5000.25, 6100.5, None, 7200.75],
        }
    )


def stored_blobs(url):
    """Every token, order code, ciphertext and block in the live tables."""
    rows = (row for name in table_names(url) for row in plain_sql(url, f"SELECT * FROM {name}"))
    return {cell for row in rows for cell in row if isinstance(cell, bytes)}
