"""Writes the sample of an SQL table with products. A sample that exists is never written again.

Run it as `python -m tests.frozen.freeze_sql_products`.
"""

import pandas as pd

import hecache as he
from tests.support.frozen import FOLDER

if __name__ == "__main__":
    path, key = FOLDER.parent / "v2" / "products.sqlite", he.load_key(FOLDER / "secret.key")
    path.touch(exist_ok=False)
    frame = pd.DataFrame({"id": [1, 2, 3], "price": [2.5, -4, None], "units": [3, 5, 7]})
    with he.sql.connect(f"sqlite:///{path}", key) as db:
        db.write("sales", frame, encrypt=["price", "units"], products=[("price", "price", "units")])
