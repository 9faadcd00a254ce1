"""Keeps Dask from losing groups when `groupby` follows `set_index` on a key with few values.

Dask derives a result's number of partitions from its input's, anew at each stage of planning. Such
a `set_index` counts fewer at first than later, and the result's extra partitions are then dropped.

The clear columns of an encrypted table are treated alike, since `g.pay.sum() / g.age.count()` pairs
partitions by position. A query that starts from no encrypted column is left as it is.
"""

from __future__ import annotations

from typing import Any

import pandas as pd
from dask.dataframe.dask_expr._groupby import GroupByApplyConcatApply
from dask.dataframe.dask_expr._shuffle import SetIndex
from dask.dataframe.dask_expr.io import IO

from hecache.dask._dispatch import any_protected
from hecache.dask._encrypt import Encrypt

_dasks_tune_down = GroupByApplyConcatApply._tune_down


def _has_encrypted(step: Any) -> bool:
    """Also if the plan has since dropped the column, as it does for `g.age`."""
    if isinstance(step, IO) and "columns" in step._parameters:
        whole = {"columns": None, "_series": False}
        step = step.substitute_parameters({k: whole[k] for k in whole if k in step._parameters})
    is_data = isinstance(step._meta, pd.Series | pd.DataFrame)
    return isinstance(step, Encrypt) or (is_data and any_protected(step._meta))


def _tune_down(step: Any) -> Any:
    tuned = _dasks_tune_down(step)
    if tuned is None or next(step.frame.find_operations(SetIndex), None) is None:
        return tuned
    if not any(map(_has_encrypted, step.frame.walk())):
        return tuned
    return tuned.substitute_parameters({"split_out": tuned.split_out})


GroupByApplyConcatApply._tune_down = _tune_down
