"""--hide and --tokenize, and what the other commands do with their files."""

import datetime
import re
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he
from tests.support.label_files import PROTECTION, staff

CSV = """\
id,Name,dept,born,room,salary
007,"Lovelace, Ada",operations,1815-12-10,12,5200.10
100,Émile Borel,laboratory,,,6100.25
A12,,operations,1906-12-09,7,4800.20
100,"two
lines",,1912-06-23,12,0.01
"""
PROTECT = "--hide name,born,room --tokenize dept,id=employee --key owner.key"


@pytest.fixture
def protected(run):
    Path("pay.csv").write_text(CSV, encoding="utf-8")
    return run(f"encrypt pay.csv {PROTECT} -o pay.parquet").err


def test_round_trip(run, key, protected):
    assert "Encrypted under key" in protected and "NOT encrypted" not in protected
    assert "hidden: 'Name', 'born', 'room'" in protected
    assert "which are equal: 'dept' in domain 'dept', 'id' in domain 'employee'" in protected
    data = Path("pay.parquet").read_bytes()
    assert not any(each in data for each in (b"Lovelace", b"operations", b"1815-12"))
    assert run("decrypt pay.parquet --key owner.key").out == CSV
    table = he.read_parquet("pay.parquet")
    assert (table.id == key.token("100", "employee")).tolist() == [False, True, False, True]
    with pytest.raises(TypeError, match="tokens of text never match those of int"):
        table.id.isin([key.token(100, "employee")])


def test_hidden_columns_come_back_as_clear_ones_do(run, protected):
    run("encrypt pay.csv --columns salary --key owner.pub -o clear.parquet")
    for name in ("pay", "clear"):
        run(f"decrypt {name}.parquet --key owner.key -o {name}-out.parquet")
    hidden, clear = (pq.read_table(f"{name}-out.parquet") for name in ("pay", "clear"))
    assert hidden.drop_columns("dept").equals(clear.drop_columns("dept"))


def test_tokens_match_across_months_and_formats(run, key):
    """The first month's ids are all numbers, and the second's are not."""
    day, big = datetime.datetime(2024, 1, 31), 12345678901
    Path("1.csv").write_text(f"id,day,ok\n{big},2024-01-31,TRUE\n,,\n5,2024-02-01,FALSE\n")
    Path("2.csv").write_text(f"ID;Day;OK\n{big};2024-01-31;TRUE\n007;soon;no\n")
    book = openpyxl.Workbook()
    for row in (["id", "day", "ok"], [big, day, True], ["A1", None, None]):
        book.active.append(row)
    book.save("3.xlsx")
    pd.DataFrame({"id": [big], "day": [day.date()], "ok": [True]}).to_parquet("4.parquet")
    pd.DataFrame({"id": [big, None], "day": [day, None], "ok": "TRUE"}).to_parquet("5.parquet")
    expected = [
        key.token(*each) for each in [(str(big), "id"), ("2024-01-31", "day"), ("TRUE", "ok")]
    ]
    for name in ("1.csv", "2.csv", "3.xlsx", "4.parquet", "5.parquet"):
        run(f"encrypt {name} --tokenize id,day,ok --key owner.key -o out.parquet --force")
        assert he.read_parquet("out.parquet").iloc[0].tolist() == expected, name


def test_keep_types_gives_the_tokens_of_python(run, key):
    Path("a.csv").write_text("id,rate\n12,1.50\n,2.25\n")
    line = "encrypt a.csv --tokenize id,rate --key owner.key --force -o a.parquet"
    assert "'1.50', whose token differs from that of the same number" in run(line).err
    assert "warning" not in run(f"{line} --keep-types").err
    first = he.read_parquet("a.parquet").iloc[0].tolist()
    assert first == [key.token(12, "id"), key.token(1.5, "rate")]
    assert run("decrypt a.parquet --key owner.key").out == "id,rate\n12,1.50\n,2.25\n"


def test_dates_that_other_formats_spell_otherwise_get_a_warning(run):
    Path("a.csv").write_text("a,b,c,d,e\n31/01/2020,31 Jan 2020,2020/1/31,2020-01-31,1.2.10\n")
    err = run("encrypt a.csv --tokenize a,b,c,d,e --key owner.key -o a.parquet").err
    assert re.findall(r"column '(.)' has the text .* a date", err) == ["a", "b", "c"]


@pytest.mark.parametrize("options", ["", "--keep-types"])
def test_other_spellings_get_a_warning(run, options):
    odd = ["31.01.20", "31-Jan-20", "Jan 31, 2020", "2020-1-31", "1/31/2020 9:30 AM"]
    odd += ["2020-01-31 00:00:00", "2020-01-31T09:30:00", "1.23457E+11", "True"]
    cells = [*odd, "2020-01-31 09:30:00", "TRUE", "12-99-56"]
    names = [f"c{at}" for at in range(len(cells))]
    pd.DataFrame([cells], columns=names).to_csv("a.csv", index=False)
    line = f"encrypt a.csv --tokenize {','.join(names)} --key owner.key -o a.parquet {options}"
    assert re.findall(r"has the text '(.*)', whose", run(line).err) == odd


def test_day_serials_get_a_warning_in_a_column_of_dates(run):
    Path("a.csv").write_text("candidate,hire_date\n43861,43861\n")
    err = run("encrypt a.csv --tokenize candidate,hire_date --key owner.key -o a.parquet").err
    assert re.findall(r"column '(\w+)' has the text", err) == ["hire_date"]


def test_rarer_types_of_parquet(run):
    own = uuid.UUID(int=1)
    columns = {"a": pa.array([own.bytes], pa.uuid()), "b": np.array([2], "float16"), "c": [[1]]}
    pq.write_table(pa.table(columns), "in.parquet")
    line = "encrypt in.parquet --key owner.key -o out.parquet"
    assert "column 'c' has dtype list" in run(f"{line} --tokenize b,c", 1).err
    run(f"{line} --hide a --tokenize b")
    assert run("decrypt out.parquet --key owner.key").rows[1] == [str(own), "2", "[1]"]


def test_a_public_key_hides(run):
    Path("a.csv").write_text("name\nAda\n")
    run("encrypt a.csv --hide name --key owner.pub -o a.parquet")
    assert run("decrypt a.parquet --key owner.key").out == "name\nAda\n"


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--tokenize dept --key owner.pub", 1, "cannot make tokens"),
        ("--hide nmae", 1, "did you mean 'Name'"),
        ("--hide dept --tokenize DEPT", 1, "named twice"),
        ("--tokenize dept=a,dept=b", 1, "named twice"),
        ("--columns salary --hide salary", 1, "named twice"),
        ("--tokenize dept=", 2, "COLUMN=DOMAIN"),
        ("--hide ,", 2, "names no column"),
        ("--keep-types", 2, "only with --tokenize"),
    ],
)
def test_bad_options(run, options, status, message):
    Path("pay.csv").write_text(CSV, encoding="utf-8")
    assert message in run(f"encrypt pay.csv --key owner.key {options} -o out.parquet", status).err


def test_info(run, key, protected):
    lines = {line.split()[0]: line for line in run("info pay.parquet").out.splitlines() if line}
    assert lines["room"].split()[1:5] == ["hidden", "int64[pyarrow]", "1", key.id[:8]]
    assert "tokenized" in lines["id"] and "'employee', shows equality, frequency" in lines["id"]


def test_other_commands(run, protected):
    he.keygen().save("other.key")
    assert "give --key the key that" in run("decrypt pay.parquet --key other.key", 1).err
    assert "encrypted already" in run("encrypt pay.parquet --hide id -o again.parquet", 1).err
    assert "`hecache sql`" in run("query pay.parquet 'SELECT dept FROM pay' -o a.parquet", 1).err
    total = run(
        "query pay.parquet 'SELECT SUM(salary) AS s, COUNT(*) AS n FROM pay' --key owner.key"
    )
    assert total.rows[1] == ["16100.56", "4"]


def test_sql_groups_by_tokens_with_no_key(run, protected):
    run("sql 'SELECT id, SUM(salary) AS s FROM pay GROUP BY id' pay.parquet -o sums.parquet")
    rows = run("decrypt sums.parquet --key owner.key").rows
    assert sorted(rows[1:]) == [["007", "5200.10"], ["100", "6100.26"], ["A12", "4800.20"]]
    select = "SELECT name FROM pay WHERE dept = 'laboratory'"
    assert run(f'sql "{select}" pay.parquet --key owner.key').rows[1:] == [["Émile Borel"]]


def test_decrypting_a_table_from_python(run, key):
    staff().he.encrypt(key, **PROTECTION).set_index("id").he.to_parquet("staff.parquet")
    rows = run("decrypt staff.parquet --key owner.key").rows
    assert rows[0] == ["id", "name", "born", "grade", "dept", "site", "age", "pay"]
    assert rows[1] == ["1001", "Ada Lovelace", "1980-02-28", "30", "operations", "5", "31", "1.25"]
    assert rows[3] == ["1003", "Émile Borel", "", "30", "", "7", "28", "0.00"]
