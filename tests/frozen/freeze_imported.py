"""Writes hecache's own form of the keys in openfhe-1.6/, and of values under them, into v1/openfhe.

Samples are never made again: they stand for the files that users hold. Their keys protect nothing.
"""

import pickle
from pathlib import Path

import pandas as pd

import hecache as he

SOURCE = Path(__file__).with_name("openfhe-1.6")
# Under CKKS, only integers and decimals have a divisor.
TABLES = {
    "bgv": {"price": [1.15, None, -19.99]},
    "ckks": {"dose": [1 / 3, -2.5, 100.0], "count": [7, -8, 0]},
}


def main():
    folder = Path(__file__).with_name("v1") / "openfhe"
    folder.mkdir()
    for name, columns in TABLES.items():
        context, public, secret, ciphertext = (
            (SOURCE / f"{name}-{kind}.bin").read_bytes()
            for kind in ("context", "public", "secret", "ciphertext")
        )
        he.openfhe.import_key(context, secret).save(folder / f"{name}-secret.key")
        key = he.openfhe.import_key(context, public)
        key.save(folder / f"{name}-public.key")
        pd.DataFrame(columns).he.encrypt(key).he.to_parquet(folder / f"{name}-table.parquet")
        # A ciphertext that OpenFHE made is stored with other fields than one that hecache made.
        number = he.openfhe.from_ciphertexts(ciphertext, key, rows=1)[0]
        (folder / f"{name}-number.pickle").write_bytes(pickle.dumps(number, protocol=4))


if __name__ == "__main__":
    main()
