"""Sums and packing by the core alone, with no column around them."""

import numpy as np

from hecache import _core
from hecache._base.job import Job


def sums_of(key, values, ids=None, weights=(1,)):
    """One explicit sum for each value, or for each id up to the largest."""
    job = Job("Summing")
    store = _core.encrypt_integers(key._key, np.array(values), 1, True, job)
    ids = np.arange(len(values)) if ids is None else np.array(ids)
    term = (store, range(len(values)), np.array(weights), 0)
    return _core.weighted_sums([term], ids, int(ids.max()) + 1, job)


def pack(store, evaluation, threads=None):
    return _core.pack(store, evaluation._key, Job("Packing", threads))


def numbers(key, store):
    planes = _core.decrypt_planes(key._key, store, Job("Decrypting")).tolist()
    return [sum(x << 32 * k for k, x in enumerate(digits)) for digits in zip(*planes, strict=True)]
