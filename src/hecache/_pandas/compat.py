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
import itertools
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.dtypes.cast import find_common_type

from hecache.errors import Error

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
# These put other values in the place of nulls, so they must be told of every null.
REPLACING_NULLS = {
    "pandas.core.frame:combine_first": "combine_first",
    "pandas.core.missing:mask_missing": "replacing nulls",
    "pandas.core.ops.array_ops:fill_binop": "fill_value=",
    "pandas.core.series:combine_first": "combine_first",
}
# It converts values to floats, and replaces the message of a TypeError with one of its own.
WINDOWS = ("pandas.core.window.rolling:_prep_values",)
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


def _pandas_frames() -> Iterator[tuple[str, FrameType]]:
    """As `_library_frames`, but only those of pandas, and with the frames themselves."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(_LIBRARIES):
            return
        if module.startswith("pandas."):
            yield module, frame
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
    for _, frame in _pandas_frames():
        if frame.f_code.co_name == "case_when":
            return [frame.f_locals["self"], *frame.f_locals["replacements"]]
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


# Tokens and hidden values.
#
# pandas often matches two arrays as objects, or skips the work if their dtypes differ, and tells
# neither array of the other. So a guard looks up the two sides in the call that led to it.
# tests/pandas/test_token_refusals.py tries each route, and so notices a renamed function.

_INDEX = "pandas.core.indexes.base"
# The variables that hold the two sides.
_SIDES = {
    "pandas.core.algorithms:isin": ("comps", "values"),
    "pandas.core.series:isin": ("self", "values"),
    "pandas.core.generic:replace": ("self", "to_replace"),
    f"{_INDEX}:isin": ("self", "values"),
    f"{_INDEX}:_should_compare": ("self", "other"),
    f"{_INDEX}:_get_indexer": ("self", "target"),
    f"{_INDEX}:get_indexer_non_unique": ("self", "target"),
}
_MERGE = "pandas.core.reshape.merge"
# The functions that hash a token, ask for its class, or ask for an array's dtype, just before
# they decide that it matches nothing.
HASHING = {"_get_indexer", "get_indexer_non_unique", "_factorize_keys", "isin"}
INSPECTING = {"_ensure_arraylike", "isin", "inferred_type", "is_re", "extract_array"}
MATCHING = {"isin", "_maybe_coerce_merge_keys"}
# With errors="coerce", these would make every value null.
PARSING = ("pandas.core.tools.datetimes", "pandas.core.tools.numeric")
# These drop a TypeError, and answer anyway.
_LENIENT = (
    "pandas.core.algorithms:mode",
    "pandas.core.dtypes.missing:_array_equivalent_object",
    "pandas.core.ops.array_ops:comp_method_OBJECT_ARRAY",
    "pandas.core.tools.datetimes",
)
# These put two arrays into one, so they need a dtype that refuses clear values.
JOINING = (
    *CONCAT,
    *MIXING,
    *STACK,
    f"{_INDEX}:_find_common_type_compat",
    "pandas.core.frame:combine",
    "pandas.core.frame:combine_first",
    "pandas.core.indexes.api",
    "pandas.core.internals.blocks:coerce_to_target_dtype",
    _MERGE,
)
# These set a name of the user's or of pandas' own among column labels, which may be tokens.
_LABELLING = (
    *(f"pandas.core.frame:{name}" for name in ("insert", "reset_index", "_set_item_mgr")),
    "pandas.core.frame:__setitem__",
    "pandas.core.groupby.grouper:is_in_obj",
    "pandas.core.reshape.pivot:_add_margins",
    "pandas.core.reshape.pivot:_normalize",
    "pandas.core.reshape.melt",
    *HARMLESS_IO,
)
# These would give an error that names no remedy.
QUANTILE = ("pandas.core.groupby.groupby:quantile",)
_SELECTING = ("pandas.core.methods.selectn",)
_SORTING = ("pandas.core.sorting:lexsort_indexer",)
_CATEGORICAL = ("pandas.core.arrays.categorical:func",)
# It matches patterns against the labels as text.
FILTER = ("pandas.core.generic:filter",)
# It keeps what it makes of its levels, so it must never get the stand-ins that stop to_json.
MULTI_INDEX = ("pandas.core.indexes.multi",)
_SLICING = ("_get_slice_axis", "_convert_slice_indexer", "slice_indexer")
# Whoever calls one of these takes the order to mean something. Others, such as groupby and an
# outer join, sort only to bring equal values together.
_ORDERING = {
    *("sort_values", "sort_index", "sortlevel", "sort", "argsort", "searchsorted", "rank"),
    *("min", "max", "argmin", "argmax", "idxmin", "idxmax"),
    *("is_monotonic_increasing", "is_monotonic_decreasing", "truncate", "asof", "factorize"),
    *("merge_asof", "merge_ordered"),
}
_GROUPING = ("pandas.core.groupby", "pandas.core.resample", "pandas.core.window")
_GROUP_METHODS = ("pandas.core.groupby.generic", "pandas.core.groupby.groupby")
_RELAYS = ("pandas.util._decorators", "pandas.core.apply")
_RELAY_NAMES = ("pipe", "apply", "agg", "aggregate", "transform")


def entry_point() -> str | None:
    """The function of pandas that the user called, if any. All of groupby counts as one."""
    calls = [(module, frame.f_code.co_name) for module, frame in _pandas_frames()]
    # What groupby applies to each group is a call of the user's.
    inner = list(itertools.takewhile(lambda call: call[1] != "apply_groupwise", calls))
    if len(inner) < len(calls):
        calls = [call for call in inner if call[0] not in _GROUP_METHODS] or calls
    for module, name in reversed(calls):
        if module not in _RELAYS and name not in _RELAY_NAMES:
            return "groupby" if module.startswith(_GROUPING) else name
    return None


def order_matters() -> bool:
    return (name := entry_point()) is None or name in _ORDERING


def needs_order() -> bool:
    return bool(called_from(_SELECTING) or (called_from(_SORTING) and order_matters()))


def is_slicing() -> bool:
    """Whether a label is looked up as one end of a range."""
    return any(
        (name := frame.f_code.co_name) in _SLICING
        or (name == "_get_level_indexer" and isinstance(frame.f_locals["key"], slice))
        for _, frame in _pandas_frames()
    )


def only_arranges() -> bool:
    """Whether pandas sorts objects just to line up two indexes."""
    places = ("pandas.core.algorithms:safe_sort", f"{_INDEX}:_maybe_try_sort", f"{_INDEX}:join")
    return bool(called_from(places)) and not order_matters()


def compared_sides() -> list[tuple[Any, Any]]:
    """What the nearest call that matches values sets against each other."""
    for module, frame in _pandas_frames():
        if names := _SIDES.get(f"{module}:{frame.f_code.co_name}"):
            return [(frame.f_locals[names[0]], frame.f_locals[names[1]])]
        if module == _MERGE and hasattr(frame.f_locals.get("self"), "right_join_keys"):
            merge = frame.f_locals["self"]
            return list(zip(merge.left_join_keys, merge.right_join_keys, strict=False))
    return []


def caller() -> str:
    """The name of the caller's caller. Unlike the other questions here, this is quick."""
    frame = sys._getframe(1).f_back
    return "" if frame is None else frame.f_code.co_name


def compares_labels() -> bool:
    return called_from(_LABELLING) is not None


def writes_json() -> bool:
    return called_from(JSON) is not None


def refusal_class() -> type[Exception]:
    """The class of error that will reach the user from here."""
    return Error if called_from(_LENIENT) or entry_point() == "__contains__" else TypeError


def asks_membership() -> bool:
    """Whether the user wrote `in`, or compares a Categorical of tokens with a value."""
    return entry_point() in (None, "__contains__") or bool(called_from(_CATEGORICAL))
