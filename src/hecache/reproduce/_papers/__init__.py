"""The papers' own figures, as <paper>/<name>.csv in this folder.

A file starts with `# source: <paper>, <table or section>`. More lines with `#` may follow.
"""

from pathlib import Path

import pandas as pd

_SOURCE = "# source: "


def paper(name: str, table: str) -> pd.DataFrame:
    """The rows of a file, each with the origin "paper". `attrs["source"]` has their source."""
    path = Path(__file__).parent / name / f"{table}.csv"
    lines = path.read_text(encoding="utf-8").splitlines()
    if not lines[0].startswith(_SOURCE):
        raise ValueError(f"{name}/{path.name} must start with {_SOURCE!r}")
    comments = [number for number, line in enumerate(lines) if line.startswith("#")]
    rows = pd.read_csv(path, skiprows=comments).assign(origin="paper")
    rows.attrs["source"] = lines[0].removeprefix(_SOURCE)
    return rows
