"""OpenFHE sees only slots, so a column may leave only if its row map adds nothing to them."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hecache import _core
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import slot_array
from hecache._numbers import integers

_REPACK = "or make fresh ciphertexts with .he.repack(key)"


def bare_store(column: NumericColumn, decimals: int, packed: bool, what: str) -> _core.Store:
    """The blocks whose slots, in order, are the rows times 10^decimals."""
    values = column.values
    if not values.terms or not _core.openfhe_is_imported(values.terms[0].store.scheme):
        raise TypeError(
            f"{what} is not encrypted under a key of OpenFHE's; encrypt it with the key that "
            "he.openfhe.import_key returns"
        )
    if column.null_mask().any():
        raise ValueError(
            f"{what} has nulls, which OpenFHE would take for numbers; call fillna or dropna before "
            "encrypting"
        )
    term, *others = values.compacted().terms
    if not len(column):
        return term.store

    weight, denominator = map(integers.collapsed, (term.weights, values.denominator))
    if (
        others
        or np.any(values.offset != 0)
        or not isinstance(weight, int)
        or not isinstance(denominator, int)
        or weight <= 0
    ):
        raise ValueError(
            f"{what} has arithmetic that is not yet in its ciphertexts; export its operands and "
            f"compute in OpenFHE, {_REPACK}"
        )
    store = term.store
    _require_scale(Fraction(denominator, weight), decimals, store.scheme.is_exact, what)

    in_order = isinstance(term.slots, range) and term.slots == range(len(store))
    if not in_order and not np.array_equal(slot_array(term.slots), np.arange(len(store))):
        raise ValueError(
            f"{what} was filtered, reordered or filled after encryption, so its slots are not its "
            f"rows; select the rows before encrypting, {_REPACK}"
        )
    counts = np.diff(store.block_starts())
    if not packed and (counts != 1).any():
        raise ValueError(f"{what} has several rows in a ciphertext; leave out packed=False")
    if packed and (counts[:-1] != store.scheme.slots).any():
        choice = "pass packed=False, " if (counts == 1).all() else ""
        raise ValueError(
            f"{what} is in pieces that leave gaps in its ciphertexts; {choice}join them before "
            f"encrypting, {_REPACK}"
        )
    return store


def _require_scale(scale: Fraction, decimals: int, exact: bool, what: str) -> None:
    """A slot is `scale` times its row."""
    if scale == 10**decimals:
        return
    places = len(str(scale.numerator)) - 1
    if scale == 10**places:
        remedy = f"pass decimals={places} and allow for that scale in OpenFHE"
        remedy += f", or encrypt it with decimals={decimals}" if exact else ""
    elif exact and scale.denominator == 1:
        remedy = "round it with decimals= when encrypting, and divide only after decrypting"
    else:
        remedy = f"leave the multiplying to OpenFHE, {_REPACK}"
    raise ValueError(f"the slots of {what} hold its values times {scale}; {remedy}")
