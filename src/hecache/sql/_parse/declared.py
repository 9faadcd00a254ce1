"""What CREATE, ALTER and DROP INDEX declare, and the types that SQL's names stand for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from hecache.sql._parse.nodes import refuse

PRIMARY = "PRIMARY"
# MySQL's limits hold on every engine.
_MAX_DIGITS, _MAX_PLACES = 65, 30

_NAMES = {
    "bool": "BOOL,BOOLEAN",
    "int": "TINYINT,SMALLINT,MEDIUMINT,INT,INTEGER,BIGINT,INT2,INT4,INT8,SERIAL",
    "float": "FLOAT,REAL,DOUBLE,DOUBLE PRECISION",
    "decimal": "DECIMAL,DEC,NUMERIC,FIXED",
    "text": "CHAR,CHARACTER,NCHAR,VARCHAR,NVARCHAR,CHARACTER VARYING,TINYTEXT,TEXT,MEDIUMTEXT,"
    "LONGTEXT,CLOB",
    "bytes": "BINARY,VARBINARY,TINYBLOB,BLOB,MEDIUMBLOB,LONGBLOB",
    "date": "DATE",
    "datetime": "DATETIME,TIMESTAMP",
    "time": "TIME",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split(",")}


class SQLType(NamedTuple):
    # A value of KINDS.
    kind: str
    # The most characters of a text, bytes of a blob, or digits of a decimal.
    length: int | None = None
    places: int = 0
    unsigned: bool = False


def sql_type(name: str, sizes: list[int], *, unsigned: bool) -> SQLType:
    kind = KINDS[name]
    if unsigned and kind != "int":
        refuse(f"{name} UNSIGNED", "leave UNSIGNED out")
    if kind == "decimal" and len(sizes) <= 2:
        digits, places = (*sizes, 0)[:2] if sizes else (10, 0)
        if not (1 <= digits <= _MAX_DIGITS and places <= min(digits, _MAX_PLACES)):
            raise ValueError(
                f"{name}(p, s) has 1 to {_MAX_DIGITS} digits, of which up to {_MAX_PLACES} are "
                f"places, not ({digits}, {places})"
            )
        return SQLType(kind, digits, places)
    if len(sizes) > 1:
        refuse(f"{name} with {len(sizes)} sizes", "for fixed places, write DECIMAL(p, s)")
    # The size of any other type is a display width, or a precision that is always exceeded.
    length = sizes[0] if sizes and kind in ("text", "bytes") else None
    return SQLType(kind, length, unsigned=unsigned)


@dataclass
class Column:
    name: str
    type: SQLType
    # "clear", "encrypted", "hidden" or "tokenized".
    protection: str = "clear"
    domain: str | None = None
    required: bool = False
    # A number or a string as its text, or the bytes of x'..'.
    default: str | bytes | None = None
    # Whether the default is the current time.
    now: bool = False
    serial: bool = False


class Index(NamedTuple):
    # None if the statement gave it none.
    name: str | None
    columns: list[str]
    unique: bool


@dataclass
class Additions:
    """ALTER TABLE ... ADD, or CREATE INDEX."""

    table: str
    columns: list[Column] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    # The columns that get an order index.
    ordered: list[str] = field(default_factory=list)
    # The columns and indexes, in lower case, that are skipped if the table has them.
    optional: set[str] = field(default_factory=set)


@dataclass
class NewTable(Additions):
    if_not_exists: bool = False
    first_serial: int = 1


class DropIndex(NamedTuple):
    name: str
    # SQLite's spelling names none.
    table: str | None
    if_exists: bool


Statement = Additions | DropIndex
