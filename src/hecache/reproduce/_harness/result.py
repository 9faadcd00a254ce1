"""What every experiment returns."""

from __future__ import annotations

import html
import io
import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from hecache.reproduce._harness.cells import ORIGINS, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """One table or figure, which displays itself in a notebook.

    `table` has a row for each observation. Its column `origin`, if any, says whether the row is the
    "paper"'s, "measured" here, or "scaled" from a sample measured here. `left_out` names what could
    not run, and why.
    """

    def __init__(
        self,
        title: str,
        table: pd.DataFrame,
        *,
        draw: Callable[[], Figure] | None = None,
        shown: pd.DataFrame | None = None,
        details: Mapping[str, pd.DataFrame] | None = None,
        notes: Iterable[str] = (),
        left_out: Iterable[str] = (),
    ) -> None:
        """`shown` is displayed in place of `table`, unless it is empty, and then `details`.

        The keys of `details` are their captions.
        """
        if "origin" in table and (unknown := set(table["origin"]) - set(ORIGINS)):
            raise ValueError(f"the origin {unknown.pop()!r} is not one of {ORIGINS}")
        self.title = title
        self.table = table
        self.left_out = tuple(dict.fromkeys(left_out))
        self._draw = draw if len(table) else None
        self._shown = {title: table if shown is None else shown, **(details or {})}
        self._notes = [*notes, *(f"Left out: {part}" for part in self.left_out)]

    def plot(self) -> Figure | None:
        """A new matplotlib figure, or None if this result has none."""
        if self._draw is None:
            return None
        from hecache.reproduce._harness.plot import styled

        with styled():
            return self._draw()

    def __repr__(self) -> str:
        lines = []
        for caption, table in self._shown.items():
            lines.append(caption)
            if len(table):
                lines.append(_cells(table).to_string(index=_has_index(table)))
        return "\n".join([*lines, *self._notes])

    def _repr_html_(self) -> str:
        parts = []
        for caption, table in self._shown.items():
            parts.append(f"<p><b>{html.escape(caption)}</b></p>")
            if len(table):
                parts.append(_cells(table).to_html(index=_has_index(table), border=0))
        return "".join([*parts, *(f"<p>{html.escape(note)}</p>" for note in self._notes)])

    def _png(self) -> bytes | None:
        if (figure := self.plot()) is None:
            return None
        from hecache.reproduce._harness.plot import save

        save(figure, image := io.BytesIO())
        return image.getvalue()

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # A front end shows one form of each output, so the plot is an output of its own.
        if png := self._png():
            publish_display_data({"text/plain": self.title, "image/png": png})
        publish_display_data({"text/plain": repr(self), "text/html": self._repr_html_()})


def _has_index(table: pd.DataFrame) -> bool:
    return any(table.index.names) or not pd.api.types.is_integer_dtype(table.index)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).map(cell)


def _labelled(value: object, origin: str, interval: float) -> str:
    if pd.isna(value):
        return ""
    if origin == "paper":
        # The paper's figures stand as it prints them, unrounded.
        return f"{value:,.12g} (paper)" if isinstance(value, float) else f"{cell(value)} (paper)"
    # Rounded up, so that an interval never looks narrower than it is.
    spread = f" ±{math.ceil(100 * interval)}%" if interval > 0 else ""
    return cell(value) + spread + (" (scaled)" if origin == "scaled" else "")


def wide(
    table: pd.DataFrame, index: str | list[str], columns: str | list[str], values: str
) -> pd.DataFrame:
    """A pivot to show, in the table's order, that keeps the labels "(paper)" and "(scaled)".

    A column `interval`, if any, has the relative half-width of each value's confidence interval.
    """
    cells = table.reindex(columns=[values, "origin", "interval"])
    text = [_labelled(*row) for row in cells.itertuples(index=False)]
    pivot = table.assign(**{values: text}).pivot_table(
        values, index, columns, aggfunc="; ".join, sort=False, observed=True
    )
    return pivot.fillna("")
