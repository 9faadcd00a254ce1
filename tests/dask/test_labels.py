"""Hidden columns and tokens in Dask, against plain pandas."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import hecache as he
import hecache.dask
from tests.support.dask_tables import (
    LABEL_QUERIES,
    LABELS,
    assert_same,
    labelled_parts,
    partitioned,
)
from tests.support.orders import ORDERS, WHOLE_ORDERS, require_orders

PLAIN = pd.concat(labelled_parts())


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def table(key):
    with dask.config.set(scheduler="synchronous"):
        return partitioned(labelled_parts()).he.encrypt(key, **LABELS).persist()


def test_round_trip(key, table):
    assert [str(table.dtypes[n]).split("[")[0] for n in ("name", "dept")] == ["hidden", "token"]
    pd.testing.assert_frame_equal(table.he.decrypt(key), partitioned(labelled_parts()).compute())


def test_tokens_are_those_of_pandas(key, table):
    assert table.dept.compute().equals(PLAIN.he.encrypt(key, **LABELS).dept)
    ages = partitioned(labelled_parts()).age
    assert ages.he.encrypt(key, tokenize="age").compute().equals(table.age.compute())
    assert_same(ages.he.encrypt(key.public, hide=True).he.decrypt(key), PLAIN.age)


@pytest.mark.parametrize("name", LABEL_QUERIES)
def test_queries(key, table, name):
    query = LABEL_QUERIES[name]
    found = query(table, key.token).compute()
    found = found if np.isscalar(found) else key.decrypt(found)
    assert_same(found, query(PLAIN, lambda value, domain: value))


@pytest.mark.parametrize("method", ["tasks", "disk"])
def test_shuffles_bring_equal_tokens_together(key, table, method):
    sums = table.groupby("dept").pay.sum(split_out=3, shuffle_method=method)
    assert_same(sums.he.decrypt(key), PLAIN.groupby("dept").pay.sum())
    joined = table.merge(table[["age", "name"]], on="age", broadcast=False, shuffle_method=method)
    pairs = joined[["name_x", "name_y"]].he.decrypt(key).dropna()
    expected = PLAIN.merge(PLAIN, on="age")[["name_x", "name_y"]].dropna()
    assert sorted(pairs.to_numpy().tolist()) == sorted(expected.to_numpy().tolist())


def test_no_task_gets_the_secret_key(key):
    """A secret key and a token cipher both refuse to be pickled."""
    plan = partitioned(labelled_parts()).he.encrypt(key, **LABELS)
    assert_same(pickle.loads(pickle.dumps(plan)).name.he.decrypt(key), PLAIN.name)
    with pytest.raises(TypeError, match="only the secret key makes tokens"):
        partitioned(labelled_parts()).he.encrypt(key.public, tokenize="dept")


def test_a_source_that_changes_is_refused(key):
    words = iter(["one", "two"])
    source = dd.from_map(lambda _: pd.DataFrame({"a": [next(words)]}), [0], meta={"a": "string"})
    with pytest.raises(ValueError, match="other values than when encrypt was called"):
        source.he.encrypt(key, tokenize="a").compute()


def test_objects_that_dask_makes_text_of_are_refused(key):
    days = dd.from_pandas(pd.DataFrame({"day": pd.date_range("2024", periods=2).date}), 1)
    with pytest.raises(TypeError, match="would be encrypted as text"):
        days.he.encrypt(key, tokenize="day")


@pytest.mark.filterwarnings("ignore:Merging dataframes")
def test_what_could_never_match_is_refused(key, table):
    clear = partitioned(labelled_parts())
    with pytest.raises(he.WrongKeyError):
        table.merge(clear[["dept"]].he.encrypt(he.keygen(), tokenize="dept"), on="dept")
    for query in (
        lambda: table.merge(clear, on="dept"),
        lambda: table.merge(table, left_on="dept", right_on="age"),
        lambda: table[table.dept == "ops"],
        lambda: table[table.dept.isin(["ops"])],
        lambda: table.sort_values("dept"),
        lambda: table.set_index("dept"),
        lambda: table.groupby("name").pay.sum(),
    ):
        with pytest.raises((TypeError, ValueError), match=r"token|plaintext"):
            query().compute()


def test_data_sets(key, table, tmp_path):
    table.he.to_parquet(tmp_path / "all")
    ops = key.token("ops", "dept")
    stored = he.dask.read_parquet(tmp_path / "all", filters=[("dept", "==", ops)])
    assert stored.name.he.decrypt(key).tolist() == PLAIN[PLAIN.dept == "ops"].name.tolist()
    he.dask.read_parquet(tmp_path / "all").groupby("dept").units.sum().he.to_parquet(
        tmp_path / "sums"
    )
    sums = he.dask.read_parquet(tmp_path / "sums").units
    assert_same(sums.he.decrypt(key), PLAIN.groupby("dept").units.sum())
    with pytest.raises(TypeError, match=r"\.he\.to_parquet"):
        table[["name"]].to_parquet(tmp_path / "theirs")


def test_files_with_other_domains_are_refused(key, tmp_path):
    for domain in "ab":
        table = PLAIN[["dept"]].he.encrypt(key, tokenize={"dept": domain})
        table.he.to_parquet(tmp_path / f"{domain}.parquet")
    with pytest.raises(TypeError, match="domain 'b' in only some"):
        he.dask.read_parquet(tmp_path).compute()


def test_rekey(key, table):
    new = he.keygen()
    fresh = table.he.rekey(key, new)
    assert fresh.npartitions == table.npartitions
    pd.testing.assert_frame_equal(fresh.he.decrypt(new), table.he.decrypt(key))
    assert len(fresh[fresh.dept == new.token("hq", "dept")]) == (PLAIN.dept == "hq").sum()
    with pytest.raises(he.WrongKeyError):
        fresh.he.rekey(key, new)


def test_products_go_with_labels_and_move_to_a_new_key(key):
    t, new = dd.from_pandas(ORDERS, npartitions=2).he.encrypt(key, **WHOLE_ORDERS), he.keygen()
    t = t.assign(share=t.units / t.units.sum())
    require_orders(t.compute(), key)
    require_orders(t.he.rekey(key, new).compute(), new)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_months_of_text_and_of_numbers_are_refused(key, tmp_path, dtype):
    months = [pd.Series(["17"], dtype=dtype), pd.Series([17]), pd.Series([None], dtype=object)]
    paths = [tmp_path / f"{number}.parquet" for number in range(3)]
    for month, path in zip(months, paths, strict=True):
        month.to_frame("id").he.encrypt(key, tokenize="id").he.to_parquet(path)
    text, numbers, blank = map(he.dask.read_parquet, paths)
    seventeen = [("id", "==", key.token(17, "id"))]
    for query in (
        lambda: text.merge(numbers, on="id"),
        lambda: he.dask.read_parquet(tmp_path).id.nunique().compute(),
        lambda: he.read_parquet(paths[0], filters=seventeen),
        lambda: he.sql.query("SELECT COUNT(DISTINCT id) FROM t", {"t": tmp_path}),
    ):
        with pytest.raises((TypeError, ValueError), match=r"text never match|int and text"):
            query()
    assert len(numbers.merge(blank, on="id", how="left").compute()) == 1
    assert he.read_parquet(paths[2], filters=seventeen).empty
