"""What tables and plots share: where a figure comes from, and how it is written."""

import math

import pandas as pd

ORIGINS = ("paper", "measured", "scaled")


def cell(value: object) -> str:
    """A float to three significant digits, or to the unit if it has more. Text stays as it is."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float) and 1e-4 <= abs(value) < 1e15:
        return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
    if isinstance(value, float):
        return f"{value:.3g}"
    return f"{value:,}" if pd.api.types.is_integer(value) else str(value)
