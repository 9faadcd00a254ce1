"""Rows that the key holder finishes: a few fixed steps, applied to encrypted operands.

A formula stands where a column has its `Linear`. Its operands are linears and other formulas, which
may be shared and may differ in length. It is data, and only the steps of `STEPS` have a meaning.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from hecache._column import row_map
from hecache._column.row_map import Linear, Rows
from hecache._numbers import integers
from hecache._numbers.integers import Indices, Mask

Result = TypeVar("Result")

# The number of operands of each step, if it is fixed, and of its arrays, which have an entry for
# each row. docs/formats/formulas.md defines them.
STEPS: dict[str, tuple[int | None, int]] = {
    "add": (2, 0),
    "subtract": (2, 0),
    "multiply": (2, 0),
    "divide": (2, 0),
    "fill": (2, 0),
    "root": (1, 0),
    "round": (1, 0),
    "round away": (1, 0),
    "variance": (2, 2),
    "take": (None, 1),
    "windows": (1, 2),
    "solve": (1, 0),
}
ROUNDINGS = ("round", "round away")


def refuse(*_: object) -> NoReturn:
    raise TypeError(
        "an encrypted variance, ratio, rounded value or running total is finished only on "
        "decryption, so it cannot be summed or used here; decrypt it first, or sum its operands"
    )


class Formula(Linear):
    """It selects rows as a linear does. Code that asks for its terms gets a TypeError."""

    terms = offset = denominator = property(refuse)
    __repr__ = object.__repr__

    def __init__(
        self,
        step: str,
        size: int,
        operands: Sequence[Linear],
        arrays: Sequence[Indices] = (),
        setting: Any = None,
    ) -> None:
        """`setting` is the places of a rounding, or the names of the coefficients of "solve"."""
        self.step, self.size, self.setting = step, size, setting
        self.operands, self.arrays = tuple(operands), tuple(arrays)
        keyed = [each.keyed if isinstance(each, Formula) else each for each in operands]
        row_map.require_one_key(keyed)
        # A linear that names the key, if any operand has one.
        self.keyed: Linear = next((each for each in keyed if each.terms), Linear(0))
        inner = [each for each in operands if isinstance(each, Formula)]
        # Whether no row can turn out to be infinite or NaN, and whether one can be NaN.
        self.is_finite: bool = _keeps_finite(step, operands) and all(x.is_finite for x in inner)
        self.may_be_nan: bool = not self.is_finite
        if step in ("take", "fill", *ROUNDINGS):
            sources = operands[1:] if step == "fill" else inner
            self.may_be_nan = any(isinstance(x, Formula) and x.may_be_nan for x in sources)

    @property
    def key_id(self) -> str | None:
        return self.keyed.key_id

    @functools.cached_property
    def starts(self) -> Indices:
        """Where each operand begins when they lie end to end, and where the last one ends."""
        return np.cumsum([0, *(each.size for each in self.operands)])

    def over(self, operands: Sequence[Linear]) -> Formula:
        return Formula(self.step, self.size, operands, self.arrays, self.setting)

    def take(self, rows: Rows) -> Linear:
        if self.step == "take":
            return taken(self.operands, self.arrays[0][rows], self.starts)
        if isinstance(rows, slice):
            if (run := range(self.size)[rows]) == range(self.size):
                return self
            rows = np.arange(run.start, run.stop, run.step)
        return taken([self], rows, np.array([0, self.size]))

    def zeroed(self, where: Mask) -> Linear:
        operands, rows, starts = _as_taken(self)
        return taken(operands, np.where(where, -1, rows), starts)

    def masked(self, mask: Mask, *, selects: bool) -> None:
        return None

    def compacted(self) -> Linear:
        return self


def _keeps_finite(step: str, operands: Sequence[Linear]) -> bool:
    if step == "divide":
        divisor = operands[1]
        is_clear = not isinstance(divisor, Formula) and not divisor.terms
        return is_clear and bool(np.all(divisor.offset != 0))
    if step == "root":
        return isinstance(operands[0], Formula) and operands[0].step == "variance"
    return step != "solve"


def _as_taken(values: Linear) -> tuple[Sequence[Linear], Indices, Indices]:
    if isinstance(values, Formula) and values.step == "take":
        return values.operands, values.arrays[0], values.starts
    return [values], np.arange(values.size), np.array([0, values.size])


def owners(rows: Indices, starts: Indices) -> Indices:
    """The operand that holds each row. Row -1 has the operand -1."""
    return np.searchsorted(starts, rows, "right") - 1


def taken(operands: Sequence[Linear], rows: Indices, starts: Indices) -> Linear:
    """Rows of the operands, end to end, and 0 for row -1. If none is finished, it is a linear."""
    if rows.max(initial=-1) < 0:
        return Linear(len(rows))
    if len(operands) > 1:
        which = owners(rows, starts)
        used = np.unique(which[which >= 0])
        if len(used) < len(operands):
            operands = [operands[k] for k in used.tolist()]
            shifts = starts[used] - np.cumsum([0, *(each.size for each in operands[:-1])])
            rows = np.where(rows < 0, -1, rows - shifts[np.searchsorted(used, which)])
    if any(isinstance(each, Formula) for each in operands):
        return Formula("take", len(rows), operands, [rows])
    whole = operands[0] if len(operands) == 1 else row_map.concatenate(operands)
    return whole.take(rows) if rows.min() >= 0 else whole.take(np.maximum(rows, 0)).zeroed(rows < 0)


def concatenate(pieces: Sequence[Linear]) -> Linear:
    """As `row_map.concatenate`, for formulas too."""
    if not any(isinstance(each, Formula) for each in pieces):
        return row_map.concatenate(pieces)
    places: dict[Linear, int] = {}
    total, every = 0, []
    for operands, rows, starts in map(_as_taken, pieces):
        for each in operands:
            if each not in places:
                places[each], total = total, total + each.size
        # Row -1 finds the shift of 0 at the end.
        shifts = np.array([*(places[each] for each in operands), starts[-1]]) - starts
        every.append(rows + shifts[owners(rows, starts)])
    return taken(list(places), np.concatenate(every), np.array([*places.values(), total]))


def operands_of(values: Linear) -> tuple[Linear, ...]:
    return values.operands if isinstance(values, Formula) else ()


def ordered(values: Linear) -> list[Linear]:
    """Every part once, after its operands. A loop may have built too deep a one for recursion."""
    found, seen = [], {values}
    path = [(values, iter(operands_of(values)))]
    while path:
        part = next((each for each in path[-1][1] if each not in seen), None)
        if part is None:
            found.append(path.pop()[0])
        else:
            seen.add(part)
            path.append((part, iter(operands_of(part))))
    return found


def linears(values: Linear) -> list[Linear]:
    return [each for each in ordered(values) if not isinstance(each, Formula)]


def memory(values: Linear) -> int:
    """Of the steps' own arrays."""
    steps = [each for each in ordered(values) if isinstance(each, Formula)]
    return sum(array.nbytes for each in steps for array in each.arrays)


def fold(
    values: Linear,
    of_linear: Callable[[Linear], Result],
    of_step: Callable[[Formula, list[Result]], Result],
) -> Result:
    """Works upwards from the linears, and keeps each result only until its last use."""
    parts = ordered(values)
    uses = Counter(each for part in parts for each in operands_of(part))
    results: dict[Linear, Result] = {}
    for part in parts:
        if not isinstance(part, Formula):
            results[part] = of_linear(part)
            continue
        results[part] = of_step(part, [results[each] for each in part.operands])
        for each in part.operands:
            uses[each] -= 1
            if not uses[each]:
                del results[each]
    return results[values]


def mapped(values: Linear, change: Callable[[Linear], Linear]) -> Linear:
    """With `change` applied to each encrypted linear."""
    return fold(values, lambda each: change(each) if each.terms else each, Formula.over)


def variances(sums: Linear, squares: Linear, counts: Indices, divisors: Indices) -> Formula:
    """(squares - sums^2 / count) / divisor. Counts and divisors are positive."""
    return Formula("variance", sums.size, [sums, squares], [counts, divisors])


def roots(values: Linear) -> Formula:
    return Formula("root", values.size, [values])


def rounds_nothing(values: Linear, places: int) -> bool:
    """Whether the public scale already shows that no row has more places."""
    if isinstance(values, Formula) or places < 0:
        return False
    scale = integers.collapsed(values.denominator)
    return isinstance(scale, int) and 10**places % scale == 0
