"""The seven columns of the Silca paper's Table I, which the other cache papers use too."""

from __future__ import annotations

import decimal as _decimal
import hashlib as _hashlib
import json as _json
import os as _os
from collections.abc import Iterable as _Iterable
from pathlib import Path as _Path
from typing import Any as _Any
from urllib.parse import urlsplit as _urlsplit

import numpy as _np
import pandas as _pd

from hecache.errors import CorruptDataError as _CorruptDataError
from hecache.reproduce._harness import extra as _extra
from hecache.reproduce._harness import files as _files
from hecache.reproduce._harness import tpch as _tpch

__all__ = ["NAMES", "lineitem", "load"]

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
        if not _is_intact(name, units.astype("<i8").tobytes()):
            raise _CorruptDataError(
                f"{name} does not have the manifest's checksum; delete {_files.folder()} to "
                "generate it again"
            )
    return _pd.Series(units / 10**places if places else units, name=name)


def lineitem(scale: float = 1) -> _pd.DataFrame:
    """The seven columns of TPC-H's lineitem that its Q1 and Q6 read. Scale 1 has 6,001,215 rows."""
    if not 0.001 <= scale <= 100:
        raise ValueError(f"scale must be from 0.001 to 100, not {scale}")
    return _tpch.load_lineitem(scale)


def _available(names: _Iterable[str] = NAMES) -> tuple[dict[str, _pd.Series], list[str]]:
    """The columns that are within reach, and a line for `left_out` about each of the others."""
    found, left_out = {}, []
    for name in names:
        try:
            found[name] = load(name)
        except _MissingError as problem:
            left_out.append(str(problem))
    return found, left_out


def _is_intact(name: str, content: bytes) -> bool:
    return bool(_hashlib.sha256(content).hexdigest() == _MANIFEST[name]["sha256"])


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
    if not _is_intact(name, content):
        raise _CorruptDataError(
            f"{path} does not have the checksum of {name}; replace it with {entry['origin']}"
        )
    return content


# Hosts that did not answer, with the reason. A notebook asks many times, and should wait only once.
_unreachable: dict[str, str] = {}


def _download(name: str) -> _Path:
    with _extra.importing("pooch"):
        import pooch
    import requests

    entry = _MANIFEST[name]
    address, file = entry["origin"], entry["recipe"]["file"]
    host = _urlsplit(address).netloc

    def fetch(staged: _Path) -> None:
        if (failure := _unreachable.get(host)) is None:
            try:
                # Unlike `retrieve`, a downloader logs no path into a notebook's output.
                pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS)(address, str(staged), None)
            except requests.RequestException as problem:
                if problem.response is None:
                    failure = _unreachable[host] = type(problem).__name__
                else:
                    failure = f"HTTP {problem.response.status_code}"
        if failure:
            raise _MissingError(
                f"{name}: the download failed ({failure}); put {address} in a folder and name "
                "that in HECACHE_DATA"
            )
        if not _is_intact(name, staged.read_bytes()):
            raise _CorruptDataError(
                f"the download from {address} does not have the checksum of {name}, and was "
                "discarded; put a true copy in a folder and name that in HECACHE_DATA"
            )

    return _files.cached(file, fetch)
