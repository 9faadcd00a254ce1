"""Dumps of tables in MySQL, which every later release must read and change on both servers."""

import datetime as dt
from fractions import Fraction

import pytest

import hecache as he
from tests.support.frozen import FOLDER
from tests.support.sql_labels import people
from tests.support.sql_tables import contents, plain_sql, rows_of


@pytest.fixture(scope="module")
def key():
    return he.load_key(FOLDER / "secret.key")


@pytest.fixture
def restore(server, server_url):
    def load(number):
        dump = (FOLDER.parent / "v2" / "mysql" / f"format-{number}.sql").read_text("utf-8")
        if server.kind == "mariadb":
            dump = dump.replace("utf8mb4_0900_bin", "utf8mb4_nopad_bin")
        plain_sql(server_url, *filter(str.strip, dump.split(";\n")))
        assert plain_sql(server_url, "SELECT format FROM _he_catalog_staff") == [(number,)]
        return server_url

    return load


def test_format_1(restore, key):
    url = restore(1)
    with he.sql.connect(url) as analyst, he.sql.connect(url, key) as db:
        assert contents(db) == [
            (1, "ops", dt.date(2020, 1, 31), Fraction("0.8"), 5100.25, 7),
            (3, "Zoë's", None, None, None, -(2**40)),
            (4, "new", None, 1, -0.5, None),
        ]
        with pytest.warns(UserWarning, match="is not signed"):
            db.execute("INSERT INTO staff (id, salary, bonus) VALUES (5, 99.75, 1)")
        db.sign("staff", encrypt=["salary", "bonus"], order_index=["salary"])
        # This finds its row only if the key still gives the same order codes.
        assert db.execute("DELETE FROM staff WHERE salary = -0.5") == 1
        answer = analyst.query("SELECT SUM(salary), VAR_POP(salary), SUM(bonus) FROM staff")
        assert rows_of(answer.he.decrypt(key)) == [(5200, 2500.25**2, 8 - 2**40)]


def test_format_3(restore, key):
    url, sql = restore(3), "SELECT dept, SUM(salary * days) FROM staff GROUP BY dept"
    with he.sql.connect(url) as analyst, he.sql.connect(url, key) as db:
        assert contents(db) == rows_of(people().assign(days=[20, -3, 5, 11]))
        assert contents(db, "visits") == [(1, 700102, "cough", "east")]
        # With no key, these can come only from the stored product.
        expected = {"logistics": 5000.25 * 20, "research": 6100.5 * -3, None: 7200.75 * 11}
        assert dict(rows_of(analyst.query(sql).he.decrypt(key))) == expected

        # These hold only if the key still gives the same tokens, order codes and signature.
        where = "dept = 'research' AND born = '1990-05-17' AND salary = 6100.5"
        assert db.execute(f"UPDATE staff SET name = 'Yarrow', days = 2 WHERE {where}") == 1
        assert dict(rows_of(analyst.query(sql).he.decrypt(key))) == expected | {"research": 12201}
        db.execute("INSERT INTO visits (emp, reason) VALUES (700101, 'burn')")
        joined = "SELECT v.id, name FROM visits AS v JOIN staff USING (emp) ORDER BY 1"
        assert rows_of(db.query(joined)) == [(1, "Yarrow"), (2, "Zoë Quill")]
