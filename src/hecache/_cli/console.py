"""Messages and progress. They go to standard error, which leaves standard output for data."""

from __future__ import annotations

import contextlib
import errno
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 0.5

# The library's remedies are for Python. These are the same for the command line.
_REMEDIES = {
    r"\b(decimals|bound)=": r"--\1 ",
    r"(--decimals|--bound) (?=[ ,;]|$)": r"\1",
    r"\bvariance=True": "--variance",
    r"\bproducts=(?=[ ,])": "--products",
    r"tokenize=\{column: domain\}": "--tokenize COLUMN=DOMAIN",
    r"run the query with it, or pass key\.token\(.*": "add --key",
    r"use he\.dask\.read_parquet, .*": "name one of its files, or query it with `hecache sql`",
    r"\ballow_(single|carried)_rows=True": r"--allow-\1-rows",
    r"decrypt its result with \.he\.decrypt\(key\) and finish in pandas": "and decrypt its answer",
    r"^(.* \? but )?params (lists|has no) .*": "the query has a parameter; write its value instead",
    r"he\.keygen\(\)(\.save\(path\))?": "`hecache keygen`",
    r"use he\.BGV\(\)": "use a key of the scheme bgv",
    r"he\.CKKS\(\)": "ckks",
    r"pass the new secret key, not key\.public": "give --new-key the secret key",
    r"(connect with|load|pass) the key that": "give --key the key that",
    r"pass it to he\.sql\.connect\(url, key=\.\.\.\)": "add --key",
    r"run the query with the secret key, or leave this out, .*": (
        "add --key, or leave this out and decrypt the answer"
    ),
    r"run the query with the secret key": "add --key",
    r"^there is no column .*\]$": r"\g<0>, and a name with a space takes double quotes",
}
_FILE_REMEDIES = {
    errno.ENOENT: "check the name and its folder",
    errno.EACCES: "check its permissions and its folder's",
    errno.EISDIR: "give the name of a file",
    errno.ENOSPC: "free some space, and try again",
}


def printable(text: object) -> str:
    """On one line, and with nothing from a file that a terminal would act on."""
    line = " ".join(str(text).splitlines())
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)


def say(message: str) -> None:
    # A progress bar may be on the line.
    erase = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{erase}hecache: {printable(message)}", file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")


def reworded(message: object) -> str:
    text = str(message)
    for pattern, replacement in _REMEDIES.items():
        text = re.sub(pattern, replacement, text)
    return text


def explain(problem: BaseException) -> str:
    if isinstance(problem, MemoryError):
        return "there is not enough memory; ask for fewer rows or columns"
    if isinstance(problem, KeyError) and problem.args:
        return reworded(problem.args[0])
    if not isinstance(problem, OSError) or not problem.strerror:
        return reworded(problem)
    cause = reworded(problem.strerror)
    if ";" not in cause and problem.errno in _FILE_REMEDIES:
        cause = f"{cause.lower()}; {_FILE_REMEDIES[problem.errno]}"
    return f"{problem.filename}: {cause}" if problem.filename else cause


@contextlib.contextmanager
def progress(label: str, rows: int | None = None) -> Iterator[Callable[[int], Any]]:
    """Gives a function that takes the number of further rows that are done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from unittest import mock

    from tqdm import tqdm

    from hecache._base import job

    # The library's own bars would start anew for each batch.
    with (
        mock.patch.object(job, "QUIET_SECONDS", math.inf),
        tqdm(
            desc=printable(label),
            total=rows,
            unit=" rows",
            unit_scale=True,
            leave=False,
            delay=_QUIET_SECONDS,
        ) as bar,
    ):
        yield bar.update
