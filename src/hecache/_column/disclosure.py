"""What the operands of a formula show its key holder, beyond the finished rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hecache._column import formula
from hecache._column.formula import Formula
from hecache._column.row_map import Linear, slot_array
from hecache._numbers import integers
from hecache._numbers.integers import Integers, Mask

_SHOWN = {
    "add": "the operands of each sum",
    "subtract": "the operands of each difference",
    "multiply": "the factors of each product",
    "divide": "the numerator and the denominator of each ratio",
    "fill": "which rows were filled, and what was offered for the others",
    **dict.fromkeys(formula.ROUNDINGS, "the values before rounding"),
    "variance": "the sum and the sum of squares behind each variance",
    "windows": "the sums between the edges of the windows, which may be single rows",
    "solve": "the sum of each column of the regression, and of each product of two",
}


def _can_be_undone(part: Formula) -> bool:
    """Whether the step's rows, with what is public, give those of its operands."""
    if part.step == "windows":
        starts, ends = part.arrays
        # Windows with different ends are independent, and so are those with different starts.
        edges = (np.count_nonzero(np.bincount(each[starts < ends])) for each in (starts, ends))
        return bool(max(edges) == part.operands[0].size)
    if part.step in ("add", "subtract", "multiply", "divide"):
        clear = [each for each in part.operands if not isinstance(each, Formula) and not each.terms]
        return any(part.step in ("add", "subtract") or np.all(x.offset != 0) for x in clear)
    return part.step in ("take", "root")


def _hiding_steps(values: Linear) -> Iterator[Formula]:
    for part in formula.ordered(values):
        if isinstance(part, Formula) and part.key_id is not None and not _can_be_undone(part):
            yield part


def shown(values: Linear) -> list[str]:
    """In words. Like `extra_values`, this takes a pruned formula."""
    return list(dict.fromkeys(_SHOWN[part.step] for part in _hiding_steps(values)))


def extra_values(values: Linear) -> int:
    """How many encrypted numbers the operands hold that the rows may not give away.

    The two sums of a variance are taken to be that variance.
    """
    hiding = [each for each in _hiding_steps(values) if each.step != "variance"]
    return sum(map(_distinct_rows, formula.linears(Formula("take", 0, hiding))))


def clear_rows(part: Formula, operands: list[Mask]) -> Mask:
    """The rows of a step that depend on no ciphertext, given those of its operands."""
    if part.step == "take":
        taken: Mask = np.hstack([*operands, [True]])[part.arrays[0]]
        return taken
    if part.step == "windows":
        before = np.append(0, np.cumsum(~operands[0]))
        return np.asarray(before[part.arrays[0]] == before[part.arrays[1]])
    if part.step == "solve":
        return np.full(part.size, operands[0].all())
    return np.asarray(np.logical_and.reduce(operands))


def offsets(part: Formula, operands: list[Integers]) -> Integers:
    """The clear addends of the rows that were assigned or filled in beside finished ones."""
    if part.step != "take" or all(integers.equals(each, 0) for each in operands):
        return 0
    sizes = [each.size for each in part.operands]
    return integers.take(integers.concatenate([*operands, 0], [*sizes, 1]), part.arrays[0])


def _distinct_rows(linear: Linear) -> int:
    """A total that stands beside every row counts once."""
    slots = [slot_array(term.slots) + 1 for term in linear.terms]
    return min(linear.size, sum(int(np.count_nonzero(np.bincount(each)[1:])) for each in slots))
