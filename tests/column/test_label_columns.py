"""Hidden columns and columns of tokens keep the contract of a column, and check what they read."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hecache as he
from hecache import _core
from hecache._column import hidden, strings, tokens
from hecache._column.strings import Strings
from tests.support.label_columns import (
    hide,
    module_of,
    notes_and_values,
    reveal,
    to_bytes,
    tokenize,
)
from tests.support.label_specification import Fields
from tests.support.specification import resealed

VALUES = [b"ops", None, b"", b"ops", b"sales", bytes(40)]
BOTH = pytest.mark.parametrize("encrypt", [hide, tokenize])


def indices(rows):
    return np.array(rows, np.int64)


def step(rng, column, model, fresh):
    """One operation of the protocol, on a column and on the list that it stands for."""
    size = len(model)
    rows = rng.choices(range(size), k=rng.randrange(9)) if size else []
    match rng.randrange(8):
        case 0:
            ends = [rng.choice([None, rng.randint(-9, 9)]) for _ in range(2)]
            cut = slice(*ends, rng.choice([1, 1, 2, -1]))
            return column.select(cut), model[cut]
        case 1:
            return column.select(indices(rows)), [model[row] for row in rows]
        case 2:
            mask = np.array([rng.random() < 0.8 for _ in model], bool)
            result = column.filtered(mask), [model[row] for row in np.flatnonzero(mask)]
            mask[:] = False
            return result
        case 3:
            rows = [-1, *rows, -1]
            return column.select_or_null(indices(rows)), [[*model, None][row] for row in rows]
        case 4:
            new, values = fresh(rng.choice([1, len(rows)]))
            placed = dict(zip(rows, values * len(rows), strict=False))
            expected = [placed.get(row, value) for row, value in enumerate(model)]
            return column.assigned(indices(rows), new), expected
        case 5:
            new, values = fresh(rng.randrange(5))
            return new.followed_by([column, new]), values + model + values
        case 6:
            return column.followed_by([column.select(slice(2))]), model + model[:2]
    return module_of(column).from_bytes(memoryview(to_bytes(column))), model


@BOTH
def test_a_column_behaves_as_a_list(key, encrypt):
    rng = random.Random(0)

    def fresh(size):
        if rng.random() < 0.2:
            blank = hidden.nulls(size, "x") if encrypt is hide else tokens.nulls(size, "x", "dept")
            return blank, [None] * size
        values = rng.choices([*VALUES, rng.randbytes(rng.randrange(70))], k=size)
        return encrypt(values, key), values

    for _ in range(60):
        column, model = fresh(rng.randrange(12))
        for _ in range(8):
            before = column, model
            column, model = step(rng, column, model, fresh)
            assert len(column) == len(model) and reveal(column, key) == model
            assert column.null_mask().tolist() == [value is None for value in model]
            assert column.key_id == key.id or (column.key_id is None and not any(model))
            assert reveal(before[0], key) == before[1]
            if encrypt is tokenize:
                pairs = set(zip(column.codes.tolist(), model, strict=True))
                assert len(pairs) == len(set(model)) == len(set(column.codes.tolist()))


@BOTH
def test_more_pieces_and_bytes_than_narrow_integers_count(key, encrypt):
    values = [b"%d" % i * 40 for i in range(300)]
    first, *others = (encrypt([value], key, note=value) for value in values)
    column = module_of(first).from_bytes(to_bytes(first.followed_by(others)))
    assert notes_and_values(column, key) == (values, values)
    assert reveal(column.select(indices([299, 128, 0])), key) == [values[i] for i in (299, 128, 0)]
    assert 300 * 48 < column.memory() < 300 * 1000


def test_threads_give_the_same_rows(key, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "3")
    values = [None if i % 7 == 0 else b"%d" % i * (i % 13) for i in range(30_000)]
    assert reveal(hide(values, key), key) == reveal(tokenize(values, key), key) == values


@BOTH
def test_a_stored_selection_holds_no_other_row(key, encrypt):
    whole = encrypt([b"a", b"b"], key).followed_by([encrypt([b"c"], key)])
    assert len(to_bytes(whole.select(indices([1])))) == len(to_bytes(encrypt([b"b"], key)))


@BOTH
def test_a_column_of_no_rows_keeps_its_note(key, encrypt):
    empty = encrypt(VALUES, key, b"categories").select(slice(0))
    loaded = module_of(empty).from_bytes(to_bytes(empty))
    assert notes_and_values(loaded, key) == ([b"categories"], [])


def test_domains_do_not_mix(key):
    with pytest.raises(TypeError, match="'dept' and 'city' never match"):
        tokenize(VALUES, key).followed_by([tokenize(VALUES, key, domain="city")])


@given(st.lists(st.builds(bytes.__add__, st.sampled_from([b"", bytes(8)]), st.binary(max_size=9))))
def test_strings_are_ranked_as_python_sorts_them(values):
    ranks, examples = _core.rank_strings(Strings.of(values).arrays())
    distinct = sorted(set(values))
    assert [values[each] for each in examples] == distinct
    assert [distinct[rank] for rank in ranks] == values


@pytest.mark.parametrize("offsets", [[], [-1, 2], [2, 1], [0, 5]])
def test_offsets_outside_their_data_are_refused(offsets):
    with pytest.raises(ValueError, match="offsets"):
        _core.rank_strings((np.zeros(4, np.uint8), indices(offsets)))


@BOTH
def test_damage_is_found_without_the_key(key, encrypt):
    column = encrypt(VALUES, key)
    data = to_bytes(column)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(he.CorruptDataError):
                module_of(column).from_bytes(damaged)


def test_one_kind_is_not_read_as_the_other(key):
    with pytest.raises(ValueError, match="does not hold a hidden column"):
        hidden.from_bytes(to_bytes(tokenize(VALUES, key)))
    with pytest.raises(ValueError, match="does not hold a column of tokens"):
        tokens.from_bytes(to_bytes(hide(VALUES, key)))


@pytest.mark.parametrize("order", [[0, 0], [1, 0]])
def test_tokens_that_would_split_a_group_are_refused(key, order):
    listed = tokenize([b"a", b"b"], key).tokens.take(indices(order))
    fields = ["str", "dept", Strings.of([]), listed, indices([0, 1])]
    with pytest.raises(he.CorruptDataError, match="repeat, or are out of order"):
        tokens.from_bytes(strings.write(tokens.KIND, key.id, fields))


@BOTH
def test_changes_under_a_right_checksum_never_make_a_new_value(key, encrypt):
    column = encrypt(VALUES, key).followed_by([encrypt([b"hr"], key)])
    data, module = to_bytes(column), module_of(column)
    # The ciphertexts take most of the bytes, so half of the changes aim at a field's head.
    body, heads = Fields(data, module.KIND), []
    middle = ["strings", "integers", "strings"]
    for field in ["sized", *(middle if encrypt is hide else ["sized", "strings", *middle[:2]])]:
        heads += range(36 + body.tell(), 50 + body.tell())
        getattr(body, field)()
    rng, usable, refused = random.Random(0), 0, 0
    for _ in range(1500):
        at = rng.choice([rng.choice(heads), rng.randrange(11, len(data) - 16)])
        word = rng.choice([0, 1, 2, 4, 8, 48, 127, 255, 2**63, 2**64 - 1]).to_bytes(8, "little")
        new = rng.choice([word, word[:1], word[:1], rng.randbytes(1), b""])
        changed = data[:at] + new + data[at + rng.choice([len(new)] * 3 + [0, 1, 52]) :]
        try:
            loaded = module.from_bytes(resealed(changed))
            values = reveal(loaded, key)
        except he.Error:
            refused += 1
            continue
        assert set(values) <= {*VALUES, b"hr"}
        assert reveal(module.from_bytes(to_bytes(loaded)), key) == values
        usable += 1
    assert min(usable, refused) > 100
