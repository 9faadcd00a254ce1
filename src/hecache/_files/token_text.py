"""The text of a value, which is what the command line tokenizes.

A column of codes is numbers in one month's CSV and text in the next, where one code has a letter.
Only the text of a value depends neither on the other rows nor on the format of its file.
"""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hecache._files.grid import blanks_as_nulls
from hecache._files.writer import column_text

_DATES = (
    r"\d\d?[-./]\d\d?[-./]\d{4}",
    r"\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",
    r"\d\d?[- ]\pL{3,9}[- ]\d\d(\d\d)?|\pL{3,9} \d\d?, \d{4}",
    r"\d{4}([./]\d\d?[./]\d\d?|-\d-\d\d?|-\d\d-\d)",
    r"\d{4}-\d\d-\d\d(T[\d:]+| 00:00(:00)?)",
)
_A_DATE = "a date in a workbook or in Parquet, which is read as in 2024-01-31"
# Text that another file may well spell in another way, and that way.
_UNUSUAL = {
    r"^-?\d+\.\d*0$": "the same number without the last zeros",
    r"^\d\.\d+E\+\d\d$": "the number in full, whose last digits a spreadsheet may have lost",
    r"^([Tt]rue|[Ff]alse)$": "a boolean in a workbook or in Parquet, which is TRUE or FALSE",
    rf"^({'|'.join(_DATES)})( \d\d?:[\d:]+( [AP]M)?)?$": _A_DATE,
}
# A spreadsheet's count of days looks like any id, so only the column's name can give it away.
_DAY_SERIAL = r"^[1-5]\d{4}$"
_NAMES_DATES = re.compile(r"(?i:(\b|_)(date|day|born|dob|hired)(\b|_)|birth)|Date")


def token_text(array: Any) -> Any:
    """As a workbook's cells are read, so a blank is null. Bytes and nested values are kept."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind = array.type
    tests = pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary
    if pa.types.is_nested(kind) or any(test(kind) for test in tests):
        return array
    if pa.types.is_floating(kind):
        array = array.cast(pa.float32()) if pa.types.is_float16(kind) else array
        # pandas makes floats of integers that have a null, and Arrow prints large ones as 1e+10.
        whole = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 2.0**63))
        digits = pc.if_else(whole, array, 0).cast(pa.int64(), safe=False).cast(pa.string())
        return blanks_as_nulls(pc.if_else(whole, digits, column_text(array)))
    texts = column_text(array)
    if pa.types.is_boolean(kind):
        texts = pc.utf8_upper(texts)
    elif pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(texts, " 00:00:00$", "")
    return blanks_as_nulls(texts)


def spelling_warning(name: str, texts: Any) -> str | None:
    """About an array that is to be tokenized, if it is text."""
    if texts.type not in (pa.string(), pa.large_string()):
        return None
    distinct = pc.unique(texts)
    serials = {_DAY_SERIAL: _A_DATE} if _NAMES_DATES.search(name) else {}
    for pattern, other in (_UNUSUAL | serials).items():
        if len(found := distinct.filter(pc.match_substring_regex(distinct, pattern))):
            return (
                f"column {name!r} has the text {found[0].as_py()!r}, whose token differs from that "
                f"of {other}; write it alike in every file"
            )
    return None
