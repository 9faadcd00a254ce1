"""Methods in turns, and their confidence intervals."""

from itertools import chain, cycle, islice, repeat

import numpy as np
import pandas as pd
import pytest

from hecache.reproduce._harness import sampling


@pytest.fixture
def full(monkeypatch):
    monkeypatch.setenv("HECACHE_REPRODUCE", "full")


def method(name, amounts, log):
    for amount in amounts:
        log.append(name)
        yield {name: (amount, 1)}


@pytest.mark.once
def test_the_interval_is_students_and_never_narrower():
    from scipy import stats

    for count in range(2, 130):
        means = np.random.default_rng(count).uniform(1, 2, count)
        found = sampling.estimate([(8 * mean, 8) for mean in means])
        half = stats.t.ppf(0.975, count - 1) * stats.sem(means)
        assert (found.mean, found.sample) == (pytest.approx(means.mean()), 8 * count)
        assert half <= found.interval * found.mean <= 1.09 * half


def test_a_short_last_batch_is_not_noise():
    assert sampling.estimate([(16, 8), (16, 8), (6, 3)]) == sampling.Estimate(2, 0, 19)


def test_one_turn_gives_no_interval():
    assert np.isnan(sampling.estimate([(16, 8)]).interval)


def test_methods_take_turns_until_the_noisiest_is_known(full):
    log = []
    found = sampling.interleave([method("a", repeat(1), log), method("b", cycle([1, 3]), log)])
    assert found["a"].sample == found["b"].sample > 90
    assert 0.098 < found["b"].interval <= 0.1
    assert set(zip(log[::2], log[1::2], strict=True)) == {("a", "b"), ("b", "a")}


@pytest.mark.parametrize(
    ("amounts", "limits", "rounds"),
    [([1], {}, 16), ([1], {"least": 43}, 43), ([0, 9], {}, 256), ([0, 9], {"most": 20}, 20)],
)
def test_the_least_and_the_most_rounds(full, amounts, limits, rounds):
    assert sampling.interleave([method("a", cycle(amounts), [])], **limits)["a"].sample == rounds


def test_batches_go_through_every_value_in_one_random_order():
    values = pd.Series(range(21))
    first, second = (list(islice(sampling.batches(values, 8), 1, 7)) for _ in range(2))
    assert first == second and first[:3] != first[3:]
    assert sorted(chain(*first[:3])) == sorted(chain(*first[3:])) == values.tolist()
