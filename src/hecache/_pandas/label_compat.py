"""The part of compat.py that concerns tokens and hidden values.

pandas often matches two arrays as objects, or skips the work if their dtypes differ, and tells
neither array of the other. So a guard looks up the two sides in the call that led to it. As in
compat.py, that decides only whether a step is allowed. tests/pandas/test_token_refusals.py tries
each route, and so notices if pandas renames one of these functions.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from hecache._pandas import compat
from hecache.errors import Error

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
HASHING = ("_get_indexer", "get_indexer_non_unique", "_factorize_keys", "isin")
INSPECTING = ("_ensure_arraylike", "isin", "inferred_type", "is_re", "extract_array")
MATCHING = ("isin", "_maybe_coerce_merge_keys")
# With errors="coerce", these would make every value null.
PARSING = ("pandas.core.tools.datetimes", "pandas.core.tools.numeric")
# These drop a TypeError, and answer anyway.
_LENIENT = (
    PARSING[0],
    *compat.LENIENT_COMPARISONS[:2],
    "pandas.core.ops.array_ops:comp_method_OBJECT_ARRAY",
)
# These put two arrays into one, so they need a dtype that refuses clear values.
JOINING = (
    *compat.CONCAT,
    *compat.MIXING,
    *compat.STACK,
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
    *compat.HARMLESS_IO,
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


def _pandas_frames() -> Iterator[tuple[str, FrameType]]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(compat._LIBRARIES):
            return
        if module.startswith("pandas."):
            yield module, frame
        frame = frame.f_back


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
    return bool(
        compat.called_from(_SELECTING) or (compat.called_from(_SORTING) and order_matters())
    )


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
    return bool(compat.called_from(places)) and not order_matters()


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
    return compat.called_from(_LABELLING) is not None


def writes_json() -> bool:
    return compat.called_from(compat.JSON) is not None


def refusal() -> type[Exception]:
    """The class of error that will reach the user from here."""
    return Error if compat.called_from(_LENIENT) or entry_point() == "__contains__" else TypeError


def asks_membership() -> bool:
    """Whether the user wrote `in`, or compares a Categorical of tokens with a value."""
    return entry_point() in (None, "__contains__") or bool(compat.called_from(_CATEGORICAL))
