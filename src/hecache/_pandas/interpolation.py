"""`interpolate`. pandas chooses the rows to fill, and checks the arguments, on a clear stand-in."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from hecache._column import finishing, running
from hecache._column.number import refuse
from hecache._column.numeric import NumericColumn
from hecache._numbers import integers
from hecache._pandas import operands

_LINEAR = ("linear", "time", "index", "values")


def interpolated(
    column: NumericColumn, method: str, index: pd.Index, **options: Any
) -> NumericColumn:
    if method not in _LINEAR:
        refuse("interpolating by a method other than linear, time, index or values")
    finishing.require_known_nulls(column, "interpolate")
    nulls = column.null_mask()
    stand_in = pd.Series(np.where(nulls, np.nan, 0.0), index).interpolate(method, **options)
    gaps = np.flatnonzero(nulls & stand_in.notna().to_numpy())
    if not len(gaps):
        return column
    if method == "linear":
        places = np.arange(len(column))
    elif index.dtype.kind in "mM" or isinstance(index, pd.PeriodIndex):
        places = np.asarray(index.astype("int64"))
    else:
        places = integers.as_array(operands.to_column(index).values.offset, len(column))
    return running.interpolated(column, integers.narrowed(places), gaps)
