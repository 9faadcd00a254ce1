"""Blocks with no guard bits, in groups whose slices cannot overflow (section 3.2 of the paper)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hecache import _core
from hecache._base.arguments import check_count
from hecache._base.job import Job
from hecache._base.memory import require_memory
from hecache._column import decryption
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear
from hecache._keys import keys
from hecache._keys.encryptor import _for_decryption
from hecache._keys.keys import PublicKey, SecretKey
from hecache._numbers import integers, number_type
from hecache._numbers.clear import RowError
from hecache._numbers.integers import Array, Indices
from hecache._numbers.number_type import NumberType
from hecache._pandas import convert
from hecache.errors import CapacityError, WrongKeyError
from hecache.paillier import _shared

_SLOT_BITS = (8, 16, 32, 64)
_SHARED_MEMBERS = ("key", "slot_bits", "width", "blocks", "type", "multiplier", "denominator")


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Ciphertexts, one in each row of `data`, whose plaintexts are little-endian slots."""

    key: PublicKey
    slot_bits: int
    data: NDArray[np.uint8]

    @staticmethod
    def slices(key: PublicKey, slot_bits: int) -> int:
        return _core.whole_plaintext_bytes(key._key.scheme) * 8 // slot_bits

    def stored(self) -> dict[str, Any]:
        return {
            "key": bytes(_core.write_key(self.key._key, None)),
            "slot_bits": self.slot_bits,
            "width": self.data.shape[1],
            "blocks": self.data.tobytes(),
        }

    @staticmethod
    def restored(members: dict[str, Any]) -> _Blocks:
        data = np.frombuffer(members["blocks"], np.uint8).reshape(-1, members["width"])
        return _Blocks(keys._from_bytes(members["key"]).public, members["slot_bits"], data)

    def decrypt(self, secret: _core.SecretKey, job: Job) -> Array:
        if secret.key_id != self.key.id:
            raise WrongKeyError(
                f"the values were encrypted under key {self.key.id:.8}, not {secret.key_id:.8}; "
                "load the key that encrypted them"
            )
        width = self.slices(self.key, self.slot_bits) * self.slot_bits // 8
        return _core.decrypt_whole(secret, self.data, width, job).view(f"<u{self.slot_bits // 8}")


@dataclass(frozen=True, eq=False, repr=False)
class OverflowSum(_shared.Sealed):
    """A sum or a mean of `OverflowGroups`: a ciphertext for each group, or for each slice of it."""

    _KIND = "OverflowSum"
    _MEMBERS = (*_SHARED_MEMBERS, "slices", "offset")

    _products: _Blocks
    # The one slice that counts in each product, or None if they all do.
    _slices: Indices | None
    # The result is (the sum of the slices + offset) * multiplier / denominator.
    _offset: int
    _multiplier: int
    _denominator: int
    _type: NumberType

    def _stored(self) -> dict[str, Any]:
        return self._products.stored() | {
            "type": self._type.name,
            "multiplier": self._multiplier,
            "denominator": self._denominator,
            "slices": None if self._slices is None else _shared.pack_integers(self._slices),
            "offset": self._offset,
        }

    def _restore(self, members: dict[str, Any]) -> None:
        slices = members["slices"]
        OverflowSum.__init__(
            self,
            _Blocks.restored(members),
            None if slices is None else _shared.unpack_integers(slices),
            members["offset"],
            members["multiplier"],
            members["denominator"],
            number_type.parse(members["type"]),
        )

    def __repr__(self) -> str:
        return f"<hecache.paillier.OverflowSum in {len(self._products.data):,} ciphertexts>"

    def decrypt(self, key: SecretKey | None = None, *, exact: bool = False) -> Any:
        """The plain number, as `SecretKey.decrypt` gives it. The mean of no rows is NaN."""
        secret = _for_decryption(key)
        with Job("Decrypting") as job:
            sums = self._products.decrypt(secret, job)
        if not self._denominator:
            return math.nan
        if self._slices is not None:
            sums = sums[np.arange(len(sums)), self._slices]
        total = (sum(sums.ravel().tolist()) + self._offset) * self._multiplier
        plain = NumericColumn(Linear(1, (), total, self._denominator), self._type)
        return decryption.decrypt_number(plain, secret, exact=exact)


class OverflowGroups(_shared.Sealed):
    """A column in Paillier blocks whose slots have no guard bits.

    A group of blocks ends when a value fits in none of its slices, so its length shows the
    average of its values.

    Args:
        series: Numbers that are not negative once `bias` is added.
        key: A public or a secret key of `he.Paillier`.
        slot_bits: 8, 16, 32 or 64: the width of a value, and of the sum of a slice.
        bias: A public whole number that is added to every value and taken off every result.
        decimals: As for `Series.he.encrypt`.
        unsafe_as_published: Must be True.
    """

    _KIND = "OverflowGroups"
    _MEMBERS = (*_SHARED_MEMBERS, "index", "name", "present", "bias", "places", "starts")

    def __init__(
        self,
        series: pd.Series,
        key: PublicKey | SecretKey,
        *,
        slot_bits: int = 32,
        bias: int = 0,
        decimals: int | None = None,
        unsafe_as_published: bool = False,
    ) -> None:
        _shared.require_consent(
            unsafe_as_published,
            "overflow groups show the average of each group's values by its length, and which "
            "values are large by their places",
        )
        if not isinstance(key, PublicKey | SecretKey):
            raise TypeError(f"key must come from he.Paillier().keygen(), not {type(key).__name__}")
        if (slot_bits := check_count("slot_bits", slot_bits)) not in _SLOT_BITS:
            raise ValueError(f"slot_bits must be 8, 16, 32 or 64, not {slot_bits}")
        bias = check_count("bias", bias, minimum=0)
        self._slices = _Blocks.slices(key.public, slot_bits)

        with _shared.reading(series) as clear:
            fixed, present = _shared.to_fixed_point(clear, decimals)
            self._bias = math.ceil(bias / fixed.unit)
            numerators = integers.add(integers.narrowed(fixed.numerators()), self._bias)
            values = np.where(present, numerators, 0)
            if (low := values < 0).any():
                problem = "is negative; pass bias=, which is public and is added to every value"
                raise RowError(CapacityError, int(low.argmax()), problem)
            if integers.magnitude(values) >> slot_bits:
                problem = f"does not fit {slot_bits} bits; raise slot_bits=, or lower decimals="
                raise RowError(CapacityError, int(values.argmax()), problem)
        unsigned = values[present].astype(np.uint64)

        self._index, self._name, self._present = series.index, series.name, present
        self._type, self._multiplier = clear.type, fixed.multiplier
        self._denominator = fixed.denominator
        # For each row that is not null, block * slices + slice; and each group's first block.
        self._places, self._starts = _core.place_in_groups(unsigned, self._slices, 2**slot_bits - 1)
        count = int(self._starts[-1])
        require_memory(
            3 * count * self._slices * slot_bits // 8, f"{count:,} blocks", "use smaller batches"
        )
        cells = np.zeros((count, self._slices), dtype=f"<u{slot_bits // 8}")
        cells.reshape(-1)[self._places] = unsigned
        with Job("Encrypting") as job:
            data = _core.encrypt_whole(key._key.scheme, cells.view(np.uint8), job)
        self._blocks = _Blocks(key.public, slot_bits, data)

    def _stored(self) -> dict[str, Any]:
        return self._blocks.stored() | {
            "type": self._type.name,
            "multiplier": self._multiplier,
            "denominator": self._denominator,
            "index": self._index,
            "name": self._name,
            "present": _shared.pack_bits(self._present),
            "bias": self._bias,
            "places": _shared.pack_integers(self._places),
            "starts": _shared.pack_integers(self._starts),
        }

    def _restore(self, members: dict[str, Any]) -> None:
        self._blocks = _Blocks.restored(members)
        self._slices = _Blocks.slices(self._blocks.key, self._blocks.slot_bits)
        self._type, self._bias = number_type.parse(members["type"]), members["bias"]
        self._multiplier, self._denominator = members["multiplier"], members["denominator"]
        self._index, self._name = members["index"], members["name"]
        self._present = _shared.unpack_bits(members["present"], len(self._index))
        self._places = _shared.unpack_integers(members["places"])
        self._starts = _shared.unpack_integers(members["starts"])

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        groups = len(self._starts) - 1
        return f"<hecache.paillier.OverflowGroups: {len(self):,} rows, {groups:,} groups>"

    def _groups_of(self, blocks: Indices) -> Indices:
        return np.searchsorted(self._starts, blocks, side="right") - 1

    @property
    def slices(self) -> int:
        """The number of slots in a block."""
        return self._slices

    @property
    def layout(self) -> pd.DataFrame:
        """What shows without the key: the `group`, `block` and `slice` of each row with a value."""
        blocks, slices = np.divmod(self._places, self._slices)
        columns = {"group": self._groups_of(blocks), "block": blocks, "slice": slices}
        return pd.DataFrame(columns, index=self._index[self._present])

    def _total(self, where: Any) -> tuple[OverflowSum, int]:
        chosen = _shared.selection(where, self._index)[self._present]
        count, kept = int(chosen.sum()), None
        if count == len(chosen):
            # Algorithm 1, within each group.
            members, starts = np.arange(self._starts[-1]), self._starts
        else:
            # Algorithm 2. With weights of 0 and 1 no slice passes its total, so none carries.
            blocks, slices = np.divmod(self._places[chosen], self._slices)
            products = self._groups_of(blocks) * self._slices + slices
            order = np.argsort(products, kind="stable")
            distinct, firsts = np.unique(products[order], return_index=True)
            members, starts, kept = blocks[order], np.append(firsts, count), distinct % self._slices
        with Job("Summing") as job:
            data = _core.multiply_subsets(
                self._blocks.key._key.scheme, self._blocks.data, members, starts, job
            )
        scale = -self._bias * count, self._multiplier, self._denominator
        total = OverflowSum(replace(self._blocks, data=data), kept, *scale, self._type.widened())
        return total, count

    def sum(self, where: Any = None) -> OverflowSum:
        """The sum of the rows where `where` is true, or of all. It needs no secret key."""
        return self._total(where)[0]

    def mean(self, where: Any = None) -> OverflowSum:
        """As `sum`."""
        total, count = self._total(where)
        return replace(
            total, _denominator=total._denominator * count, _type=self._type.widened("float")
        )

    def decrypt(self, key: SecretKey | None = None, *, exact: bool = False) -> pd.Series:
        """The plain column, as `Series.he.decrypt` gives it."""
        secret = _for_decryption(key)
        with Job("Decrypting") as job:
            slots = self._blocks.decrypt(secret, job).reshape(-1)
            values = np.zeros(len(self), dtype=np.uint64)
            values[self._present] = slots[self._places]
            unbiased = integers.add(integers.narrowed(values), -self._bias)
            rows = Linear(len(self), (), unbiased).scaled(self._multiplier, self._denominator)
            plain = NumericColumn(rows, self._type, ~self._present)
            array = convert.from_clear(decryption.decrypt(plain, secret, job, exact=exact), job)
        return pd.Series(array, index=self._index, name=self._name, dtype=array.dtype)
