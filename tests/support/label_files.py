"""A small table with every kind of protected column, for the tests of files."""

import datetime
from decimal import Decimal

import pandas as pd

PROTECTION = {
    "columns": ["pay"],
    "hide": ["name", "born", "grade"],
    "tokenize": {"dept": "dept", "id": "employee", "site": "site"},
}


def staff():
    """Also the plaintext of the frozen samples in v2/parquet-labels."""
    return pd.DataFrame(
        {
            "name": pd.array(
                ["Ada Lovelace", None, "Émile Borel", "", "Grace Hopper", "x" * 300],
                "string[pyarrow]",
            ),
            "born": [datetime.date(1980 + n, 2, 28) if n != 2 else None for n in range(6)],
            "grade": pd.Categorical.from_codes([0, 1, 0, -1, 1, 1], [30, 20, 10], ordered=True),
            "dept": pd.array(
                ["operations", "laboratory", None, "operations", "treasury", "operations"],
                "string[pyarrow]",
            ),
            "id": [1001, 1002, 1003, 1004, 1005, 1001],
            "site": pd.Categorical.from_codes([1, 1, 0, 0, -1, 1], [7, 5, 6], ordered=True),
            "age": [31, 45, 28, 52, 39, 60],
            "pay": [Decimal(each) for each in ("1.25", "2.50", "0.00", "8.00", "0.75", "9.10")],
        }
    )
