"""A forced choice among the paper's three algorithms, and a count of their work."""

from __future__ import annotations

from hecache import _core
from hecache._base.arguments import check_count


def experiment(
    algorithm: int | None = None, *, segment: int | None = None
) -> _core.PaillierExperiment:
    """A context manager whose `multiplications` counts the work of the Paillier sums inside it.

    It applies to the whole process. For exact counts, set HECACHE_THREADS to 1.

    Args:
        algorithm: 1, 2 or 3, as the paper numbers them. By default the cheapest.
        segment: The blocks in a segment of Algorithm 3, up to 12. By default the cheapest.
    """
    number = 0 if algorithm is None else check_count("algorithm", algorithm)
    size = 0 if segment is None else check_count("segment", segment)
    return _core.PaillierExperiment(min(number, 2**16), min(size, 2**16))
