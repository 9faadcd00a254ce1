"""What a stored formula holds, and that a reader takes only a valid one."""

import json
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from hecache._column import serial
from hecache._column.numeric import NumericColumn
from hecache._files.decrypted import Decimals
from hecache._numbers import least_squares
from hecache._pandas.array import EncryptedArray

PLAIN = pd.DataFrame({"a": [101, 203, 307, 409, 503, 601], "b": [11, 13, 17, 19, 23, 29]})


@pytest.fixture(scope="module")
def t(key):
    return PLAIN.he.encrypt(key, products=True)


def readable(answer, key):
    """Every nonzero number in the ciphertexts of the stored answer."""
    column = pickle.loads(pickle.dumps(answer)).array._column
    found = set()
    for linear in column.linears():
        for term in linear.terms:
            whole = type(linear)(len(term.store), (type(term)(term.store, range(len(term.store))),))
            found |= set(key.decrypt(EncryptedArray(NumericColumn(whole, column.type))))
    return found - {0}


@pytest.mark.parametrize(
    ("answer", "numbers", "carried", "shown"),
    [
        (lambda t: (t.a / t.b)[1:2], {203, 13}, 2, "numerator and the denominator"),
        (lambda t: (t.a / t.b).where(PLAIN.b == 17), {307, 17}, 2, "numerator"),
        (lambda t: (t.b / t.b.sum())[:2], {11, 13, 112}, 3, "numerator"),
        (lambda t: t.a.round(-1)[:1], {101}, 1, "before rounding"),
        (lambda t: t.b.cumsum().iloc[[2, 3, 5]], {41, 19, 52}, 0, None),
        (lambda t: t.b.groupby(np.arange(6) % 2).cumsum()[4:], {51, 61}, 0, None),
        (lambda t: t.b.expanding(4).mean(), {60, 23, 29}, 0, None),
        (lambda t: t.b.rolling(3).sum().iloc[[2, 5]], {41, 71}, 0, None),
        (lambda t: t.b.rolling(3).sum()[2:4], {11, 30, 19}, 3, "edges of the windows"),
    ],
)
def test_a_stored_answer_holds_only_what_info_says(t, key, answer, numbers, carried, shown):
    result = answer(t)
    assert readable(result, key) == numbers
    info = result.he.info()
    assert info["carried_rows"] == carried
    assert shown in info["key_holder_sees"] if shown else info["key_holder_sees"] == "the values"


def test_a_clear_value_beside_finished_rows_is_reported(t):
    mixed = (t.a / t.b).where(PLAIN.b > 11, 5)
    assert mixed.he.info()["clear_rows"] == 1
    with pytest.warns(UserWarning, match="clear value in 1 of"):
        pickle.dumps(mixed)


def test_a_long_running_total_is_stored_once(key, tmp_path):
    plain = pd.Series(np.arange(40_000) % 97, name="x")
    column = plain.he.encrypt(key.public)
    column.he.to_parquet(tmp_path / "rows")
    column.groupby(plain % 50).cumsum().he.to_parquet(tmp_path / "totals")
    assert (tmp_path / "totals").stat().st_size < 2 * (tmp_path / "rows").stat().st_size
    totals = key.decrypt(he.read_parquet(tmp_path / "totals").x)
    assert totals.equals(plain.groupby(plain % 50).cumsum())


def test_a_deep_formula_needs_no_recursion(t, key):
    value = t.a.sum() / t.b.sum()
    for _ in range(1200):
        value = value + 1
    assert key.decrypt(pickle.loads(pickle.dumps(value))) == (2124 + 1200 * 112) / 112


def test_numbers_that_grow_without_end_are_refused(t, key):
    value = t.a.sum() / t.b.sum()
    for _ in range(40):
        value = value * value
    with pytest.raises(he.CapacityError, match="bits"):
        key.decrypt(value)


def leaf(rows=2):
    return {"rows": rows, "linear": {"terms": [], "offset": "0x4", "denominator": "0x1"}}


def step(name, operands=(0,), arrays=(), setting=None, rows=2):
    return {"rows": rows, "step": name, "operands": operands, "arrays": arrays, "setting": setting}


def parsed(steps, **others):
    fields = {"rows": 2, "type": "float64", "values": steps, "nulls": True, **others}
    return serial.from_bytes(_core.write_column(json.dumps(fields).encode() + b"\n\0", [], 2))


MALFORMED = [
    [],
    [5],
    [leaf()],
    [leaf(), leaf(), step("root")],
    [leaf(), step("eval")],
    [leaf(), step(["root"])],
    [leaf(), step("root") | {"code": "1"}],
    [leaf(), step("root", [1])],
    [leaf(), step("root", [-1])],
    [leaf(), step("root", [0, 0])],
    [leaf(), step("root", setting=1)],
    [leaf(3), step("root")],
    [leaf(3), step("root", rows=3)],
    [leaf(2**40), step("take", arrays=["0x0"])],
    [leaf(), step("take", arrays=["0x2"])],
    [leaf(), step("take", arrays=["-0x2"])],
    [leaf(), step("take", [0, 0], ["0x0"])],
    [leaf(), step("take")],
    [leaf(), step("round", setting=10**9)],
    [leaf(), step("round", setting=1.0)],
    [leaf(), step("variance", [0, 0], ["0x0", "0x1"])],
    [leaf(), step("variance", [0, 0], ["0x1", "0x" + "f" * 20])],
    [leaf(), step("windows", arrays=["0x2", "0x1"])],
    [leaf(), step("windows", arrays=["0x0", "0x3"])],
    [leaf(), step("root"), step("windows", [1], ["0x0", "0x1"])],
    [leaf(), step("solve", setting=["const"])],
    [leaf(3), step("solve", setting=[1])],
    [leaf(3), step("solve", setting=["x" * 101])],
]


@pytest.mark.parametrize("steps", MALFORMED, ids=range(len(MALFORMED)))
def test_a_malformed_formula_is_refused(key, steps):
    assert key.decrypt(EncryptedArray(parsed([leaf(), step("root")]))).tolist() == [2, 2]
    with pytest.raises(he.CorruptDataError, match="malformed"):
        parsed(steps)


def test_a_small_formula_cannot_fill_the_memory(key, monkeypatch):
    monkeypatch.setattr("hecache._base.memory.available_memory", lambda: 2**28)
    long = leaf(200_000)
    long["linear"]["offset"] = hex(2**4000)
    steps = [long, step("windows", arrays=["0x0", hex(200_000)])]
    with pytest.raises(he.CapacityError, match="GB of memory"):
        key.decrypt(EncryptedArray(parsed(steps)))


def test_steps_on_long_numbers_are_limited_in_all(t, key, monkeypatch):
    monkeypatch.setattr("hecache._column.decryption._MOST_LONG_WORK", 2**30)
    long = t.a.sum() / t.b.sum()
    for _ in range(10):
        long = long * long
    assert key.decrypt(long / long) == 1
    with pytest.raises(he.CapacityError, match="too many steps"):
        key.decrypt(sum([long] * 40) / long)


def test_the_same_sums_are_solved_once(key):
    steps = [leaf(3), step("solve", setting=["x"]), step("solve", setting=["y"])]
    with mock.patch.object(least_squares, "solve", wraps=least_squares.solve) as solve:
        assert key.decrypt(EncryptedArray(parsed([*steps, step("add", [1, 2])]))).tolist() == [2, 0]
    assert solve.call_count == 1


def test_the_command_line_writes_infinities_and_exact_decimals(key, tmp_path):
    t = pd.DataFrame({"a": [1, 0, 2], "b": [0, 0, 3]}).he.encrypt(key)
    table = pd.DataFrame({"r": (t.a / t.b).fillna(5), "d": (t.a / 3).round(2), "c": t.b.cumsum()})
    written = {}
    for name, series in table.items():
        writer = Decimals(name, key, None, typed=False)
        writer.survey(series.array._column)
        written[name] = list(map(str, writer.array(series.array._column).to_pylist()))
    assert written["r"] == ["inf", "5.0", str(2 / 3)]
    assert (written["d"], written["c"]) == (["0.33", "0.00", "0.67"], ["0", "0", "3"])
