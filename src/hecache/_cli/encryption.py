"""`hecache encrypt`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from hecache._cli import console, key_files
from hecache._column.encryption import SurveyedBound
from hecache._files import FileError, ReadOptions, Source, header, open_table, targets
from hecache._files.accents import Accents
from hecache._files.frames import frames, require_plain_types
from hecache._files.grid import counted, listed
from hecache._files.token_text import spelling_warning, token_text
from hecache._keys.encryptor import Encryptor
from hecache._keys.keys import PublicKey, SecretKey, key_kind
from hecache._pandas.accessors import FrameAccessor
from hecache.errors import CapacityError, WrongKeyError


@dataclass(frozen=True)
class Settings:
    columns: list[str] | None
    # By column. The empty name stands for every other.
    decimals: Mapping[str, int]
    bound: Mapping[str, Decimal]
    variance: bool
    # The names of each product's factors. ["all"] stands for every pair and every square.
    products: list[list[str]]
    hide: list[str]
    # Each column with its domain.
    tokenize: list[tuple[str, str]]
    keep_types: bool


def run(
    path: Path,
    target: Path,
    key_path: Path | None,
    reading: ReadOptions,
    settings: Settings,
    *,
    force: bool,
) -> None:
    targets.check(target, [path], force=force)
    targets.require_parquet(target)
    if key_kind(path):
        raise ValueError(f"{path} is a key file; name the table, and give keys to --key")
    # A bad key is reported before a long read, and a default key is made only after a good one.
    key = _load_key(key_path, settings) if key_path else None
    labels = [*settings.hide, *(name for name, _ in settings.tokenize)]
    with console.progress(f"Checking {path.name}") as advance:
        try:
            source = open_table(path, settings.columns, reading, advance, labels)
            require_plain_types(source.schema)
        except FileError as error:
            raise FileError(f"{path}: {error}") from None
    if not source.amounts and not labels:
        raise ValueError(f"no column of {path} holds mostly numbers; name one with --columns")
    hide, domains = _labels(source, settings)
    as_text = [] if settings.keep_types else list(domains)
    # UUIDs and JSON have no form of their own in a hidden column or in tokens.
    odd = [n for n in (*hide, *domains) if hasattr(source.schema.field(n).type, "storage_type")]
    for warning in source.warnings:
        console.warn(warning)
    decimals = _by_column("--decimals", settings.decimals, source.amounts)
    bound = _by_column("--bound", settings.bound, source.amounts)
    products = _products(settings.products, source.amounts)
    key = key or _load_key(None, settings)

    def encrypted(encryptor: Encryptor) -> Iterator[pd.DataFrame]:
        # Otherwise each batch would show the width of its own values.
        bounds = ({} if encryptor._encrypter.has_whole_slots else _largest(source)) | bound
        accents, unchecked = Accents(), list(domains)
        with console.progress(f"Encrypting {path.name}", source.rows) as advance:
            for frame in frames(source):
                for name in {*as_text, *odd}:
                    frame[name] = pd.arrays.ArrowExtensionArray(token_text(pa.array(frame[name])))
                for warning in (*accents.warnings(frame), *_spellings(frame, unchecked)):
                    console.warn(warning)
                try:
                    yield FrameAccessor(frame).encrypt(
                        encryptor,
                        columns=source.amounts,
                        decimals=decimals,
                        bound=bounds,
                        variance=settings.variance,
                        products=products,
                        hide=hide,
                        tokenize=domains,
                    )
                except CapacityError as error:
                    raise CapacityError(str(error).replace(", row ", ", data row ")) from None
                advance(len(frame))

    with Encryptor(key) as encryptor:
        targets.write_encrypted(target, encrypted(encryptor), force=force)
    protected = [*source.amounts, *hide, *domains]
    console.say(
        f"wrote {counted(source.rows, 'row')} to {target}. Encrypted under key "
        f"{key.id:.8}: {listed(protected)}"
    )
    if hide:
        console.say(f"hidden: {listed(hide)}")
    if domains:
        each = ", ".join(f"{name!r} in domain {domain!r}" for name, domain in domains.items())
        how = " as text" if as_text else ""
        console.say(f"tokenized{how}, so anyone with the file can see which are equal: {each}")
    if clear := [name for name in source.schema.names if name not in protected]:
        console.say(f"NOT encrypted, so anyone with the file can read: {listed(clear)}")


def _load_key(path: Path | None, settings: Settings) -> PublicKey | SecretKey:
    key = key_files.load(path, create=True)
    if settings.tokenize and not isinstance(key, SecretKey):
        raise WrongKeyError(
            f"{path or 'the default key'} is a public key, which cannot make tokens; give --key "
            "the secret key, or use --hide"
        )
    return key


def _labels(source: Source, settings: Settings) -> tuple[list[str], dict[str, str]]:
    """The columns to hide, and the domain of each to tokenize, as the file spells their names."""
    hide = list(dict.fromkeys(source.labels[name] for name in settings.hide))
    pairs = list(dict.fromkeys((source.labels[name], each) for name, each in settings.tokenize))
    every = [*source.amounts, *hide, *(name for name, _ in pairs)]
    if twice := [name for name, count in Counter(every).items() if count > 1]:
        raise ValueError(
            f"column {twice[0]!r} is named twice among --columns, --hide and --tokenize; choose one"
        )
    return hide, dict(pairs)


def _spellings(frame: pd.DataFrame, unchecked: list[str]) -> Iterator[str]:
    """Warnings. A column that gets one leaves `unchecked`."""
    for name in list(unchecked):
        if warning := spelling_warning(name, pa.array(frame[name])):
            unchecked.remove(name)
            yield warning


def _amount(flag: str, name: str, amounts: list[str]) -> str:
    """The file's spelling of a column to encrypt that this flag names."""
    alike = [each for each in amounts if header.key(each) == header.key(name)]
    if name not in amounts and len(alike) != 1:
        raise ValueError(f"{flag} names {name!r}; name a column to encrypt: {listed(amounts)}")
    return name if name in amounts else alike[0]


def _by_column(flag: str, given: Mapping[str, Any], amounts: list[str]) -> dict[str, Any]:
    default = dict.fromkeys(amounts, given[""]) if "" in given else {}
    return default | {_amount(flag, name, amounts): value for name, value in given.items() if name}


def _products(given: list[list[str]], amounts: list[str]) -> bool | list[list[str]]:
    if given == [["all"]]:
        return True
    if not all(2 <= len(names) <= 3 for names in given):
        raise ValueError("--products takes two or three columns, as in price,quantity, or just all")
    return [[_amount("--products", name, amounts) for name in names] for names in given]


def _largest(source: Source) -> dict[str, Decimal]:
    return {
        name: SurveyedBound(bound)
        for name, bound in source.bounds.items()
        if not pa.types.is_floating(source.schema.field(name).type)
    }
