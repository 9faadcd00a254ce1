"""All that hecache knows of pandas' internals, beyond the hooks of an extension array.

pandas calls the same hook for a harmless purpose and a harmful one, and passes no hint. It asks for
a common dtype both to show a row and to concatenate, and for objects both to print and to export.
So the guards look at which part of pandas is asking. That decides whether a step is allowed, and
never a value or how it is computed.

A place is a module, or "module:function". tests/pandas/test_compat.py reaches each of them.
"""

from __future__ import annotations

import copy
import functools
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.dtypes.cast import find_common_type

IS_PANDAS_2 = pd.__version__.startswith("2.")
# A shallow copy of a table then protects the original.
COPIES_ON_WRITE = not IS_PANDAS_2
# What `dtype="str"` gives.
TEXT_DTYPE = pd.api.types.pandas_dtype(object if IS_PANDAS_2 else "str")

CONCAT = ("pandas.core.dtypes.concat", "pandas.core.internals.concat", "pandas.core.reshape.concat")
STACK = ("pandas.core.frame:stack",)
# These compute with clear values, or assign them, so the clear values join the encrypted ones.
MIXING = (
    "pandas.core.computation.ops",
    "pandas.core.frame:_reduce",
    "pandas.core.frame:dot",
    "pandas.core.indexing:_setitem_with_indexer_missing",
    "pandas.core.internals.blocks:where",
    "pandas.core.series:case_when",
    "pandas.core.series:combine_first",
    "pandas.core.series:dot",
)
# These set unlike things side by side, such as a sum and a count. Each stays what it is.
ROW = ("pandas.core.internals.managers:fast_xs",)
SUMMARIES = ("pandas.core.apply", "pandas.core.reshape.pivot:_add_margins")
# These parts of pandas' input and output only show values. Any other is taken to export
# them as text.
_IO = "pandas.io."
HARMLESS_IO = (
    *(f"pandas.io.formats.{name}" for name in ("format", "html", "printing", "string")),
    *(f"pandas.io.formats.{name}" for name in ("style", "style_render")),
)
JSON = ("pandas.io.json._json",)
# A hash table of objects drops the errors of hash() and ==, and so takes all values to differ.
HASH_TABLES = (
    *(f"pandas.core.algorithms:{name}" for name in ("duplicated", "isin", "mode")),
    "pandas.core.algorithms:value_counts_arraylike",
    "pandas.core.indexes.base:__contains__",
)
# These drop a TypeError from comparing objects, and answer anyway. They let ours through.
LENIENT_COMPARISONS = (
    "pandas.core.algorithms:mode",
    "pandas.core.dtypes.missing:_array_equivalent_object",
    "pandas.core.indexes.base:is_monotonic_decreasing",
    "pandas.core.indexes.base:is_monotonic_increasing",
    "pandas.core.ops.array_ops:comp_method_OBJECT_ARRAY",
)
# It leaves an array of objects as it is, nulls and all. NumPy 2 renamed its module.
NAN_TO_NUM = ("numpy.lib._type_check_impl:nan_to_num", "numpy.lib.type_check:nan_to_num")
# It infers a type for each column, from the dtype's `base`, before it drops the old table.
SQL = ("pandas.io.sql",)
# These would take the values as objects, and then give a wrong answer or an obscure error.
NEED_PLAINTEXT = {
    "pandas.core.algorithms:isin": "comparing encrypted values",
    "pandas.core.groupby.groupby:quantile": "a quantile of encrypted values",
    "pandas.core.methods.selectn": "ordering encrypted values",
}
# NumPy converts each array in a dict that pandas 2 builds a table from, only to learn its shape.
SHAPE_TRIAL = ("pandas.core.series:_init_dict",)
# After a new row widens a column's type, pandas casts back and compares, unless the cast fails.
CAST_TRIAL = ("pandas.core.indexing:_expansion_can_hold",)
# groupby.transform tries a function in two ways, and keeps to the first if the results differ.
TRANSFORM_TRIAL = ("pandas.core.groupby.generic:_choose_path",)
# It refuses weights that add up to zero. Encrypted ones then decrypt to an infinity or NaN.
AVERAGE = ("numpy.lib._function_base_impl:average", "numpy.lib.function_base:average")
# Dask turns every column of objects into text.
DASK_TEXT = "dask.dataframe._pyarrow"

_LIBRARIES = ("pandas.", "numpy.", "hecache.")


def _library_frames(frame: FrameType | None = None) -> Iterator[tuple[str, str]]:
    """The module and function of each frame, from the innermost out to the user's code."""
    frame = frame or sys._getframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(_LIBRARIES):
            return
        yield module, frame.f_code.co_name
        frame = frame.f_back


def called_from(places: Collection[str]) -> str | None:
    """The innermost of these places among the library frames that led here."""
    for module, function in _library_frames():
        for place in (module, f"{module}:{function}"):
            if place in places:
                return place
    return None


def entered_from(module: str) -> bool:
    """Whether the code that called into these libraries is in this module."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") == module


def is_exporting() -> bool:
    return any(
        module.startswith(_IO) and module not in HARMLESS_IO for module, _ in _library_frames()
    )


def clear_values_may_join() -> bool:
    return called_from(MIXING + ROW) in MIXING


def warn(message: str, category: type[Warning]) -> None:
    """Points at the user's own line."""
    warnings.warn(message, category, stacklevel=len(list(_library_frames())))


def warn_past_errors(message: str) -> None:
    """For a caller that drops errors, and so would drop a warning that a filter made into one."""
    try:
        warn(message, RuntimeWarning)
    except RuntimeWarning:
        user = sys._getframe(len(list(_library_frames())) - 1)
        _show_once(message, user.f_code.co_filename, user.f_lineno)


@functools.cache
def _show_once(message: str, filename: str, line: int) -> None:
    warnings.showwarning(RuntimeWarning(message), RuntimeWarning, filename, line)


def case_when_values() -> list[Any]:
    """What the `Series.case_when` call that led here chooses among, if there is one."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        if frame.f_code.co_name == "case_when":
            return [frame.f_locals["self"], *frame.f_locals["replacements"]]
        frame = frame.f_back
    return []


def parquet_arguments(is_own: Callable[[Any], bool]) -> dict[str, Any] | None:
    """The arguments of the `DataFrame.to_parquet` call that is saving one of these arrays, if any.

    pyarrow passes no hint of them, and converts columns on threads of its own.
    """
    frame: FrameType | None
    for frame in sys._current_frames().values():
        while frame is not None:
            if (
                frame.f_code.co_name == "write"
                and frame.f_globals.get("__name__") == "pandas.io.parquet"
                and {"df", "kwargs"} <= (names := dict(frame.f_locals)).keys()
                and "table" not in names
                and any(is_own(s.array) for _, s in names["df"].items())
            ):
                return {**names, **names["kwargs"]}
            frame = frame.f_back
    return None


def with_metadata(result: Any, source: Any) -> Any:
    """`result` with the name, the `attrs` and the flags of `source`."""
    return result.__finalize__(source)


def numeric_columns(table: Any) -> Any:
    """Those that `numeric_only=True` keeps."""
    return table._get_numeric_data()


def block_dtypes(table: Any) -> Iterator[Any]:
    """Every dtype of a table at least once. `dtypes` takes longer than pandas' quickest methods."""
    return (block.dtype for block in table._mgr.blocks)


def data_of(source: Any) -> Any:
    """The Series or the table that a method of groups, of windows or of that data works on."""
    if isinstance(source, pd.Series | pd.DataFrame):
        return source
    is_grouped = isinstance(source, pd.api.typing.SeriesGroupBy | pd.api.typing.DataFrameGroupBy)
    return source._obj_with_exclusions if is_grouped else source._selected_obj


def laid_out_by_group(groups: Any, result: Callable[[int], Any]) -> tuple[Any, Any, int]:
    """What `corr` would give if it were `result(k)` for group k, each row's k, and their number."""
    data = data_of(groups)
    rows, ids, count = pd.Series(np.arange(len(data)), name=0), np.full(len(data), -1), 0

    def visit(members: Any, key: Any = None) -> Any:
        nonlocal count
        ids[members.to_numpy().ravel()], count = count, count + 1
        return result(count - 1)

    stand_in = rows.rename(data.name) if data.ndim == 1 else rows.to_frame()
    layout = groups._python_apply_general(visit, stand_in, not_indexed_same=True)
    return layout, ids, count


def window_over(window: Any, data: Any) -> Any:
    """The same windows, over other values in place of `data_of(window)`."""
    other = copy.copy(window)
    other._cache = {**window._cache, "_selected_obj": data}
    return other


def window_bounds(window: Any) -> tuple[Any, Any, Any, int]:
    """The order of the rows unless it is their own, where each window starts and ends in that
    order, and `min_periods`."""
    size, order = len(data_of(window)), None
    # pandas 3.1 renamed the classes of windows by group.
    if "_grouper" in vars(window):
        order = window._create_data(pd.Series(np.arange(size))).to_numpy()
        size = len(order)
    indexer = window._get_window_indexer()
    least = indexer.window_size if window.min_periods is None else window.min_periods
    bounds: Any = [], []
    if size:
        bounds = indexer.get_window_bounds(
            num_values=size,
            min_periods=least,
            center=window.center,
            closed=window.closed,
            step=window.step,
        )
    starts, ends = (np.clip(np.asarray(each, np.int64), 0, size) for each in bounds)
    return order, starts, np.maximum(starts, ends), least


def common_dtype(dtypes: list[Any]) -> Any:
    """That of columns which are joined end to end."""
    return find_common_type(dtypes)
