"""encrypt. The reader's own tests cover untidy files."""

from decimal import Decimal
from pathlib import Path
from unicodedata import normalize

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._cli import encryption
from hecache._files import frames
from hecache._parquet.reader import open_reader

pytestmark = pytest.mark.once

ENCRYPT = "encrypt in.csv -o t.parquet"
DECRYPT = "decrypt t.parquet --key owner.key"
TABLE = "id,dept,age,rate,salary,bonus\n007,ops,41,0.50,5200.15,100\n008,lab,,1.25,-0.25,\n"


@pytest.fixture(autouse=True)
def table(run):
    Path("in.csv").write_text(TABLE)


def test_a_round_trip_says_what_stays_clear(run):
    said = run(f"{ENCRYPT} --columns 'Salary, bonus' --key owner.pub").err.splitlines()
    assert said.pop(0).startswith("hecache: warning: column 'bonus' has 1 missing value")
    assert said[0].endswith("'salary', 'bonus'")
    assert "NOT encrypted" in said[1] and said[1].endswith("'id', 'dept', 'age', 'rate'")
    assert list(he.read_parquet("t.parquet").he.info().index) == ["salary", "bonus"]
    assert run(DECRYPT).out.splitlines() == TABLE.splitlines()
    sql = "SELECT SUM(salary * rate) FROM t WHERE age > 5"
    assert run(f"query t.parquet '{sql}' --key owner.key").rows[1] == ["2600.075"]


def test_the_default_key_is_made_once(run):
    run(f"{ENCRYPT} --columns nothing", 1)
    assert "Back it up" in run(f"{ENCRYPT} --columns salary").err
    assert "Back it up" not in run(f"{ENCRYPT} --columns salary --force").err
    assert "5200.15" in run("decrypt t.parquet").out


def test_settings(run):
    line = f"{ENCRYPT} --columns salary --columns rate --key owner.key"
    assert "data row 1, is past --bound 5000" in run(f"{line} --bound 5000", 1).err
    assert "name a column to encrypt" in run(f"{line} --decimals age=1", 1).err
    for bad in ("--decimals x", "--bound -1", "--bound nan", "--decimal 2", "--skip-rows a"):
        assert bad.split()[0] in run(f"{line} {bad}", 2).err
    run(f"{line} --decimals 1 --decimals RATE=3 --bound salary=1e12 --variance")
    info = he.read_parquet("t.parquet").he.info()
    assert info.scale.tolist() == [1000, 10] and info.width_bits.tolist() == [32, 64]
    assert info.variance.all()
    assert [row[4] for row in run(DECRYPT).rows[1:]] == ["5200.2", "-0.2"]


def test_reading_options(run):
    Path("in.csv").write_bytes("Bericht\nOrt|Wert\nKöln|1.234\nUlm|k.A.\nSumme|1\n".encode("cp850"))
    options = "--delimiter '|' --encoding cp850 --header-row 2 --skip-rows 5 --null k.A."
    run(f"{ENCRYPT} --columns wert --key owner.pub --decimal , {options}")
    assert run(DECRYPT).rows == [["Ort", "Wert"], ["Köln", "1234"], ["Ulm", ""]]


def test_bad_input(run):
    assert "ops" in run(f"{ENCRYPT} --columns dept --key owner.pub", 1).err
    assert "no column" in run(f"{ENCRYPT} --columns '' --key owner.pub", 2).err
    assert "use -o t.parquet" in run("encrypt in.csv -o t.csv", 1).err
    assert "key file" in run("encrypt owner.key -o t.parquet", 1).err
    assert "key file 'in.csv'" in run(f"{ENCRYPT} --key in.csv", 1).err


def test_a_file_with_no_header(run):
    Path("in.csv").write_text("ops,7,1.50\nlab,8,2.25\n")
    for columns in ("", "--columns pay"):
        assert "--no-header" in run(f"{ENCRYPT} {columns} --key owner.pub", 1).err
    line = f"{ENCRYPT} --no-header --key owner.pub --force"
    assert "'column_2', 'column_3'" in run(line).err
    assert "warning" not in run(f"{line} --columns column_3").err
    assert run(DECRYPT).out == "column_1,column_2,column_3\nops,7,1.50\nlab,8,2.25\n"
    assert "does not apply" in run(f"{line} --header-row 1", 1).err
    Path("in.csv").write_text("Pay\nops,1\nlab,2\nhr,3,4\n")
    assert "row 4 has 3 cells, but most rows have 2" in run(f"{line} --skip-rows 1", 1).err


@pytest.mark.parametrize("cells", [("2118", "2130", "02124-1101"), ("$1", "$2", "€3")])
def test_a_column_wrongly_taken_for_amounts_suggests_naming_them(run, cells):
    Path("in.csv").write_text("code,pay\n" + "".join(f"{cell},1\n" for cell in cells))
    message = run(f"{ENCRYPT} --key owner.pub", 1).err
    assert "--columns" in message and "--skip-rows" not in message
    assert "--columns" not in run(f"{ENCRYPT} --columns code --key owner.pub", 1).err


def test_a_repeated_name_is_called_that(run):
    Path("in.csv").write_text("note,note,,pay\na,b,c,1\n")
    said = run(f"{ENCRYPT} --key owner.pub").err
    assert "column B repeats the name 'note'" in said and "column C has no name" in said


@pytest.mark.parametrize("label", ["Zürich", "서울"])
def test_labels_that_only_look_alike_are_reported(run, label):
    line, sql = f"{ENCRYPT} --key owner.pub --force", "SELECT COUNT(*) FROM t GROUP BY site"
    for form, count in ("NFC", 0), ("NFD", 1):
        Path("in.csv").write_text(f"site,pay\n{label},1\n{normalize(form, label)},2\n", "utf-8")
        for said in run(line).err, run(f"query t.parquet '{sql}'").err:
            assert said.count("warning: column 'site'") == count


def test_an_encrypted_input_is_refused(run):
    run(f"{ENCRYPT} --columns salary --key owner.pub")
    message = run("encrypt t.parquet --columns age --key owner.pub -o u.parquet", 1).err
    assert "encrypted already, in 'salary'" in message


def test_a_file_that_appears_meanwhile_is_kept(run, monkeypatch):
    original = encryption.frames

    def late(source):
        Path("t.parquet").write_text("theirs")
        return original(source)

    monkeypatch.setattr(encryption, "frames", late)
    with pytest.raises(SystemExit, match="1"):
        he._cli.main(f"{ENCRYPT} --key owner.pub".split())
    assert Path("t.parquet").read_text() == "theirs" and not list(Path().glob(".*"))


def test_parquet_keeps_its_values_and_loses_its_metadata(run):
    secret = 987654321987
    table = pa.table(
        {
            "day": pa.array([0, None], pa.date32()),
            "at": pa.array([1, 2], pa.timestamp("us", "UTC")),
            "kind": pa.array(["a", None]).dictionary_encode(),
            "big": [2**62 + 1, None],
            "rate": [Decimal("0.10"), None],
            "x": [secret, 1],
        }
    )
    fields = [each.with_metadata({"max": str(secret)}) for each in table.schema]
    pq.write_table(table.cast(pa.schema(fields, {"summary": str(secret)})), "in.parquet")
    run("encrypt in.parquet --columns x --key owner.pub -o t.parquet")
    data, schema = Path("t.parquet").read_bytes(), pq.read_schema("t.parquet")
    assert str(secret).encode() not in data and secret.to_bytes(8, "little") not in data
    assert str(secret) not in str([schema.metadata, *(each.metadata for each in schema)])
    run(f"{DECRYPT} -o back.parquet")
    assert pq.read_table("back.parquet").to_pydict() == table.to_pydict()


def test_batches_are_bounded_and_all_have_one_width(run, monkeypatch):
    monkeypatch.setattr(frames, "_BATCH_ROWS", 4096)
    values = [*range(10_000), 2**40]
    pd.DataFrame({"x": values}).to_csv("in.csv", index=False)
    run(f"{ENCRYPT} --key owner.pub")
    with open_reader("t.parquet") as reader:
        shapes = [(len(each), each.x.he.info().width_bits) for each in reader.batches()]
    assert shapes == [(4096, 64), (4096, 64), (1809, 64)]
    assert [int(x) for (x,) in run(DECRYPT).rows[1:]] == values


def test_an_extension_that_arrow_does_not_know_is_refused(run):
    month = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "some.period"})
    schema = pa.schema([month, ("x", pa.int64())])
    pq.write_table(pa.table([[648], [1]], schema=schema), "t.parquet")
    line = "encrypt t.parquet --columns x --key owner.pub -o out.parquet"
    assert "column 'month' holds some.period" in run(line, 1).err
