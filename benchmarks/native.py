"""Lattigo, in a child process that lives for a whole comparison and times one run on request."""

import statistics
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.workload import Workload
from hecache.reproduce._harness.measure import Timing, require

NAME = "Lattigo"
# lattigo/column.go defines these, and products.go the same with "products-" before them.
SETUPS = ("tuned", "standard")

_PROGRAM = Path(__file__).resolve().parent.parent / "build" / "lattigo"


class Lattigo:
    """The workload's prices under one set-up. The child's own clock leaves out the pipes."""

    def __init__(self, setup: str, workload: Workload, weights: Any = None) -> None:
        """`weights` has a factor below 256 for each row. By default it chooses a random quarter."""
        if not _PROGRAM.exists():
            raise ImportError("The Lattigo program is not built")
        self.name = f"{NAME}, {setup}"
        self._workload = workload
        self._weights = (workload.quarter if weights is None else weights).astype("u1")
        pipe = subprocess.PIPE
        self._child = subprocess.Popen([_PROGRAM, setup], stdin=pipe, stdout=pipe)
        assert self._child.stdin and self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout
        self._requests.write(struct.pack("<Q", workload.rows))
        self._requests.write(workload.prices.to_numpy().astype("<f8").tobytes())
        self._requests.write(self._weights.tobytes())

    def time_encrypt(self, repeats: int) -> Timing:
        return self._time("encrypt", self._workload.rows, repeats)

    def time_sum(self, repeats: int) -> Timing:
        """The decrypted, weighted total. Call `time_encrypt` first, except for products."""
        return self._time("sum", int(self._workload.cents @ self._weights), repeats)

    def close(self) -> None:
        # The child ends when its input does.
        with suppress(BrokenPipeError):
            self._requests.close()
        self._child.wait()
        self._replies.close()

    def _time(self, job: str, expected: int, repeats: int) -> Timing:
        seconds = []
        for _ in range(1 + repeats):
            self._requests.write(f"{job}\n".encode())
            self._requests.flush()
            reply = self._replies.readline().split()
            require(bool(reply), f"{self.name} stopped during the job {job}")
            require(int(reply[1]) == expected, f"{self.name} gave a wrong result for {job}")
            seconds.append(float(reply[0]))
        return Timing(seconds[0], statistics.median(seconds[1:] or seconds))
