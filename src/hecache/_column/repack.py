"""Fresh ciphertexts for just the rows of a column."""

from __future__ import annotations

from dataclasses import replace

from hecache import _core
from hecache._column import integers
from hecache._column.column import Column
from hecache._column.decryption import decrypt_numerators
from hecache._column.encryption import encrypt_integers
from hecache._column.linear import Linear, Term
from hecache._job import Job


def repack(column: Column, key: _core.SecretKey, job: Job) -> Column:
    """Weights and clear addends move inside the ciphertexts. Denominators stay as they are."""

    def fresh(linear: Linear) -> Linear:
        numerators = decrypt_numerators(linear, key, job)
        if column.nulls is not None:
            numerators[column.nulls] = 0
        digits = integers.digit_count(integers.magnitude(numerators))
        # Never narrower than it was, since bound= may have chosen the width to hide the data's.
        for term in linear.terms:
            digits = max(digits, term.store.summarize().widest_shift // integers.DIGIT_BITS + 1)
        store = encrypt_integers(numerators, digits, key, True, job)
        return Linear(linear.size, (Term(store, range(linear.size)),), 0, linear.denominator)

    squares = column.squares and fresh(column.squares)
    return replace(column, values=fresh(column.values), squares=squares)
