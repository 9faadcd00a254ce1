"""Errors as MySQL's clients know them: a number, an SQLSTATE and a message."""

from __future__ import annotations

import enum
import logging
import re
import traceback

from hecache.errors import CapacityError, Error
from hecache.sql._storage.backend import Conflict, Duplicate, TooLong

# A message may quote a value, so only the client that sent the statement gets it.
log = logging.getLogger("hecache.proxy")


class Code(enum.Enum):
    """From https://dev.mysql.com/doc/mysql-errors/8.0/en/server-error-reference.html."""

    TOO_MANY_CONNECTIONS = 1040, "08004"
    BAD_HANDSHAKE = 1043, "08S01"
    ACCESS_DENIED = 1045, "28000"
    UNKNOWN_COMMAND = 1047, "08S01"
    NOT_NULL = 1048, "23000"
    UNKNOWN_DATABASE = 1049, "42000"
    TABLE_EXISTS = 1050, "42S01"
    UNKNOWN_COLUMN = 1054, "42S22"
    DUPLICATE_COLUMN = 1060, "42S21"
    DUPLICATE = 1062, "23000"
    SYNTAX = 1064, "42000"
    EMPTY = 1065, "42000"
    OTHER = 1105, "HY000"
    CHARACTER_SET = 1115, "42000"
    VALUE_COUNT = 1136, "21S01"
    UNKNOWN_TABLE = 1146, "42S02"
    PACKET_TOO_LARGE = 1153, "08S01"
    UNKNOWN_VARIABLE = 1193, "HY000"
    LOCK_WAIT = 1205, "HY000"
    DEADLOCK = 1213, "40001"
    WRONG_SETTING = 1231, "42000"
    UNSUPPORTED = 1235, "42000"
    SEVERAL_ROWS = 1242, "21000"
    UNKNOWN_STATEMENT = 1243, "HY000"
    OUT_OF_RANGE = 1264, "22003"
    UNKNOWN_SAVEPOINT = 1305, "42000"
    WRONG_VALUE = 1366, "HY000"
    TOO_LONG = 1406, "22001"
    TOO_MANY_STATEMENTS = 1461, "42000"
    READ_ONLY = 1792, "25006"
    MALFORMED = 1835, "HY000"
    NEEDS_TLS = 3159, "HY000"


class Refusal(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.number, self.state = code.value


_BY_CLASS = {Duplicate: Code.DUPLICATE, TooLong: Code.TOO_LONG, Conflict: Code.DEADLOCK}
# The library raises Python's own classes for misuse, so these go by how the message starts.
_BY_MESSAGE = {
    r"there is no table": Code.UNKNOWN_TABLE,
    r"(there is|table .* has|the statement has) no (column|table)": Code.UNKNOWN_COLUMN,
    r"table .* exists": Code.TABLE_EXISTS,
    r"table .* (already has a column|has a column .* already)": Code.DUPLICATE_COLUMN,
    r"the statement is empty": Code.EMPTY,
    r"the statement (is not valid|has a quote|needs|ends)": Code.SYNTAX,
    r"\w+ has the wrong arguments": Code.SYNTAX,
    r"INSERT has \d+ values": Code.VALUE_COUNT,
    r"column .* NOT NULL": Code.NOT_NULL,
    r"column .* has a length of at most": Code.TOO_LONG,
    r"column .* is UNSIGNED": Code.OUT_OF_RANGE,
    r"(encrypted )?column .* (stores|holds) |expected a number": Code.WRONG_VALUE,
    r".* one value (has|gives) several rows|MySQL error 1242": Code.SEVERAL_ROWS,
    r"another connection has kept|MySQL error 1205": Code.LOCK_WAIT,
    r".* (is not supported|needs the plaintext)": Code.UNSUPPORTED,
}
# The library's remedies name Python's calls, which a client of the proxy does not have.
_REMEDIES = {
    r"create it with db\.write.*": "create it with CREATE TABLE",
    r"(?<=if that was meant, )connect again|connect again(?= with that key)": "restart the proxy",
    r"^connect was told": "--require says",
    r"connect was not told to allow": "--allow-order-index does not list",
    r"(correct the call|pass (encrypted|order_index)=.*) to connect": "correct the proxy's options",
    r"write the table with order_index=\[.*?\]": "give it one with CREATE ORDER INDEX",
    r"pass them to db\.write with if_exists='append'": "SELECT them, and INSERT their values",
    r"(replace it with|use) db\.write$": "INSERT the rows into a new table",
    r"\bdb\.query\b": "a SELECT",
}
# As much as MySQL's own client library keeps.
_MESSAGE_LENGTH = 511


def refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if not isinstance(error, Error | TypeError | ValueError | MemoryError):
        place = traceback.extract_tb(error.__traceback__)[-1]
        log.error("%s in %s, line %s", type(error).__name__, place.filename, place.lineno)
    message = str(error)[:_MESSAGE_LENGTH] or type(error).__name__
    codes = [code for kind, code in _BY_CLASS.items() if isinstance(error, kind)]
    codes += [Code.OUT_OF_RANGE] if isinstance(error, CapacityError) else []
    codes += [code for start, code in _BY_MESSAGE.items() if re.match(start, message)]
    for pattern, replacement in _REMEDIES.items():
        message = re.sub(pattern, replacement, message)
    return Refusal(codes[0] if codes else Code.OTHER, message)
