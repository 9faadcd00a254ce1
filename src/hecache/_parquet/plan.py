"""Where to cut a table into row groups, so that few blocks are stored in more than one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from hecache._column.hidden import HiddenColumn
from hecache._column.numeric import NumericColumn
from hecache._pandas.arrow_labels import LabelColumn
from hecache._pandas.footprint import MAX_GROUP_ROWS, TOLERATED_GROWTH, Footprint, runs
from hecache.errors import CapacityError

# Sizes are bytes of memory, which is a little more than the bytes stored.
_GROUP_BYTES = 2**25
_GROUP_ROWS = 2**19
# A Parquet page holds under 2 GiB.
_MAX_PAGE_BYTES = 3 * 2**29
_REFUSED_GROWTH = 4


def _label_bytes(column: LabelColumn) -> float:
    """About. A selection shares the memory of the whole column."""
    if isinstance(column, HiddenColumn):
        return len(column) * column.store.data.nbytes / max(len(column.store.which), 1)
    return column.tokens.used().nbytes * min(len(column) / max(len(column.tokens), 1), 1)


def row_groups(columns: Sequence[NumericColumn | LabelColumn], rows: int) -> list[slice]:
    """Small groups, unless the rows are so scattered that only large ones keep blocks together."""
    footprints = [Footprint(column) for column in columns if isinstance(column, NumericColumn)]
    whole = sum(each.whole for each in footprints)
    size = whole + sum(_label_bytes(c) for c in columns if not isinstance(c, NumericColumn))
    # A power of two cuts a fresh column between its blocks.
    step = min(2 ** int(math.log2(max(rows * _GROUP_BYTES / max(size, 1), 1))), _GROUP_ROWS)
    best: list[slice] = []
    total = math.inf
    while step <= MAX_GROUP_ROWS and total > whole * TOLERATED_GROWTH:
        groups = runs(rows, step)
        sizes = [each.size(group) for each in footprints for group in groups]
        if max(sizes, default=0) <= _MAX_PAGE_BYTES:
            best, total = groups, sum(sizes)
            step *= 2
        elif best or step == 1 or sum(sizes) > whole * _REFUSED_GROWTH:
            break
        else:
            step //= 2
    if total > whole * _REFUSED_GROWTH:
        raise CapacityError(
            "the rows are scattered over more ciphertext than a Parquet row group holds; put them "
            "back in the order in which they were encrypted, as with sort_index(), or repack them"
        )
    return best
