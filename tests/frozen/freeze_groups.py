"""Writes the samples of SQL's blobs of groups. A sample that exists is never written again."""

from pathlib import Path

import pandas as pd

import hecache as he
from hecache import _core
from hecache.sql._storage import blobs as _blobs

FOLDER = Path(__file__).parent


def aggregate(kind, *rows):
    function = kind()
    for row in rows:
        function.step(*row)
    return function.finalize()


if __name__ == "__main__":
    key = he.load_key(FOLDER / "v1" / "secret.key")
    prices = pd.Series([1.15, -19.99, 0.29]).he.encrypt(key)
    block = _blobs.split((1 - 3 * prices).array._column).blobs[0]
    vector = aggregate(_core.SqlWeights, (0, "0.07"), (2, -2))
    weights = aggregate(_core.SqlGroupWeights, (70_000, vector), (3, 0, 5))
    counts = aggregate(_core.SqlGroupWeights, (70_000, 0, 2), (3, 0))
    samples = {
        "weights": weights,
        "wide-weights": aggregate(_core.SqlGroupWeights, (1, 0, f"{2**70}/3")),
        "sums": aggregate(_core.SqlGroupSums, (block, weights)),
        "counts": aggregate(_core.SqlGroupSums, (_blobs.ONE, counts)),
    }
    (FOLDER / "v2" / "groups").mkdir()
    for name, data in samples.items():
        (FOLDER / "v2" / "groups" / name).write_bytes(data)
