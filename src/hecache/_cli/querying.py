"""`hecache query`: the columns that a SELECT uses go into a temporary SQLite database."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._cli import console, decryption, key_files, sql_analysis
from hecache._cli.numeric_text import NumericText, check_literals, may_mislead, trimmed
from hecache._cli.sql_analysis import Usage
from hecache._column.decryption import require_key
from hecache._column.numeric import NumericColumn
from hecache._files import targets
from hecache._files.accents import Accents
from hecache._files.grid import counted, listed
from hecache._files.stored import Stored, clear_array, encrypted_columns
from hecache._files.writer import as_text
from hecache._keys.keys import SecretKey
from hecache._pandas.array import EncryptedArray
from hecache.sql import Database, _select, connect


def run(
    paths: list[Path], sql: str, target: Path | None, key_path: Path | None, *, force: bool
) -> None:
    if target:
        targets.check(target, paths, force=force)
    used = sql_analysis.read(sql)
    tables = _tables(paths, used)
    key = key_files.load_secret(key_path) if key_path else None
    with (
        tempfile.TemporaryDirectory(prefix="hecache-") as folder,
        connect(f"sqlite:///{folder}/query.db", key) as database,
    ):
        loaders = [_Loader(table, used, key) for table in tables]
        for loader in loaders:
            loader.create(database)
        # On empty tables, a mistake shows before the rows are loaded.
        shape = _answer(database, sql)
        stays_encrypted = key is None and bool(encrypted_columns(shape))
        _require_target(target, shape, stays_encrypted)
        with database.transaction():
            for loader in loaders:
                loader.fill(database)
        answer = _answer(database, sql)
    for name in answer.columns[answer.dtypes == "object"]:
        # A column of SQLite's may mix text and numbers, and one of a file may not.
        if len(set(map(type, answer[name].dropna()))) > 1:
            answer[name] = answer[name].map(str, na_action="ignore")
    if not stays_encrypted:
        decryption.write(lambda _: [answer], target, key, None, force=force)
        return
    assert target is not None
    targets.write_encrypted(target, [answer], force=force)
    hidden = encrypted_columns(answer)
    console.say(
        f"wrote {counted(len(answer), 'row')} to {target}. Encrypted: "
        f"{listed(hidden)}. Clear: {listed(n for n in answer if n not in hidden)}"
    )


def _answer(database: Database, sql: str) -> pd.DataFrame:
    """Still encrypted even with the key, so that it is written just as `decrypt` would."""
    return database._run(lambda own: _select.run(own, sql, None, decrypt=False), write=False)


def _require_target(target: Path | None, shape: pd.DataFrame, stays_encrypted: bool) -> None:
    if len(repeated := shape.columns[shape.columns.duplicated()]):
        raise ValueError(f"the answer has two columns named {repeated[0]!r}; rename one with AS")
    if stays_encrypted and target is None:
        raise ValueError(
            "the answer is encrypted; save it with -o answer.parquet, or decrypt it with --key"
        )
    if target:
        (targets.require_parquet if stays_encrypted else targets.require_plain)(target)


def _tables(paths: list[Path], used: Usage) -> list[Stored]:
    named: dict[str, Stored] = {}
    for path in paths:
        if other := named.get(path.stem.lower()):
            raise ValueError(
                f"{other.path} and {path} are both the table {path.stem!r}; rename one"
            )
        named[path.stem.lower()] = Stored(path, console.progress)
    if missing := used.tables - named.keys():
        known = ", ".join(f'"{path.stem}"' for path in paths)
        raise ValueError(
            f"there is no table {min(missing)!r}; a table has its file's name, so use {known}"
        )
    tables = [named[name] for name in sorted(used.tables)]
    names = [name for table in tables for name in table.names]
    if unknown := [each for each in used.required if each.lower() not in map(str.lower, names)]:
        raise ValueError(
            f"there is no column {unknown[0]!r}; the columns are {listed(names)}, and a "
            "name with a space takes double quotes"
        )
    return tables


def _storable(array: Any) -> Any:
    """SQLite has no lists, records or UUIDs, so they become the text that CSV would have."""
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return pa.array([v if v is None else as_text(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.binary()) if pa.types.is_fixed_size_binary(array.type) else array


class _Loader:
    """Copies the columns of one file that the query uses."""

    def __init__(self, table: Stored, used: Usage, key: SecretKey | None) -> None:
        self._table, self._name, self._key, self._used = table, table.path.stem, key, used
        chosen = [name for name in table.names if used.has_star or name.lower() in used.names]
        # Even COUNT(*) needs a column.
        self._names = chosen or sorted(table.names, key=table.encrypted.__contains__)[:1]
        for name, kind in table.types.items():
            check_literals(name, kind, used)
        self._readings = self._text_readings()
        self._blank: list[str] = []

    def _text_readings(self) -> dict[str, Callable[[Any], Any]]:
        """What converts each text column that stands for more. As text, 9 would exceed 35."""
        used, types = self._used, self._table.types
        wanted = used.computed | used.ordered | used.coerced | used.dated | used.trimmed
        wanted |= {name for name, texts in used.literals.items() if any(map(may_mislead, texts))}
        texts = {
            name: NumericText(name)
            for name in self._names
            if (used.orders_star or name.lower() in wanted)
            and types.get(name) in (pa.string(), pa.large_string())
        }
        for frame in self._table.batches("Checking", list(texts)) if texts else ():
            for name, each in texts.items():
                each.survey(frame[name])
        found = {name: each.settle(used) for name, each in texts.items()}
        return {name: reading for name, reading in found.items() if reading}

    def _converted(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name in frame.columns:
            if reading := self._readings.get(name):
                frame[name] = pd.arrays.ArrowExtensionArray(reading(trimmed(frame[name])))
            elif (kind := self._table.types.get(name)) is not None:
                array = _storable(clear_array(frame[name], kind))
                frame[name] = pd.arrays.ArrowExtensionArray(array)
        return frame

    def _samples(self) -> dict[str, NumericColumn]:
        """A row with a ciphertext from each encrypted column that has one. It names the key."""
        names = [name for name in self._names if name in self._table.encrypted]
        found: dict[str, NumericColumn] = {}
        batches = self._table.batches("Checking", names)
        with contextlib.closing(batches):
            while len(found) < len(names) and (frame := next(batches, None)) is not None:
                for name, column in encrypted_columns(frame).items():
                    if column.key_id and name not in found:
                        found[name] = column.select(slice(0, 0))
        return found

    def create(self, database: Database) -> None:
        empty, samples = self._converted(self._table.empty[self._names]), self._samples()
        for name in empty.columns.intersection(self._table.encrypted):
            if name not in samples:
                # A column of nulls is under no key.
                self._blank.append(name)
                empty[name] = np.zeros(0)
                continue
            if self._key:
                require_key(samples[name], self._key._key, f"column {name!r}")
            empty[name] = EncryptedArray(samples[name])
        compared = [name for name in samples if self._key and name.lower() in self._used.compared]
        database.write(self._name, empty, encrypt=[], order_index=compared)

    def fill(self, database: Database) -> None:
        accents = Accents()
        for frame in self._table.batches("Loading", self._names):
            for name in self._blank:
                if frame[name].notna().any():
                    raise ValueError(
                        f"column {name!r} has values but no ciphertext; save it as a clear column"
                    )
            frame = self._converted(frame.assign(**dict.fromkeys(self._blank, np.nan)))
            for warning in accents.warnings(frame):
                console.warn(warning)
            database.write(self._name, frame, if_exists="append")
