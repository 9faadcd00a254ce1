"""`compact(hide_query=True)`: exact values, and nothing else that depends on the query."""

import math
import pickle
import struct
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache import _core
from tests.support.specification import (
    Stream,
    centred,
    checksum,
    first_coefficients,
    open_envelope,
    unpickled,
)

ROWS = 9000  # two blocks
FLOODING_BITS = 135
VALUES = np.random.default_rng(1).integers(-(2**31) + 1, 2**31, ROWS)
LABELS = np.random.default_rng(2).integers(12, size=ROWS)
WEIGHTS = np.random.default_rng(3).integers(-5000, 5000, ROWS)


@pytest.fixture(scope="module")
def roomy():
    return he.BGV.roomy().keygen()


@pytest.fixture(scope="module")
def evaluation(roomy):
    return pickle.loads(pickle.dumps(roomy.evaluation_key()))


@pytest.fixture(scope="module")
def column(roomy):
    return pd.Series(VALUES).he.encrypt(roomy)


@pytest.fixture(scope="module")
def hide(evaluation):
    return lambda answer: answer.he.compact(evaluation, hide_query=True)


def twelve(sums):
    return sums.reindex(range(12), fill_value=0)


# Each gives 12 integers, from an encrypted column and from one of Python integers.
QUERIES = {
    "groups": lambda x: x.groupby(LABELS).sum(),
    "weights": lambda x: (x * WEIGHTS).groupby(LABELS).sum(),
    "common factor": lambda x: (x * 1024).groupby(LABELS).sum() * -3,
    "offsets": lambda x: (x + 7).groupby(LABELS).sum() + np.arange(12) * 2**50,
    "few groups": lambda x: twelve(x.groupby(LABELS % 3).sum()),
    "no rows": lambda x: twelve(x[LABELS < 0].groupby(LABELS[LABELS < 0]).sum()),
    "zero weights": lambda x: (x * 0).groupby(LABELS).sum(),
    "first rows": lambda x: x[:12],
    "one row": lambda x: x.take([8500] * 12),
    "operands": lambda x: x[:12] * 3 - x[-12:].reset_index(drop=True) * 2**20,
    "sums of sums": lambda x: x.groupby(np.arange(ROWS) % 60).sum().groupby(LABELS[:60]).sum(),
}


def envelope(answer):
    return unpickled(pickle.dumps(answer.array))[1]


def opened(data):
    """Everything in a stored column but its residues, and then each (c0, c1)."""
    _, body = open_envelope(data, 4, (1, 2))
    clear, ciphertexts = [len(data), data[:36], body.read(body.get("Q")), body.get("I")], []
    body.parameters()
    for _ in range(body.get("Q")):
        clear += [count := body.get("I"), body.get("H"), body.read(27)]
        ciphertexts.append((body.polynomial(count), body.read(4 * 50 * body.n // 8)))
    assert not body.read()
    return clear, ciphertexts


@pytest.fixture(scope="module")
def hidden(column, hide):
    return {
        name: hide(twelve(query(column).reset_index(drop=True))) for name, query in QUERIES.items()
    }


@pytest.mark.parametrize("name", QUERIES)
def test_values_are_exact(roomy, hidden, name):
    expected = twelve(QUERIES[name](pd.Series(VALUES, dtype=object)).reset_index(drop=True))
    assert pickle.loads(pickle.dumps(hidden[name])).he.decrypt(roomy).tolist() == expected.tolist()


def test_queries_differ_only_in_their_residues(hidden):
    first, *others = hidden.values()
    for other in others:
        assert opened(envelope(other))[0] == opened(envelope(first))[0]
        assert len(pickle.dumps(other)) == len(pickle.dumps(first))
        assert other.he.info().equals(first.he.info())
    assert first.he.info()[["ciphertexts", "carried_rows", "clear_rows"]].tolist() == [1, 0, 0]


def test_a_packed_operand_leaves_no_trace(roomy, evaluation, column, hide, hidden):
    again = hide(twelve(QUERIES["groups"](column).he.compact(evaluation)))
    assert opened(envelope(again))[0] == opened(envelope(hidden["groups"]))[0]
    assert roomy.decrypt(again).equals(roomy.decrypt(hidden["groups"]))


@pytest.mark.parametrize("name", ["no rows", "first rows"])
def test_masks_are_fresh(roomy, column, name):
    """With a public key there is no packing, whose own coins would make the masks differ."""
    answer = QUERIES[name](column)[:2]
    twice = [answer.he.compact(roomy.public, hide_query=True) for _ in range(2)]
    masks = [c1 for each in twice for _, c1 in opened(envelope(each))[1]]
    assert len(set(masks)) == 4
    assert roomy.decrypt(twice[0]).equals(roomy.decrypt(answer))


def secret_of(key):
    _, body = open_envelope(bytes(_core.write_key(key._key, None)), 2)
    body.parameters()
    return body, np.frombuffer(body.read()[-body.n :], np.int8).astype(np.int64)


def noise_of(key, answer):
    """(c0 + c1*s - m) / t for each value, and the stated bounds, from the stored bytes alone."""
    ring, secret = secret_of(key)
    clear, [(c0, c1)] = opened(envelope(answer))
    mask = Stream(c1)
    mask.primes, q = ring.primes, math.prod(ring.primes)
    phases = [0] * len(answer)
    for prime, bodies, limb in zip(ring.primes, c0, mask.polynomial(ring.n), strict=True):
        # A sum of 2^13 residues of 50 bits fits a word.
        limb = np.array(first_coefficients(limb, ring.n, prime))
        wrapped = np.concatenate([-limb, limb])
        for k, body in enumerate(bodies):
            product = int(wrapped[ring.n + k : k : -1] @ secret)
            phases[k] += (body + product) * (q // prime) * pow(q // prime, -1, prime)
    values = key.decrypt(answer).tolist()
    noise = [Fraction(centred(x, q) - m, ring.t) for x, m in zip(phases, values, strict=True)]
    assert all(each.denominator == 1 for each in noise)
    return [int(each) for each in noise], struct.unpack("<Hdddx", clear[-1])[2]


@pytest.mark.once
def test_the_noise_is_wide_enough_and_within_its_bound(roomy, evaluation, column, hide):
    sums = (column * WEIGHTS).groupby(np.arange(ROWS) % 200).sum()
    before, bound_before = noise_of(roomy, sums.he.compact(evaluation))
    noise, bound = noise_of(roomy, hide(sums))
    assert 2**55 < max(map(abs, before)) < 14.5 * bound_before
    assert 2**40 * 200 * 14.5 * bound_before < 2**FLOODING_BITS
    assert max(map(abs, noise)) <= 14.5 * bound < 2**137
    # Each check fails by chance with probability under 2^-35.
    assert {each >> FLOODING_BITS - 2 for each in noise} == set(range(-4, 4))
    assert all(45 < sum(each >> bit & 1 for each in noise) < 155 for bit in range(FLOODING_BITS))


@pytest.mark.once
def test_more_values_than_a_ciphertext_holds(roomy, column, hide, monkeypatch):
    monkeypatch.setenv("HECACHE_THREADS", "2")
    # Rows with no ciphertext cost nothing to pack.
    chosen = np.r_[0:8192:512, 1:8192:1024, 8192:8230]
    answer = hide(column.iloc[chosen].reindex(range(8232), fill_value=0))
    assert answer.he.info()["ciphertexts"] == 2
    expected = np.where(np.isin(np.arange(8232), chosen), VALUES[:8232], 0)
    assert roomy.decrypt(answer).tolist() == expected.tolist()


def test_frames_numbers_and_tensors(roomy, evaluation, hide):
    clear = pd.DataFrame({"shop": [1, 2, 1], "a": [0.5, -1.25, 3.0], "b": [4, 5, 6]})
    table = clear.he.encrypt(roomy.public, columns=["a", "b"], decimals=2, variance=True)
    answer = hide(table[::2])
    assert answer.he.decrypt(roomy).equals(clear[::2])
    assert not answer.he.info()["variance"].any()
    assert hide(table[:0]).he.decrypt(roomy).shape == (0, 3)
    total = (table.a.sum() * 0.25 + 1).compact(evaluation, hide_query=True)
    assert roomy.decrypt(total) == 1.5625
    assert roomy.decrypt(table.b.sum().compact(evaluation)) == 15
    tensor = roomy.encrypt(np.arange(6).reshape(2, 3)) @ np.array([1, 0, -2])
    assert roomy.decrypt(tensor.compact(evaluation, hide_query=True)).tolist() == [-4, -7]


def test_the_scale_does_not_follow_the_rows(roomy, hide):
    column = pd.Series([0.5, 1.25, 2.0]).he.encrypt(roomy, decimals=3)
    sums = [twelve(column[:k].groupby([3, 0, 3][:k]).sum()) for k in (1, 3)]
    sums += [twelve(column[:0]), twelve(column * np.array([True, False, True]))]
    first, *others = (opened(envelope(hide(each)))[0] for each in sums)
    assert all(other == first for other in others)


def test_a_hidden_answer_still_adds_up(roomy, hidden):
    groups, weights = (roomy.decrypt(hidden[name]) for name in ("groups", "weights"))
    assert roomy.decrypt(hidden["groups"].sum()) == VALUES.sum()
    both = pickle.loads(pickle.dumps(hidden["groups"] - hidden["weights"] * 3))
    assert roomy.decrypt(both).equals(groups - weights * 3)


def test_the_widest_values(roomy, hide):
    column = pd.Series([2**31 - 1, 1 - 2**31]).he.encrypt(roomy.public)
    weight = 2**30 - 2**20
    assert roomy.decrypt(hide(column * weight)).tolist() == [
        x * weight for x in roomy.decrypt(column)
    ]
    for wide in column * 2**30, column * weight + 2**60, column * 2**40, column + 2**70:
        with pytest.raises(he.CapacityError, match="fit one slot"):
            hide(wide)
    for values in [2**40, 1], [2**31 + 1]:
        with pytest.raises(he.CapacityError, match="fit one slot"):
            hide(pd.Series(values).he.encrypt(roomy))


@pytest.mark.parametrize("bound", [2**31 + 1, 2**32, 10**10, 2**47])
def test_wide_numbers_fit_one_slot_by_their_bound(roomy, hide, hidden, bound):
    plain = pd.Series([bound, -bound, bound - 1, 2**31, -(2**31) - 1, 0] * 4, dtype=object)
    column = plain.astype("int64").he.encrypt(roomy.public, bound=bound)
    for query in (
        lambda x: x[:12],
        lambda x: (x * WEIGHTS[:24]).groupby(np.arange(24) // 2).sum() + 7,
        lambda x: x.groupby(np.arange(24) % 3).sum(),
    ):
        answer = hide(twelve(query(column)))
        assert roomy.decrypt(answer).tolist() == twelve(query(plain)).tolist()
        assert opened(envelope(answer))[0] == opened(envelope(hidden["groups"]))[0]
    with pytest.raises(he.CapacityError, match="fit one slot"):
        hide(column * (2**61 // bound))


def test_long_decimals_fit_one_slot_by_their_bound(key, roomy, evaluation, hide):
    plain = np.array([-0.999999999999, 0.123456789012, 1.0])
    column = pd.Series(plain).he.encrypt(roomy, decimals=12, bound=1)
    stored = pickle.loads(pickle.dumps(column))
    assert roomy.decrypt(hide(stored.groupby([0, 0, 1]).sum())).tolist() == [-0.876543210987, 1]
    tensor = roomy.encrypt(plain, decimals=12, bound=1).compact(evaluation, hide_query=True)
    assert roomy.decrypt(tensor).tolist() == plain.tolist()
    # A key that cannot hide a query shows no more of the bound than its number of digits.
    first, second = (pd.Series([1]).he.encrypt(key, bound=2**k).he.info() for k in (33, 50))
    assert first.equals(second)


def test_what_would_show_is_refused(roomy, column, hide, hidden):
    for divided in (
        column.groupby(LABELS).mean(),
        column[:3] / 3,
        column[:4].groupby([0] * 4).mean(),
    ):
        with pytest.raises(ValueError, match="divisor"):
            hide(divided)
    with pytest.raises(ValueError, match=r"fillna\(0\)"):
        hide(column[:2].reindex(range(3)))
    assert roomy.decrypt(hide(column[:2].reindex(range(3)).fillna(0))).tolist() == [*VALUES[:2], 0]
    table = pd.DataFrame({"x": [1, 2, 4], "name": ["a", "b", "c"]})
    table = table.he.encrypt(roomy, columns=["x"], hide=["name"], variance=True)
    with pytest.raises(ValueError, match="finishes this result"):
        hide(table.x.groupby([0, 0, 0]).var())
    with pytest.raises(TypeError, match="'name' holds hidden values"):
        hide(table)
    with pytest.raises(he.CapacityError, match="hide the query once"):
        hide(hidden["groups"])


def test_wrong_keys(key, roomy, evaluation, column):
    small = pd.Series([1, 2]).he.encrypt(key)
    for own in key.evaluation_key(), key.public:
        with pytest.raises(he.CapacityError, match=r"he\.BGV\.roomy\(\)"):
            small.he.compact(own, hide_query=True)
    for foreign in evaluation, roomy.public:
        with pytest.raises(he.WrongKeyError):
            small.he.compact(foreign, hide_query=True)
    for wrong in None, roomy, "server.key":
        with pytest.raises(TypeError, match=r"key\.evaluation_key\(\)"):
            column.he.compact(wrong, hide_query=True)
    with pytest.raises(TypeError, match="True or False"):
        column.he.compact(evaluation, hide_query="no")
    ckks = he.CKKS().keygen()
    with pytest.raises(ValueError, match="BGV"):
        pd.Series([1]).he.encrypt(ckks).he.compact(ckks.public, hide_query=True)


def test_the_public_key_is_checked_against_the_id(roomy, evaluation):
    data = _core.write_evaluation_key(evaluation._key)[:-16]
    size = 2 * 4 * 50 * 8192 // 8
    assert data[-size:] == _core.write_key(roomy.public._key, None)[-16 - size : -16]
    swapped = data[:-size] + data[-size // 2 :] + data[-size : -size // 2]
    with pytest.raises(he.CorruptDataError, match="does not match its id"):
        _core.read_evaluation_key(swapped + checksum(swapped))


@pytest.mark.once
def test_a_shared_key_opens_a_hidden_answer():
    group = he.threshold.Group(["north", "south", "west"], threshold=2)
    parties = [group.join(name) for name in group.parties]
    hellos = [party.hello() for party in parties]
    offers = [party.offer(hellos) for party in parties]
    shares = [party.finish(offers) for party in parties]
    public = shares[0].public
    sums = pd.Series(VALUES).he.encrypt(public).groupby(LABELS).sum()
    answer = sums.he.compact(public, hide_query=True)
    assert shares[0].inspect(answer).single_rows.tolist() == [12]
    for unknown in answer, answer.sum(), answer[:1] * 3:
        with pytest.raises(ValueError, match="as a hidden query always needs"):
            shares[0].decrypt_part(unknown)
    among = ["north", "south"]
    parts = [share.decrypt_part(answer, among, allow_single_rows=True) for share in shares[:2]]
    assert he.threshold.combine(answer, parts).equals(pd.Series(VALUES).groupby(LABELS).sum())
