"""Floors under the headline jobs: the steps that each cannot avoid, timed alone and in bulk."""

import mmap
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import hecache as he
from benchmarks.report import duration
from hecache.reproduce._harness.measure import Timing, measure

_RUNS = 5
_BLOCK_BYTES = 2**17


def _median(run: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    seconds = []
    for _ in range(_RUNS):
        prepare()
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _ring(transforms: int, kibibytes: int) -> str:
    scheme = he.BGV()._build()
    seconds = _median(lambda: scheme.repeat_transform(transforms))
    seconds += _median(lambda: scheme.draw_kibibytes(kibibytes))
    return f"{duration(seconds)}: transforms and AES"


def public_encryption(blocks: int) -> str:
    """Three transforms for each of two primes, and the randomness for a mask and two errors."""
    return _ring(6 * blocks, 44 * blocks)


def secret_encryption(blocks: int) -> str:
    """One transform for each prime, and the randomness for c1 and one error."""
    return _ring(2 * blocks, (64 + 21) * blocks)


def round_trip() -> str:
    """A secret-key encryption of one block, and a sum, which expands c1 again."""
    return _ring(2 + 2, 64 + 21 + 64)


def time_copy(blocks: int, repeats: int) -> Timing:
    """A memcpy of the ciphertexts, into memory that has been used before."""
    source = np.arange(blocks * _BLOCK_BYTES // 8)
    target = np.ones_like(source)
    return measure(
        lambda: np.copyto(target, source),
        lambda _: np.array_equal(target, source),
        repeats,
        prepare=lambda: target.fill(1),
    )


def time_first_touch(blocks: int) -> Timing:
    """A write to each page of as much new memory as the ciphertexts take. Call it in a new process.

    NumPy asks the kernel for huge pages, as hecache does.
    """
    memory = np.empty(blocks * _BLOCK_BYTES, np.uint8)
    pages = memory[:: mmap.PAGESIZE]
    return measure(lambda: pages.fill(1), lambda _: bool(pages.all()), 0)


def one_pass(size: int, what: str) -> str:
    words = np.arange(size // 8)
    return f"{duration(_median(words.max))}: reading {what}"


def masked_sum(blocks: int) -> str:
    """Eight of a transform's twelve layers for each of two primes. The other four are looked up."""
    scheme = he.BGV()._build()
    transforms = duration(_median(lambda: scheme.repeat_transform(2 * blocks)) * 8 / 12)
    return f"{transforms}: transforms; {one_pass(blocks * _BLOCK_BYTES, 'the ciphertexts')}"


def file(path: Path, size: int) -> tuple[str, str]:
    """Writing as many bytes to the disk, and reading them from the page cache."""
    data = bytearray(os.urandom(size))

    def write() -> None:
        with path.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())

    def read() -> None:
        with path.open("rb") as stream:
            stream.readinto(data)

    written = _median(write, prepare=lambda: path.unlink(missing_ok=True))
    return f"{duration(written)}: write and fsync", f"{duration(_median(read))}: one read"
