"""A small payroll with every kind of column, for the tests of hidden columns and tokens."""

import numpy as np
import pandas as pd

DEPARTMENTS = ["ops", "sales", "law", "r&d"]


def payroll(rows=24, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "dept": random.choice(DEPARTMENTS, rows),
            "emp": random.integers(100, 100 + max(rows // 2, 1), rows),
            "name": [f"person {n}" for n in range(rows)],
            "year": random.integers(2020, 2023, rows),
            "pay": random.integers(1, 10**6, rows),
        }
    )
    frame.loc[3::11, "dept"] = np.nan
    frame.loc[5::7, "name"] = np.nan
    return frame


def protect(frame, key):
    return frame.he.encrypt(key, columns=["pay"], hide=["name"], tokenize=["dept", "emp"])
