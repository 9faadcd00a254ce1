"""Group sums are added up before Dask shuffles them, as it does past 15 partitions.

Each is a ciphertext, so moving one for every group of every partition is most of a query's work.
Skipping the shuffle is no remedy: Dask pairs the partitions of two results by position, as in
`g.pay.sum() / g.age.count()`, so each group must end where Dask would have put it.

Sums that have been added up take their smaller form. Factored, they would keep the masks of every
partition in memory until the end.
"""

from __future__ import annotations

import functools
from typing import Any

import pandas as pd
from dask.dataframe.dask_expr._expr import Blockwise
from dask.dataframe.dask_expr._groupby import DecomposableGroupbyAggregation, Sum
from dask.dataframe.dask_expr._reductions import PivotTableSum, ShuffleReduce, TreeReduce
from dask.dataframe.dask_expr._repartition import Repartition

from hecache._column import answers
from hecache._pandas.array import EncryptedArray
from hecache._pandas.columnwise import like
from hecache.dask._dispatch import any_encrypted, is_encrypted

_dasks_lower = ShuffleReduce._lower


def _smaller(sums: pd.Series) -> pd.Series:
    if not is_encrypted(sums.dtype):
        return sums
    return like(sums, EncryptedArray(answers.smaller(sums.array._column)))


def _combined(combine: Any, partials: list[Any], **options: Any) -> Any:
    sums = combine(partials, **options)
    if sums.ndim == 1:
        return _smaller(sums)
    for at in range(sums.shape[1]):
        sums.isetitem(at, _smaller(sums.iloc[:, at]).array)
    return sums


class _Combine(Blockwise):  # type: ignore[misc]
    """Leaves one row for each group in a partition of partial results."""

    _parameters = ["frame", "combine", "options"]  # noqa: RUF012

    @staticmethod
    def operation(partials: Any, combine: Any, options: dict[str, Any]) -> Any:
        return _combined(combine, [partials], **options)

    @functools.cached_property
    def _args(self) -> list[Any]:
        return [self.frame]

    @functools.cached_property
    def _kwargs(self) -> dict[str, Any]:
        return {"combine": self.operand("combine"), "options": self.operand("options") or {}}

    @functools.cached_property
    def _meta(self) -> Any:
        return self.frame._meta


def _adds_encrypted(step: Any) -> bool:
    if issubclass(step.kind, PivotTableSum):
        # Its partial results are declared as floats, so only their input tells.
        return any_encrypted(step.frame.frame._meta)
    adds = issubclass(step.kind, Sum | DecomposableGroupbyAggregation)
    return adds and any_encrypted(step.frame._meta)


def _lower_tree(step: Any) -> Any:
    if isinstance(step.combine, functools.partial) or not _adds_encrypted(step):
        return None
    # A pivot table's own step only concatenates.
    combine = step.aggregate if issubclass(step.kind, PivotTableSum) else step.combine
    return step.substitute_parameters({"combine": functools.partial(_combined, combine)})


def _lower(step: Any) -> Any:
    partials = step.frame
    if not _adds_encrypted(step):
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
TreeReduce._lower = _lower_tree
