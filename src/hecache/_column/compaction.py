"""`.he.compact`: the rows of a column as ordinary blocks of their own, with no secret key."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hecache import _core
from hecache._base.arguments import check_flag
from hecache._base.job import Job
from hecache._column import answers, products, row_map, sums
from hecache._column.flooding import flooded
from hecache._column.numeric import NumericColumn
from hecache._column.pruning import for_each_operand
from hecache._column.row_map import Linear, Term
from hecache._numbers.integers import Mask
from hecache.errors import CapacityError, WrongKeyError

_WITH_KEY = "pass the owner's key.evaluation_key(), which packs any BGV result"


@for_each_operand
def compact(column: NumericColumn, evaluation: _core.EvaluationKey | None) -> NumericColumn:
    column = replace(column, values=products.dropped(column.values))
    if evaluation is None:
        return _lined_up(column)
    _require_key(column, evaluation)
    column = answers.with_operands_added(column)
    values = _packed(column.values, column.nulls, evaluation)
    squares = column.squares and _packed(column.squares, column.nulls, evaluation)
    return answers.trimmed(replace(column, values=values, squares=squares))


def compactor(
    evaluation: object, hide_query: bool = False
) -> Callable[[NumericColumn], NumericColumn]:
    """Checks the arguments of a public `compact`, and gives what it does to each column."""
    check_flag("hide_query", hide_query)
    key: Any = getattr(evaluation, "_key", None)
    is_public = isinstance(key, _core.Key) and not isinstance(key, _core.SecretKey)
    if not isinstance(key, _core.EvaluationKey) and not (hide_query and is_public):
        if evaluation is not None or hide_query:
            given = "None" if evaluation is None else type(evaluation).__name__
            raise TypeError(
                f"compact takes an evaluation key, not {given}; the owner makes one with "
                "key.evaluation_key()"
            )
        key = None

    def hide(column: NumericColumn) -> NumericColumn:
        _require_key(column, key)
        return flooded(column, key)

    return hide if hide_query else lambda column: compact(column, key)


def _require_key(column: NumericColumn, key: _core.EvaluationKey | _core.Key) -> None:
    if column.key_id not in (None, key.key_id):
        kind = "public" if isinstance(key, _core.Key) else "evaluation"
        raise WrongKeyError(
            f"the values were encrypted under key {column.key_id:.8}, and the {kind} key is "
            f"that of {key.key_id:.8}; ask the owner for key.evaluation_key() of their key"
        )


def _lined_up(column: NumericColumn) -> NumericColumn:
    values = column.values.compacted()
    if any(term.store.has_factored for term in column.terms()):
        raise ValueError(f"these sums come from rows that do not line up; {_WITH_KEY}")
    if len(values.terms) > 1:
        if values.terms[0].store.scheme.slot_limit is not None:
            raise ValueError("columns under a key from OpenFHE are added in OpenFHE; use EvalAdd")
        try:
            term = answers.lined_up_sum(values, column.nulls)
        except MemoryError:
            raise
        except CapacityError:
            raise _too_far_apart() from None
        if term is None:
            raise ValueError(
                "the rows of the added columns do not lie in the same slots, or a multiplier "
                f"changes from row to row; {_WITH_KEY}, or have the key holder use .he.repack(key)"
            )
        if _core.contents_of(term.store)[1] or not answers.has_short_weights(values):
            raise _too_far_apart()
        values = replace(values, terms=(term,))
    result = answers.trimmed(replace(column, values=values))
    if carried := answers.held_beside_rows(result):
        raise ValueError(
            f"the ciphertexts also hold {carried:,} other values, which cannot be removed "
            "without the secret key; have the key holder use .he.repack(key)"
        )
    return result


def _too_far_apart() -> CapacityError:
    return CapacityError(
        "these columns cannot be added into one ciphertext, because their multipliers or scales "
        "are too far apart, or under FAHE differ in sign; use short multipliers such as 0.25, "
        "encrypt the columns with the same decimals=, or have the key holder use .he.repack(key)"
    )


def _packed(linear: Linear, nulls: Mask | None, evaluation: _core.EvaluationKey) -> Linear:
    linear = linear.compacted()
    if not linear.terms or not linear.size:
        return linear
    first, *others = linear.terms
    step = first.store.scheme.slots
    starts = range(0, linear.size, step)
    is_full = len(first.store) == linear.size and len(first.store.block_starts()) == len(starts) + 1
    if not others and isinstance(first.slots, range) and is_full and not first.store.has_factored:
        return linear

    # The weights of a single term stay in the clear, where they add no noise.
    weights = 1 if others else first.weights
    if not others:
        nulls = answers.unneeded_rows(first, nulls)
    rows = Linear(linear.size, linear.terms if others else (Term(first.store, first.slots),))
    pieces = []
    with Job("Packing") as progress:
        for start in starts:
            progress(start / linear.size)
            batch = slice(start, start + step)
            term = sums.row_sums(rows.take(batch), None if nulls is None else nulls[batch])
            with Job("Packing") as job:
                store = _core.pack(sums.explicit_store(term.store), evaluation, job)
            pieces.append(Linear(len(store), (Term(store, range(len(store)), term.weights),)))
    (term,) = row_map.concatenate(pieces).terms
    return replace(linear, terms=(term.times(weights),))
