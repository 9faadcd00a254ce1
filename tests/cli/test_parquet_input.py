"""Parquet files that other programs wrote, through encrypt, query and decrypt."""

import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hecache as he

pytestmark = pytest.mark.once

ENCRYPT = "encrypt in.parquet --columns x --key owner.pub -o t.parquet"
DECRYPT = "decrypt t.parquet --key owner.key"


def save(column, **options):
    pq.write_table(pa.table({"c": column, "x": [1, 2]}), "in.parquet", **options)


def back(run, options=""):
    run(f"{DECRYPT} -o back.parquet --force {options}")
    return pq.read_table("back.parquet")


def replace(old, new):
    data = Path("in.parquet").read_bytes()
    assert old in data
    Path("in.parquet").write_bytes(data.replace(old, new))


@pytest.mark.parametrize("nested", [False, True])
def test_int96_times_are_unchanged(run, nested):
    def saved(times, unit):
        kind = pa.timestamp(unit)
        column = pa.array([[t] for t in times], pa.list_(kind)) if nested else pa.array(times, kind)
        save(column, use_deprecated_int96_timestamps=True, store_schema=False)
        return column.to_pylist()

    for times, unit in (
        ([pd.Timestamp("1960-01-02 03:04:05.000000007"), None], "ns"),
        ([datetime.datetime(1500, 1, 1), datetime.datetime.max], "us"),
    ):
        given = saved(times, unit)
        run(f"{ENCRYPT} --force")
        assert back(run)["c"].to_pylist() == given


def test_int96_times_that_no_type_holds_are_refused(run):
    table = pa.table(
        {"far": [datetime.datetime.max], "fine": pa.array([1], pa.timestamp("ns")), "x": [1]}
    )
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert "column 'far'" in run(ENCRYPT, 1).err


@pytest.mark.parametrize(("checksum", "damage"), [(True, b"opt"), (False, b"op\xff")])
def test_damage_is_refused(run, checksum, damage):
    save(["ops", "lab"], write_page_checksum=checksum, compression="none", write_statistics=False)
    replace(b"ops", damage)
    assert "damaged" in run(ENCRYPT, 1).err


def test_parquets_own_encryption_is_named(run):
    save([1, 2])
    replace(b"PAR1", b"PARE")
    for line in ENCRYPT, "info in.parquet":
        assert "modular encryption" in run(line, 1).err
    Path("in.parquet").write_text("PARENT,x\na,1\n")
    run(ENCRYPT)


def test_text_in_views(run):
    save(pa.array(["ops", "a name of over twelve bytes"], pa.string_view()))
    run(f"{ENCRYPT} --skip-rows 2")
    for name in "t", "in":
        sql = f"SELECT c, SUM(x) FROM \\\"{name}\\\" WHERE c = 'ops' GROUP BY c"
        assert run(f'query {name}.parquet "{sql}" --key owner.key').rows[1:] == [["ops", "1"]]
    table = he.read_parquet("t.parquet")
    assert len(table[table.c == "ops"]) == 1


ID = uuid.UUID(int=5)
RECORD = {"id": 2**60 + 1, "tags": ["é", None]}


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([[2**60 + 1, None], None]), f"[{2**60 + 1}, null]"),
        (pa.array([RECORD, None]), json.dumps(RECORD, ensure_ascii=False)),
        (pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())), '[["a", 1]]'),
        (pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)), "[1, 2]"),
        (pa.array([[Decimal("0.10")], []]), '["0.10"]'),
        (pa.array([b"ab", None], pa.binary(2)), "6162"),
        (pa.array([ID.bytes, None], pa.uuid()), str(ID)),
        (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
    ],
)
def test_lists_records_and_bytes_are_carried_through(run, column, text):
    save(column)
    run(ENCRYPT)
    assert back(run).equals(pq.read_table("in.parquet"))
    assert run(DECRYPT).rows[1] == [text, "1"]
    assert run("query t.parquet 'SELECT * FROM t' --key owner.key").rows[1] == [text, "1"]
    assert "CLEAR" in run("info t.parquet").out


def test_columns_get_their_own_types_back(run):
    table = pa.table(
        {
            "small": pa.array([-128, 127, None], pa.int8()),
            "count": pa.array([0, 2**64 - 1, None], pa.uint64()),
            "rate": pa.array([1.1, 1e-8, None], pa.float32()),
            "ratio": [0.1 + 0.2, 2.0, None],
            "ok": [True, False, None],
            "pay": pa.array([Decimal("1.50"), 0, None], pa.decimal128(9, 2)),
        }
    )
    pq.write_table(table, "in.parquet")
    run("encrypt in.parquet --key owner.pub -o t.parquet")
    assert back(run, "--keep-types").equals(table)
    assert back(run).schema.field("ok").type == pa.int64()
    assert "--decimals" in run(f"{DECRYPT} --keep-types --decimals 1", 2).err
