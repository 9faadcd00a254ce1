"""A connection's variables. SET either takes effect, changes nothing that matters, or fails."""

from __future__ import annotations

import re
from typing import Any

from mysql_mimic.variables import SYSTEM_VARIABLES

from hecache.sql._parse.nodes import refuse, words
from hecache.sql._parse.words import Words
from hecache.sql._proxy.refusals import Code, Refusal

USER = "hecache"
# Clients choose their dialect by this.
VERSION = "8.0.33-hecache"

# MySQL's latin1 is Windows' code page.
_CODECS = dict.fromkeys(("utf8mb4", "utf8mb3", "utf8"), "utf-8")
_CODECS |= {"latin1": "cp1252", "ascii": "ascii"}
_NAMES = ("character_set_client", "character_set_connection", "character_set_results")
_LEVELS = ("READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
_SWITCHES = {"1": 1, "ON": 1, "TRUE": 1, "0": 0, "OFF": 0, "FALSE": 0}
_SYNONYMS = {"tx_isolation": "transaction_isolation", "tx_read_only": "transaction_read_only"}
_MODE = "NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE"
# The proxy is always strict. The other modes would change how a statement is read.
_MODES = {*_MODE.split(","), "", "STRICT_TRANS_TABLES", "TRADITIONAL", "ONLY_FULL_GROUP_BY"}
_MODES |= {"ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION"}
_WITHOUT_EFFECT = words(
    """
    collation_connection foreign_key_checks interactive_timeout net_read_timeout net_write_timeout
    sql_notes sql_warnings unique_checks wait_timeout
    """
)
_DEFAULTS: dict[str, Any] = {
    **{name: default for name, (_, default, _) in SYSTEM_VARIABLES.items()},
    **dict.fromkeys(("foreign_key_checks", "sql_notes", "unique_checks", "autocommit"), 1),
    **dict.fromkeys(("sql_safe_updates", "sql_warnings", "sql_auto_is_null"), 0),
    **dict.fromkeys(("transaction_read_only", "performance_schema"), 0),
    **{f"collation_{each}": "utf8mb4_bin" for each in ("connection", "database", "server")},
    **dict.fromkeys(("default_storage_engine", "default_tmp_storage_engine"), "InnoDB"),
    "net_read_timeout": 28800,
    "sql_mode": _MODE,
    "sql_select_limit": 2**63 - 1,
    "time_zone": "+00:00",
    "version": VERSION,
    "version_comment": "hecache proxy",
}


class Settings:
    def __init__(self, database: str, identity: int, max_packet: int) -> None:
        self.database, self.identity = database, identity
        self._defaults: dict[str, Any] = _DEFAULTS | {"max_allowed_packet": max_packet}
        self.reset()

    def start(self, database: str, character_set: str) -> None:
        """With what the client asked for as it logged in."""
        self.use(database or self.database)
        self._defaults |= _names(character_set)
        self.reset()

    def reset(self) -> None:
        self.values = dict(self._defaults)
        # What SET TRANSACTION has said of the next transaction alone.
        self.once: dict[str, Any] = {}

    @property
    def codec(self) -> str:
        return _CODECS[self.values["character_set_client"]]

    def use(self, database: str) -> None:
        if database != self.database:
            raise Refusal(
                Code.UNKNOWN_DATABASE,
                f"Unknown database {database!r}; this proxy serves {self.database!r}",
            )

    def get(self, name: str) -> Any:
        return self.values[self._known(name)]

    def _known(self, name: str) -> str:
        if (own := _SYNONYMS.get(name.lower(), name.lower())) not in self.values:
            raise Refusal(Code.UNKNOWN_VARIABLE, f"Unknown system variable {name!r}")
        return own

    def set(self, words: Words) -> None:
        """What follows SET. Nothing changes unless all of it is right."""
        changes: dict[str, Any] = {}
        target = self.once if words.peek() == "TRANSACTION" else self.values
        if words.take("TRANSACTION", "SESSION TRANSACTION", "LOCAL TRANSACTION"):
            changes = characteristics(words)
        else:
            changes = self._assignment(words)
            while words.take(","):
                changes |= self._assignment(words)
        if words.peek():
            refuse("an expression in SET", "write a constant")
        target |= changes

    def _assignment(self, words: Words) -> dict[str, Any]:
        if words.take("NAMES", "CHARACTER SET", "CHARSET"):
            name = "utf8mb4" if words.take("DEFAULT") else words.name("a character set")
            if words.take("COLLATE"):
                words.name("a collation")
            return _names(name)
        words.take("@ @")
        if words.peek() in ("@", "GLOBAL", "PERSIST", "PERSIST_ONLY"):
            refuse("setting a user's variable or a global one", "keep the value in the application")
        words.take("SESSION .", "LOCAL .", "SESSION", "LOCAL")
        name = self._known(words.name("a variable"))
        if not words.take("=", ": ="):
            words.fail("=")
        if words.take("DEFAULT"):
            return {name: self._defaults[name]}
        value = words.constant()
        return self._checked(name, words.name("a value") if value is None else str(value))

    def _checked(self, name: str, value: str) -> dict[str, Any]:
        upper, own = value.upper(), self.values[name]
        if name in ("autocommit", "transaction_read_only") and upper in _SWITCHES:
            return {name: _SWITCHES[upper]}
        if name == "transaction_isolation" and upper.replace("-", " ") in _LEVELS:
            return {name: upper.replace(" ", "-")}
        if name in _WITHOUT_EFFECT or str(_SWITCHES.get(upper, upper)) == str(own).upper():
            return {}
        if name in _NAMES and _CODECS.get(value.lower(), upper) in (self.codec, "NULL"):
            return {}
        if name == "sql_mode" and set(upper.split(",")) <= _MODES:
            return {}
        if name == "time_zone" and re.fullmatch(r"UTC|SYSTEM|[+-]0?0:00", upper):
            return {}
        raise Refusal(
            Code.WRONG_SETTING, f"the proxy cannot set {name} to that value; leave it at {own!r}"
        )


def _names(character_set: str) -> dict[str, Any]:
    if character_set.lower() not in _CODECS:
        raise Refusal(
            Code.CHARACTER_SET, f"the character set {character_set} is not supported; use utf8mb4"
        )
    return dict.fromkeys(_NAMES, character_set.lower())


def characteristics(words: Words) -> dict[str, Any]:
    """Those of SET TRANSACTION or START TRANSACTION, as variables."""
    found: dict[str, Any] = {}
    while words.peek():
        if access := words.take("READ ONLY", "READ WRITE"):
            found["transaction_read_only"] = int(access == "READ ONLY")
        elif words.take("WITH CONSISTENT SNAPSHOT"):
            found["transaction_isolation"] = "REPEATABLE-READ"
        else:
            words.need("ISOLATION LEVEL")
            level = words.take(*_LEVELS) or words.fail("an isolation level")
            found["transaction_isolation"] = level.replace(" ", "-")
        words.take(",")
    return found
