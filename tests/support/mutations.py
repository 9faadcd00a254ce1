"""What the seeded mutation tests share with the fuzzers in tests/fuzz."""

import struct

from pymysql.constants import CLIENT, COMMAND
from pymysql.constants import FIELD_TYPE as T

from hecache import _core
from hecache._parquet import manifest
from tests.support.specification import sealed
from tests.support.values import split

ODD = [None, True, -1, 0, 1, 2, 5, 8, 129, 2**62, 2**64, 1.5, float("nan"), "", "0x0", "-0x7"]
ODD += ["0x" + "f" * 1024, "bool", "float16", "uint8", "decimal[object]", "Int8", [], {}, [[]]]
ODD += ["decimal32(99, -999)[pyarrow]", "decimal128(0, 0)[pyarrow]", {"digits": 1, "width": 1}]

DEFINITIONS = [
    "CREATE TABLE IF NOT EXISTS `t` ( id INT UNSIGNED AUTO_INCREMENT , s VARCHAR ( 9 ) DEFAULT "
    "'a''b' , k DATE TOKENIZED ( \"d\" ) NOT NULL , e DECIMAL ( 8 , 2 ) ENCRYPTED , CONSTRAINT c "
    "PRIMARY KEY ( id ) , KEY [i] ( s ( 3 ) DESC ) ) ENGINE = InnoDB AUTO_INCREMENT = 5 ;",
    "ALTER TABLE t ADD COLUMN IF NOT EXISTS b BLOB DEFAULT ( x'00' ) , ADD ( n TEXT HIDDEN )",
    "CREATE UNIQUE INDEX IF NOT EXISTS i USING BTREE ON t ( a , b ) -- done",
    "DROP INDEX IF EXISTS i ON t /* done */",
]
# On the tables of tests/frozen/v2/whole-tables.sqlite.
QUERIES = [
    "SELECT dept, SUM(salary * 2) / COUNT(*) AS m FROM staff GROUP BY 1 HAVING AVG(salary) > 1e3",
    "SELECT DISTINCT s.name, v.room FROM staff s LEFT JOIN visits v ON s.emp = v.emp LIMIT 3",
    "SELECT id FROM staff WHERE salary BETWEEN 1 AND 6000.5 OR born < '1990-01-01' ORDER BY name",
    "SELECT CASE WHEN rate IS NULL THEN -1 ELSE ROUND(rate, 1) END, UPPER(name) FROM staff",
    "SELECT RANK() OVER (PARTITION BY dept ORDER BY salary DESC), MAX(salary) OVER () FROM staff",
    "SELECT SUM(salary) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM staff",
    "SELECT id FROM staff s WHERE dept IN ('research') AND EXISTS (SELECT 1 FROM visits v "
    "WHERE v.emp = s.emp AND reason LIKE 'c%')",
    "WITH t AS (SELECT COALESCE(salary, 0) AS x FROM staff) SELECT MIN(x), CAST(1 AS CHAR) FROM t",
    "INSERT INTO visits (emp, reason, room) VALUES (7, 'a''b', NULL), (8, 'c', 'west')",
    "UPDATE staff SET salary = salary * 1.5 + id, name = 'x' WHERE dept <> 'research'",
    "DELETE FROM staff WHERE NOT hired >= '2021-01-01 00:00:00'",
    "ALTER TABLE visits ADD COLUMN b BLOB DEFAULT (x'00'), ADD (n TEXT HIDDEN)",
    "CREATE UNIQUE INDEX i USING BTREE ON staff (id, emp) -- done",
    "DROP TABLE IF EXISTS visits",
]
STATEMENTS = [
    b"SET @@session.autocommit = 1, NAMES 'utf8mb4' COLLATE utf8mb4_bin",
    b"SHOW VARIABLES LIKE 'a\\_%'",
    b"--SET",
    b"START TRANSACTION READ ONLY",
    b"SELECT _binary 0xF, 'a\0\\'', NOW(3), @@version FROM DUAL FOR SHARE",
]
PARAMETERS = {
    T.SHORT: b"\1\0",
    T.DOUBLE: struct.pack("<d", 0.5),
    T.NEWDECIMAL: b"\x031.5",
    T.STRING: b"\xfc\2\0ab",
    T.DATETIME: b"\x0b" + struct.pack("<H5BI", 2024, 1, 2, 3, 4, 5, 6),
    T.TIME: b"\x0c" + struct.pack("<BI3BI", 0, 1, 2, 3, 4, 5),
}

_FLAGS = CLIENT.PROTOCOL_41 | CLIENT.SECURE_CONNECTION | CLIENT.CONNECT_WITH_DB
LOGIN = struct.pack("<IIB23x", _FLAGS, 0, 45) + b"hecache\0\x14" + bytes(20) + b"payroll\0"

_FIRST, _TYPES = struct.pack("<I", 1), b"".join(bytes([each, 0]) for each in PARAMETERS)
_EXECUTE = _FIRST + b"\1" + _FIRST + b"\0\1" + _TYPES + b"".join(PARAMETERS.values())
PREPARE = COMMAND.COM_STMT_PREPARE, b"SELECT ?, ?, ?, ?, ?, ?"
# Each may follow PREPARE.
COMMANDS = [
    *[(COMMAND.COM_QUERY, each) for each in STATEMENTS],
    *[(COMMAND.COM_STMT_EXECUTE, _EXECUTE)] * 4,
    (COMMAND.COM_STMT_FETCH, _FIRST * 2),
    (COMMAND.COM_FIELD_LIST, b"staff\0"),
    (COMMAND.COM_STMT_SEND_LONG_DATA, _FIRST + b"\3\0ab"),
]


def packet(number, payload):
    return len(payload).to_bytes(3, "little") + bytes([number]) + payload


def resealed_parquet(original, changed):
    """With true checksums over the changed bytes, by the layout of the original."""
    footer = len(original) - 8 - int.from_bytes(original[-8:-4], "little")
    entries = footer - 34 - int.from_bytes(original[footer - 34 : footer - 26], "little")
    start = 12
    for at in range(entries, footer - 34, 24):
        [end] = struct.unpack_from("<Q", original, at)
        parts = [bytes(changed[start:end])]
        first = original.find(manifest.MARK, start, end)
        if first >= 0 and original[first + 10] == 4:
            last = first + len(split(original[first:])[0])
            changed[first:last] = sealed(changed[first:], changed[first + 36 : last - 16])
            parts = [bytes(changed[a:b]) for a, b in ((start, first), (first, last), (last, end))]
        changed[at + 8 : at + 24], start = manifest.checksum(parts), end
    changed[footer - 16 : footer] = _core.checksum(
        changed[entries : footer - 16] + changed[footer:]
    )
    return changed
