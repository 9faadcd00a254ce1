"""Writes the sample of an encrypted SQL table. A sample that exists is never written again."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import pandas as pd

import hecache as he

FOLDER = Path(__file__).with_name("v2")

if __name__ == "__main__":
    path, key = FOLDER / "tables.sqlite", he.load_key(FOLDER.parent / "v1" / "secret.key")
    path.touch(exist_ok=False)
    staff = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "dept": pd.Categorical(["ops", "dev", None]),
            "hired": [dt.date(2020, 1, 31), dt.date(2021, 6, 1), None],
            "seen": pd.to_datetime(["2024-02-29 12:00:00.5", None, None]),
            "fte": [Decimal("0.80"), Decimal("1.00"), None],
            "active": [True, True, False],
            "salary": [5000.25, 6100.5, None],
            "bonus": [7, 8, -(2**40)],
        }
    )
    with he.sql.connect(f"sqlite:///{path}", key) as db:
        db.write(
            "staff",
            staff,
            encrypt=["salary", "bonus"],
            decimals={"salary": 2},
            bound={"salary": 10**6},
            variance=["salary"],
            order_index=["salary"],
        )
        db.execute("UPDATE staff SET salary = salary + 100 WHERE id = 1")
        db.execute("DELETE FROM staff WHERE id = 2")
        db.execute("INSERT INTO staff VALUES (4, 'new', NULL, '2025-01-01', 1, TRUE, -0.5, NULL)")
