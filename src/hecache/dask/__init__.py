"""Encrypted columns in Dask. Importing this gives Dask's collections the accessor `.he`."""

from hecache._base import exports as _exports
from hecache._base import extras as _extras

try:
    import dask.dataframe.dask_expr as _dask_expr  # noqa: F401
except ImportError as _problem:
    raise ImportError(
        f"hecache.dask needs a recent Dask ({_problem}); {_extras.remedy('dask')}"
    ) from _problem

from hecache.dask import _accessors, _dispatch, _groups, _partitions, _reductions, _shuffle  # noqa: F401
from hecache.dask._parquet import read_parquet

__all__ = ["read_parquet"]
_exports.publish(globals())
