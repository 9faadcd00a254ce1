"""The seven columns of the Silca paper's Table I, which the other cache papers use too."""

from __future__ import annotations

import decimal as _decimal
import hashlib as _hashlib
import json as _json
import os as _os
from collections.abc import Iterable as _Iterable
from pathlib import Path as _Path
from typing import Any as _Any

import numpy as _np
import pandas as _pd

from hecache.errors import CorruptDataError as _CorruptDataError
from hecache.reproduce import _cache, _extra, _tpch

__all__ = ["NAMES", "load"]

_MANIFEST: dict[str, dict[str, _Any]] = _json.loads(
    _Path(__file__).with_name("_manifest.json").read_text(encoding="utf-8")
)
_PATIENCE_SECONDS = 5

NAMES = tuple(_MANIFEST)


class _MissingError(FileNotFoundError):
    """The data are neither here nor within reach."""


def load(name: str) -> _pd.Series:
    """One of NAMES: int64 if it is whole, and otherwise the floats nearest to its decimals.

    TPC-H is generated. The others are read from the folder HECACHE_DATA if that is set, and are
    otherwise downloaded, once. FileNotFoundError says that one is out of reach.
    """
    if name not in _MANIFEST:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(NAMES)}")
    entry = _MANIFEST[name]
    recipe = entry["recipe"]
    places = recipe["places"]
    if "file" in recipe:
        units = _parse(_read(name), places, recipe.get("clip"))
    else:
        units = _tpch.load_cents(recipe["table"], recipe["column"]) // 10 ** (2 - places)
        if (len(units), units.sum()) != (entry["rows"], int(entry["sum"].replace(".", ""))):
            raise _CorruptDataError(
                f"{name} does not have the manifest's rows and sum; delete {_cache.folder()} to "
                "generate it again"
            )
    return _pd.Series(units / 10**places if places else units, name=name)


def _available(names: _Iterable[str] = NAMES) -> tuple[dict[str, _pd.Series], list[str]]:
    """The columns that are within reach, and a line for `left_out` about each of the others."""
    found, left_out = {}, []
    for name in names:
        try:
            found[name] = load(name)
        except _MissingError as problem:
            left_out.append(str(problem))
    return found, left_out


def _parse(content: bytes, places: int, clip: str | None) -> _tpch.Integers:
    """Each line's number in units of its last place, clipped and then rounded half up."""
    with _decimal.localcontext(_decimal.Context(rounding=_decimal.ROUND_HALF_UP)):
        most = _decimal.Decimal(clip or "Infinity")
        numbers = (min(_decimal.Decimal(line), most) for line in content.decode().split())
        return _np.array([int(n.scaleb(places).to_integral_value()) for n in numbers], _np.int64)


def _read(name: str) -> bytes:
    entry = _MANIFEST[name]
    file = entry["recipe"]["file"]
    folder = _os.environ.get("HECACHE_DATA")
    path = _Path(folder, file) if folder else _download(name)
    if not path.is_file():
        raise _MissingError(
            f"{name}: the folder HECACHE_DATA has no file {file!r}; add it, or unset the variable "
            "to download it"
        )
    content = path.read_bytes()
    if _hashlib.sha256(content).hexdigest() != entry["sha256"]:
        raise _CorruptDataError(
            f"{path} does not have the checksum of {name}; replace it with {entry['origin']}"
        )
    return content


# Addresses that failed, with the reason. A notebook asks many times, and should wait only once.
_unreachable: dict[str, str] = {}


def _download(name: str) -> _Path:
    with _extra.importing("pooch"):
        import pooch
    import requests

    entry = _MANIFEST[name]
    address, file = entry["origin"], entry["recipe"]["file"]

    def fetch(staged: _Path) -> None:
        if address not in _unreachable:
            try:
                # Unlike `retrieve`, a downloader logs no path into a notebook's output.
                pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS)(address, str(staged), None)
            except requests.RequestException as problem:
                answer = problem.response
                _unreachable[address] = (
                    type(problem).__name__ if answer is None else f"HTTP {answer.status_code}"
                )
        if address in _unreachable:
            raise _MissingError(
                f"{name}: the download failed ({_unreachable[address]}); put {address} in a folder "
                "and name that in HECACHE_DATA"
            )
        if pooch.file_hash(str(staged)) != entry["sha256"]:
            raise _CorruptDataError(
                f"the download from {address} does not have the checksum of {name}, and was "
                "discarded; put a true copy in a folder and name that in HECACHE_DATA"
            )

    return _cache.cached(file, fetch)
