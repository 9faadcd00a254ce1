"""Importing this fails unless Dask is of a version that the other modules may patch."""

from hecache._base import extras

# They build on Dask's query planner, which has no stable interface.
VERSIONS = ">=2026.11,<2027.7"

try:
    import dask.dataframe
    from packaging.specifiers import SpecifierSet

    if dask.__version__ not in SpecifierSet(VERSIONS):
        raise ImportError(f"it has {dask.__version__}")
except ImportError as problem:
    raise ImportError(
        f"hecache.dask needs Dask {VERSIONS} ({problem}); {extras.remedy('dask')}"
    ) from problem
