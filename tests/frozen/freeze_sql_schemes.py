"""Writes SQL blobs and tables under each scheme's frozen key into a new folder, such as v1/sql.

Samples are never made again: they stand for the databases that users hold.
"""

from decimal import Decimal
from pathlib import Path

import pandas as pd

import hecache as he
from hecache import _core

FOLDER = Path(__file__).with_name("v1")
KEYS = {
    "bgv": "secret.key",
    "ckks": "ckks/secret.key",
    "paillier": "paillier/secret.key",
    "fahe1": "fahe/fahe1-secret.key",
    "fahe2": "fahe/fahe2-secret.key",
}


def main():
    folder = FOLDER / "sql"
    folder.mkdir()
    keys = {name: he.load_key(FOLDER / path) for name, path in KEYS.items()}
    numbers = {name: 1 - 3 * key.encrypt(Decimal("19.99")) for name, key in keys.items()}
    numbers["ckks-float"] = keys["ckks"].encrypt(1 / 3)
    numbers["paillier-sum"] = pd.Series([5, -8, 2**40]).he.encrypt(keys["paillier"]).sum()
    blobs = {name: he.sql.to_blob(number) for name, number in numbers.items()}
    # The scheme tag is 0: -7/4, as a float, with no term.
    blobs["keyless"] = _core.write_blob(None, 2, 1, 4, -7, [])
    for name, blob in blobs.items():
        (folder / f"{name}.blob").write_bytes(blob)

    # Tables refuse CKKS, and freeze_tables.py has BGV.
    prices = pd.DataFrame({"id": [1, 2, 3], "price": [19.99, None, -0.5]})
    for name in ("paillier", "fahe2"):
        with he.sql.connect(f"sqlite:///{folder}/tables.sqlite", keys[name]) as db:
            db.write(name, prices, encrypt="price", decimals=2, order_index="price")


if __name__ == "__main__":
    main()
