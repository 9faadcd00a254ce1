"""An answer as the parties open it: cut down to its own values, and finished by plain `decrypt`."""

from __future__ import annotations

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hecache import _core
from hecache._arrays.tensor import EncryptedTensor, as_stored
from hecache._column import answers, formula
from hecache._column.number import EncryptedNumber
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, slot_array
from hecache._keys.keys import SecretKey
from hecache._numbers import clear, integers
from hecache._pandas import columnwise, label_tables
from hecache._pandas.array import EncryptedArray

Messages = Iterable[bytes] | Mapping[str, bytes]
_Change = Callable[[NumericColumn, str], NumericColumn]


def listed(messages: Messages, noun: str) -> list[bytes]:
    remedy = f"pass a list with the bytes of each party's {noun}"
    if isinstance(messages, bytes | bytearray | str) or not isinstance(messages, Iterable):
        raise TypeError(f"expected several {noun}s, not one {type(messages).__name__}; {remedy}")
    found = list(messages.values() if isinstance(messages, Mapping) else messages)
    for each in found:
        if not isinstance(each, bytes | bytearray | memoryview):
            raise TypeError(f"a message is bytes, not {type(each).__name__}; {remedy}")
    return list(map(bytes, found))


def _changed_values(values: Any, change: _Change, what: str) -> Any:
    if isinstance(values, EncryptedArray):
        return EncryptedArray(change(values._column, what))
    cells = np.asarray(values)
    changed = (
        _changed(cell, change, f"{what}[{i}]") if isinstance(cell, EncryptedNumber) else cell
        for i, cell in enumerate(cells.flat)
    )
    return np.fromiter(changed, dtype=object, count=cells.size).reshape(cells.shape)


def _changed_series(series: pd.Series, change: _Change, what: str) -> pd.Series:
    if series.name is not None:
        what = f"column {series.name!r}" + ("" if what == "the answer" else f" of {what}")
    return columnwise.like(series, _changed_values(series.array, change, what))


def _changed(answer: Any, change: _Change, what: str) -> Any:
    """The same answer, with each of its encrypted columns changed."""
    if isinstance(answer, EncryptedNumber):
        return EncryptedNumber(change(answer._column, what))
    if isinstance(answer, EncryptedTensor):
        return EncryptedTensor(change(as_stored(answer), what), answer.shape)
    if isinstance(answer, list | tuple | dict):
        items = answer.items() if isinstance(answer, dict) else enumerate(answer)
        done = {name: _changed(each, change, f"{what}[{name!r}]") for name, each in items}
        return done if isinstance(answer, dict) else _like_sequence(answer, done.values())
    if isinstance(answer, pd.Series | pd.DataFrame):
        columns = [answer] if answer.ndim == 1 else [series for _, series in answer.items()]
        if label_tables.label_any(answer) or any(map(label_tables.are_in, columns)):
            raise TypeError(
                f"{what} has hidden values or tokens, which belong to another key; drop them, or "
                "set them aside for the holder of that key"
            )
        done = {
            i: _changed_series(series, change, what)
            for i, series in enumerate(columns)
            if columnwise.is_encrypted(series)
        }
        if done:
            return done[0] if answer.ndim == 1 else answer.he._with(done)
        # As the means of no rows are.
        if all(series.isna().all() for series in columns):
            return answer
    elif isinstance(answer, EncryptedArray) or (
        isinstance(answer, np.ndarray) and answer.dtype == object
    ):
        return _changed_values(answer, change, what)
    elif clear.is_null(answer):
        return answer
    raise TypeError(
        f"{what} is a {type(answer).__name__} with no encrypted value to open; pass an encrypted "
        "number, Series, DataFrame or tensor, after .compute() if it is Dask's"
    )


def _like_sequence(sequence: list[Any] | tuple[Any, ...], items: Iterable[Any]) -> Any:
    return list(items) if isinstance(sequence, list) else tuple(items)


class Settled(NamedTuple):
    """An answer whose stores hold its values and, as far as can be, nothing else."""

    answer: Any
    # Each with the words for it in a message.
    columns: list[tuple[str, NumericColumn]]

    def stores(self) -> list[_core.Store]:
        return [store for _, column in self.columns for store in column.stores()]

    def layout(self) -> bytes:
        """A hash of the clear numbers and steps of each row, which tell `x` from `2 * x + 1`."""
        digest = hashlib.sha256()
        for _, column in self.columns:
            kept = ~column.null_mask()
            if column.is_finished:
                lists = [_row_hashes(column.values)]
            else:
                lists = [each for linear in column.linears() for each in _clear_numbers(linear)]
            for each in lists:
                digest.update(_canonical(each[kept]))
        return digest.digest()

    def key(self, parts: Messages) -> SecretKey:
        """One that decrypts `answer`, and nothing else."""
        return SecretKey(_core.combine_parts(self.stores(), self.layout(), listed(parts, "part")))


def _clear_numbers(linear: Linear) -> list[integers.Array]:
    weights: integers.Integers = 0
    for term in linear.terms:
        is_linked = (slot_array(term.slots) >= 0).astype(np.int64)
        weights = integers.add(weights, integers.multiply(term.weights, is_linked))
    return [integers.as_array(x, linear.size) for x in (weights, linear.offset, linear.denominator)]


def _row_hashes(values: Linear) -> integers.Array:
    """Row by row, since a stored copy may hold the same rows in other pieces."""

    @functools.cache
    def hashed(name: str, *numbers: int) -> int:
        text = name + "".join(f",{each:x}" for each in numbers)
        return int.from_bytes(hashlib.sha256(text.encode()).digest(), "big")

    def of_rows(name: str, lists: Iterable[list[int]]) -> list[int]:
        return [hashed(name, *row) for row in zip(*lists, strict=True)]

    def of_linear(linear: Linear) -> list[int]:
        return of_rows("linear", (each.tolist() for each in _clear_numbers(linear)))

    def of_step(part: formula.Formula, operands: list[list[int]]) -> list[int]:
        arrays = [each.tolist() for each in part.arrays]
        if part.step == "take":
            # Row -1 finds the zero at the end.
            rows = [*itertools.chain(*operands), hashed("linear", 0, 0, 1)]
            return [rows[each] for each in arrays[0]]
        if part.step == "windows":
            before = [0, *itertools.accumulate(operands[0])]
            return [hashed("windows", before[b] - before[a]) for a, b in zip(*arrays, strict=True)]
        if part.step == "solve":
            sums = hashed("sums", *operands[0])
            return [hashed("solve", sums, row) for row in range(part.size)]
        places = [[part.setting] * part.size] if part.step in formula.ROUNDINGS else []
        return of_rows(part.step, [*operands, *arrays, *places])

    return np.array(formula.fold(values, of_linear, of_step), dtype=object)


def _canonical(numbers: integers.Array) -> bytes:
    """Equal neighbours as one run, whatever the type of the array."""
    starts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)])
    lengths = np.diff(starts, append=len(numbers))
    runs = zip(lengths.tolist(), numbers[starts].tolist(), strict=True)
    return "".join(f"{length:x}*{number:x}," for length, number in runs).encode() + b";"


def settled(answer: Any) -> Settled:
    """In memory a column also holds its operands, and the other rows of its blocks."""
    columns = []

    def settle(column: NumericColumn, what: str) -> NumericColumn:
        # A factored sum stays so, since its map shows how many rows each value has.
        column = answers.in_form(answers.with_operands_added(column), lambda store: store)
        columns.append((what, column))
        return column

    return Settled(_changed(answer, settle, "the answer"), columns)


def _decrypted(answer: Any, key: SecretKey, exact: bool) -> Any:
    if isinstance(answer, dict):
        return {name: _decrypted(each, key, exact) for name, each in answer.items()}
    if isinstance(answer, list | tuple):
        return _like_sequence(answer, (_decrypted(each, key, exact) for each in answer))
    if isinstance(answer, pd.Series) and not columnwise.is_encrypted(answer):
        return answer.copy()
    return key.decrypt(answer, exact=exact)


def combine(answer: Any, parts: Messages, *, exact: bool = False) -> Any:
    """The plain answer, as `key.decrypt` would give it. This needs no share.

    Args:
        answer: An encrypted number, Series, DataFrame or tensor, or a list or a dict of them.
        parts: What `decrypt_part` gave for it, from each party that `among` listed.
        exact: Give ints, Decimals or Fractions in place of floats.

    Raises:
        ValueError: A part is missing, repeated, or for another answer or other parties.
        WrongKeyError: A part is for another key.
        CorruptDataError: A part is damaged, or the parts do not open the answer.
    """
    own = settled(answer)
    return _decrypted(own.answer, own.key(parts), exact)
