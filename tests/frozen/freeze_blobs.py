"""Writes the samples of SQL blobs. A sample that exists is never written again."""

from pathlib import Path

import pandas as pd

import hecache as he
from hecache import _core
from hecache.sql._storage import blobs as _blobs

FOLDER = Path(__file__).parent / "v1"


def weights(*rows):
    collector = _core.SqlWeights()
    for row in rows:
        collector.step(*row)
    return collector.finalize()


if __name__ == "__main__":
    prices = pd.Series([1.15, -19.99, 0.29]).he.encrypt(he.load_key(FOLDER / "secret.key"))
    samples = {
        "block": _blobs.split((1 - 3 * prices).array._column).blobs[0],
        "weights": weights((0, "0.07"), (2, -2)),
        "wide-weights": weights((1, f"{2**70}/3")),
    }
    (FOLDER / "blobs").mkdir()
    for name, data in samples.items():
        (FOLDER / "blobs" / name).write_bytes(data)
