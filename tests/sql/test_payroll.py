"""A payroll with every column protected gives its reports, and leaves no value to be found."""

import datetime as dt
import random
import string
import struct
from decimal import Decimal

import pandas as pd
import pytest

import hecache as he
from hecache.sql._engines.mysql.install import install

pytestmark = pytest.mark.once

PAYDAY, EARLIER = dt.date(1997, 3, 31), dt.date(1997, 2, 28)
STAFF = {"hide": ["name", "born", "diagnosis"], "tokenize": {"emp_id": "emp", "dept": "dept"}}
SLIPS = {"tokenize": {"payee": "emp", "paid": "day"}}
AMOUNTS = ["gross", "tax"]
JOINED = "FROM slips JOIN staff ON payee = emp_id"


def payroll():
    """Its values are too long to turn up in ciphertext by chance. The last row is the control's."""
    rng, size = random.Random(0), 13

    def words(count):
        return ["".join(rng.choices(string.ascii_letters, k=12)) for _ in range(count)]

    def amounts():
        return [Decimal(rng.randrange(10**14, 10**15)).scaleb(-2) for _ in range(2 * size - 2)]

    def kinds(count):
        known = words(count + 1)
        return [*rng.choices(known[:count], k=size - 1), known[-1]]

    staff = pd.DataFrame(
        {
            "emp_id": [rng.randrange(2**60, 2**61) for _ in range(size)],
            "name": words(size),
            "born": [dt.date(1950 + 2 * i, i % 4 + 1, i + 10) for i in range(size)],
            "diagnosis": kinds(2),
            "dept": kinds(3),
        }
    )
    staff, control = staff[:-1], staff[-1:]
    slips = pd.DataFrame({"payee": [*staff.emp_id] * 2, "gross": amounts(), "tax": amounts()})
    paid = [EARLIER] * len(staff) + [PAYDAY] * len(staff)
    return staff, slips.assign(paid=paid), control.assign(gross=amounts()[0])


def spellings(value):
    """As SQL's text, Parquet, SQLite and InnoDB would have it."""
    found = [str(value).encode()]
    if isinstance(value, Decimal):
        found += [struct.pack(order, value) for order in ("<d", ">d")]
        value = int(value.scaleb(2))
    if isinstance(value, int):
        # The top byte is left out, since InnoDB flips its sign and SQLite may drop it.
        found += [value.to_bytes(8, "little")[:7], value.to_bytes(8, "big")[1:]]
    return found


def found_in(paths, frames):
    """The columns of which some value is in some file."""
    # Most of a server's files is zeros, and no value has more than 8 of them.
    contents = [path.read_bytes().replace(bytes(512), bytes(8)) for path in paths if path.is_file()]
    return {
        name
        for frame in frames
        for name, values in frame.items()
        for value in set(values.tolist())
        if any(each in data for each in spellings(value) for data in contents)
    }


def check_reports(query, staff, slips):
    both = slips.merge(staff, left_on="payee", right_on="emp_id")
    month, first = both[both.paid == PAYDAY], staff.iloc[0]

    def rows(sql, *params):
        return query(sql, params).to_numpy().tolist()

    costs = month.groupby("dept").gross.sum()
    sql = f"SELECT dept, SUM(gross) {JOINED} WHERE paid = '{PAYDAY}' GROUP BY dept ORDER BY dept"
    assert rows(sql) == costs.reset_index().to_numpy().tolist()
    own = month[month.dept == first.dept].sort_values("name")
    sql = f"SELECT name, gross - tax {JOINED} WHERE dept = ? AND paid BETWEEN ? AND ? ORDER BY name"
    net = [[each.name, each.gross - each.tax] for each in own.itertuples()]
    assert rows(sql, first.dept, EARLIER + dt.timedelta(1), PAYDAY) == net
    sql = f"SELECT name, born, diagnosis FROM staff WHERE emp_id = {first.emp_id}"
    assert rows(sql) == [[first["name"], first.born, first.diagnosis]]
    sql = f"SELECT emp_id FROM staff WHERE name LIKE '%{first['name']}%' AND born <= '{first.born}'"
    assert rows(sql) == [[first.emp_id]]
    sql = f"SELECT COUNT(*) FROM staff WHERE diagnosis = '{first.diagnosis}'"
    assert rows(sql) == [[(staff.diagnosis == first.diagnosis).sum()]]
    sql = "SELECT name FROM staff WHERE EXTRACT(MONTH FROM born) = 3 ORDER BY born"
    assert rows(sql) == [[each.name] for each in staff.itertuples() if each.born.month == 3]
    sql = f"SELECT payee FROM slips WHERE gross >= {slips.gross.max()}"
    assert rows(sql) == [[slips.payee[slips.gross.argmax()]]]


def use_database(url, key, staff, slips, control):
    with he.sql.connect(url, key) as db:
        db.write("staff", staff[:-1], **STAFF)
        db.write("slips", slips, encrypt=AMOUNTS, order_index=["paid"], **SLIPS)
        last = staff.iloc[-1]
        db.execute("INSERT INTO staff VALUES (?, ?, ?, ?, NULL)", last.tolist()[:-1])
        db.execute(f"UPDATE staff SET dept = '{last.dept}' WHERE emp_id = {last.emp_id}")
        check_reports(lambda sql, params: db.query(sql, params, exact=True), staff, slips)
        db.write("control", control.astype({"gross": float}), encrypt=[])
        for name in control:
            value = control[name].tolist()
            assert len(db.query(f"SELECT 1 FROM control WHERE {name} = ?", value)) == 1


def test_in_files(key, tmp_path):
    staff, slips, control = payroll()
    files = {name: tmp_path / f"{name}.parquet" for name in ("staff", "slips")}
    staff.he.encrypt(key, **STAFF).he.to_parquet(files["staff"])
    slips.he.encrypt(key, columns=AMOUNTS, **SLIPS).he.to_parquet(files["slips"])
    check_reports(lambda sql, params: he.sql.query(sql, files, key, params, True), staff, slips)

    people, pay = map(he.read_parquet, files.values())
    month = pay[pay.paid == key.token(PAYDAY, "day")]
    month = month.merge(people, left_on="payee", right_on="emp_id")
    month.groupby("dept")[["gross"]].sum().he.to_parquet(tmp_path / "answer.parquet")
    costs = he.read_parquet(tmp_path / "answer.parquet").he.decrypt(key, exact=True)
    expected = slips[slips.paid == PAYDAY].gross.groupby(staff.dept.to_numpy()).sum()
    assert costs.gross.to_dict() == expected.to_dict()

    # Parquet keeps a date in 4 bytes, which ciphertext would have by chance.
    control.astype({"born": str, "gross": float}).to_parquet(tmp_path / "control.parquet")
    assert found_in(tmp_path.iterdir(), [staff, slips]) == set()
    assert found_in(tmp_path.iterdir(), [control]) == set(control)


def test_in_sqlite(key, tmp_path):
    staff, slips, control = payroll()
    use_database(f"sqlite:///{tmp_path / 'payroll.db'}", key, staff, slips, control)
    assert found_in(tmp_path.iterdir(), [staff, slips]) == set()
    assert found_in(tmp_path.iterdir(), [control]) == set(control)


def test_in_a_server(key, own_server):
    staff, slips, control = payroll()
    with own_server(general_log=True, options=["--innodb-log-file-size=4M"]) as server:
        install(server.url())
        server.run("CREATE DATABASE pay CHARACTER SET utf8mb4")
        # InnoDB keeps a date in 3 bytes, which ciphertext would have by chance.
        use_database(server.url("pay"), key, staff, slips, control.astype({"born": str}))
        with server.connect("pay") as connection, connection.cursor() as cursor:
            cursor.execute("SHOW TABLES")
            # This writes their pages to their files.
            cursor.execute(f"FLUSH TABLES {', '.join(name for (name,) in cursor)} FOR EXPORT")
            for paths in (list(server.data_dir.rglob("*")), [server.general_log]):
                assert found_in(paths, [staff, slips]) == set()
                assert found_in(paths, [control]) == set(control)
