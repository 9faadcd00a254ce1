"""Many Python threads on one Encryptor, while its pool is filled, refilled and closed."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._column import serial

pytestmark = pytest.mark.once

BLOCK = 4096


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def mask_of(column):
    """The end of c1, or of its seed, which depends on the pool entry and not on the value."""
    return serial.to_bytes(column)[-48:-16]


def work(encryptor, key, number):
    """Encrypts a number or two blocks, checks them, and returns their masks."""
    if number % 3:
        encrypted = encryptor.encrypt(number)
        assert key.decrypt(encrypted) == number
        return [mask_of(encrypted._column)]
    clear = pd.Series(np.arange(2 * BLOCK) + number)
    encrypted = clear.he.encrypt(encryptor)
    assert encrypted.he.decrypt(key).equals(clear)
    return [mask_of(encrypted[at : at + BLOCK].array._column) for at in (0, BLOCK)]


def test_a_mask_would_show_a_repeat(key):
    number = key.public.encrypt(1)
    assert mask_of(number._column) == mask_of((number + 5)._column)


@pytest.mark.parametrize("refill", [False, True])
@pytest.mark.parametrize("public", [False, True])
def test_every_entry_is_counted_and_used_once(key, public, refill):
    encryptor = he.Encryptor(key.public if public else key, he.caches.ZeroPool(8, refill=refill))

    def task(number):
        if number % 10 == 0:
            assert encryptor.fill().stats.available <= 8
        return work(encryptor, key, number)

    with encryptor, ThreadPoolExecutor(16) as pool:
        masks = [mask for each in pool.map(task, range(300)) for mask in each]
        stats = encryptor.stats
    assert len(set(masks)) == len(masks) == stats.hits + stats.misses == 400
    assert stats.hits >= 8


@pytest.mark.parametrize("refill", [False, True])
@pytest.mark.parametrize("attempt", range(5))
def test_closing_in_the_middle(key, refill, attempt):
    encryptor = he.Encryptor(key.public, he.caches.ZeroPool(32, refill=refill)).fill()
    masks, busy = [], threading.Event()

    def until_closed(number):
        try:
            with pytest.raises(ValueError, match="closed"):
                while True:
                    masks.extend(work(encryptor.fill() if number < 2 else encryptor, key, number))
                    if len(masks) > 10 * attempt:
                        busy.set()
        finally:
            busy.set()

    def close():
        busy.wait()
        encryptor.close()

    with ThreadPoolExecutor(11) as pool:
        tasks = [pool.submit(close) for _ in range(3)]
        for task in tasks + [pool.submit(until_closed, number) for number in range(8)]:
            task.result()
    assert len(set(masks)) == len(masks) > 10 * attempt
    assert (encryptor.stats.available, encryptor.stats.cache_bytes) == (0, 0)
