"""Writes samples of CKKS's present format into a new folder beside this file, such as v1/ckks.

Samples are never made again: they stand for the files that users hold. Their key protects nothing.
"""

import math
import pickle
from decimal import Decimal
from pathlib import Path

import pandas as pd

import hecache as he


def main():
    folder = Path(__file__).with_name("v1") / "ckks"
    folder.mkdir()
    # Even with these, the smallest parameters, a polynomial takes 150 kB. So values are encrypted
    # under the secret key, and the public key is left to be cut out of it.
    key = he.CKKS(prime_bits=(49, 49, 48), scale_bits=40).keygen()
    key.save(folder / "secret.key")
    doses = pd.Series([math.pi, None, -0.001, 25000.0]).he.encrypt(key, bound=32768)
    pd.DataFrame({"dose": doses}).he.to_parquet(folder / "table.parquet")
    pickles = {
        "float": key.encrypt(math.e * 1e-30),
        "decimal": key.encrypt(Decimal("-19.99")),
        "wide": key.encrypt(2**70 + 1),
        "total": doses.sum(),
    }
    for name, value in pickles.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    main()
