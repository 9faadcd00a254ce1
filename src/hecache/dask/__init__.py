"""Encrypted columns in Dask. Importing this gives Dask's collections the accessor `.he`."""

from hecache._base import exports as _exports
from hecache.dask import _version  # noqa: F401

# isort: split
from hecache.dask import _accessors, _dispatch, _groups, _partitions, _reductions, _shuffle  # noqa: F401
from hecache.dask._parquet import read_parquet

__all__ = ["read_parquet"]
_exports.publish(globals())
