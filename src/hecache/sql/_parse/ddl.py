"""CREATE TABLE, CREATE INDEX, ALTER TABLE and DROP INDEX, in MySQL's or SQLite's spelling.

sqlglot's parser lacks the words ENCRYPTED, HIDDEN and TOKENIZED, and passes over clauses that it
does not know. Here every word is either understood or refused.
"""

from __future__ import annotations

import itertools
import warnings
from typing import Any, NoReturn

from hecache.sql._parse import declared
from hecache.sql._parse.declared import (
    PRIMARY,
    Additions,
    Column,
    DropIndex,
    Index,
    NewTable,
    Statement,
)
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import refuse
from hecache.sql._parse.statement import MAX_LENGTH
from hecache.sql._parse.words import Words, scan

_SEE = "see docs/reference/sql-definitions.md for what is"
_IN_THE_APPLICATION = "leave it out, and check it in the application"
_REFUSED = {
    "FOREIGN": ("FOREIGN KEY", _IN_THE_APPLICATION),
    "REFERENCES": ("REFERENCES", _IN_THE_APPLICATION),
    "CHECK": ("CHECK", _IN_THE_APPLICATION),
    "GENERATED": ("a generated column", "compute it in the query"),
    "AS": ("AS in a table's definition", "compute the rows with db.query, and use db.write"),
    "ON": ("ON UPDATE or ON CONFLICT", "leave it out, and do it in the application"),
    "AFTER": ("AFTER", "leave it out: a new column comes last"),
    "FIRST": ("FIRST", "leave it out: a new column comes last"),
    "WHERE": ("a partial index", "leave the condition out"),
    "FULLTEXT": ("a FULLTEXT index", _SEE),
    "SPATIAL": ("a SPATIAL index", _SEE),
    "WITHOUT": ("WITHOUT ROWID", "leave it out"),
    "ENUM": ("the type ENUM", "use VARCHAR"),
    "SET": ("the type SET", "use VARCHAR"),
    "JSON": ("the type JSON", "use TEXT"),
}
_TYPES = sorted(declared.KINDS, key=len, reverse=True)
_NOW = ("CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "NOW", "CURRENT_DATE", "CURDATE")


def parse(sql: Any, params: Any, dialect: Dialect) -> Statement | None:
    """None for any other statement, or for text that `statement.parse` refuses outright."""
    if not isinstance(sql, str) or len(sql) > MAX_LENGTH or "\0" in sql:
        return None
    start = [word[0].upper() for word in itertools.islice(scan(sql, dialect), 2)]
    if start[:1] not in (["CREATE"], ["ALTER"]) and start != ["DROP", "INDEX"]:
        return None
    if params is not None and len(params):
        refuse(f"a parameter in {start[0]}", "write the value in the statement")
    words = Words(sql, dialect)
    statement: Statement
    if words.take("CREATE TABLE"):
        statement = _create_table(words)
    elif opening := words.take("CREATE INDEX", "CREATE UNIQUE INDEX"):
        statement = _create_index(words, unique="UNIQUE" in opening)
    elif words.take("CREATE ORDER INDEX"):
        words.need("ON")
        statement = Additions(_table_name(words))
        statement.ordered = words.listed(lambda: words.name("a column"))
    elif words.take("ALTER TABLE"):
        statement = _alter_table(words)
    elif words.take("DROP INDEX"):
        if_exists, name = bool(words.take("IF EXISTS")), words.name("an index")
        statement = DropIndex(name, _table_name(words) if words.take("ON") else None, if_exists)
    else:
        refuse(f"{words.peek()} {words.peek(1)}".strip(), _SEE)
    if words.peek():
        _unknown(words, "its end")
    return statement


def _unknown(words: Words, wanted: str) -> NoReturn:
    word = words.peek()
    if word in _REFUSED:
        refuse(*_REFUSED[word])
    if word.isupper():
        refuse(f"{word} in place of {wanted}", _SEE)
    words.fail(wanted)


def _table_name(words: Words) -> str:
    name = words.name("a table")
    if words.peek() == ".":
        refuse("a table's name with that of a database", "connect to that database")
    return name


def _create_table(words: Words) -> NewTable:
    if_not_exists = bool(words.take("IF NOT EXISTS"))
    table = NewTable(_table_name(words), if_not_exists=if_not_exists)
    if words.peek() != "(":
        _unknown(words, "a list of columns")
    words.listed(lambda: _element(words, table))
    while words.peek():
        words.take(",")
        words.take("DEFAULT")
        if words.take("AUTO_INCREMENT"):
            words.take("=")
            table.first_serial = max(words.count(), 1)
        elif not (words.take("STRICT") or _setting(words)):
            _unknown(words, "an option of a table")
    return table


def _setting(words: Words) -> bool:
    """Takes an option that says what holds anyway."""
    options = "ENGINE", "ROW_FORMAT", "CHARACTER SET", "CHARSET", "COLLATE", "COMMENT"
    if not (option := words.take(*options)):
        return False
    words.take("=")
    if option == "COMMENT":
        if words.constant() is None:
            words.fail("a string")
        warnings.warn("a COMMENT is not stored", stacklevel=1)
        return True
    value = words.name(f"its {option}")
    if option == "COLLATE":
        holds = value.lower().endswith(("_bin", "binary"))
        why = "text compares by code point, so write utf8mb4_bin or leave it out"
    elif option in ("ENGINE", "ROW_FORMAT"):
        usual = "InnoDB" if option == "ENGINE" else "DYNAMIC"
        holds, why = value.lower() == usual.lower(), f"write {usual} or leave it out"
    else:
        holds, why = value.lower().startswith("utf8"), "write utf8mb4 or leave it out"
    if not holds:
        refuse(f"{option} {value}", why)
    return True


def _create_index(words: Words, *, unique: bool) -> Additions:
    optional, name = words.take("IF NOT EXISTS"), words.name("an index")
    words.take("USING BTREE")
    words.need("ON")
    table = Additions(_table_name(words), optional={name.lower()} if optional else set())
    table.indexes.append(Index(name, _key_columns(words, unique=unique), unique))
    return table


def _alter_table(words: Words) -> Additions:
    table = Additions(_table_name(words))
    while True:
        if not words.take("ADD"):
            if not words.peek().isupper():
                words.fail("ADD")
            refuse(
                f"ALTER TABLE ... {words.peek()}",
                "ALTER TABLE can only ADD; read the table with db.query, and replace it with "
                "db.write",
            )
        is_column, optional = words.take("COLUMN"), words.take("IF NOT EXISTS")
        if words.peek() == "(" and not optional:
            words.listed(lambda: _element(words, table))
        elif is_column or optional:
            _column(words, table)
        else:
            _element(words, table)
        if optional:
            table.optional.add(table.columns[-1].name.lower())
        if not words.take(","):
            return table


def _key_columns(words: Words, *, unique: bool) -> list[str]:
    def part() -> str:
        name = words.name("a column")
        if words.peek() == "(":
            if unique or words.peek(1) != "number":
                refuse("an expression or a unique prefix in an index", "name whole columns")
            words.listed(words.count)
        words.take("ASC", "DESC")
        if words.peek() == "COLLATE":
            _setting(words)
        return name

    words.take("USING BTREE")
    names = words.listed(part)
    words.take("USING BTREE")
    return names


def _element(words: Words, table: Additions) -> None:
    """A column, a key or an index."""
    name = None
    if is_constraint := words.take("CONSTRAINT"):
        is_named = words.peek() not in (PRIMARY, "UNIQUE", "FOREIGN", "CHECK")
        name = words.name("a constraint") if is_named else None
    # SQLite lets a column be called key.
    is_column = words.peek() == "KEY" and words.peek(1) in declared.KINDS
    is_column &= words.peek(2) != "(" or words.peek(3) == "number"
    keys = "PRIMARY KEY", "UNIQUE KEY", "UNIQUE INDEX", "UNIQUE", "KEY", "INDEX"
    if not is_column and (key := words.take(*keys)):
        if words.peek() not in ("(", "USING"):
            name = words.name("an index")
        unique = key not in ("KEY", "INDEX")
        name = PRIMARY if key == "PRIMARY KEY" else name
        table.indexes.append(Index(name, _key_columns(words, unique=unique), unique))
        if words.peek() not in (",", ")", ""):
            _unknown(words, "the end of an index")
    elif is_constraint or words.peek() in ("FOREIGN", "CHECK", "FULLTEXT", "SPATIAL"):
        _unknown(words, "a key")
    else:
        _column(words, table)


def _column(words: Words, table: Additions) -> None:
    name = words.name("a column")
    if not (type_name := words.take(*_TYPES)):
        _unknown(words, f"a type for column {name!r}")
    sizes = words.listed(words.count) if words.peek() == "(" else []
    unsigned = words.take("UNSIGNED", "SIGNED") == "UNSIGNED"
    column = Column(name, declared.sql_type(type_name, sizes, unsigned=unsigned))
    table.columns.append(column)
    if type_name == "SERIAL":
        column.serial = column.required = True
        table.indexes.append(Index(None, [name], unique=True))
    is_primary = False
    while words.peek() not in (",", ")", ""):
        label = words.name("a constraint") if words.take("CONSTRAINT") else None
        if mark := words.take("ENCRYPTED", "HIDDEN", "TOKENIZED"):
            _protect(words, column, mark.lower())
        elif nulls := words.take("NOT NULL", "NULL"):
            column.required = nulls == "NOT NULL"
        elif words.take("DEFAULT"):
            _default(words, column)
        elif words.take("AUTO_INCREMENT", "AUTOINCREMENT"):
            column.serial = True
        elif words.take("PRIMARY KEY"):
            words.take("ASC", "DESC")
            table.indexes.append(Index(PRIMARY, [name], unique=True))
            is_primary = True
        elif words.take("UNIQUE KEY", "UNIQUE"):
            table.indexes.append(Index(label, [name], unique=True))
        elif not _setting(words):
            _unknown(words, f"an option of column {name!r}")
    # This is how SQLite spells a key that numbers itself.
    if is_primary and type_name == "INTEGER" and column.protection == "clear":
        column.serial |= column.default is None


def _protect(words: Words, column: Column, protection: str) -> None:
    if column.protection != "clear":
        raise ValueError(
            f"column {column.name!r} can be only one of ENCRYPTED, HIDDEN and TOKENIZED"
        )
    column.protection = protection
    if protection == "tokenized":
        column.domain = column.name
        if words.take("("):
            column.domain = words.name("a domain")
            words.need(")")


def _default(words: Words, column: Column) -> None:
    enclosed = words.take("(")
    column.default, column.now = words.constant(), False
    if column.default is None:
        word = words.take("NULL", "TRUE", "FALSE", *_NOW)
        if word in _NOW:
            if word.endswith("DATE") and column.type.kind == "datetime":
                refuse(
                    f"{word} as the DEFAULT of column {column.name!r}, which has a time of day,",
                    "write CURRENT_TIMESTAMP, or make the column a DATE",
                )
            column.now = True
            if words.take("("):
                words.constant()
                words.need(")")
        elif word:
            column.default = {"NULL": None, "TRUE": "1", "FALSE": "0"}[word]
        else:
            _refuse_default(column)
    if enclosed and not words.take(")"):
        _refuse_default(column)


def _refuse_default(column: Column) -> NoReturn:
    refuse(
        f"an expression as the DEFAULT of column {column.name!r}",
        "write a constant, NULL or CURRENT_TIMESTAMP",
    )
