"""Encrypted columns in Dask. Importing this gives Dask's collections the accessor `.he`."""

from hecache._base import exports as _exports
from hecache._base import extras as _extras

# The modules below build on Dask's query planner, which has no stable interface.
_VERSIONS = ">=2026.11,<2027.7"

try:
    import dask.dataframe as _dataframe  # noqa: F401
    from dask import __version__ as _version
    from packaging.specifiers import SpecifierSet as _SpecifierSet

    if _version not in _SpecifierSet(_VERSIONS):
        raise ImportError(f"it has {_version}")
except ImportError as _problem:
    raise ImportError(
        f"hecache.dask needs Dask {_VERSIONS} ({_problem}); {_extras.remedy('dask')}"
    ) from _problem

from hecache.dask import _accessors, _dispatch, _groups, _partitions, _reductions, _shuffle  # noqa: F401
from hecache.dask._parquet import read_parquet

__all__ = ["read_parquet"]
_exports.publish(globals())
