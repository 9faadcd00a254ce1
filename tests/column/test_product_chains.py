"""Random chains on a table with stored products: the right product, or a refusal."""

import itertools
import pickle
from collections import Counter
from fractions import Fraction

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.chains import (
    DECIMALS,
    INTEGERS,
    KINDS,
    exact,
    series,
)


class TableChain:
    """A table with stored products beside its exact rows, in which each value has its source."""

    def __init__(self, key, draw):
        self.key, self.draw, self.lots = key, draw, itertools.count()
        self.hidden, self.rows = self.batch(draw(st.integers(1, 5)))

    def some(self, strategy, size):
        return self.draw(st.lists(strategy, min_size=size, max_size=size))

    def batch(self, size):
        kinds = {
            name: self.draw(st.sampled_from(KINDS)) for name in self.draw(st.permutations("abc"))
        }
        clear = {n: self.some(st.one_of(k, k, k, st.none()), size) for n, k in kinds.items()}
        table = pd.DataFrame({name: series(values) for name, values in clear.items()})
        lot = next(self.lots)
        rows = {n: [(exact(x), (lot, i)) for i, x in enumerate(clear[n])] for n in "abc"}
        products = [("a", "b", "c"), ("a", "a"), ("b", "b")]
        return table.he.encrypt(self.key, columns=list("abc"), products=products), rows

    def step_take(self):
        size = len(self.hidden)
        labels = self.some(st.integers(0, size), self.draw(st.integers(1, 6)))
        rows = {n: [[*own, (None, None)][i] for i in labels] for n, own in self.rows.items()}
        return self.hidden.reindex(labels), rows

    def step_concat(self):
        hidden, rows = self.batch(self.draw(st.integers(1, 3)))
        return pd.concat([hidden, self.hidden]), {n: rows[n] + self.rows[n] for n in rows}

    def step_clear(self):
        name, size = self.draw(st.sampled_from("abc")), len(self.hidden)
        weights = self.some(INTEGERS.filter(bool), size)
        addends = self.some(DECIMALS, size)
        own = [
            (None if x is None else x / w + Fraction(c), source)
            for (x, source), w, c in zip(self.rows[name], weights, addends, strict=True)
        ]
        column = self.hidden[name] / series(weights) + series(addends)
        return self.hidden.assign(**{name: column}), self.rows | {name: own}

    def step_fill(self):
        rows = {
            n: [(exact(0), None) if x is None else (x, s) for x, s in self.rows[n]] for n in "abc"
        }
        return self.hidden.fillna(0), rows

    def step_mix_rows(self):
        order = self.draw(st.permutations(range(len(self.hidden))))
        hidden = self.hidden.assign(b=self.hidden.b.take(order).array)
        return hidden, self.rows | {"b": [self.rows["b"][i] for i in order]}

    def step_pickle(self):
        return pickle.loads(pickle.dumps(self.hidden)), self.rows

    def step_arrow(self):
        return pa.table(self.hidden).to_pandas(), self.rows

    def check(self, names, polynomial):
        """Whether the rows are paired. If so they must be right, and otherwise right or refused."""
        rows = [
            tuple(zip(*row, strict=True)) for row in zip(*map(self.rows.get, names), strict=True)
        ]
        is_paired = all(len(set(sources) - {None}) <= 1 for _, sources in rows)
        expected = [None if None in values else polynomial(*values) for values, _ in rows]
        try:
            result = polynomial(*map(self.hidden.get, names))
        except TypeError:
            assert not is_paired
            return "refused"
        assert list(map(exact, self.key.decrypt(result, exact=True))) == expected
        assert self.key.decrypt(result.sum(), exact=True) == sum(filter(None, expected))
        return "right"


# The last has so many terms that like ones are merged between its multiplications.
POLYNOMIALS = [
    ("ab", lambda a, b: (a - b + 1) ** 2),
    ("cb", lambda c, b: c * b),
    ("abc", lambda a, b, c: a * (1 - b) * (1 + c)),
    ("abc", lambda a, b, c: (a * b + a + b + a * 3 + b / 7 - 1) * c + (a + b) ** 2),
]


@pytest.mark.filterwarnings("ignore:an encrypted column is being stored with a clear value")
def test_random_chains_with_products(key):
    outcomes = Counter()
    steps = [getattr(TableChain, name) for name in vars(TableChain) if name.startswith("step_")]

    @given(st.data())
    def run(data):
        chain = TableChain(key, data.draw)
        for step in data.draw(st.lists(st.sampled_from(steps), min_size=3, max_size=6)):
            hidden, chain.rows = step(chain)
            chain.hidden = hidden.reset_index(drop=True)
            outcomes[chain.check(*data.draw(st.sampled_from(POLYNOMIALS)))] += 1

    run()
    assert outcomes["right"] > outcomes["refused"] > 0
