"""Encryptor.stream: one number at a time, from any iterable."""

import itertools
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.processes import run_python


@pytest.mark.parametrize("wrap", [list, iter, np.array, pd.Series])
def test_any_iterable(key, wrap):
    values = [19.99, -0.5, 0.0, 1e7]
    encrypted = he.Encryptor(key.public).stream(wrap(values))
    assert [key.decrypt(each) for each in encrypted] == values


def test_options_and_nulls(key):
    first, null = he.Encryptor(key.public).stream([Decimal("1.006"), None], decimals=2, bound=5)
    assert key.decrypt(first) == Decimal("1.01")
    assert math.isnan(null)


def test_it_never_reads_ahead(key):
    source = itertools.count()
    encrypted = he.Encryptor(key.public).stream(source)
    assert key.decrypt(sum(itertools.islice(encrypted, 5))) == 10
    assert next(source) == 5


def test_a_bad_item_is_named_and_the_rest_still_follow(key):
    encrypted = he.Encryptor(key.public).stream([1, 99, "2", 3], bound=10)
    assert key.decrypt(next(encrypted)) == 1
    with pytest.raises(he.CapacityError, match=r"item 1 of the stream: .*bound=10"):
        next(encrypted)
    with pytest.raises(TypeError, match="item 2 of the stream"):
        next(encrypted)
    assert [key.decrypt(each) for each in encrypted] == [3]


@pytest.mark.parametrize("numbers", [5, "12", b"12", {1: 2}, pd.DataFrame([[7, 8]])])
def test_what_is_not_a_run_of_numbers_is_refused_at_once(key, numbers):
    with pytest.raises(TypeError, match="iterable of numbers"):
        he.Encryptor(key.public).stream(numbers)


def test_bad_options_are_refused_at_once(key):
    with pytest.raises(ValueError, match="bound must be finite"):
        he.Encryptor(key.public).stream([], bound=-1)


def test_it_ends_with_its_encryptor(key):
    with he.Encryptor(key.public) as encryptor:
        encrypted = encryptor.stream([1, 2])
    with pytest.raises(ValueError, match="closed"):
        next(encrypted)


def test_memory_is_constant():
    """Kept, these ciphertexts would take 330 MB."""
    code = """
        import resource
        import hecache as he

        def peak_after(count):
            for last in encryptor.stream(range(count)):
                pass
            assert key.decrypt(last) == count - 1
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        key = he.keygen()
        encryptor = he.Encryptor(key.public)
        before = peak_after(50)
        print(peak_after(5000) - before)
    """
    assert int(run_python(code).stdout) < 8 * 1024  # KiB


def test_a_column_too_large_is_pointed_here(key):
    column = pd.Series(np.broadcast_to(np.int64(1), 20_000_000), copy=False)
    with pytest.raises(he.CapacityError, match=r"GB.*pack them.*Encryptor\.stream"):
        column.he.encrypt(key.public, packed=False)
