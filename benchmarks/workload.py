"""The input that every suite shares, and its right answers."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hecache.reproduce._harness import tpch


@dataclass(frozen=True)
class Workload:
    """The first `rows` values of TPC-H's `l_extendedprice`, and how often to repeat a timing."""

    rows: int
    repeats: int

    def __reduce__(self) -> tuple[type["Workload"], tuple[int, int]]:
        # Another process loads the columns itself.
        return Workload, (self.rows, self.repeats)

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
