"""Random chains of operations against Fractions: the right answer, or CapacityError."""

import itertools
import operator
import pickle
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hecache as he
from hecache._column import answers
from hecache._pandas.array import EncryptedArray
from tests.support.chains import (
    DECIMALS,
    INTEGERS,
    KINDS,
    MOMENTS,
    OPERANDS,
    combined,
    exact,
    is_factored,
    near_powers,
    series,
)

SCHEMES = {
    "default": he.BGV(),
    "tight": he.BGV(prime_bits=(30, 30), plaintext_modulus=2**34),
}


class Chain:
    """An encrypted Series beside its exact rows. A `step_` method changes both alike, and a
    `form_` method changes only how the Series is held."""

    def __init__(self, key, evaluation, draw):
        self.key, self.evaluation, self.draw = key, evaluation, draw
        self.hidden, self.rows = self.batch(draw(st.integers(1, 6)))

    def some(self, strategy, size=None):
        size = len(self.rows) if size is None else size
        return self.draw(st.lists(strategy, min_size=size, max_size=size))

    def batch(self, size):
        kind = self.draw(st.sampled_from(KINDS))
        values = self.some(st.one_of(kind, kind.map(operator.neg), st.none()), size)
        key = self.draw(st.sampled_from([self.key, self.key.public]))
        return series(values).he.encrypt(key), list(map(exact, values))

    def apply(self, operation, other, rows):
        return operation(self.hidden, other), combined(operation, self.rows, rows)

    def step_clear(self):
        operation = self.draw(st.sampled_from([operator.mul, operator.truediv, operator.sub]))
        kind = self.draw(st.sampled_from(OPERANDS))
        values = self.some(kind.filter(bool) if operation is operator.truediv else kind)
        if values and self.draw(st.booleans()):
            return self.apply(operation, values[0], [Fraction(values[0])] * len(values))
        return self.apply(operation, series(values), map(Fraction, values))

    def step_huge_weights(self):
        weights = self.some(near_powers(1500, 2100))
        return self.apply(operator.mul, series(weights), weights)

    def step_add_batch(self):
        return self.apply(operator.add, *self.batch(len(self.rows)))

    def step_subtract_own_rows(self):
        order = self.draw(st.permutations(range(len(self.rows))))
        other = self.hidden.take(order).reset_index(drop=True)
        return self.apply(operator.sub, other, [self.rows[i] for i in order])

    def step_reindex(self):
        labels = self.some(st.integers(0, len(self.rows)), self.draw(st.integers(0, 8)))
        return self.hidden.reindex(labels), [[*self.rows, None][i] for i in labels]

    def step_concat(self):
        hidden, rows = self.batch(self.draw(st.integers(1, 3)))
        return pd.concat([self.hidden, hidden]), self.rows + rows

    def step_fill(self):
        value = self.draw(st.one_of(KINDS))
        return self.hidden.fillna(value), [exact(value) if x is None else x for x in self.rows]

    def step_group(self):
        count = self.draw(st.sampled_from([1, 3, 9]))
        labels = self.some(st.integers(-1, count - 1))
        keys = pd.Categorical.from_codes(labels, range(count))
        groups = self.hidden.groupby(keys, observed=False)
        members = [
            [x for x, label in zip(self.rows, labels, strict=True) if label == g and x is not None]
            for g in range(count)
        ]
        if self.draw(st.booleans()):
            return groups.sum(), [sum(each) for each in members]
        return groups.mean(), [Fraction(sum(each), len(each)) if each else None for each in members]

    def step_add_own_group(self):
        labels = self.some(st.integers(0, 2))
        pairs = list(zip(self.rows, labels, strict=True))
        totals = [sum(x or 0 for x, other in pairs if other == label) for label in labels]
        return self.apply(
            operator.add, self.hidden.groupby(np.array(labels)).transform("sum"), totals
        )

    def step_sums_of_repeated_rows(self):
        hidden, rows = self.hidden, self.rows
        for times in self.some(st.sampled_from([2, 255, 1000]), self.draw(st.integers(1, 3))):
            hidden = hidden.repeat(times).groupby(level=0).sum()
            rows = [(x or 0) * times for x in rows]
        return hidden, rows

    def step_mean_across(self):
        other, rows = self.batch(len(self.rows))
        pairs = [[x for x in pair if x is not None] for pair in zip(self.rows, rows, strict=True)]
        means = [Fraction(sum(pair), len(pair)) if pair else None for pair in pairs]
        return pd.concat([self.hidden, other], axis=1).mean(axis=1), means

    def form_pickle(self):
        return pickle.loads(pickle.dumps(self.hidden)), self.rows

    def form_arrow(self):
        return pa.array(self.hidden).to_pandas(), self.rows

    def form_explicit(self):
        return pd.Series(EncryptedArray(answers.explicit(self.hidden.array._column))), self.rows

    def form_pack(self):
        return self.hidden.he.compact(self.evaluation), self.rows

    def form_compact(self):
        try:
            result = self.hidden.he.compact()
        except (ValueError, he.CapacityError):
            return self.hidden, self.rows
        assert result.he.info()["carried_rows"] == 0
        return result, self.rows

    def step_repack(self):
        return self.hidden.he.repack(self.key), self.rows

    def finish_ratio(self):
        other, rows = self.batch(len(self.rows))
        is_divisor = np.array(list(map(bool, rows)), bool)
        return self.apply(operator.truediv, other.where(is_divisor), [x or None for x in rows])

    def finish_times_total(self):
        other, rows = self.batch(3)
        return self.apply(operator.mul, other.sum(), [sum(filter(None, rows))] * len(self.rows))

    def finish_round(self):
        places = self.draw(st.integers(-2, 3))
        return self.hidden.round(places), [x and round(Fraction(x), places) for x in self.rows]

    def window_cumsum(self):
        labels, totals, rows = self.some(st.integers(0, 1)), [0, 0], []
        for x, label in zip(self.rows, labels, strict=True):
            totals[label] += x or 0
            rows.append(None if x is None else totals[label])
        return self.hidden.groupby(np.array(labels, int)).cumsum(), rows

    def window_mean(self):
        size = self.draw(st.integers(1, 4))
        windows = (self.rows[max(end - size, 0) : end] for end in range(1, len(self.rows) + 1))
        known = [[x for x in each if x is not None] for each in windows]
        means = [Fraction(sum(each), len(each)) if each else None for each in known]
        return self.hidden.rolling(size, min_periods=1).mean(), means

    def window_interpolate(self):
        rows, known = list(self.rows), [i for i, x in enumerate(self.rows) if x is not None]
        for a, b in itertools.pairwise(known):
            rows[a:b] = [rows[a] + (rows[b] - rows[a]) * Fraction(i, b - a) for i in range(b - a)]
        return self.hidden.interpolate(limit_area="inside"), rows

    def window_covariance(self):
        clear = self.some(st.integers(-9, 9))
        pairs = [(x, y) for x, y in zip(self.rows, clear, strict=True) if x is not None]
        n, (x, y, xy) = len(pairs), (sum(f(*p) for p in pairs) for f in MOMENTS)
        value = (xy - Fraction(x * y, n)) / (n - 1) if n > 1 else None
        result = self.hidden.cov(pd.Series(clear, dtype=int))
        return pd.Series([result], dtype="encrypted[float64]"), [value]

    def check(self):
        assert list(map(exact, self.key.decrypt(self.hidden, exact=True))) == self.rows


STEPS = [getattr(Chain, name) for name in vars(Chain) if name.startswith("step_")]
CHANGES_OF_FORM = [getattr(Chain, name) for name in vars(Chain) if name.startswith("form_")]
CHANGES_OF_FORM += [Chain.step_group]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_random_chains(scheme):
    key, outcomes = SCHEMES[scheme].keygen(), Counter()
    evaluation = key.evaluation_key()

    @settings(max_examples=100)
    @given(st.data())
    def run(data):
        chain = Chain(key, evaluation, data.draw)
        try:
            pairs = st.tuples(st.sampled_from(STEPS), st.sampled_from(CHANGES_OF_FORM))
            for step in itertools.chain(*data.draw(st.lists(pairs, min_size=3, max_size=6))):
                hidden, chain.rows = step(chain)
                chain.hidden = hidden.reset_index(drop=True)
                chain.check()
                # Only slow from here on. The next test goes to the last part that a sum may have.
                if hidden.he.info()["ciphertexts"] > 500:
                    break
            assert key.decrypt(chain.hidden.sum(), exact=True) == sum(filter(None, chain.rows))
        except he.CapacityError:
            outcomes["refused"] += 1
        else:
            outcomes["right"] += 1

    run()
    assert outcomes["right"] > outcomes["refused"] > 0


@pytest.mark.filterwarnings("ignore:The behavior of array concatenation with empty:FutureWarning")
def test_random_chains_that_the_key_holder_finishes(key):
    """Sums come first, since a finished row cannot be summed."""
    evaluation, outcomes = key.evaluation_key(), Counter()
    windows, finishes = (
        [step for name, step in vars(Chain).items() if name.startswith(prefix)]
        for prefix in ("window_", "finish_")
    )
    finishes += [Chain.step_clear, Chain.step_add_batch, Chain.step_subtract_own_rows]
    moves = [Chain.step_reindex, Chain.step_concat, Chain.step_fill, Chain.step_repack]
    moves += [Chain.form_pickle, Chain.form_arrow, Chain.form_pack]
    first = [Chain.step_clear, Chain.step_add_batch, Chain.step_concat, Chain.step_group]

    @settings(max_examples=60)
    @given(st.data())
    def run(data):
        chain = Chain(key, evaluation, data.draw)
        try:
            for choices in (first, windows, moves, finishes, moves, finishes, moves):
                hidden, chain.rows = data.draw(st.sampled_from(choices))(chain)
                chain.hidden = hidden.reset_index(drop=True)
                chain.check()
        except he.CapacityError:
            outcomes["refused"] += 1
        else:
            outcomes["right"] += 1

    run()
    assert outcomes["right"] > 3 * outcomes["refused"]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("factored", [False, True])
def test_every_change_of_form_from_either_form(scheme, factored):
    """Random chains may miss a pair, so here each one is taken for certain."""
    key, rows = SCHEMES[scheme].keygen(), [2**31 - 1, -(2**31), *range(-3, 4)]
    evaluation, hidden = key.evaluation_key(), pd.Series(rows).he.encrypt(key.public)
    if factored:
        hidden, rows = hidden.repeat(2).groupby(level=0).sum(), [2 * x for x in rows]
    assert is_factored(hidden) == factored

    @settings(max_examples=3)
    @given(st.data())
    def run(data):
        chain = Chain(key, evaluation, data.draw)
        for change in CHANGES_OF_FORM:
            chain.hidden, chain.rows = hidden, rows
            chain.hidden, chain.rows = change(chain)
            chain.check()

    run()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("value", [2**31 - 1, -(2**31)])
def test_sums_of_sums_are_right_until_they_are_refused(scheme, value):
    key = SCHEMES[scheme].keygen()
    # Odd weights with no common factor, so that the ciphertexts and not the clear part must grow.
    weights = np.array([2**20 + 1, 2**20 + 3])
    total, expected, rounds = pd.Series([value]).he.encrypt(key.public), value, 0
    with pytest.raises(he.CapacityError, match="repack"):
        for rounds in range(200):  # noqa: B007
            total = (total.repeat(2) * weights).groupby(level=0).sum()
            expected *= int(weights.sum())
            assert key.decrypt(total).tolist() == [expected]
    assert rounds > 0
    assert key.decrypt(total.he.repack(key).repeat(2).dot(weights)) == expected * int(weights.sum())


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("form", ["factored", "stored", "packed"])
def test_sums_of_many_groups_are_right_until_they_are_refused(scheme, form):
    key = SCHEMES[scheme].keygen()
    evaluation, expected = key.evaluation_key(), [2**31 - 1, -(2**31)] * 5
    sums, rounds = pd.Series(expected).he.encrypt(key.public), 0
    # Each group takes its own row and the next, with odd weights that share no factor.
    rows, labels, (own, next_) = np.arange(1, 21) // 2 % 10, np.arange(20) // 2, (1025, 1027)
    with pytest.raises(he.CapacityError, match="repack"):
        for rounds in range(200):
            sums = (sums.iloc[rows] * ([own, next_] * 10)).groupby(labels).sum()
            if form != "factored" and rounds < 3:
                is_packed = form == "packed"
                sums = (
                    sums.he.compact(evaluation) if is_packed else pickle.loads(pickle.dumps(sums))
                )
            expected = [expected[i] * own + expected[(i + 1) % 10] * next_ for i in range(10)]
            assert key.decrypt(sums).tolist() == expected
    assert rounds > 0


@given(st.lists(st.tuples(DECIMALS, INTEGERS, DECIMALS), min_size=2, max_size=6))
def test_variance_after_clear_arithmetic(key, rows):
    values, factors, addends = map(series, zip(*rows, strict=True))
    results = [Fraction(x) * factor + Fraction(addend) for x, factor, addend in rows]
    mean = sum(results) / len(rows)
    variance = (values.he.encrypt(key, variance=True) * factors + addends).var()
    assert key.decrypt(variance, exact=True) == sum((x - mean) ** 2 for x in results) / (
        len(rows) - 1
    )
