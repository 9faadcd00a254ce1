"""Each published flaw, and then its repair under the same demonstration.

Every function makes its own keys and data. The form "model" is a flawed step that hecache does not
offer even with `unsafe_as_published=True`, and which is therefore written out here.
"""

import importlib.util as _importlib
from collections.abc import Callable as _Callable
from fractions import Fraction as _Fraction
from typing import Any as _Any

import numpy as _np
import pandas as _pd

import hecache as _he
from hecache._base import extras as _extras
from hecache.reproduce._harness.mode import pick as _pick
from hecache.reproduce._harness.result import Result as _Result
from hecache.reproduce._leaks import caches as _caches
from hecache.reproduce._leaks import fahe as _fahe
from hecache.reproduce._leaks import labels as _labels
from hecache.reproduce._leaks import layouts as _layouts
from hecache.reproduce._leaks import plots as _plots

__all__ = [
    "astreche_zero",
    "codings",
    "deltas",
    "exponent_groups",
    "fahe_parameters",
    "fahe_terms",
    "fstreche_digits",
    "order_index",
    "overflow_groups",
    "rache_repeats",
    "silca_error",
    "silca_refill",
    "silca_reuse",
    "silca_zero",
    "slot_carry",
    "small_floats",
    "smuche_randomiser",
    "span",
    "token_frequencies",
]

_PUBLISHED, _MODEL, _REPAIRED = "as published", "model", "repaired"
_PLOT_ONLY = _pd.DataFrame()


def _both(run: _Callable[[bool], _Any], flawed: str = _PUBLISHED) -> _pd.DataFrame:
    """The rows of `run(True)` and then those of `run(False)`, labelled by their form."""
    parts = [
        _pd.DataFrame(run(published)).assign(form=form)
        for form, published in ((flawed, True), (_REPAIRED, False))
    ]
    table = _pd.concat(parts, ignore_index=True)
    return table[["form", *table.columns.drop("form")]]


def _across(table: _pd.DataFrame, column: str, values: str, index: _Any = "form") -> _pd.DataFrame:
    return table.pivot_table(values, index, column, aggfunc="first", sort=False)


def _learning(title: str, table: _pd.DataFrame, hidden: int) -> _Result:
    table = table.assign(hidden=hidden)
    last = table[table["known pairs"] == table["known pairs"].max()]
    shown = last[["cache", "form", "known pairs", "rank", "hidden", "decoded"]]
    return _Result(title, table, shown=shown, draw=lambda: _plots.learning(title, table))


def span() -> _Result:
    """Rache and AStreche: how many new values a number of known pairs decode."""
    known, hidden = _pick(quick=(60, 10), full=(120, 200))
    sizes = {"known": known, "hidden": hidden, "width": known + 8}
    copies = _pick(quick=4, full=8)
    rache = _both(lambda p: _caches.span(_he.caches.Rache, p, **sizes, limit=2**31, pivots=32))
    astreche = _both(
        lambda p: _caches.span(_he.caches.AStreche, p, **sizes, limit=64, pivots=6, copies=copies)
    )
    parts = [
        rache.assign(cache="Rache, 32 pivots"),
        astreche.assign(cache=f"AStreche, 6 pivots of {copies} copies"),
    ]
    return _learning("Known values decode the rest", _pd.concat(parts, ignore_index=True), hidden)


def _repeats(seen: _pd.Series) -> list[dict[str, int]]:
    shared = int(seen.duplicated(keep=False).sum())
    return [{"values": len(seen), "distinct ciphertexts": seen.nunique(), "sharing one": shared}]


def rache_repeats() -> _Result:
    """Rache under Paillier: how many values share their ciphertext with another."""
    values = _np.random.default_rng(0).integers(1, 51, _pick(quick=200, full=5000)).tolist()
    kind, scheme = _he.caches.Rache, _he.Paillier(bits=2048)
    table = _both(lambda p: _repeats(_caches.fingerprints(kind, p, scheme, values, pivots=6)))
    return _Result("Rache under Paillier, with 6 pivots, on values from 1 to 50", table)


def astreche_zero() -> _Result:
    """AStreche: how many different ciphertexts a column of zeros has."""
    kind, zeros = _he.caches.AStreche, [0] * _pick(quick=10, full=100)
    table = _both(lambda p: _repeats(_caches.fingerprints(kind, p, _he.BGV(), zeros)))
    return _Result("AStreche on a column of zeros", table)


def fstreche_digits() -> _Result:
    """FStreche: the work and the stored bound, by the number of digits."""
    values = [float("7" * digits) for digits in _pick(quick=(1, 4, 8), full=range(1, 10))]
    table = _both(lambda p: _caches.digit_traces(p, values))
    table.insert(2, "digits", [len(f"{value:.0f}") for value in table["value"]])
    title = "FStreche shows how many digits a value has"
    return _Result(title, table, shown=_PLOT_ONLY, draw=lambda: _plots.digits(title, table))


def silca_zero() -> _Result:
    """Silca and SilcaZ: which ciphertexts are blank."""
    values = [5, 0, 1999, -1, 0, 10**7]

    def run(published: bool) -> list[dict[str, _Any]]:
        return [
            {"cache": kind.__name__, "row": row, "value": values[row], "blank": blank}
            for kind in (_he.caches.Silca, _he.caches.SilcaZ)
            for row, blank in enumerate(_caches.blanks(kind, published, values))
        ]

    table = _both(run)
    words = table.assign(blank=_np.where(table["blank"], "blank", "-"))
    shown = _across(words, "row", "blank", ["form", "cache"])
    shown.columns = _pd.Index(values, name="value")
    return _Result("Which ciphertexts are nothing but zeros", table, shown=shown)


def silca_error() -> _Result:
    """Silca: the error of floats near 2^30, where r is small."""
    values = [2.0**30 + k / 7 for k in range(1, 7)]
    table = _both(lambda p: _caches.silca_errors(p, values))
    shown = table.groupby("form", sort=False)[["error", "bound"]].max()
    shown.columns = ["largest error", "stored error bound"]
    return _Result("Silca on floats near 2^30", table, shown=shown)


def silca_reuse() -> _Result:
    """SilcaZ: how many prices the ratios of ciphertexts give away, were a mask used again."""
    count = _pick(quick=12, full=200)
    cases = [
        (_MODEL, "one, reused", _caches.mask_ratios(True, count, reuse=True)),
        (_PUBLISHED, "single-use", _caches.mask_ratios(True, count)),
        (_REPAIRED, "single-use", _caches.mask_ratios(False, count)),
    ]
    rows = [(form, masks, count, found) for form, masks, found in cases]
    table = _pd.DataFrame(rows, columns=["form", "masks", "prices", "recovered"])
    return _Result("SilcaZ: prices recovered from ciphertexts alone", table)


def silca_refill() -> _Result:
    """Silca's proposed refill: how many new values a number of known pairs decode."""
    masks, known, hidden = _pick(quick=(8, 24, 10), full=(32, 120, 200))
    sizes = {"known": known, "hidden": hidden, "width": known + 8, "limit": 10**7}

    def run(flawed: bool) -> _pd.DataFrame:
        if flawed:
            return _caches.linear_refill(masks=masks, **sizes)
        return _caches.span(_he.caches.SilcaZ, False, **sizes)

    table = _both(run, _MODEL).assign(cache="SilcaZ")
    return _learning(f"A refill by linear combinations of {masks} masks", table, hidden)


def smuche_randomiser() -> _Result:
    """Smuche: how many prices come back from their ciphertexts and the public key."""
    count = _pick(quick=12, full=200)
    bases: dict[str, _he.BGV | _he.CKKS] = {
        "CKKS": _he.caches.Smuche().scheme(),
        "BGV": _he.BGV(ring_size=8192, prime_bits=(50, 50, 50)),
    }
    table = _both(
        lambda p: [
            {"base": name, "prices": count, "recovered": _caches.smuche_prices(p, scheme, count)}
            for name, scheme in bases.items()
        ]
    )
    return _Result("Smuche: prices recovered from ciphertexts and the public key", table)


def fahe_terms() -> _Result:
    """FAHE: how many sums decrypt wrongly, by their number of terms."""
    alpha, trials = 6, _pick(quick=3, full=50)
    lengths = _pick(quick=[32, 256], full=[*range(8, 161, 8)])
    table = _both(
        lambda p: [
            {"scheme": kind.__name__, "terms": length, "sums": trials, "wrong": wrong}
            for kind in (_he.FAHE1, _he.FAHE2)
            for length, wrong in zip(
                lengths, _fahe.wrong_sums(kind, p, alpha, lengths, trials), strict=True
            )
        ],
        _MODEL,
    )
    title, limit = f"FAHE past its limit on terms, with alpha = {alpha}", 2 ** (alpha - 1)
    return _Result(title, table, shown=_PLOT_ONLY, draw=lambda: _plots.terms(title, table, limit))


def fahe_parameters() -> _Result:
    """A toy FAHE1: whether lattice reduction finds its key, before and after tripling gamma."""
    left_out = ["every real size. Nothing here breaks lambda = 128, or measures its security"]
    sizes, tripled = _pick(quick=([8], []), full=([8, 10, 12, 14], [8]))
    if _importlib.find_spec("flint") is None:
        sizes = []
        left_out.append(f"the toy sizes, which need python-flint; {_extras.remedy('reproduce')}")
    rows = []
    for size in sizes:
        paper, repair = _fahe.Toy(size, 1), _fahe.Toy(size, 3)
        cases = [("the paper's", paper, paper.pairs), ("tripled", repair, paper.pairs)]
        cases += [("tripled", repair, repair.pairs)] if size in tripled else []
        rows += [
            (_MODEL, size, formula, toy.gamma, pairs, *_fahe.find_toy_key(toy, pairs))
            for formula, toy, pairs in cases
        ]
    columns = ["form", "lambda", "formula", "gamma", "known pairs", "key found", "seconds"]
    table = _pd.DataFrame(rows, columns=columns)
    return _Result("Lattice reduction on a toy FAHE1", table, left_out=left_out)


def slot_carry() -> _Result:
    """Ge and Zdonik's Algorithm 2: weighted sums of the values 1 and 2^31."""
    values, weightings = [1, 2**31], [(1, 1), (2, 1)]
    table = _both(
        lambda p: {
            "weights": [str(each) for each in weightings],
            "true sum": [int(_np.dot(values, each)) for each in weightings],
            "decrypted": _layouts.weighted_sums(p, values, weightings),
        },
        _MODEL,
    )
    table["error"] = table["decrypted"] - table["true sum"]
    return _Result("Weighted sums of the values (1, 2^31)", table)


def overflow_groups() -> _Result:
    """Overflow groups: the average that a group's length gives away."""
    averages, rows = _pick(quick=([4000, 8000], 2500), full=([500, 1000, 2000, 4000, 8000], 20_000))
    table = _both(lambda p: _layouts.group_lengths(p, averages, rows))
    title = "The length of an overflow group gives its average"
    return _Result(title, table, draw=lambda: _plots.groups(title, table))


def exponent_groups() -> _Result:
    """Exponent groups: the range that the server learns for each float."""
    values = _np.round(10 ** _np.random.default_rng(0).uniform(-2, 7, 60), 2).tolist()
    table = _both(lambda p: _layouts.magnitudes(p, values))
    title = "Exponent bitmaps show each float's magnitude"
    return _Result(title, table, shown=_PLOT_ONLY, draw=lambda: _plots.ranges(title, table))


def small_floats() -> _Result:
    """Exponent groups: a sum in which the large floats cancel."""
    values = [2.0**30, -(2.0**30), 1.5, 1.5]
    total = float(sum(map(_Fraction, values)))
    table = _both(lambda p: [{"true sum": total, "decrypted": _layouts.float_sum(p, values)}])
    return _Result("The sum of 2^30, -2^30, 1.5 and 1.5", table)


def codings() -> _Result:
    """Run-length and bitmap coding: which rows share a slot."""
    values = [500, 500, 500, 720, 720, 500, 310, 720]
    cases = [
        (_PUBLISHED, "run-length", _he.paillier.run_length),
        (_PUBLISHED, "bitmap", _he.paillier.bitmap),
        (_REPAIRED, "none", None),
    ]
    rows = [
        (form, name, row, values[row], slot)
        for form, name, coding in cases
        for row, slot in enumerate(_layouts.shared_slots(coding, values))
    ]
    table = _pd.DataFrame(rows, columns=["form", "coding", "row", "value", "slot"])
    shown = _across(table, "row", "slot", ["form", "coding"])
    shown.columns = _pd.Index(values, name="value")
    return _Result("The slot of each row, which the server sees", table, shown=shown)


def deltas() -> _Result:
    """Delta coding: the stored size of the same values in two orders."""
    names = ["bytes in order", "bytes shuffled"]
    table = _both(lambda p: [dict(zip(names, _layouts.sizes_by_order(p), strict=True))])
    return _Result("The same values, in order and shuffled", table)


def order_index() -> _Result:
    """The order index: the ages that a database reads from the rank of each row."""
    youngest, oldest = 18, 67
    generator = _np.random.default_rng(0)
    # Every age occurs, as it would in any large table.
    ages = [*range(youngest, oldest + 1), *generator.integers(youngest, oldest + 1, 250).tolist()]
    generator.shuffle(ages)
    parts = [
        _pd.DataFrame({"form": form, "age": ages, "rank": _layouts.database_ranks(indexed, ages)})
        for form, indexed in (("with the index", True), ("without it", False))
    ]
    table = _pd.concat(parts, ignore_index=True)
    table["read"] = table["rank"] + youngest == table["age"]
    shown = table.groupby("form", sort=False)["read"].agg(["size", "sum"])
    shown.columns = ["rows", f"rows whose age is {youngest} + rank"]
    title = "An order index on ages"
    return _Result(title, table, shown=shown, draw=lambda: _plots.ranks(title, table))


def token_frequencies() -> _Result:
    """Tokens: the blood types that a server reads from how often each stored value occurs."""
    types = _labels.patients(_pick(quick=2000, full=20_000))
    parts = [
        _labels.observe(types, tokenized).assign(form=form)
        for form, tokenized in (("tokenized", True), ("hidden", False))
    ]
    table = _pd.concat(parts, ignore_index=True)
    table["right"] = table["guess"] == table["type"]
    forms = table.groupby("form", sort=False)
    shown = _pd.DataFrame(
        {
            "rows": forms.size(),
            "distinct ciphertexts": forms["ciphertext"].nunique(),
            "distinct lengths": forms["bytes"].nunique(),
            "guessed right (%)": 100 * forms["right"].mean(),
        }
    )
    title = "Blood types, guessed from public frequencies"
    return _Result(title, table, shown=shown, draw=lambda: _plots.guesses(title, table))
