"""Finds the header among a file's first rows, and the columns that the user named."""

from __future__ import annotations

import difflib
import re
import statistics
import unicodedata
from collections.abc import Sequence

from hecache._files.grid import plain
from hecache._files.source import FileError, ReadOptions
from hecache._files.spelling import is_number

_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")
# A longer cell is not worth the time to compare.
_LONGEST_NAME = 4096


def tidy(cell: str) -> str:
    """A header's cell as a column's name."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", plain(cell)).split()))


def key(name: str) -> str:
    """The form in which names are compared: without case, spaces, underscores or hyphens."""
    return re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def naming_rows(head: Sequence[Sequence[str]], names: Sequence[str]) -> list[int]:
    """The positions of the rows that hold the most of these names, if any holds one."""
    wanted = set(map(key, names)) - {""}
    rows = ({cell for cell in row if len(cell) <= _LONGEST_NAME} for row in head if wanted)
    counts = [len(wanted.intersection(map(key, row))) for row in rows]
    most = max(counts, default=0)
    return [at for at, count in enumerate(counts) if count == most > 0]


def find_header(head: Sequence[Sequence[str]], names: Sequence[str], options: ReadOptions) -> int:
    """The position of the header's row, from 0."""
    sizes = [sum(bool(tidy(cell)) for cell in row) for row in head]
    if not any(sizes):
        raise FileError("the file is empty; it needs a header and rows")
    if (chosen := options.header_row) is not None:
        if chosen > len(head) or not sizes[chosen - 1]:
            raise FileError(f"row {chosen} is empty; give --header-row the row of column names")
        return chosen - 1
    if rows := [at for at in naming_rows(head, names) if at + 1 not in options.skip_rows]:
        # A title may hold a column's name, and so may a record.
        return max(rows, key=lambda at: (sizes[at] > 1, not _has_number(head[at]), sizes[at]))
    usual = statistics.median_high(size for size in sizes if size)
    wide = [at for at, size in enumerate(sizes) if 2 * size > usual]
    for at in wide:
        if sizes[at] >= usual or (at + 1 < len(head) and _has_number(head[at + 1])):
            return at
    return wide[0]


def numbered_header(head: Sequence[Sequence[str]], options: ReadOptions) -> list[str]:
    """Names for a file that has no header, as many as most of its rows have cells."""
    rows = [row for at, row in enumerate(head, 1) if at not in options.skip_rows and any(row)]
    width = max(statistics.multimode(map(len, rows)), default=len(head[0]))
    return unique_names([""] * width)


def _has_number(row: Sequence[str]) -> bool:
    return any(map(is_number, row))


def find_columns(header: Sequence[str], names: Sequence[str], where: str = "") -> list[int]:
    """The position of each name, once."""
    positions: list[int] = []
    by_key: dict[str, list[int]] = {}
    for at, cell in enumerate(header):
        by_key.setdefault(key(cell), []).append(at)
    for name in names:
        alike = by_key.get(key(name), []) if key(name) else []
        found = [at for at in alike if tidy(header[at]) == tidy(name)] or alike
        if len(found) > 1:
            raise FileError(
                f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}; rename one"
            )
        if not found:
            known = {key(cell): tidy(cell) for cell in header if tidy(cell)}
            close = difflib.get_close_matches(key(name), known, 1)
            listed = ", ".join(repr(cell[:60]) for cell in list(known.values())[:30])
            raise FileError(
                f"there is no column {name!r}"
                + (f" (did you mean {known[close[0]]!r}?)" if close else "")
                + f"; the columns are {listed}{', ...' * (len(known) > 30)}{where}"
            )
        positions += found
    return list(dict.fromkeys(positions))


def unique_names(header: Sequence[str]) -> list[str]:
    """Unnamed columns become column_3 and so on, and a repeated name gains _2."""
    given = [tidy(cell) for cell in header]
    taken = set(given)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for at, own in enumerate(given):
        name = base = own or f"column_{at + 1}"
        while name in names or (name != own and name in taken):
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        names[name] = None
    return list(names)
