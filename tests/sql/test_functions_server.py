"""What can go wrong only inside a MySQL or MariaDB server."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pymysql
import pytest

from hecache import _core
from hecache.sql._engines.url import parse_url
from hecache.sql._storage import blobs as _blobs


@pytest.fixture
def numbers(cursor, key):
    """A table t in which x is 1 to 6, and g is its parity."""
    cursor.execute("CREATE TABLE t (g INT, x LONGBLOB)")
    rows = [(i % 2, _blobs.to_blob(key.encrypt(i))) for i in range(1, 7)]
    cursor.executemany("INSERT INTO t VALUES (%s, _binary %s)", rows)


def opened(key, data):
    return key.decrypt(_blobs.from_blob(data), exact=True)


def test_the_library_exports_only_its_functions():
    library = Path(_core.__file__).parent / "sql" / "hecache_eval.so"
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    assert "he_sum_add" in listing.split()
    assert [name for name in listing.split() if not name.startswith("he_")] == []
    dynamic = subprocess.check_output(["readelf", "-d", library], text=True)
    assert "NODELETE" in dynamic
    assert "$ORIGIN" in dynamic


@pytest.mark.usefixtures("numbers")
def test_unsigned_and_wide_decimal_factors(cursor, key):
    wide = Decimal("12345678901234567890123456789012345.000000000000000000000000000001")
    cursor.execute("CREATE TABLE f (u BIGINT UNSIGNED, d DECIMAL(65, 30))")
    cursor.execute("INSERT INTO f VALUES (%s, %s)", (2**64 - 1, wide))
    one = _blobs.to_blob(key.encrypt(1))
    for column, expected in [("u", 2**64 - 1), ("d", wide)]:
        cursor.execute(f"SELECT he_multiply(_binary %s, {column}) FROM f", [one])
        assert opened(key, cursor.fetchone()[0]) == expected
        weights = f"SELECT he_weights(0, {column}) w FROM f"
        cursor.execute(f"SELECT he_weighted_sum(_binary %s, w) FROM ({weights}) v", [one])
        assert opened(key, cursor.fetchone()[0]) == expected


@pytest.mark.parametrize(
    "factor", ["REPEAT('1', n)", "CONCAT(s, n)", "CONCAT(s, '/', n)", "LOWER(CONCAT_WS('.', s, n))"]
)
def test_factors_that_the_server_computes_as_text(cursor, key, factor):
    """MySQL 8.0 garbles the first of these when it is passed as a string, and 8.4 the others."""
    cursor.execute("CREATE TABLE f (n INT, s VARCHAR(40), x LONGBLOB)")
    one = _blobs.to_blob(key.encrypt(1))
    rows = [(n, str(7 ** (5 * n % 23)), one) for n in (9, 2, 5, 1, 8, 3, 7, 4)]
    cursor.executemany("INSERT INTO f VALUES (%s, %s, _binary %s)", rows)
    cursor.execute(f"SELECT {factor} FROM f")
    expected = [Fraction(text) for (text,) in cursor.fetchall()]
    cursor.execute(f"SELECT he_multiply(x, {factor}) FROM f")
    assert [Fraction(opened(key, blob)) for (blob,) in cursor.fetchall()] == expected
    weights = f"SELECT he_weights(0, {factor}) w FROM f"
    cursor.execute(f"SELECT he_weighted_sum(_binary %s, w) FROM ({weights}) v", [one])
    assert Fraction(opened(key, cursor.fetchone()[0])) == sum(expected)


@pytest.mark.usefixtures("numbers")
@pytest.mark.parametrize("rows", ["t", "t WHERE g = 0", "(SELECT * FROM t LIMIT 1) v"])
def test_rollup_is_refused(cursor, rows):
    with pytest.raises(pymysql.Error, match="ROLLUP"):
        cursor.execute(f"SELECT g, he_sum(x) FROM {rows} GROUP BY g WITH ROLLUP")


@pytest.mark.usefixtures("numbers")
@pytest.mark.parametrize(
    "query",
    [
        "SELECT he_sum(x) FROM t GROUP BY g ORDER BY MAX(g) + COUNT(*)",
        "SELECT SQL_BUFFER_RESULT he_sum(x) s FROM t GROUP BY g HAVING LENGTH(s) > 0",
        "SELECT (SELECT he_sum(x) FROM t WHERE g = v.g) FROM (SELECT DISTINCT g FROM t) v",
        "SELECT he_add(he_sum(x), he_multiply(he_sum(x), 0)) FROM t GROUP BY g + 0",
    ],
)
def test_other_plans_are_not_taken_for_a_rollup(cursor, key, query):
    cursor.execute(query)
    assert sorted(opened(key, total) for (total,) in cursor.fetchall()) == [9, 12]


def test_a_result_past_the_packet_limit_is_whole_or_an_error(server, server_url, key):
    block = _blobs.split(pd.Series([5]).he.encrypt(key.public).array._column).blobs[0]
    [(before,)] = server.run("SELECT @@global.max_allowed_packet")
    server.run("SET GLOBAL max_allowed_packet = 262144")
    try:
        connection = parse_url(server_url).connect()
    finally:
        server.run(f"SET GLOBAL max_allowed_packet = {before}")
    factor = 3**200
    with connection, connection.cursor() as cursor:
        cursor.execute(
            "SELECT he_weighted_sum(_binary %s, w) FROM (SELECT he_weights(0, %s) w) v",
            (block, str(factor)),
        )
        (total,) = cursor.fetchone()
    assert len(total) > 262144
    assert opened(key, total) == 5 * factor


@pytest.mark.usefixtures("numbers")
def test_eight_connections(server_url, key):
    def work(number):
        with parse_url(server_url).connect() as connection, connection.cursor() as cursor:
            totals = []
            for _ in range(10):
                with pytest.raises(pymysql.Error, match="hecache: CorruptDataError"):
                    cursor.execute("SELECT he_sum(SUBSTRING(x, 2)) FROM t")
                cursor.execute("SELECT he_sum(he_multiply(x, %s)) FROM t", [number])
                totals.append(opened(key, cursor.fetchone()[0]))
            return totals

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[21 * number] * 10 for number in range(8)]


@pytest.mark.usefixtures("numbers")
def test_a_connection_outlives_drop_function(server, server_url, cursor, key):
    """Its thread still holds the library's thread-local memory."""
    installed = server.run("SELECT name, dl, type FROM mysql.func")
    with parse_url(server_url).connect() as connection:
        connection.cursor().execute("SELECT he_sum(x) FROM t")
        for name, _, _ in installed:
            server.run(f"DROP FUNCTION {name}")
    for name, library, kind in installed:
        aggregate = "AGGREGATE" if kind == "aggregate" else ""
        server.run(f"CREATE {aggregate} FUNCTION {name} RETURNS STRING SONAME %s", [library])
    cursor.execute("SELECT he_sum(x) FROM t")
    assert opened(key, cursor.fetchone()[0]) == 21
