"""decrypt and info, on files that the library wrote."""

import math
import shutil
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hecache as he
from hecache._parquet.writer import write_batches
from tests.support import paths

pytestmark = pytest.mark.once

DECRYPT = "decrypt t.parquet --key owner.key"


def save(key, *parts):
    frames = [pd.DataFrame({"n": range(len(each)), "x": each}) for each in parts]
    write_batches("t.parquet", [each.he.encrypt(key, columns="x") for each in frames], index=False)


def printed(run, options=""):
    return [row[-1] for row in run(f"{DECRYPT} {options}").rows[1:]]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([[1.5, None], [-0.001]], ["1.500", "", "-0.001"]),
        ([[2**63 - 1, -(2**63)]], [str(2**63 - 1), str(-(2**63))]),
        ([[10**60 + 1, 0]], [str(10**60 + 1), "0"]),
        ([[Decimal("12345678901234567890.01")]], ["12345678901234567890.01"]),
        ([[Decimal("0.000000001")]], ["0.000000001"]),
        ([[math.pi, 0.1 + 0.2]], [repr(math.pi), "0.30000000000000004"]),
        ([[True, False]], ["1", "0"]),
    ],
)
def test_numbers_are_exact(run, key, parts, expected):
    save(key, *parts)
    assert printed(run) == expected


def test_quotients_and_roots(run, key):
    frame = pd.DataFrame({"g": list("aaabb"), "x": [1, 0, 0, 2, 3]}).set_index("g")
    groups = frame.he.encrypt(key, variance=True).groupby("g")["x"]
    groups.mean().he.to_parquet("t.parquet")
    output = run(DECRYPT)
    assert output.rows == [["g", "x"], ["a", "0.333333333333"], ["b", "2.500000000000"]]
    assert "rounded to 12 places" in output.err
    assert printed(run, "--decimals 0") == ["0", "2"]
    groups.std().he.to_parquet("t.parquet")
    assert list(map(float, printed(run))) == pytest.approx([3**-0.5, 2**-0.5], rel=1e-15)


def test_a_mean_of_256_rows_is_not_taken_for_a_float(run, key):
    frame = pd.DataFrame({"g": 0, "x": [2**60] * 255 + [2**60 + 1]}).he.encrypt(key, columns="x")
    frame.groupby("g").mean().he.to_parquet("t.parquet")
    assert printed(run) == [f"{2**60}.00390625"]


def test_ckks(run):
    (key := he.CKKS().keygen()).save("c.key")
    save(key.public, [math.pi, -1e6])
    rows = run("decrypt t.parquet --key c.key --decimals 3").rows
    assert [float(x) for _, x in rows[1:]] == [3.142, -1e6]


def test_formats(run, key):
    save(key, [5200.1, None], [0.25])
    for suffix in ("csv", "tsv", "xlsx", "parquet"):
        assert "NOT encrypted" in run(f"{DECRYPT} -o a.{suffix}").err
        assert Path(f"a.{suffix}").stat().st_mode & 0o777 == 0o600
    for name, separator in (("a.csv", ","), ("a.tsv", "\t")):
        lines = Path(name).read_text("utf-8-sig").replace(separator, " ").splitlines()
        assert lines == ["n x", "0 5200.10", "1 ", "0 0.25"]
    sheet = openpyxl.load_workbook("a.xlsx").active
    assert [cell.value for cell in sheet["B"]] == ["x", 5200.1, None, 0.25]
    assert pq.read_table("a.parquet")["x"].to_pylist() == [5200.1, None, 0.25]
    assert ".xlsx" in run(f"{DECRYPT} -o a.json", 1).err


def test_damage_in_the_last_batch_leaves_nothing(run, key):
    save(key, [1], [2], [3])
    data = bytearray(Path("t.parquet").read_bytes())
    data[pq.read_metadata("t.parquet").row_group(2).column(1).data_page_offset - 9] ^= 1
    Path("t.parquet").write_bytes(data)
    Path("old.csv").write_text("old")
    for line in (DECRYPT, f"{DECRYPT} -o old.csv --force", "info t.parquet"):
        assert "row group 2" in run(line, 1).err
    Path("t.parquet").write_bytes(data[:-9])
    assert "truncated" in run(DECRYPT, 1).err
    assert "not Parquet" in run("info old.csv", 1).err
    assert "absent: no such file" in run("info absent", 1).err


def test_no_rows(run, key):
    pd.DataFrame({"g": ["a"], "x": [1.5]}).he.encrypt(key).iloc[:0].he.to_parquet("t.parquet")
    assert run(DECRYPT).rows == [["g", "x"]]
    assert "0 rows" in run("info t.parquet").out


def test_info(run, payroll, key):
    lines = run("info payroll.parquet").out.splitlines()
    assert lines[0].startswith("payroll.parquet: 4 rows")
    rows = {line.split()[0]: line.split()[1:] for line in lines[3:9]}
    assert [name for name in rows if rows[name][0] == "CLEAR"] == ["id", "dept", "age", "fte"]
    expected = f"encrypted int64 1 {key.id[:8]} (BGV) scale 1, 32 bits, variance"
    assert rows["bonus"] == expected.split()


def test_periods_and_intervals_become_text(run, key):
    months = pd.PeriodIndex(["2024-01", None], freq="M", name="month")
    frame = pd.DataFrame({"band": pd.interval_range(0, 2), "x": [1, 2]}, months)
    frame.he.encrypt(key).he.to_parquet("t.parquet")
    expected = [["month", "band", "x"], ["2024-01", "(0, 1]", "1"], ["", "(1, 2]", "2"]]
    assert run("decrypt t.parquet --key owner.key").rows == expected
    assert run("query t.parquet 'SELECT * FROM t' --key owner.key").rows == expected


def test_an_index_with_a_columns_name_is_kept(run, key):
    table = pd.DataFrame({"dept": list("aab"), "x": 1}).he.encrypt(key)
    table.groupby("dept").agg(dept=("dept", "count"), x=("x", "sum")).he.to_parquet("t.parquet")
    rows = run("decrypt t.parquet --key owner.key").rows
    assert rows == [["dept_index", "dept", "x"], ["a", "2", "2"], ["b", "1", "1"]]


def test_labels_that_flatten_alike_are_refused(run, key):
    pd.DataFrame({("a", "b_c"): [1], ("a_b", "c"): [2]}).he.encrypt(key).he.to_parquet("t.parquet")
    assert "two columns have the name 'a_b_c'" in run("decrypt t.parquet --key owner.key", 1).err


def test_text_comes_back_from_a_workbook(run, key):
    frame = pd.DataFrame({"note": ["a\r\nb", "Order_x0020_Date"], "x": [1, 2]})
    frame.he.encrypt(key).he.to_parquet("t.parquet")
    run("decrypt t.parquet --key owner.key -o t.xlsx")
    run("encrypt t.xlsx --columns x --key owner.pub -o back.parquet")
    assert he.read_parquet("back.parquet").note.tolist() == frame.note.tolist()


def test_a_key_in_json_is_never_replaced(run, payroll):
    shutil.copy(paths.FROZEN / "v1/paillier/phe-key.json", "private")
    assert "is a key file" in run("decrypt payroll.parquet -o private --force", 1).err
    with pytest.raises(FileExistsError, match="key file"):
        he.read_parquet("payroll.parquet").he.to_parquet("private")
