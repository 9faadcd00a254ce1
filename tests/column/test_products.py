"""Stored products: right for paired rows, refused for others, and stored once."""

import itertools
import json
import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hecache as he
from hecache import _core
from hecache._base.job import Job
from hecache._column import encryption, lots, serial
from hecache._column.numeric import NumericColumn
from hecache._column.row_map import Linear, Term
from hecache._pandas.array import EncryptedArray
from tests.support.specification import everything_in, read_secret, unpickled

ROWS = 9000
RANDOM = np.random.default_rng(21)
CLEAR = pd.DataFrame(
    {name: RANDOM.integers(-(10**5), 10**5, ROWS) for name in "abc"}
    | {"k": np.arange(ROWS) % 7, "id": np.arange(ROWS)}
)
TRIPLE = [("a", "b", "c"), ("a", "a"), ("b", "b")]
NOT_STORED, NOT_PAIRED = "was not stored.*products=", "not encrypted in one row.*products="


def encrypted(clear, key, products=TRIPLE, **options):
    return clear.he.encrypt(key, columns=list("abc"), products=products, **options)


@pytest.fixture(scope="module")
def table(key):
    return encrypted(CLEAR, key.public)


def stored(value):
    return pickle.loads(pickle.dumps(value))


def exact(values):
    return [None if pd.isna(each) else Fraction(each) for each in values]


def charge(t):
    return t.a * (1 - t.b) * (1 + t.c) + t.a**2


def assert_same(key, hidden, clear):
    assert exact(key.decrypt(hidden, exact=True)) == exact(clear)


def test_every_exact_scheme(exact_key, encrypting_key, tmp_path):
    clear = pd.DataFrame(
        {
            "a": [Decimal("1.25"), None, Decimal("-7.5"), Decimal(2**40)],
            "b": [-3, 5, 2**31, 0],
            "c": [0.5, 0.25, None, -1.75],
        }
    )
    expected = charge(clear.map(lambda x: math.nan if pd.isna(x) else Fraction(x)))
    t = encrypted(clear, encrypting_key)
    t.he.to_parquet(tmp_path / "t")
    for each in t, stored(t), he.read_parquet(tmp_path / "t"):
        assert_same(exact_key, charge(each), expected)
    assert exact_key.decrypt(charge(t).sum(), exact=True) == expected.dropna().sum()
    assert_same(exact_key, charge(stored(t.iloc[[3, 0]])), expected[[3, 0]])


def through_file(t, folder, **options):
    t.he.to_parquet(folder / "t")
    return he.read_parquet(folder / "t", **options)


PAIRED = {
    "filter": lambda t: t[t.k == 3],
    "slice": lambda t: t[4000:8200],
    "sort": lambda t: t.sort_values(["k", "id"], ascending=False),
    "merge": lambda t: t.merge(pd.DataFrame({"k": [1, 1, 2, 9]}), how="right"),
    "self-join": lambda t: t[["id", "a"]].merge(t[::-1][["id", "b", "c"]]),
    "concat": lambda t: pd.concat([t[5000:], t[:10], t[::3]], ignore_index=True),
    "clear values": lambda t: t.assign(a=t.a.where(t.k > 0, 5), b=t.b * t.k - 2),
    "nulls": lambda t: t.assign(b=t.b.where(t.k > 0)),
    "no rows": lambda t: t[:0],
}


@pytest.mark.filterwarnings("ignore:an encrypted column is being stored with a clear value")
@pytest.mark.parametrize("name", PAIRED)
def test_rows_stay_paired(key, table, name, tmp_path):
    t, expected = PAIRED[name](table), charge(PAIRED[name](CLEAR))
    forms = t, stored(t), through_file(t, tmp_path), pa.table(t).to_pandas(), t.he.repack(key)
    for each in forms:
        assert np.array_equal(key.decrypt(charge(each)), expected, equal_nan=True)


def test_months_with_their_own_scales_and_orders(key, tmp_path):
    months = [
        pd.DataFrame({"a": [1.5, 2.5], "b": [3, 4], "c": [5, 6]}),
        pd.DataFrame({"c": [0.125, 7], "b": [2**40, 1], "a": [8, 9]}),
    ]
    t = pd.concat([stored(encrypted(each, key)) for each in months])[::-1]
    for each in t, through_file(t, tmp_path):
        assert_same(key, charge(each), charge(pd.concat(months)[::-1]))


@pytest.mark.parametrize("names", ["ab", "cb", "ca"])
def test_some_columns_of_a_file(key, table, names, tmp_path):
    t = through_file(table, tmp_path, columns=list(names), filters=[("k", "=", 2)])
    first, second = names
    assert_same(key, t[first] * t[second], (CLEAR[first] * CLEAR[second])[CLEAR.k == 2])


def corrected(t, row):
    t = t.copy()
    for name in row.columns:
        t.loc[5, name] = row[name].iloc[0]
    return t


def test_corrected_row(key, table):
    row = pd.DataFrame({"a": [7], "b": [8], "c": [9]})
    t = corrected(table, encrypted(row, key))
    assert_same(key, charge(stored(t)), charge(corrected(CLEAR, row)))


UNPAIRED = {
    "shift": lambda t, key: t.assign(b=t.b.shift()),
    "shift by a block": lambda t, key: t.assign(b=t.b.shift(4096)),
    "sorted apart": lambda t, key: t.assign(b=t.b[::-1].array),
    "self-join": lambda t, key: t[["k", "a"]][:20].merge(t[["k", "b"]][:20]),
    "another encryption": lambda t, key: t.assign(b=encrypted(CLEAR, key).b),
    "assigned number": lambda t, key: t.assign(b=t.b.where(t.id != 5, key.encrypt(3))),
    "half a row": lambda t, key: corrected(t, encrypted(CLEAR[5:6], key)[["b"]]),
}


@pytest.mark.parametrize("name", UNPAIRED)
def test_unpaired_rows_are_refused_until_they_are_repacked(key, table, name):
    t = UNPAIRED[name](table, key)[["a", "b"]]
    for each in t, stored(t):
        with pytest.raises(TypeError, match=NOT_PAIRED):
            each.a * each.b
    plain, fresh = key.decrypt(t), t.he.repack(key)
    if name != "another encryption":
        assert_same(key, fresh.a * fresh.b, plain.a * plain.b)


def test_rows_that_do_not_count_need_no_pairing(key, table):
    t = UNPAIRED["assigned number"](table, key)
    assert_same(key, (t.a * (t.id != 5)) * t.b, CLEAR.a * CLEAR.b * (CLEAR.id != 5))


def test_products_that_were_not_stored(key, table):
    plain = CLEAR[:9].he.encrypt(key)
    for refused in (
        lambda: table.c * table.c,
        lambda: table.a * table.a * table.b,
        lambda: charge(table) * table.b,
        lambda: plain.a * plain.b,
    ):
        with pytest.raises(TypeError, match=NOT_STORED):
            refused()
    for exponent in 0, 4, 0.5, table.k, table.a:
        with pytest.raises(TypeError, match="power of an encrypted value needs the plaintext"):
            table.a**exponent


def test_polynomials(key, table):
    t = encrypted(CLEAR[:9], key, [("a", "a"), ("b", "b"), ("c", "c", "c")])
    for f in (
        lambda t: (t.a + t.b) * (t.a - t.b),
        lambda t: (t.c - 1) ** 3,
        lambda t: np.square(t.a),
    ):
        pd.testing.assert_series_equal(key.decrypt(f(t)), f(CLEAR[:9]))
    total = (CLEAR.a + CLEAR.b).astype(object)
    variance = Fraction(ROWS * (total**2).sum() - total.sum() ** 2, ROWS * (ROWS - 1))
    assert key.decrypt((table.a + table.b).var(), exact=True) == variance


def test_variance_alone_gives_squares(key):
    x = CLEAR.a.he.encrypt(key, variance=True)
    for f in (
        lambda x: x * x,
        lambda x: (3 - x * (CLEAR.k - 2)) * (x + 1),
        lambda x: x.where(CLEAR.k > 1, 4) * x,
        lambda x: pd.concat([x[:5], x[8000:]]) * pd.concat([x[:5], x[8000:]]),
    ):
        assert_same(key, f(stored(x)), f(CLEAR.a))
    with pytest.raises(TypeError, match="cannot be multiplied"):
        x * x.shift()


def test_wide_values_at_the_edges_of_digits(key):
    edges = [sign * (2**bits + step) for sign in (1, -1) for bits in (31, 63) for step in (-1, 0)]
    clear = pd.DataFrame(
        itertools.product([*edges, 0], repeat=3), columns=list("abc"), dtype=object
    )
    t = encrypted(clear, key)
    assert_same(key, t.a * t.b * t.c, clear.a * clear.b * clear.c)


@pytest.mark.parametrize("packed", [True, False])
def test_long_floats_and_other_types(key, packed):
    clear = pd.DataFrame(
        {
            "a": [1 / 3, -math.pi * 1e9, 0],
            "b": pd.array([True, None, False]),
            "c": np.array([2**64 - 1, 1, 2], np.uint64),
        }
    )
    t = encrypted(clear, key, packed=packed)
    assert_same(key, t.a * t.b * t.c, [Fraction(1 / 3) * (2**64 - 1), None, 0])
    assert_same(key, t.a * t.a, [Fraction(x) ** 2 for x in clear.a])


def test_settings_carry_over_and_widths_follow_the_factors(key):
    def product(values):
        clear = pd.DataFrame({"a": values, "b": values})
        t = clear.he.encrypt(key, products=True, decimals={"a": 1, "b": 2}, bound={"a": 2**40})
        return t.a * t.b

    small, large = product([0.26, 0.0]), product([2e7, -2e7])
    assert key.decrypt(small, exact=True).tolist() == [Decimal("0.078"), 0]
    assert small.he.info()["width_bits"] == 96
    assert small.he.info().equals(large.he.info())


@pytest.mark.parametrize(
    ("a", "b", "bits"),
    [(2**16, 2**15, 32), (2**16 + 1, 2**15, 64), (2**32, 2**31, 64), (2**47, 2**48, 96)],
)
def test_bounds_narrow_a_product(key, a, b, bits):
    pairs = itertools.product([a, a - 1, -a, 0], [b, 1 - b, -b])
    clear = pd.DataFrame(pairs, columns=list("ab"), dtype=object)
    for rows in clear, clear[-1:]:
        t = rows.he.encrypt(key, products=[("a", "b")], bound={"a": a, "b": b})
        assert (t.a * t.b).he.info()["width_bits"] == bits
        assert_same(key, t.a * t.b, rows.a * rows.b)


def test_each_product_is_stored_once(key):
    clear = pd.DataFrame(dict.fromkeys("abcde", CLEAR.a[:4096]))
    plain, t = (clear.he.encrypt(key, products=each, variance=each) for each in (False, True))
    info = t.he.info()
    assert info["products"].tolist() == [5, 4, 3, 2, 1]
    assert info["variance"].all()
    assert (info["bytes"] - info["product_bytes"]).equals(plain.he.info()["bytes"])
    # Five columns of one digit, and fifteen products of two.
    assert len(pickle.dumps(t)) / len(pickle.dumps(plain)) == pytest.approx(7, rel=0.02)
    assert len(t[::2].a.array._column.terms()) == 1


@pytest.fixture(scope="module")
def readable(key, tmp_path_factory):
    """Every number but 0 that the key holder could get from a pickle."""
    key.save(path := tmp_path_factory.mktemp("keys") / "secret.key")
    secret = read_secret(path)
    return lambda x: set(everything_in(unpickled(pickle.dumps(x))[1], secret)) - {0}


@pytest.mark.once
def test_what_a_stored_column_carries(key, readable, tmp_path):
    clear = pd.DataFrame({"a": [3, 5, 7], "b": [11, 13, 17], "id": range(3)})
    t = clear.he.encrypt(key, columns=["a", "b"], products=[("a", "b")])
    some = t[:2]
    assert readable(some.a.array) == {3, 5, 33, 65}
    assert some.he.info()["carried_rows"].tolist() == [2, 0]
    answers = {
        "second factor": (some.b, {11, 13}),
        "product": (some.a * some.b, {33, 65}),
        "sum of columns": (some.a + some.b, {14, 18}),
        "groups of one row": (t.groupby("id").a.sum(), {3, 5, 7}),
        "compacted": (t.a.he.compact(), {3, 5, 7}),
        "repacked": (some.a.he.repack(key), {3, 5}),
        "file of one column": (through_file(some[["a"]], tmp_path).a, {3, 5}),
    }
    for name, (answer, values) in answers.items():
        assert readable(answer.array) == values, name
        assert answer.he.info()["carried_rows"] == 0, name
    assert (readable(t.a.sum()), readable(t.a.iloc[0])) == ({15}, {3})
    assert b'"products"' not in pickle.dumps([t.a.cumsum(), t.a / t.b, t.a.he.compact()])


def test_products_are_rebuilt_under_another_key(key, table):
    new, t = he.keygen(), table[:50]
    old = {at: t[name].array._column for at, name in enumerate("abc")}
    with Job("Rekeying") as job:
        stores = [
            encryption.encrypt_integers(CLEAR[name][:50].to_numpy(), 1, new.public._key, True, job)
            for name in "abc"
        ]
        fresh = {
            at: NumericColumn(Linear(50, (Term(store, range(50)),)), old[at].type)
            for at, store in enumerate(stores)
        }
        lots.rebuild_products(old, fresh, key._key, new.public._key, True, job)
    t = pd.DataFrame({name: EncryptedArray(fresh[at]) for at, name in enumerate("abc")})
    assert_same(new, charge(t), charge(CLEAR[:50]))


@pytest.mark.parametrize(
    ("products", "error", "message"),
    [
        ("ab", TypeError, "must be True, or a list"),
        ({"a": "b"}, TypeError, "must be True, or a list"),
        (["a", "b"], ValueError, "two or three columns.*'a' does not"),
        ([("a",)], ValueError, "two or three columns"),
        ([("a", "b", "c", "a")], ValueError, "two or three columns"),
        ([("a", "k")], KeyError, "'k' is not among the columns to encrypt"),
        ([("a", ["b"])], KeyError, "not among the columns to encrypt"),
    ],
)
def test_bad_products(key, products, error, message):
    with pytest.raises(error, match=message):
        encrypted(CLEAR[:2], key, products)


def test_bad_tables_and_keys(key):
    with pytest.raises(ValueError, match="needs an exact scheme"):
        encrypted(CLEAR[:2], he.CKKS().keygen())
    with pytest.raises(ValueError, match="at most 16,384 products"):
        pd.DataFrame(np.ones((1, 181))).he.encrypt(key, products=True)
    with pytest.raises(ValueError, match="two columns have the name 'a'"):
        CLEAR[["a", "a", "b"]][:2].he.encrypt(key, products=[("a", "b")])


@pytest.mark.parametrize(
    "changes",
    [
        {"lot": "00"},
        {"column": 1},
        {"column": -1},
        {"blocks": [1]},
        {"blocks": [0, 0], "rows": [0, 0]},
        {"rows": []},
        {"rows": [2**63]},
        {"products": []},
        {"products": [[0]]},
        {"products": [[1, 0]]},
        {"products": [[0, 1], [0, 2]]},
        {"later": 1},
        "a shorter product",
        "a dropped slot",
    ],
    ids=str,
)
def test_malformed_products(key, changes):
    def parts(rows, kept):
        column = encrypted(CLEAR[:rows], key, [("a", "b")]).a[:kept].array._column
        return _core.read_column(serial.to_bytes(column))

    layout, stores = parts(3, 3)
    assert len(serial.from_bytes(_core.write_column(layout, stores))) == 3
    fields = json.loads(layout)
    if isinstance(changes, dict):
        fields["products"][0] |= changes
    else:
        stores[1] = parts(2 if "shorter" in changes else 3, 2)[1][1]
    with pytest.raises(he.CorruptDataError, match="malformed"):
        serial.from_bytes(_core.write_column(json.dumps(fields).encode() + b"\n", stores))
