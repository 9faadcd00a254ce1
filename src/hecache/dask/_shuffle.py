"""Group sums are added up before Dask shuffles them, as it does past 15 partitions.

Each is a ciphertext, so moving one for every group of every partition is most of a query's work.
Skipping the shuffle is no remedy: Dask pairs the partitions of two results by position, as in
`g.pay.sum() / g.age.count()`, so each group must end where Dask would have put it.
"""

from __future__ import annotations

import functools
from typing import Any

from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr._groupby import DecomposableGroupbyAggregation, Sum
from dask.dataframe.dask_expr._reductions import ShuffleReduce
from dask.dataframe.dask_expr._repartition import Repartition

from hecache.dask._dispatch import any_encrypted

_dasks_lower = ShuffleReduce._lower


class _Combine(Blockwise):  # type: ignore[misc]
    """Leaves one row for each group in a partition of partial results."""

    _parameters = ["frame", "combine", "options"]  # noqa: RUF012

    @staticmethod
    def operation(partials: Any, combine: Any, options: dict[str, Any]) -> Any:
        return combine([partials], **options)

    @functools.cached_property
    def _args(self) -> list[Any]:
        return [self.frame]

    @functools.cached_property
    def _kwargs(self) -> dict[str, Any]:
        return {"combine": self.operand("combine"), "options": self.operand("options") or {}}

    @functools.cached_property
    def _meta(self) -> Any:
        return self.frame._meta


def _lower(step: Any) -> Any:
    partials = step.frame
    adds = issubclass(step.kind, Sum | DecomposableGroupbyAggregation)
    if not adds or not any_encrypted(partials._meta):
        return _dasks_lower(step)
    # Dask hashes the groups into this many partitions, before and after the change.
    count = max(partials.npartitions // (step.split_every or partials.npartitions), step.split_out)
    # The peer-to-peer shuffle, a cluster's default, is several times slower on ciphertexts.
    changes = {"shuffle_method": step.shuffle_method or "tasks"}
    if count < partials.npartitions:
        fewer = Repartition(partials, new_partitions=count)
        changes |= {"frame": _Combine(fewer, step.combine, step.combine_kwargs), "split_every": 1}
    return _dasks_lower(step.substitute_parameters(changes))


ShuffleReduce._lower = _lower
