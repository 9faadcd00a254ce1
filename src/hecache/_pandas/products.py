"""The settings of a table's columns, and its `products=`: from names to encrypted products."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hecache import _core
from hecache._base.job import Job
from hecache._column import encryption, lots
from hecache._column.encryption import Options
from hecache._column.origins import MAX_FACTORS, Factors
from hecache._keys.encryptor import Encryptor
from hecache._pandas import convert, operands
from hecache._pandas.rows import is_scalar

Table = Mapping[int, pd.Series]
# All the pairs of 180 columns. Each product takes at least two ciphertexts.
_MAX_PRODUCTS = 2**14


@dataclass(frozen=True)
class Plan:
    """The products to store, and the options of each column. Columns go by their positions."""

    wanted: list[Factors]
    options: dict[int, Options]


def options_by_column(
    chosen: Table, decimals: Any, bound: Any, variance: Any, packed: bool
) -> dict[int, Options]:
    names = [series.name for series in chosen.values()]
    if isinstance(variance, str):
        variance = [variance]
    if pd.api.types.is_list_like(variance) and not isinstance(variance, Mapping):
        variance = dict.fromkeys(variance, True)
    for setting in (decimals, bound, variance):
        if isinstance(setting, Mapping) and (stray := [n for n in setting if n not in names]):
            raise KeyError(f"{stray[0]!r} is not among the columns to encrypt, {names}")

    def options(name: Hashable) -> Options:
        places, limit, squares = (
            setting.get(name, default) if isinstance(setting, Mapping) else setting
            for setting, default in ((decimals, None), (bound, None), (variance, False))
        )
        return Options(places, limit, squares, packed)

    return {i: options(series.name) for i, series in chosen.items()}


def _listed(products: Any, names: Mapping[int, Any]) -> list[Factors]:
    def positions(name: Any) -> list[int]:
        is_label = is_scalar(name) or isinstance(name, tuple)
        return [at for at, own in names.items() if is_label and name in [own]]

    def position(name: Any) -> int:
        if not (found := positions(name)):
            raise KeyError(f"{name!r} is not among the columns to encrypt, {list(names.values())}")
        if len(found) > 1:
            raise ValueError(f"two columns have the name {name!r}; rename one of them")
        return found[0]

    if is_scalar(products) or isinstance(products, Mapping):
        raise TypeError(
            f'products must be True, or a list such as [("a", "b"), ("a", "b", "c")], not '
            f"{products!r}"
        )
    products = list(products)
    for each in products:
        if is_scalar(each) or positions(each) or not 2 <= len(each) <= MAX_FACTORS:
            raise ValueError(
                f'each product names two or three columns, as in products=[("a", "b")], and '
                f"{each!r} does not"
            )
    return [tuple(map(position, each)) for each in products]


def planned(chosen: Table, options: Mapping[int, Options], products: Any) -> Plan:
    """`chosen` has the columns to encrypt."""
    if products is None or isinstance(products, bool | np.bool_):
        every = itertools.combinations_with_replacement(chosen if products else (), 2)
        wanted: list[Factors] = list(itertools.islice(every, _MAX_PRODUCTS + 1))
    else:
        wanted = _listed(products, {at: series.name for at, series in chosen.items()})
    if not wanted:
        return Plan([], dict(options))
    # A square is then one of the products, and is not stored a second time.
    wanted = lots.with_pairs([*wanted, *((at, at) for at, own in options.items() if own.variance)])
    if len(wanted) > _MAX_PRODUCTS:
        raise ValueError(
            f"a table can store at most {_MAX_PRODUCTS:,} products; list the ones that you need"
        )
    return Plan(wanted, {at: replace(own, variance=False) for at, own in options.items()})


def _columns(table: Table) -> lots.Columns:
    return {at: operands.to_column(series) for at, series in table.items()}


def add_to(encrypted: Table, clear: Table, plan: Plan, encryptor: Encryptor) -> None:
    """Gives the planned products to columns that were just encrypted, and that nobody else has."""
    if not plan.wanted:
        return
    encrypter = encryptor._encrypter
    lots.require_scheme(encrypter)
    with Job("Encrypting products", encryptor._threads) as job:
        slots = {
            at: encryption.slot_integers(convert.to_clear(clear[at].array), plan.options[at], job)
            for at in set(itertools.chain(*plan.wanted))
        }
        packed = all(own.packed for own in plan.options.values())
        lots.add_products(_columns(encrypted), slots, plan.wanted, encrypter, packed, job)


def rebuild(old: Table, fresh: Table, key: _core.SecretKey) -> None:
    """As `lots.rebuild_products`, after `repack`."""
    with Job("Encrypting products") as job:
        lots.rebuild_products(_columns(old), _columns(fresh), key, key, True, job)
