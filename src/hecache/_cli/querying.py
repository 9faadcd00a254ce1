"""`hecache query`: the columns that a SELECT uses go into a temporary SQLite database."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hecache._cli import answering, console, key_files, sql_analysis
from hecache._cli.numeric_text import NumericText, Reading, check_literals, needs_survey
from hecache._cli.sql_analysis import Usage
from hecache._column.decryption import require_key
from hecache._column.numeric import NumericColumn
from hecache._files import targets
from hecache._files.accents import Accents
from hecache._files.stored import Stored, clear_array, encrypted_columns
from hecache._files.writer import as_text
from hecache._keys.keys import SecretKey
from hecache._pandas.array import EncryptedArray
from hecache.sql import Database, connect
from hecache.sql._engines.sqlite.dialect import SQLiteDialect
from hecache.sql._storage.reading import Reader


def run(
    paths: list[Path], sql: str, target: Path | None, key_path: Path | None, *, force: bool
) -> None:
    if target:
        targets.check(target, paths, force=force)
    named = answering.Tables(paths)
    stored = {path: Stored(path, console.progress) for path in paths}
    tables: dict[Path, Stored] = {}

    def open_tables(names: list[str]) -> list[dict[str, object]]:
        found = [tables.setdefault(path, stored[path]) for path in map(named.find, names)]
        return [dict.fromkeys(t.names) | dict.fromkeys(t.encrypted, EncryptedArray) for t in found]

    used = sql_analysis.read(sql, SQLiteDialect(), open_tables)
    key = key_files.load_secret(key_path) if key_path else None
    compared = used.compared if key else set()
    # SQLite compares through an order index. Its codes leak values, so no disk gets them.
    in_memory = any(name.lower() in compared for t in tables.values() for name in t.encrypted)
    with (
        tempfile.TemporaryDirectory(prefix="hecache-") as folder,
        connect("sqlite://" if in_memory else f"sqlite:///{folder}/query.db", key) as database,
    ):
        if in_memory:
            database._backend.run("PRAGMA temp_store = MEMORY")
        loaders = [_Loader(table, used, key) for table in tables.values()]
        for loader in loaders:
            loader.create(database, compared)
        # On empty tables, a mistake shows before the rows are loaded.
        shape = _answer(database, sql)
        stays_encrypted = key is None and bool(encrypted_columns(shape))
        answering.require_target(target, list(shape.columns), stays_encrypted=stays_encrypted)
        with database.transaction():
            for loader in loaders:
                loader.fill(database)
        answer = _answer(database, sql)
    answering.write(answer, target, key, force=force)


def _answer(database: Database, sql: str) -> pd.DataFrame:
    return database._run(
        lambda session: answering.Answering(Reader(session), sql, session.secret), write=False
    ).answer()


def _storable(array: Any) -> Any:
    """SQLite has no lists, records or UUIDs, so they become the text that CSV would have."""
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return pa.array([v if v is None else as_text(v) for v in array.to_pylist()], pa.string())
    return array.cast(pa.binary()) if pa.types.is_fixed_size_binary(array.type) else array


class _Loader:
    """Copies the columns of one file that the query uses."""

    def __init__(self, table: Stored, used: Usage, key: SecretKey | None) -> None:
        self._table, self._name, self._key, self._used = table, table.path.stem, key, used
        chosen = [name for name in table.names if name.lower() in used.names]
        others = [name for name in table.names if name not in table.labels]
        # Even COUNT(*) needs a column.
        self._names = chosen or sorted(others, key=table.encrypted.__contains__)[:1] or table.labels
        if labelled := [name for name in self._names if name in table.labels]:
            raise ValueError(
                f"column {labelled[0]!r} of {table.path} is hidden or tokenized, which `hecache "
                "query` cannot use; run the SELECT with `hecache sql`"
            )
        for name, kind in table.types.items():
            check_literals(name, kind, used)
        self._readings = self._text_readings()
        self._blank: list[str] = []

    def _text_readings(self) -> dict[str, Reading]:
        used, types = self._used, self._table.types
        texts = {
            name: NumericText(name)
            for name in self._names
            if needs_survey(name, used) and types.get(name) in (pa.string(), pa.large_string())
        }
        for frame in self._table.batches("Checking", list(texts)) if texts else ():
            for name, each in texts.items():
                each.survey(clear_array(frame[name], pa.string()))
        found = {name: each.settle(used) for name, each in texts.items()}
        return {name: reading for name, reading in found.items() if reading}

    def _converted(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name in frame.columns:
            if reading := self._readings.get(name):
                array = reading.convert(clear_array(frame[name], pa.string()))
                frame[name] = pd.arrays.ArrowExtensionArray(array)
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

    def create(self, database: Database, compared: set[str]) -> None:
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
        indexed = [name for name in samples if name.lower() in compared]
        database.write(self._name, empty, encrypt=[], order_index=indexed)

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
