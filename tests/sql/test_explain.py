"""What `explain` says, against what the query then does."""

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._column import decryption
from hecache.sql import _query

FRAME = pd.DataFrame({"g": np.arange(10_000) % 4, "n": np.arange(10_000)}).assign(x=lambda t: t.n)
SUMS = "SELECT g, SUM(x) FROM t WHERE n < 5000 GROUP BY g"
HIGHEST = "SELECT MAX(x) FROM t WHERE n < 100 AND x > 77123"


@pytest.fixture(scope="module")
def db(new_database, key):
    with new_database() as url, he.sql.connect(url, key) as db:
        db.write("t", FRAME, encrypt="x")
        yield db


@pytest.fixture(scope="module")
def tables(key):
    return {"t": FRAME.he.encrypt(key, columns="x")}


def test_a_server_sums(db):
    text = db.explain(SUMS)
    assert "computes SUM(x) on ciphertexts" in text
    assert "Fetched: sums for 4 groups of 5,000 rows, about " in text
    assert "decrypts x" not in text


def test_the_key_holder_gets_the_rows_that_clear_conditions_leave(db, tables, key, monkeypatch):
    assert _query.run(HIGHEST, tables, key, exact=True)[1].decrypted == 100
    monkeypatch.setattr(decryption, "decrypt", lambda *_, **__: pytest.fail("it decrypted"))
    on_server = db.explain(HIGHEST)
    assert "x (1 block)" in on_server
    for text in (on_server, he.sql.explain(HIGHEST, tables, key)):
        assert "Fetched: about 100 rows, with their ciphertexts of x" in text
        assert "The key holder decrypts x.\n  The key holder keeps the rows where (x > ?)." in text
        assert "The key holder computes MAX(x)" in text
        assert "77123" not in text


def test_with_no_key(tables):
    assert "With no key, the client computes SUM(x)" in he.sql.explain(SUMS, tables)
    with pytest.raises(TypeError, match=r"comparison.*'x'|'x'.*comparison"):
        he.sql.explain(HIGHEST, tables)


def test_the_constant_of_a_remainder_stays_on_the_client(db, tables, key):
    sql = "SELECT COUNT(*) AS c FROM t WHERE x > (n - 20) % 7919"
    expected = (FRAME.x > np.fmod(FRAME.n - 20, 7919)).sum()
    assert db.query(sql).c[0] == he.sql.query(sql, tables, key).c[0] == expected
    assert "7919" not in db.explain(sql)
