"""A decrypted table: each column as exact decimals, in one Arrow type for all of its batches."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._base.job import Job
from hecache._column import decryption, formula
from hecache._column.error_bounds import is_approximate
from hecache._column.numeric import NumericColumn
from hecache._files.amounts import decimal_type
from hecache._files.stored import clear_array, encrypted_columns, label_columns
from hecache._keys.keys import SecretKey
from hecache._numbers import decimals, integers, number_type
from hecache._numbers.clear import Clear
from hecache._numbers.floats import as_floats
from hecache._numbers.integers import Array, Integers
from hecache._numbers.number_type import NumberType
from hecache._pandas import convert
from hecache._pandas.array import EncryptedArray
from hecache.errors import CapacityError

_FLOAT_DIGITS = 15
# Floats that are not short decimals are encrypted on a binary scale. A smaller power of two, such
# as the count of an average, leaves few enough places to write in full.
_BINARY_SCALE = 2**24


def _is_float(column: NumericColumn) -> bool:
    """Whether it has no decimal value that anybody wrote: roots, CKKS, and binary floats."""
    if any(map(is_approximate, column.linears())):
        return True
    if isinstance(column.values, formula.Formula):
        # A ratio may be infinite.
        steps = {getattr(each, "step", None) for each in formula.ordered(column.values)}
        if "root" in steps or not column.values.is_finite:
            return True
        parts = (NumericColumn(each, column.type) for each in column.linears())
        return "round" not in steps and any(map(_is_float, parts))
    scale = column.values.denominator
    common = scale if isinstance(scale, int) else int(np.gcd.reduce(integers.narrowed(scale)))
    twos = common & -common
    return (
        column.type.family == "float" and twos >> decimals.trailing_zeros(common) >= _BINARY_SCALE
    )


def _own_type(kind: NumberType) -> Any:
    """None for Python's integers and decimals, which have no one type in Arrow."""
    if sized := re.fullmatch(r"(decimal\d+)\((\d+), (-?\d+)\)", kind.base):
        return getattr(pa, sized[1])(int(sized[2]), int(sized[3]))
    return pa.type_for_alias(kind.base) if re.fullmatch(r"bool|\D+\d+", kind.base) else None


class Decimals:
    """Every batch goes to `survey` first. That settles the type in which `array` gives each."""

    def __init__(self, name: str, key: SecretKey, most_places: int | None, *, typed: bool) -> None:
        """With `typed`, floats stay floats if they lose nothing, as Parquet's readers expect."""
        self._name, self._key, self._most_places, self._typed = name, key, most_places, typed
        self._floats = self._was_float = False
        self._largest = 0
        self._types: set[NumberType] = set()
        self._needed = 0
        self._never_ends = False

    @property
    def places(self) -> int:
        return self._needed if self._most_places is None else min(self._needed, self._most_places)

    @property
    def is_rounded_unasked(self) -> bool:
        return self._never_ends and self._most_places is None and not self._floats

    def _series(self, column: NumericColumn, *, exact: bool) -> pd.Series:
        series = pd.Series(EncryptedArray(column), name=self._name)
        return series.he.decrypt(self._key, exact=exact)

    def _ratios(self, column: NumericColumn) -> tuple[Array, Integers]:
        """A null is 0."""
        with Job("Decrypting") as job:
            tops, bottoms, _ = decryption.finished(column, self._key._key, job)
        return integers.narrowed(tops), bottoms

    def survey(self, column: NumericColumn) -> None:
        decryption.require_key(column, self._key._key, f"column {self._name!r}")
        self._types.add(column.type)
        if not len(column):
            return
        self._was_float = column.type.family == "float"
        if _is_float(column):
            self._floats = True
            self._series(column, exact=False)
            return
        tops, bottoms = self._ratios(column)
        if (places := decimals.exponent_of(bottoms)) is not None:
            self._needed = max(self._needed, places)
            self._largest = max(self._largest, integers.magnitude(tops) // 10**places)
            return
        every = integers.as_array(bottoms, len(tops)).tolist()
        self._needed = max(self._needed, decimals.trailing_zeros(math.gcd(*map(int, every))))
        for value in map(Fraction, map(int, tops.tolist()), map(int, every)):
            self._never_ends |= decimals.places_of(value.denominator) is None
            self._needed = max(self._needed, decimals.places_to_write(value))
            self._largest = max(self._largest, int(abs(value)))

    def array(self, column: NumericColumn) -> Any:
        nulls = column.null_mask()
        if self._floats:
            floats = self._series(column, exact=False).to_numpy("float64", na_value=np.nan)
            if self._most_places is not None:
                floats = np.array([round(each, self._most_places) for each in floats.tolist()])
            return pa.array(floats, pa.float64(), mask=nulls)
        digits = np.zeros(0, np.int64)
        if len(column):
            digits = decimals.rounded(*self._ratios(column), self.places)
        # Rounding may add one.
        length = len(str(self._largest + 1)) + self.places
        if self._typed and self._was_float and length <= _FLOAT_DIGITS:
            return pa.array(as_floats(digits, 10**self.places, "float64"), mask=nulls)
        if not self.places and self._largest + 1 < 2**63:
            return pa.array(digits.astype(np.int64), mask=nulls)
        if length > 76:
            raise CapacityError(
                f"column {self._name!r} needs {length} digits, and a decimal has at most 76; "
                "round it with --decimals, or decrypt it in Python"
            )
        kind = decimal_type(length, self.places)
        clear = Clear(digits, NumberType(str(kind), "arrow"), nulls, self.places)
        return convert._to_arrow_decimals(clear)

    def original(self, column: NumericColumn) -> Any:
        """As `array`, but in the type that the column had when it was encrypted."""
        kind = _own_type(number_type.common(self._types))
        if kind is None:
            return self.array(column)
        if pa.types.is_floating(kind):
            floats = self._series(column, exact=False).to_numpy("float64", na_value=np.nan)
            return pa.array(floats.astype(kind.to_pandas_dtype()), mask=column.null_mask())
        try:
            return self.array(column).cast(kind)
        except pa.ArrowInvalid:
            raise CapacityError(
                f"column {self._name!r} has a value that {kind} cannot hold; leave out --keep-types"
            ) from None


class Decrypted:
    """Reads twice, so that a wrong key or damage stops it before the first row is written."""

    def __init__(
        self,
        batches: Callable[[str], Iterable[pd.DataFrame]],
        key: SecretKey | None,
        places: int | None,
        *,
        typed: bool,
    ) -> None:
        self._batches, self._key, self.rows = batches, key, 0
        # The type that holds every batch, of each hidden column and column of tokens.
        self._label_types: dict[str, Any] = {}
        self.numbers: dict[str, Decimals] = {}
        for frame in batches("Checking"):
            self.rows += len(frame)
            for name, column in encrypted_columns(frame).items():
                assert key is not None
                fresh = Decimals(name, key, places, typed=typed)
                self.numbers.setdefault(name, fresh).survey(column)
            for name in label_columns(frame):
                kinds = self._label_types.get(name, pa.null()), self._revealed(frame[name]).type
                schemas = [pa.schema([(name, kind)]) for kind in kinds]
                self._label_types[name] = pa.unify_schemas(
                    schemas, promote_options="permissive"
                ).types[0]

    def _revealed(self, series: pd.Series) -> Any:
        return clear_array(series.he.decrypt(self._key))

    def tables(self, types: dict[str, Any], *, keep_types: bool) -> Iterator[Any]:
        """`types` are those of clear columns, which pandas could vary from batch to batch."""
        array = Decimals.original if keep_types else Decimals.array
        for frame in self._batches("Decrypting"):
            done = {n: array(self.numbers[n], each) for n, each in encrypted_columns(frame).items()}
            done |= {n: self._revealed(frame[n]).cast(to) for n, to in self._label_types.items()}
            arrays = [
                done[name] if name in done else clear_array(series, types.get(name))
                for name, series in frame.items()
            ]
            yield pa.table(arrays, list(frame.columns))
