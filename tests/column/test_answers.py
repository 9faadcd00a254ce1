"""What a stored answer holds: its own values, and whatever `carried_rows` counts."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._column import answers
from tests.support.specification import everything_in, read_secret, unpickled

ROWS = 5000
RANDOM = np.random.default_rng(15)
CLEAR = pd.DataFrame(
    {name: RANDOM.integers(10**8, 10**9, ROWS) for name in "abc"}
    | {"k": np.arange(ROWS) % 40, "w": RANDOM.integers(0, 4, ROWS)}
)


@pytest.fixture(scope="module", params=["public", "secret"])
def table(request, key):
    return CLEAR.he.encrypt(key.public if request.param == "public" else key, columns=list("abc"))


@pytest.fixture(scope="module")
def secret(key, tmp_path_factory):
    key.save(path := tmp_path_factory.mktemp("keys") / "secret.key")
    return read_secret(path)


def stored(answer):
    return pickle.loads(pickle.dumps(answer))


def size(answer):
    return len(pickle.dumps(answer.array))


def held(answer):
    """What its ciphertexts carry as they stand."""
    return answers.held_beside_rows(answer.array._column)


# Each works on clear columns too, and then gives all that its ciphertexts may hold.
ANSWERS = {
    "selection": lambda t: t.a[t.k == 3],
    "slice": lambda t: t.a[10:4100],
    "shuffled": lambda t: t.a.sample(50, random_state=1),
    "nulls": lambda t: t.a + np.where(t.k == 3, 0, np.nan),
    "zero weights": lambda t: t.a * (t.k == 3),
    "lined up": lambda t: t.a + t.b - t.c,
    "multipliers": lambda t: 3 * t.a + 1001 * t.b,
    "lined up and filtered": lambda t: (t.a + t.b)[t.k == 3],
    "null in one operand": lambda t: t.a + t.b.where(t.k == 3),
    "shifted": lambda t: t.a - t.a.shift(1),
    "a multiplier for each row": lambda t: t.a * (t.w + 1) + t.b,
    "across": lambda t: t[["a", "b", "c"]].sum(axis=1),
    "groups": lambda t: t.groupby("k").a.sum(),
    "some groups": lambda t: t.groupby("k").a.sum().iloc[3:20],
    "small groups left out": lambda t: t.a[:100].groupby(t.k).sum(min_count=3),
    "two groups": lambda t: t.groupby(t.k % 2).a.sum(),
    "less the group's sum": lambda t: t.a - t.groupby("k").b.transform("sum"),
}


@pytest.mark.once
@pytest.mark.parametrize("name", ANSWERS)
def test_all_that_can_be_decrypted_is_the_answer(key, secret, table, name):
    answer, expected = ANSWERS[name](table), ANSWERS[name](CLEAR)
    found = everything_in(unpickled(pickle.dumps(answer.array))[1], secret)
    assert sorted(found) == sorted(int(each) for each in expected.dropna() if each != 0)
    assert answer.he.info()["carried_rows"] == 0
    pd.testing.assert_series_equal(key.decrypt(stored(answer)), expected, check_dtype=False)


@pytest.mark.once
@pytest.mark.parametrize("name", ["selection", "lined up and filtered", "some groups"])
@pytest.mark.parametrize("writer", ["ours", "pandas"])
def test_so_it_is_in_parquet(secret, table, name, writer, tmp_path):
    frame = ANSWERS[name](table).to_frame("x")
    (frame.he if writer == "ours" else frame).to_parquet(tmp_path / "answer.parquet")
    pieces = pq.read_table(tmp_path / "answer.parquet")["x"].chunk(0).storage.field("piece")
    found = [n for piece in pieces.dictionary.to_pylist() for n in everything_in(piece, secret)]
    assert sorted(found) == sorted(ANSWERS[name](CLEAR))


def test_one_number_holds_only_itself(secret, table):
    for number, expected in [
        (table.a[7], CLEAR.a[7]),
        (table.a[7] + table.b[8], CLEAR.a[7] + CLEAR.b[8]),
        (table.groupby("k").a.sum()[5], CLEAR.a[CLEAR.k == 5].sum()),
    ]:
        assert everything_in(unpickled(pickle.dumps(number))[1], secret) == [expected]


def test_a_selection_in_a_database_holds_only_itself(key, table, tmp_path):
    for name in ["selection", "lined up and filtered", "some groups"]:
        with he.sql.connect(f"sqlite:///{tmp_path}/{name}.db", key=key.public) as db:
            db.write("t", ANSWERS[name](table).to_frame("x").reset_index(drop=True))
            back, total = db.query("SELECT x FROM t").x, db.query("SELECT SUM(x) AS s FROM t").s
        assert held(back) == 0
        assert key.decrypt(back).tolist() == ANSWERS[name](CLEAR).tolist()
        assert key.decrypt(total)[0] == ANSWERS[name](CLEAR).sum()


@pytest.mark.once
@pytest.mark.parametrize(
    "compute",
    [
        lambda t: t.a * (2**31 - 1) + t.b * (2**31 - 3),
        lambda t: (t.a * (t.w + 2**30)).groupby(t.k).sum(),
        lambda t: (t.a * (t.w + 2**30)).groupby(t.k * 0).sum(),
    ],
)
def test_whatever_else_can_be_decrypted_is_counted(key, secret, table, compute):
    answer = compute(table)
    found = everything_in(unpickled(pickle.dumps(answer.array))[1], secret)
    assert answer.he.info()["carried_rows"] >= len(found) - len(answer) > 0
    assert stored(answer).he.info()["carried_rows"] == len(found) - len(answer)
    assert key.decrypt(stored(answer)).tolist() == compute(CLEAR.astype(object)).tolist()


def test_partial_sums_of_squares_are_counted(key):
    column = pd.Series([111, 222, 333]).he.encrypt(key.public, variance=True)
    for weights, is_split in [([1, 2, 3], False), ([1, 4096, 65536], True)]:
        variance = (column * weights).groupby([0, 0, 0]).var()
        assert (variance.he.info()["carried_rows"] > 0) == is_split


def test_operands_that_a_database_keeps_apart_are_repacked_or_named(key, table, tmp_path):
    frame = (table.a * (table.w + 1) + table.b).to_frame("x")
    warning = pytest.warns(UserWarning, match="can read 5,000 of their values")
    with he.sql.connect(f"sqlite:///{tmp_path}/db", key=key.public) as db, warning:
        db.write("t", frame)
    with he.sql.connect(f"sqlite:///{tmp_path}/db", key=key) as db:
        db.write("u", frame)
    with he.sql.connect(f"sqlite:///{tmp_path}/db", key=key.public) as db:
        assert held(db.query("SELECT x FROM u").x) == 0


def test_storing_leaves_room_to_sum(key):
    a, b = (pd.Series(np.arange(40_000) + k).he.encrypt(key.public) for k in (1, 2))
    answer = stored(a * (2**21 - 1) + b)
    assert answer.he.info()["carried_rows"] == 40_000
    assert key.decrypt(answer.sum()) == sum((i + 1) * (2**21 - 1) + i + 2 for i in range(40_000))


@pytest.mark.parametrize("under", ["public", "secret"])
def test_ten_vectors_are_stored_as_one(key, under):
    plain = [pd.Series(RANDOM.integers(-(10**6), 10**6, 20_000) / 10 ** (k % 3)) for k in range(10)]
    vectors = [each.he.encrypt(key.public if under == "public" else key) for each in plain]
    total = sum(each * (k + 1) for k, each in enumerate(vectors))
    expected = sum((each * 100).round() * (k + 1) for k, each in enumerate(plain)) / 100
    assert size(total) <= 1.1 * size(vectors[0])
    assert total.he.compact().nbytes <= 1.1 * vectors[0].nbytes
    assert key.decrypt(stored(total)).tolist() == expected.tolist()
    assert key.decrypt(stored(stored(total) - vectors[0] * 1)).round(2).tolist() == (
        (expected - plain[0]).round(2).tolist()
    )


def test_lined_up_columns_are_added_on_every_exact_scheme(exact_key, encrypting_key):
    plain = pd.DataFrame({"a": np.arange(70) * 1.25, "b": np.arange(70) - 9})
    t = plain.he.encrypt(encrypting_key)
    total = t.a * 3 + t.b * 0.5
    assert total.he.info()["carried_rows"] == 0
    assert size(total) <= 1.01 * size(t.a)
    for each in (stored(total), total.he.compact()):
        assert held(each) == 0
        assert exact_key.decrypt(each).tolist() == (plain.a * 3 + plain.b * 0.5).tolist()


def test_lined_up_columns_are_added_on_ckks():
    key = he.CKKS().keygen()
    plain = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)), columns=["a", "b"]).assign(n=CLEAR.w)
    t = plain.he.encrypt(key.public)
    for compute in (lambda t: t.a * 3 - t.b * 0.5, lambda t: t.a + t.n, lambda t: t.n * 2 + t.n):
        total = stored(compute(t))
        assert total.he.info()["carried_rows"] == 0
        assert size(total) <= 1.01 * size(t.a)
        error = (key.decrypt(total) - compute(plain)).abs().max()
        assert error <= total.he.info()["error_bound"] + 1e-14 < 1e-9


@pytest.mark.parametrize("scheme", [he.CKKS(), he.Paillier(bits=2048)], ids=["ckks", "paillier"])
def test_schemes_that_cannot_drop_a_slot_count_it(scheme):
    key = scheme.keygen()
    t = pd.DataFrame({"a": [1, 2, None, 4, 5], "b": [6, 7, 8, 9, 10]}).he.encrypt(key, decimals=0)
    for answer, carried in [
        (t.a, 0),
        (t.a[:2], 3),
        (t.a + [0, np.nan, 0, 0, 0], 1),  # noqa: RUF005
        (t.b / [1, np.nan, 1, 1, 1], 1),
        (t.a + t.b, 1),
        (t.b + t.b[::-1].array, 5),
    ]:
        assert (
            answer.he.info()["carried_rows"] == stored(answer).he.info()["carried_rows"] == carried
        )
        if carried:
            with pytest.raises(ValueError, match="repack"):
                answer.he.compact()


def test_a_difference_under_fahe_is_counted():
    with pytest.warns(he.InsecureSchemeWarning):
        key = he.FAHE1().keygen()
    t = pd.DataFrame({"a": [5, 6], "b": [1, 9]}).he.encrypt(key)
    assert (t.a - t.b).he.info()["carried_rows"] == 2
    assert key.decrypt(stored(t.a - t.b)).tolist() == [4, -3]
    with pytest.raises(he.CapacityError, match="FAHE"):
        (t.a - t.b).he.compact()


def test_compact_with_no_key_refuses_what_does_not_line_up(table):
    for name in ["shifted", "a multiplier for each row", "groups"]:
        with pytest.raises(ValueError, match=r"evaluation_key\(\)"):
            ANSWERS[name](table).he.compact()
    with pytest.raises(he.CapacityError, match="too far apart"):
        (table.a * Decimal("1e-12") + table.b).he.compact()
