"""The commands on encrypted files whose clear columns have unusual types."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TABLE = pd.DataFrame({"age": [20, 40, 50], "x": [1, 20, 300]})


@pytest.mark.parametrize("ours", [True, False])
def test_views_of_text(run, key, ours):
    dept = pd.arrays.ArrowExtensionArray(pa.array(["a", "b", "a"], pa.string_view()))
    table = TABLE.he.encrypt(key, columns="x").assign(dept=dept)
    (table.he if ours else table).to_parquet("t.parquet")
    sql = "SELECT SUM(x) AS s FROM t WHERE dept = 'a'"
    assert run(f'query t.parquet "{sql}" --key owner.key').rows == [["s"], ["301"]]


def test_bands_are_their_text(run, key):
    table = TABLE.he.encrypt(key, columns="x")
    table.groupby(pd.cut(table.age, [0, 30, 60]), observed=True).x.sum().he.to_parquet("t.parquet")
    rows = run("decrypt t.parquet --key owner.key").rows
    assert rows == [["age", "x"], ["(0, 30]", "1"], ["(30, 60]", "320"]]


def test_a_column_that_lost_its_type_is_not_called_clear(run, key):
    bare = pa.array(TABLE.x.he.encrypt(key)).storage
    pq.write_table(pa.table({"age": TABLE.age, "x": bare}), "t.parquet")
    assert "encrypted already" in run("encrypt t.parquet -o u.parquet --key owner.key", 1).err
    assert "column 'x' is encrypted, but another program" in run("info t.parquet", 1).err
