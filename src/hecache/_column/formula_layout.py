"""A formula in a column's layout. docs/formats/formulas.md specifies it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hecache._base.arguments import require
from hecache._column import formula
from hecache._column.formula import Formula
from hecache._column.row_map import Linear
from hecache._numbers import fixed_point, integers, least_squares
from hecache._numbers.integers import Array, Indices, Integers
from hecache.errors import CapacityError

# The rows of all the steps together, for each byte of the stored column. This bounds the work.
_ROWS_FOR_A_BYTE = 512
_LARGEST_COUNT = 2**62


def described(
    values: Linear, linear: Callable[[Linear], Any], array: Callable[[Integers], Any]
) -> list[Any]:
    numbers: dict[Linear, int] = {}
    steps: list[Any] = []
    for part in formula.ordered(values):
        if isinstance(part, Formula):
            fields = {
                "step": part.step,
                "operands": [numbers[each] for each in part.operands],
                "arrays": list(map(array, part.arrays)),
                "setting": part.setting,
            }
        else:
            fields = {"linear": linear(part)}
        numbers[part] = len(steps)
        steps.append({"rows": part.size, **fields})
    return steps


def require_room(values: Linear, size: int) -> None:
    """What a reader would refuse is not written."""
    if sum(part.size for part in formula.ordered(values)) > _ROWS_FOR_A_BYTE * size:
        raise CapacityError(
            "this result has too many steps left for the key holder to be stored; store an "
            "earlier result, and take the other steps after decryption"
        )


def parsed(
    steps: Any,
    size: int,
    linear: Callable[[Any, int], Linear],
    array: Callable[[Any, int], Integers],
) -> Linear:
    """`size` is that of the stored column. The two functions read a field of so many rows."""
    require(isinstance(steps, list) and steps, "a formula has no steps")
    require(all(isinstance(each, dict) for each in steps), "a step is not an object")
    sizes = [each.get("rows") for each in steps]
    require(all(type(rows) is int and rows >= 0 for rows in sizes), "a step has no rows")
    require(sum(sizes) <= _ROWS_FOR_A_BYTE * size, "a formula has too many rows for its data")
    parts: list[Linear] = []
    for fields, rows in zip(steps, sizes, strict=True):
        if fields.keys() == {"rows", "linear"}:
            parts.append(linear(fields["linear"], rows))
            continue
        require(fields.keys() == {"rows", "step", "operands", "arrays", "setting"}, "an odd step")
        name, numbers, arrays = fields["step"], fields["operands"], fields["arrays"]
        require(name in formula.STEPS, "a step is unknown")
        require(isinstance(numbers, list) and isinstance(arrays, list), "a step has no lists")
        operand_count, array_count = formula.STEPS[name]
        require(operand_count in (None, len(numbers)), "a step has the wrong number of operands")
        require(array_count == len(arrays), "a step has the wrong number of arrays")
        require(
            all(type(each) is int and 0 <= each < len(parts) for each in numbers)
            and (name != "take" or len(set(numbers)) == len(numbers)),
            "an operand is not an earlier step, or is taken from twice",
        )
        own = [_counts(array(each, rows), rows) for each in arrays]
        part = Formula(name, rows, [parts[each] for each in numbers], own, fields["setting"])
        require(_is_valid(part), f"a step {name!r} does not fit its operands")
        parts.append(part)
    require(len(formula.ordered(parts[-1])) == len(parts), "a step belongs to nothing")
    require(isinstance(parts[-1], Formula), "a formula finishes nothing")
    return parts[-1]


def _counts(values: Integers, rows: int) -> Indices:
    require(integers.magnitude(values) <= _LARGEST_COUNT, "a row is invalid")
    return integers.as_array(values, rows)


def _within(values: Array, low: int, high: Any) -> bool:
    return bool(((low <= values) & (values <= high)).all())


def _is_valid(part: Formula) -> bool:
    setting, operands = part.setting, part.operands
    if part.step == "solve":
        return (
            isinstance(setting, list)
            and 0 < len(setting) <= least_squares.MOST_COEFFICIENTS
            and all(type(x) is str and len(x) <= least_squares.LONGEST_NAME for x in setting)
            and not isinstance(operands[0], Formula)
            and operands[0].size == least_squares.sum_count(len(setting))
            and part.size == 2 * len(setting)
        )
    if part.step in formula.ROUNDINGS:
        if type(setting) is not int or abs(setting) > fixed_point.MAX_PLACES:
            return False
    elif setting is not None:
        return False
    if part.step == "take":
        return _within(part.arrays[0], -1, part.starts[-1] - 1)
    if part.step == "windows":
        (source,), (starts, ends) = operands, part.arrays
        fits = _within(starts, 0, ends) and _within(ends, 0, source.size)
        return fits and not isinstance(source, Formula)
    are_positive = all(_within(each, 1, _LARGEST_COUNT) for each in part.arrays)
    return are_positive and all(each.size == part.size for each in operands)
