"""What every experiment returns."""

from __future__ import annotations

import html
import io
from collections.abc import Callable, Iterable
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
        notes: Iterable[str] = (),
        left_out: Iterable[str] = (),
    ) -> None:
        """`shown` is displayed in place of `table`; if it is empty, only the plot is."""
        if "origin" in table and (unknown := set(table["origin"]) - set(ORIGINS)):
            raise ValueError(f"the origin {unknown.pop()!r} is not one of {ORIGINS}")
        self.title = title
        self.table = table
        self.left_out = tuple(dict.fromkeys(left_out))
        self._draw = draw if len(table) else None
        self._shown = table if shown is None else shown
        self._notes = [*notes, *(f"Left out: {part}" for part in self.left_out)]

    def plot(self) -> Figure | None:
        """A new matplotlib figure, or None if this result has none."""
        if self._draw is None:
            return None
        from hecache.reproduce._harness.plot import styled

        with styled():
            return self._draw()

    def __repr__(self) -> str:
        table = [self._cells().to_string(index=self._has_index())] if len(self._shown) else []
        return "\n".join([self.title, *table, *self._notes])

    def _has_index(self) -> bool:
        index = self._shown.index
        return any(index.names) or not pd.api.types.is_integer_dtype(index)

    def _cells(self) -> pd.DataFrame:
        return self._shown.astype(object).map(cell)

    def _repr_html_(self) -> str:
        table = self._cells().to_html(index=self._has_index(), border=0) if len(self._shown) else ""
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes)
        return f"<p><b>{html.escape(self.title)}</b></p>{table}{notes}"

    def _png(self) -> bytes | None:
        if (figure := self.plot()) is None:
            return None
        from hecache.reproduce._harness.plot import save

        save(figure, image := io.BytesIO())
        return image.getvalue()

    def _ipython_display_(self) -> None:
        from IPython.display import publish_display_data

        # A front end shows one form of each output, so the plot is an output of its own.
        publish_display_data({"text/plain": repr(self), "text/html": self._repr_html_()})
        if png := self._png():
            publish_display_data({"text/plain": self.title, "image/png": png})


def wide(
    table: pd.DataFrame, index: str | list[str], columns: str | list[str], values: str
) -> pd.DataFrame:
    """A pivot to show, in the table's order, that keeps the labels "(paper)" and "(scaled)"."""
    labels = {"paper": " (paper)", "measured": "", "scaled": " (scaled)"}
    # The paper's figures stand as it prints them, unrounded.
    text = [
        (f"{value:,.12g}" if origin == "paper" and isinstance(value, float) else cell(value))
        + labels[origin]
        if pd.notna(value)
        else ""
        for value, origin in zip(table[values], table["origin"], strict=True)
    ]
    pivot = table.assign(**{values: text}).pivot_table(
        values, index, columns, aggfunc="; ".join, sort=False, observed=True
    )
    return pivot.fillna("")
