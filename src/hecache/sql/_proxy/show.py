"""SHOW and DESCRIBE. Tables appear as their user declared them, without hecache's own parts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from hecache.sql._parse.declared import PRIMARY, Index
from hecache.sql._parse.nodes import refuse
from hecache.sql._parse.words import Words
from hecache.sql._proxy.results import Rows, listing
from hecache.sql._proxy.settings import Settings
from hecache.sql._proxy.tables import Tables, plain_type
from hecache.sql._storage import clear_types
from hecache.sql._storage.backend import backticked
from hecache.sql._storage.catalog import AnyColumn, Table

_TYPES = {"bool": "tinyint(1)", "int": "bigint", "float": "double", "date": "date"}
_TYPES |= {"datetime": "datetime(6)", "time": "time(6)"}
_FIELDS = ["Field", "Type", "Null", "Key", "Default", "Extra"]
_FULL_FIELDS = [*_FIELDS[:2], "Collation", *_FIELDS[2:], "Privileges", "Comment"]
_KEYS = ["Table", "Non_unique", "Key_name", "Seq_in_index", "Column_name"]
_WILDCARDS = {"%": "*", "_": "?"}


def show(words: Words, tables: Tables, settings: Settings) -> Rows:
    """What follows SHOW."""
    is_full = bool(words.take("FULL"))
    words.take("SESSION", "LOCAL", "GLOBAL")
    if words.take("TABLES"):
        _database(words, settings)
        rows = [(name, "BASE TABLE")[: 1 + is_full] for name in tables.names()]
        return _like(words, [f"Tables_in_{settings.database}", "Table_type"][: 1 + is_full], rows)
    if words.take("DATABASES", "SCHEMAS"):
        return _like(words, ["Database"], [(settings.database,)])
    if words.take("VARIABLES"):
        rows = [(name, str(value)) for name, value in sorted(settings.values.items())]
        return _like(words, ["Variable_name", "Value"], rows)
    if words.take("STATUS"):
        return _like(words, ["Variable_name", "Value"], [])
    if words.take("WARNINGS", "ERRORS"):
        return listing(["Level", "Code", "Message"], [])
    if words.take("COLUMNS FROM", "COLUMNS IN", "FIELDS FROM", "FIELDS IN"):
        return describe(words, tables, settings, is_full=is_full)
    if words.take("CREATE TABLE"):
        table, indexes = tables.describe(_table(words, settings))
        creation = _creation(table, _types(table, tables), indexes)
        return listing(["Table", "Create Table"], [(table.name, creation)])
    if words.take("INDEX", "INDEXES", "KEYS"):
        if not words.take("IN"):
            words.need("FROM")
        table, indexes = tables.describe(_table(words, settings))
        keys = [(each, *part) for each in indexes for part in enumerate(each.columns, 1)]
        return listing(_KEYS, [(table.name, int(not k.unique), k.name, *own) for k, *own in keys])
    refuse(f"SHOW {words.peek()}", "see docs/reference/proxy.md for what is")


def describe(words: Words, tables: Tables, settings: Settings, *, is_full: bool = False) -> Rows:
    table, indexes = tables.describe(_table(words, settings))
    rows = []
    for column, kind in zip(table.columns, _types(table, tables), strict=True):
        null = "NO" if column.rules.required else "YES"
        extra = _protection(column) if column.rules.serial is None else "auto_increment"
        rest = null, _key(column, indexes), _default(column), extra
        collation = "utf8mb4_bin" if kind.startswith(("varchar", "longtext")) else None
        full = column.name, kind, collation, *rest, "select,insert,update", ""
        rows.append(full if is_full else (column.name, kind, *rest))
    return _like(words, _FULL_FIELDS if is_full else _FIELDS, rows)


def _database(words: Words, settings: Settings) -> None:
    if words.take("FROM", "IN"):
        settings.use(words.name("a database"))


def _table(words: Words, settings: Settings) -> str:
    name = words.name("a table")
    if words.take("."):
        settings.use(name)
        name = words.name("a table")
    _database(words, settings)
    return name


def _like(words: Words, names: list[str], rows: Sequence[Sequence[Any]]) -> Rows:
    if words.take("LIKE"):
        if not isinstance(pattern := words.constant(), str):
            words.fail("a pattern")
        # fnmatch never backtracks for long, as a regular expression could.
        glob = re.sub(
            r"(?s)\\(.)|[%_*?[]",
            lambda own: _WILDCARDS.get(own[0]) or re.sub(r"[*?[]", r"[\g<0>]", own[1] or own[0]),
            pattern,
        )
        rows = [row for row in rows if fnmatchcase(row[0], glob)]
    return listing(names, rows)


def _types(table: Table, tables: Tables) -> list[str]:
    stored = {} if table.managed else tables.stored_types(table.name)
    return [_type(each) or stored.get(each.name, "").lower() or "blob" for each in table.columns]


def _type(column: AnyColumn) -> str | None:
    if (own := plain_type(column)) is None:
        return None
    if (kind := own.kind) == "decimal":
        is_fixed = column.protection == "clear" or "(" in own.dtype
        return f"decimal({clear_types.digits(own)},{own.places if is_fixed else 30})"
    if kind in ("text", "bytes"):
        short, long = ("varchar", "longtext") if kind == "text" else ("varbinary", "longblob")
        return long if column.rules.length is None else f"{short}({column.rules.length})"
    return _TYPES[kind] + " unsigned" * (
        column.rules.unsigned or own.dtype.lower().startswith("uint64")
    )


def _key(column: AnyColumn, indexes: list[Index]) -> str:
    if any(each.name == PRIMARY and column.name in each.columns for each in indexes):
        return "PRI"
    if any(each.unique and each.columns == [column.name] for each in indexes):
        return "UNI"
    return "MUL" if any(each.columns[0] == column.name for each in indexes) else ""


def _default(column: AnyColumn) -> str | None:
    return "CURRENT_TIMESTAMP" if column.rules.now else column.rules.default


def _protection(column: AnyColumn) -> str:
    how, _, domain = column.protection.partition(":")
    own = how.upper() + (f"({backticked(domain)})" if domain not in ("", column.name) else "")
    return "" if how == "clear" else own


def _creation(table: Table, types: list[str], indexes: list[Index]) -> str:
    """In MySQL's layout, which SQLAlchemy reads line by line."""
    lines = []
    for column, kind in zip(table.columns, types, strict=True):
        parts = [backticked(column.name), kind, *["NOT NULL"] * column.rules.required]
        if (default := _default(column)) is not None:
            text = default.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n")
            mark = "x" * kind.startswith(("varbinary", "longblob"))
            parts.append(f"DEFAULT {default}" if column.rules.now else f"DEFAULT {mark}'{text}'")
        parts += ["AUTO_INCREMENT"] * (column.rules.serial is not None)
        lines.append(" ".join([*parts, _protection(column)]).rstrip())
    for name, columns, unique in indexes:
        key = (
            "PRIMARY KEY"
            if name == PRIMARY
            else f"{'UNIQUE ' * unique}KEY {backticked(name or '')}"
        )
        lines.append(f"{key} ({','.join(map(backticked, columns))})")
    body = ",\n".join(f"  {line}" for line in lines)
    options = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
    return f"CREATE TABLE {backticked(table.name)} (\n{body}\n) {options}"
