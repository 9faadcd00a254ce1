"""The tables that the Silca and Streche papers have in common: data sets and single operations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import hecache as he
from hecache.reproduce import datasets
from hecache.reproduce._caches.bases import OPENFHE, BareOpenFhe, make_keys, time_packed
from hecache.reproduce._caches.costs import agree, costs, make_cache, time_each
from hecache.reproduce._harness.measure import measure
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.result import Result, wide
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


def _on_openfhe(scheme: str, values: pd.Series, repeats: int) -> Iterator[tuple[str, float]]:
    bare = BareOpenFhe(scheme, packed=False)
    context, numbers = bare.context, values.tolist()
    pairs = [(number, bare.encrypt([number])) for number in numbers]

    def seconds(step: Callable[[float, Any], Any], expected: pd.Series) -> float:
        return measure(
            lambda: [step(*pair) for pair in pairs],
            lambda results: agree([bare.decrypt(each)[0] for each in results], expected),
            repeats,
        ).median / len(pairs)

    yield "Enc", seconds(lambda m, _: bare.encrypt([m]), values)
    yield "EvalAdd", seconds(lambda _, c: context.EvalAdd(c, pairs[0][1]), values + numbers[0])
    yield "EvalAddPlain", seconds(lambda m, c: context.EvalAdd(c, bare.operand(m)), 2 * values)
    yield (
        "EvalMulPlain",
        seconds(lambda _, c: context.EvalMult(c, bare.operand(_FACTOR)), _FACTOR * values),
    )


def _on_ours(
    scheme: str, key: he.SecretKey, values: pd.Series, repeats: int
) -> Iterator[tuple[str, float]]:
    """hecache's operators only note what to do, so each step is timed where it is really done."""
    count, batches = len(values), [values.tolist()] * (1 + repeats)
    yield "Enc", time_each(key, he.Encryptor(key.public), batches).median
    # Long enough that the call's own cost is a small part.
    many = pd.concat([values] * 8, ignore_index=True)
    column = many.he.encrypt(key.public, packed=False)
    total = measure(column.sum, lambda found: agree(key.decrypt(found), many.sum()), repeats)
    yield "EvalAdd", total.median / (len(many) - 1)
    yield "EvalAddPlain", costs(key, make_cache("ZeroPool", capacity=count), batches).online.median
    name = "Silca" if scheme == "CKKS" else "SilcaZ"
    masks = make_cache(name, published=True, buffer_length=count)
    yield "EvalMulPlain", costs(key, masks, batches).online.median


def operations(title: str, scheme: str, theirs: pd.DataFrame) -> Result:
    """Each operation on random numbers from 1 to 20,000, which is the Streche paper's range."""
    keys, left_out = make_keys(scheme)
    drawn = pd.Series(np.random.default_rng(0).uniform(1, 20_000, 2**14))
    drawn = drawn if scheme == "CKKS" else drawn.astype("int64")
    values, repeats = drawn.head(pick(quick=2, full=16)), pick(quick=1, full=5)
    records = []
    for base, key in keys.items():
        if base == OPENFHE:
            seconds = dict(_on_openfhe(scheme, values, repeats))
            packed = BareOpenFhe(scheme, packed=True).time_packed(block := drawn.head(2**13))
        else:
            seconds = dict(_on_ours(scheme, key, values, repeats))
            packed = time_packed(key, block := drawn)
        seconds[_PACKED] = packed.median / len(block)
        records += [
            (base, name, each * 1e6, seconds["Enc"] / each) for name, each in seconds.items()
        ]
    ours = pd.DataFrame(records, columns=["base", "operation", "microseconds", "speedup"])
    table = pd.concat([theirs.assign(base="HElib"), ours.assign(origin="measured")])
    table = table.reset_index(drop=True)
    blocks = {"microseconds": "microseconds", "times as fast as Enc": "speedup"}
    shown = {name: wide(table, "operation", "base", column) for name, column in blocks.items()}
    notes = [
        "EvalAddPlain is all that ZeroPool does online. On hecache's base it is timed as that, "
        "EvalAdd as a step of a sum, and EvalMulPlain as the online step of Silca or SilcaZ as "
        "published. Each includes its call from Python."
    ]
    return Result(title, table, shown=pd.concat(shown, axis=1), notes=notes, left_out=left_out)
