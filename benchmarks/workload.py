"""The input that every suite shares, and its right answers."""

from dataclasses import astuple, dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.tpch.queries import QUERIES, SETTINGS
from hecache.reproduce._harness import tpch


@dataclass(frozen=True)
class Workload:
    """The first `rows` values of TPC-H's `l_extendedprice`, and how often to repeat a timing.

    The suite `tpch_sql` runs `queries` in `settings`, and keeps its files in `cache` if given one.
    """

    rows: int
    repeats: int
    queries: tuple[int, ...] = tuple(QUERIES)
    settings: tuple[str, ...] = tuple(SETTINGS)
    cache: Path | None = None

    def __reduce__(self) -> tuple[type["Workload"], tuple[object, ...]]:
        # Another process loads the columns itself.
        return Workload, astuple(self)

    @property
    def scale(self) -> float:
        """The scale of TPC-H at which lineitem has about `rows` rows."""
        return max(round(self.rows / tpch.LINEITEM_ROWS, 2), 0.01)

    @cached_property
    def cents(self) -> tpch.Integers:
        return tpch.load_cents()[: self.rows]

    @cached_property
    def prices(self) -> pd.Series:
        return pd.Series(self.cents / 100, name="price")

    @cached_property
    def quarter(self) -> NDArray[np.bool_]:
        """A mask that chooses a random quarter of the rows: group 0 of `labels(4)`."""
        mask: NDArray[np.bool_] = self.labels(4) == 0
        return mask

    def labels(self, groups: int) -> tpch.Integers:
        """Return a random group for each row; the same on every call, and for any prefix."""
        return np.random.default_rng(groups).integers(groups, size=self.rows)

    def totals(self, groups: int) -> dict[int, Decimal]:
        """Return the exact total price of each group of `labels(groups)`."""
        sums = pd.Series(self.cents).groupby(self.labels(groups)).sum()
        return {group: tpch.from_cents(cents) for group, cents in sums.items()}
