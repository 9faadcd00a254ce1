"""Quoted numbers and rounded halves come out as they do in a real MySQL."""

import re

import pytest

from tests.support.proxy import failure, rows

pytestmark = pytest.mark.once

TABLE = """CREATE TABLE quoted (
    id INT AUTO_INCREMENT PRIMARY KEY, c DECIMAL(8, 2), e DECIMAL(8, 2) ENCRYPTED,
    h DECIMAL(8, 2) HIDDEN, k INT TOKENIZED, s VARCHAR(9) TOKENIZED, b BLOB HIDDEN
)"""
STATEMENTS = """
    INSERT INTO quoted VALUES ('1', '1.5', '10.5', '10.5', '7', '007', 'ab')
    INSERT INTO quoted VALUES (2, 2, '-1.005', '1e1', '+8', -12, NULL), (3, 3, 1.025, 3, 3, 3, '')
    INSERT INTO quoted () VALUES (), ()
    SELECT * FROM quoted
    SELECT id FROM quoted WHERE e = '10.50' OR '-1' > e
    SELECT id FROM quoted WHERE e IN ('1.03', NULL, 7) OR h BETWEEN '9.5' AND '10'
    SELECT MAX(h), SUM(e) FROM quoted WHERE s <> '7' HAVING SUM(e) > '9'
    SELECT * FROM (SELECT k, SUM(e) AS total FROM quoted GROUP BY k) u WHERE total > '9'
    UPDATE quoted SET e = e * '0.5' + '0' WHERE k IN ('3', '8')
    UPDATE quoted SET c = '4.25', e = '4.245', h = '4.25', k = '4', s = 4, b = 'x' WHERE id = '4'
    SELECT * FROM quoted FOR UPDATE /* Made by a framework */ -- that comments
"""


@pytest.mark.parametrize("server", [pytest.param("mysql", marks=pytest.mark.server)], indirect=True)
def test_constants_are_converted_as_by_mysql(local, cursor):
    cursor.execute(re.sub("ENCRYPTED|HIDDEN|TOKENIZED", "", TABLE))
    with local.connect() as client:
        rows(client, TABLE)
        for sql in STATEMENTS.strip().splitlines():
            assert repr(rows(client, sql)) == repr(rows(cursor.connection, sql)), sql


def test_what_would_change_is_refused(client):
    for sql in (
        "INSERT INTO staff (id) VALUES ('7.5')",
        "INSERT INTO staff (salary) VALUES ('')",
        "INSERT INTO staff (salary) VALUES ('5 dollars')",
        "INSERT INTO staff (name) VALUES (1.50)",
        "UPDATE staff SET salary = 'NaN'",
        "SELECT id FROM staff WHERE salary > '1,000'",
        "SELECT id FROM staff WHERE dept = 0",
    ):
        assert failure(client, sql)[0] == 1366, sql
