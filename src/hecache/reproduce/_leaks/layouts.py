"""What an observer gets from Ge and Zdonik's layouts, and from an ordinary column."""

from __future__ import annotations

import pickle
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core, paillier, sql
from hecache._base.job import Job
from hecache._keys.keys import SecretKey
from hecache._keys.schemes import Paillier, keygen
from hecache.reproduce._harness.measure import knowingly_insecure
from hecache.reproduce._leaks import stored

_PAILLIER = Paillier(bits=2048)


def _sent(layout: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """A column as the server receives it."""
    with knowingly_insecure():
        return pickle.loads(pickle.dumps(layout(*arguments, **options)))


def _ordinary(series: pd.Series, key: Any, **options: Any) -> Any:
    return series.he.encrypt(key, **options)


def algorithm_2(key: SecretKey, values: Any, weights: Any) -> int:
    """A model on 32-bit slots with no guard bits. A row is a block, first value highest."""
    secret = key._key
    cells, weights = np.ascontiguousarray(values[:, ::-1], "<u4"), weights[:, ::-1].T
    # Each slice multiplies each block in as many times as its weight, and keeps its own slot.
    members = np.concatenate([np.repeat(np.arange(len(cells)), column) for column in weights])
    used = np.flatnonzero(weights.any(axis=1))
    starts = np.append(0, weights.sum(axis=1)[used].cumsum())
    with Job("Summing") as job:
        blocks = _core.encrypt_whole(secret.scheme, cells.view(np.uint8), job)
        products = _core.multiply_subsets(secret.scheme, blocks, members, starts, job)
        width = 4 * (cells.shape[1] + 1)
        slots = _core.decrypt_whole(secret, products, width, job).view("<u4")
    return sum(slots[np.arange(len(used)), used].tolist())


def weighted_sums(
    published: bool, values: Sequence[int], weightings: Sequence[Sequence[int]]
) -> list[int]:
    """The weighted sums of one Paillier block.

    As published it is a model of Algorithm 2, on 32-bit slots with no guard bits.
    """
    key = _PAILLIER.keygen()
    if not published:
        column = pd.Series(values).he.encrypt(key.public)
        return [key.decrypt(column.dot(list(weights))) for weights in weightings]
    return [algorithm_2(key, np.array([values]), np.array([weights])) for weights in weightings]


def group_lengths(published: bool, averages: Sequence[int], rows: int) -> pd.DataFrame:
    """For a column around each average: the rows of its first group, and what they suggest.

    An ordinary column has no groups, so its unit is the ciphertext, which suggests nothing.
    """
    key, found = _PAILLIER.keygen().public, []
    for average in averages:
        plain = pd.Series(np.random.default_rng(average).integers(0, 2 * average, rows))
        if published:
            column = _sent(
                paillier.OverflowGroups, plain, key, slot_bits=16, unsafe_as_published=True
            )
            first = column.layout["group"] == 0
            if first.all():
                raise ValueError(f"{rows:,} rows around {average:,} do not fill a group")
            found.append((plain[first].mean(), first.sum(), column.slices * 2**16 / first.sum()))
        else:
            length = stored.store(_sent(_ordinary, plain, key)).block_starts()[1]
            found.append((plain.mean(), length, np.nan))
    return pd.DataFrame(found, columns=["true average", "rows in a group", "estimate"])


def magnitudes(published: bool, values: Sequence[float]) -> pd.DataFrame:
    """The range that the stored column gives for the magnitude of each value, or NaN for none."""
    key, plain = keygen().public, pd.Series(values)
    if published:
        exponents = _sent(paillier.ExponentGroups, plain, key, unsafe_as_published=True).exponents
        low = 2.0 ** exponents.astype(float)
        high = 256 * low
    else:
        column = _sent(_ordinary, plain, key, decimals=2)
        store = stored.store(column)
        blocks = np.searchsorted(store.block_starts(), stored.slots(column), side="right") - 1
        low, high = 0.0, store.block_bounds()[blocks, 1] / 100
    return pd.DataFrame({"value": plain, "at least": low, "at most": high})


def float_sum(published: bool, values: Sequence[float]) -> float:
    """As published, the sum comes from the exponent group of the largest value alone."""
    key, plain = keygen(), pd.Series(values, dtype="float32")
    if published:
        column = _sent(paillier.ExponentGroups, plain, key.public, unsafe_as_published=True)
        return float(key.decrypt(column.sum(truncate=True)))
    return float(key.decrypt(_sent(_ordinary, plain, key.public).sum()))


def shared_slots(coding: Callable[..., Any] | None, values: Sequence[int]) -> list[int]:
    """The slot of each row under a coding, or in an ordinary column."""
    return stored.slots(_sent(coding or _ordinary, pd.Series(values), keygen().public))


def sizes_by_order(published: bool) -> tuple[int, int]:
    """The stored bytes of the same values in order and shuffled. As published they are steps."""
    key, smooth = keygen(), pd.Series(np.arange(20_000) * 2**30)
    rough = smooth.sample(frac=1, random_state=1, ignore_index=True)
    layout = paillier.Deltas if published else _ordinary
    first, second = (len(pickle.dumps(_sent(layout, each, key))) for each in (smooth, rough))
    return first, second


def database_ranks(indexed: bool, values: Sequence[int]) -> list[int]:
    """The dense rank, from 0, that the database can give each row of an encrypted column.

    It sorts by the order index if there is one, and otherwise by all else that a row holds.
    """
    order = "_he_order_0" if indexed else "_he_block_0, _he_slot_0"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "leaks.db"
        with sql.connect(f"sqlite:///{path}", keygen()) as db, knowingly_insecure():
            frame = pd.DataFrame({"x": values})
            db.write("t", frame, encrypt=["x"], order_index=["x"] if indexed else [])
        with closing(sqlite3.connect(path)) as keyless:
            query = f"SELECT DENSE_RANK() OVER (ORDER BY {order}) - 1 FROM t ORDER BY _he_row"
            return [rank for (rank,) in keyless.execute(query)]
