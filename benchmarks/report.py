"""Figures and their targets, as a Markdown table."""

import math
import operator
from dataclasses import dataclass
from typing import Literal

from hecache.reproduce._harness.measure import Timing

OURS = "hecache"

Target = tuple[Literal["at least", "at most", "under"], float]

_HOLDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}

HEADER = (
    "| Measure | Median | First run | Figure | Target | Met | The hardware's limit |\n"
    "|---|--:|--:|---|---|---|---|"
)


@dataclass(frozen=True)
class Bar:
    """A place in the README's chart and table."""

    job: str
    library: str


@dataclass(frozen=True)
class Row:
    """One line of the table. `target` bounds `figure`, and `unit` follows it in print."""

    name: str
    timing: Timing | None = None
    figure: float | None = None
    unit: str = ""
    target: Target | None = None
    limit: str = ""
    bar: Bar | None = None

    def __str__(self) -> str:
        median = first = figure = target = met = ""
        if self.timing is not None:
            median, first = duration(self.timing.median), duration(self.timing.first)
        if self.figure is not None:
            figure = f"{self.figure:,.2f} {self.unit}"
            if self.target is not None:
                relation, bound = self.target
                target = f"{relation} {bound:g}"
                met = "yes" if _HOLDS[relation](self.figure, bound) else "**no**"
        return f"| {self.name} | {median} | {first} | {figure} | {target} | {met} | {self.limit} |"


def speedup(
    name: str, timing: Timing, other: str, base: Timing, least: float | None, limit: str = ""
) -> Row:
    """Return a row for `timing`, which should be at least `least` times as fast as `base`."""
    unit = f"times as fast as {other}, {duration(base.median)}"
    target: Target | None = None if least is None else ("at least", least)
    return Row(name, timing, base.median / timing.median, unit, target, limit)


def slowdown(
    name: str, timing: Timing, other: str, base: Timing, most: float, limit: str = ""
) -> Row:
    """Return a row for `timing`, which should take at most `most` times as long as `base`."""
    unit = f"times as long as {other}, {duration(base.median)}"
    return Row(name, timing, timing.median / base.median, unit, ("at most", most), limit)


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    if seconds >= 1:
        return f"{seconds:.2f} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds * 1e6:.1f} us"
