"""The tables that the Silca and Streche papers have in common: data sets and single operations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from hecache.reproduce import datasets
from hecache.reproduce._caches import report, turns
from hecache.reproduce._caches.bases import OPENFHE, BareOpenFhe, make_cache, make_keys
from hecache.reproduce._caches.checks import agree
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.result import Result
from hecache.reproduce._harness.sampling import batches, interleave, repeated
from hecache.reproduce._papers import paper

_STATISTICS = ["rows", "minimum", "maximum", "mean", "deviation"]
_PACKED = "Enc, packed, for each value"
_FACTOR = 12_345


def prints_as(ours: float, printed: float) -> bool:
    """The paper cuts figures off after three places. It cuts one after two, and rounds one."""
    return printed in (round(ours, 3), *(int(round(ours * 10**n, 4)) / 10**n for n in (3, 2)))


def statistics(title: str) -> Result:
    theirs = paper("silca", "table_1")
    found, left_out = datasets._available()
    records = []
    for row in theirs.to_dict("records"):
        records.append(row)
        if (column := found.get(row["dataset"])) is not None:
            figures = len(column), column.min(), column.max(), column.mean(), column.std(ddof=0)
            ours = dict(zip(_STATISTICS, figures, strict=True))
            agrees = all(prints_as(ours[name], row[name]) for name in _STATISTICS)
            records.append({**row, **ours, "origin": "measured", "agrees": agrees})
    table = pd.DataFrame(records).reindex(columns=["dataset", "origin", *_STATISTICS, "agrees"])
    shown = table.set_index(["dataset", "origin"])
    for name in _STATISTICS:
        shown[name] = [f"{value:,.4f}".rstrip("0").rstrip(".") for value in shown[name]]
    return Result(title, table, shown=shown, left_out=left_out)


def _on_openfhe(scheme: str, values: pd.Series) -> Iterator[tuple[str, turns.Turns]]:
    bare = BareOpenFhe(scheme, packed=False)
    context, numbers = bare.context, values.tolist()
    pairs = [(number, bare.encrypt([number])) for number in numbers]

    def each(step: Callable[[float, Any], Any], expected: pd.Series) -> turns.Turns:
        return repeated(
            "online",
            lambda batch: [step(*pair) for pair in batch],
            repeat(pairs),
            lambda results, _: agree([bare.decrypt(result)[0] for result in results], expected),
        )

    yield "Enc", each(lambda m, _: bare.encrypt([m]), values)
    yield "EvalAdd", each(lambda _, c: context.EvalAdd(c, pairs[0][1]), values + numbers[0])
    yield "EvalAddPlain", each(lambda m, c: context.EvalAdd(c, bare.operand(m)), 2 * values)
    product = each(lambda _, c: context.EvalMult(c, bare.operand(_FACTOR)), _FACTOR * values)
    yield "EvalMulPlain", product


def _on_ours(
    scheme: str, key: he.SecretKey, values: pd.Series
) -> Iterator[tuple[str, turns.Turns]]:
    """hecache's operators only note what to do, so each step is timed where it is really done."""
    count = len(values)
    yield "Enc", turns.fresh(key, batches(values, count))
    # Long enough that the call's own cost is a small part.
    many = pd.concat([values] * 8, ignore_index=True)
    sums = repeated(
        "online",
        lambda column: column.sum(),
        repeat(many.he.encrypt(key.public, packed=False)),
        lambda total, _: agree(key.decrypt(total), many.sum()),
    )
    yield "EvalAdd", sums
    pool = make_cache("ZeroPool", capacity=count)
    yield "EvalAddPlain", turns.cached(key, pool, batches(values, count))
    name = "Silca" if scheme == "CKKS" else "SilcaZ"
    masks = make_cache(name, published=True, buffer_length=count)
    yield "EvalMulPlain", turns.cached(key, masks, batches(values, count))


def operations(title: str, scheme: str, theirs: pd.DataFrame) -> Result:
    """Each operation on random numbers from 1 to 20,000, which is the Streche paper's range."""
    keys, left_out = make_keys(scheme)
    drawn = pd.Series(np.random.default_rng(0).uniform(1, 20_000, 2**14))
    drawn = drawn if scheme == "CKKS" else drawn.astype("int64")
    values = drawn.head(pick(quick=1, full=16))
    records = []
    for base, key in keys.items():
        steps = dict(
            _on_openfhe(scheme, values) if base == OPENFHE else _on_ours(scheme, key, values)
        )
        steps[_PACKED] = turns.packed(base, scheme, key, drawn)
        found = interleave(turns.named(*step) for step in steps.items())
        for name in steps:
            each, whole = found[name, "online"], found["Enc", "online"]
            speedup = whole.mean / each.mean
            spread = 0.0 if each is whole else float(np.hypot(each.interval, whole.interval))
            records.append(
                (base, name, each.mean * 1e6, each.interval, each.sample, speedup, spread)
            )
    figures = ["microseconds", "interval", "sample", "speedup", "speedup_interval"]
    ours = pd.DataFrame(records, columns=["base", "operation", *figures])
    table = pd.concat([theirs.assign(base="HElib"), ours.assign(origin="measured")])
    table = table.reset_index(drop=True)
    counts = ours.assign(origin="measured", interval=0.0)
    blocks = {
        "microseconds": report.in_order(table, ["operation"], "base", "microseconds"),
        "values timed": report.in_order(counts, ["operation"], "base", "sample"),
    }
    ratios = table.assign(interval=table["speedup_interval"])
    shown = report.in_order(ratios, ["operation"], "base", "speedup")
    notes = [
        "EvalAddPlain is all that ZeroPool does online. On hecache's base it is timed as that, "
        "EvalAdd as a step of a sum, and EvalMulPlain as the online step of Silca or SilcaZ as "
        "published. Each includes its call from Python.",
        *report.interval_notes(table),
    ]
    return Result(
        title,
        table,
        shown=shown.rename_axis(columns="times as fast as Enc"),
        details={"The times": pd.concat(blocks, axis=1)},
        notes=notes,
        left_out=left_out,
    )
