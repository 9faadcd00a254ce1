"""Keeps Dask from losing groups when `groupby` follows `set_index` on a key with few values.

Dask derives a result's number of partitions from its input's, anew at each stage of planning. Such
a `set_index` counts fewer at first than later, and the result's extra partitions are then dropped.
This goes for clear columns too, since `g.pay.sum() / g.age.count()` pairs partitions by position.
"""

from __future__ import annotations

from typing import Any

from dask.dataframe.dask_expr._groupby import GroupByApplyConcatApply
from dask.dataframe.dask_expr._shuffle import SetIndex

_dasks_tune_down = GroupByApplyConcatApply._tune_down


def _tune_down(step: Any) -> Any:
    tuned = _dasks_tune_down(step)
    if tuned is None or next(step.frame.find_operations(SetIndex), None) is None:
        return tuned
    return tuned.substitute_parameters({"split_out": tuned.split_out})


GroupByApplyConcatApply._tune_down = _tune_down
