"""Dask on the threaded scheduler, against plain pandas."""

import pickle
import re
import runpy
import shutil
import sys
from decimal import Decimal
from fractions import Fraction

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._groupby import GroupByApplyConcatApply
from dask.dataframe.dask_expr._shuffle import SimpleShuffle
from dask.tokenize import tokenize

import hecache as he
import hecache.dask
from hecache.dask import _partitions, _version
from tests.support.dask_tables import QUERIES, SECRET, assert_same, partitioned, parts
from tests.support.paths import ROOT

PLAIN = pd.concat(parts())


@pytest.fixture(autouse=True)
def threads():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture(scope="module")
def table(key):
    encrypted = partitioned(parts()).he.encrypt(key.public, columns=SECRET, variance=True)
    return encrypted.persist(scheduler="threads")


def test_round_trip(key, table):
    assert table.dtypes.astype(str)[SECRET].tolist() == ["encrypted[float64]", "encrypted[int64]"]
    pd.testing.assert_frame_equal(table.he.decrypt(key), partitioned(parts()).compute())
    assert_same(key.decrypt(partitioned(parts()).pay.he.encrypt(key)), PLAIN.pay)


@pytest.mark.parametrize("name", QUERIES)
def test_queries(key, table, name):
    assert_same(QUERIES[name](table).he.decrypt(key), QUERIES[name](PLAIN))


@pytest.mark.parametrize("method", ["tasks", "disk"])
def test_shuffles(key, table, method):
    wanted = {"pay": ["sum", "mean", "var"], "units": "sum"}
    spread = table.groupby("dept").agg(wanted, split_out=3, shuffle_method=method)
    assert_same(spread.he.decrypt(key), PLAIN.groupby("dept").agg(wanted))
    assert_same(table.shuffle("age", shuffle_method=method).pay.he.decrypt(key), PLAIN.pay)


def test_many_partitions_shuffle_few_sums_and_stay_aligned_with_clear_results(key):
    plain = pd.DataFrame({"g": np.arange(240) % 5, "n": np.arange(240), "x": np.arange(240) / 4})
    groups = dd.from_pandas(plain.he.encrypt(key, columns="x"), 16).groupby("g")
    steps = groups.x.sum().optimize(fuse=False).expr.walk()
    (moved,) = (step.frame for step in steps if isinstance(step, SimpleShuffle))
    assert len(new_collection(moved).compute()) == 5 * 2
    expected = plain.groupby("g").x.mean() - plain.groupby("g").n.max()
    assert_same((groups.x.mean() - groups.n.max()).he.decrypt(key), expected)


@pytest.mark.once
@pytest.mark.filterwarnings("ignore:.*observed=False:FutureWarning")
@pytest.mark.parametrize(
    "query",
    [
        lambda t: t.groupby("g").x.sum(),
        lambda t: t.groupby("g").x.sum(split_out=1),
        lambda t: t.groupby("g").agg({"x": "mean", "n": "sum"}, split_out=1),
        lambda t: t.pivot_table(index="g", columns="c", values="x", aggfunc="sum"),
    ],
)
def test_few_sums_of_many_partitions_let_go_of_the_table(key, query):
    rows = np.arange(2**20)
    plain = pd.DataFrame({"g": rows % 20, "n": rows, "x": rows % 1000, "c": "a"})
    plain = plain.astype({"c": "category"})
    encrypted = plain.he.encrypt(key.public, columns="x")
    sums = query(dd.from_pandas(encrypted, 16)).compute()
    assert np.sum(sums.memory_usage()) < encrypted.x.nbytes / 4
    assert_same(sums.he.decrypt(key), query(dd.from_pandas(plain, 16)).compute())


@pytest.mark.parametrize("how", ["sum", "mean"])
# Dask leaves `observed` to pandas 2's default.
@pytest.mark.filterwarnings("ignore:.*observed=False:FutureWarning")
def test_pivot_table(key, table, how):
    def pivot(frame):
        return frame.categorize(["dept"]).pivot_table("age", "dept", "pay", how)

    assert_same(pivot(table).he.decrypt(key), pivot(partitioned(parts())).compute())


def test_printing(table):
    for lazy in (table, table.pay.mean(), table[SECRET].sum(), table.age.he.encrypt(he.keygen())):
        assert "dask" in repr(lazy).lower()


def test_exact_results(key, table):
    pay = [Fraction(str(each)) for each in PLAIN.pay.dropna()]
    mean = sum(pay) / len(pay)
    assert key.decrypt(table.pay.sum(), exact=True) == sum(pay)
    assert key.decrypt(table.pay.mean(), exact=True) == mean
    variance = sum((each - mean) ** 2 for each in pay) / (len(pay) - 1)
    assert key.decrypt(table.pay.var(), exact=True) == variance
    wide = dd.from_pandas(pd.Series([2**63 - 1] * 40), 20).he.encrypt(key)
    assert key.decrypt(wide.sum(split_every=2)) == 40 * (2**63 - 1)


def test_counts_are_clear(table):
    assert (len(table), table.pay.count().compute()) == (len(PLAIN), PLAIN.pay.count())
    assert_same(table.groupby("dept").pay.count().compute(), PLAIN.groupby("dept").pay.count())


def test_every_scheme_sums(exact_key, encrypting_key):
    plain = pd.DataFrame({"g": [1, 2, 1, 2], "x": [-4.5, 0.25, 9, 1]})
    frame = dd.from_pandas(plain.he.encrypt(encrypting_key, columns="x"), 2)
    assert frame.groupby("g").x.mean().he.decrypt(exact_key).to_dict() == {1: 2.25, 2: 0.625}
    if isinstance(encrypting_key, he.SecretKey):
        with pytest.raises(TypeError, match="never sent to a task"):
            dd.from_pandas(plain, 2).he.encrypt(encrypting_key)


def test_ckks():
    key, values = he.CKKS().keygen(), pd.Series(np.random.default_rng(0).normal(size=50))
    series = dd.from_pandas(values, 3).he.encrypt(key, variance=True)
    assert key.decrypt(series.std()) == pytest.approx(values.std(), abs=1e-5)


REFUSED = {
    "min": lambda t: t.pay.min(),
    "table max": lambda t: t[SECRET].max(),
    "group min": lambda t: t.groupby("dept").pay.min(),
    "group median": lambda t: t.groupby("dept").pay.median(),
    "group nunique": lambda t: t.groupby("dept").pay.nunique(),
    "group cumprod": lambda t: t.groupby("dept").pay.cumprod(),
    "group cov": lambda t: t.groupby("dept")[SECRET].cov(),
    "nunique": lambda t: t.pay.nunique(),
    "nunique_approx": lambda t: t.pay.nunique_approx(),
    "value_counts": lambda t: t.pay.value_counts(),
    "drop_duplicates": lambda t: t.drop_duplicates(),
    "sort": lambda t: t.sort_values("pay"),
    "index": lambda t: t.set_index("pay"),
    "shuffle": lambda t: t.shuffle("pay"),
    "group by": lambda t: t.groupby("pay").age.sum(),
    "merge": lambda t: t.merge(t, on="pay"),
    "compare": lambda t: t[t.pay > 0],
    "isin": lambda t: t.pay.isin([1.0]),
    "nlargest": lambda t: t.nlargest(2, "pay"),
    "quantile": lambda t: t.pay.quantile(0.5),
    "describe": lambda t: t.pay.describe(),
    "cummax": lambda t: t.pay.cummax(),
    "prod": lambda t: t.pay.prod(),
    "skew": lambda t: t.pay.skew(),
    "corr": lambda t: t[SECRET].corr(),
    "float": lambda t: t.pay.astype(float),
    "product": lambda t: t.pay * t.units,
    "no squares": lambda t: (t.pay + t.units).var(),
    "no group squares": lambda t: (t.pay + t.units).groupby(t.dept).std(),
    "sum of variances": lambda t: t.groupby("dept").pay.var().sum(),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(table, name):
    # Dask passes some errors on inside a ValueError.
    with pytest.raises((TypeError, ValueError), match="encrypted"):
        REFUSED[name](table).compute()


def test_columns_of_objects(key):
    plain = pd.DataFrame({"n": [1, 2, 3], "x": [Decimal("1.10"), None, 7]})
    for columns in (None, "x"):
        with pytest.raises(TypeError, match="convert-string"):
            dd.from_pandas(plain, 3).he.encrypt(key, columns=columns)
    with pytest.raises(TypeError, match="'x' holds numbers"):
        partitioned([plain]).he.encrypt(key).compute()
    codes = partitioned([plain.assign(x=["007", "12", None])]).he.encrypt(key)
    assert codes.x.compute().dropna().tolist() == ["007", "12"]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(plain, 3)
    with pytest.raises(TypeError, match="'x' holds numbers"):
        frame.he.encrypt(key).compute()
    assert key.decrypt(frame.he.encrypt(key, columns="x").x.sum()) == Decimal("8.10")
    with pytest.raises(TypeError, match="lose them"):
        dd.from_pandas(pd.Series([key.encrypt(1)], dtype=object)).compute()


def test_bad_arguments_fail_before_any_task(key, table):
    frame = partitioned(parts())
    with pytest.raises(KeyError, match="no column 'wage'"):
        frame.he.encrypt(key, columns="wage")
    with pytest.raises(ValueError, match="decimals"):
        frame.he.encrypt(key, decimals=-1)
    with pytest.raises(TypeError, match="already encrypted"):
        table.pay.he.encrypt(key)
    with pytest.raises(TypeError, match="public key cannot decrypt"):
        table.he.decrypt(key.public)
    with pytest.raises(TypeError, match="'dept' is not numeric"):
        table.sum()


def test_two_keys_do_not_mix(key, table):
    other = partitioned(parts()).pay.he.encrypt(he.keygen())
    with pytest.raises(he.WrongKeyError):
        dd.concat([table.pay, other]).sum().compute()


def test_tokens(key):
    first, second = (PLAIN.pay.he.encrypt(key) for _ in range(2))
    assert tokenize(first, ensure_deterministic=True) == tokenize(pickle.loads(pickle.dumps(first)))
    assert len({tokenize(each) for each in (first, second, first * 2, first.shift())}) == 4

    frame = partitioned(parts())
    first, second = dask.compute(*(frame.he.encrypt(key).pay for _ in range(2)))
    assert tokenize(first) != tokenize(second)


def test_tasks_get_no_secret_and_no_pool(key):
    with he.Encryptor(key, he.caches.ZeroPool(capacity=4, refill=False)).fill() as encryptor:
        series = partitioned(parts()).pay.he.encrypt(encryptor)
        assert b"Encryptor" not in pickle.dumps(dict(series.optimize().dask))
        assert_same(pickle.loads(pickle.dumps(series)).he.decrypt(encryptor), PLAIN.pay)
        assert (encryptor.stats.available, encryptor.stats.hits) == (4, 0)


def test_unused_columns_are_not_encrypted(key):
    frame = dd.from_pandas(pd.DataFrame({"good": [1, 2], "bad": [1, np.inf]}), 2).he.encrypt(key)
    assert key.decrypt(frame.good.sum()) == 3
    with pytest.raises(ValueError, match="column 'bad', row 1, is infinite"):
        frame.compute()


def test_missing_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(ImportError, match=r"hecache\[dask\]"):
        runpy.run_path(_version.__file__)


@pytest.mark.parametrize("version", ["2026.10.9", "2027.7.0"])
def test_a_dask_outside_the_declared_versions_is_not_patched(monkeypatch, version):
    declared = re.search(r'dask = \["dask\[.*\](.*)"', (ROOT / "pyproject.toml").read_text())[1]
    monkeypatch.setattr(dask, "__version__", version)
    with pytest.raises(ImportError, match=re.escape(f"needs Dask {declared} (it has {version})")):
        runpy.run_path(_version.__file__)


@pytest.fixture
def folder(table, tmp_path):
    table.he.to_parquet(tmp_path / "set")
    return tmp_path / "set"


def test_data_set(key, folder):
    stored = he.dask.read_parquet(folder)
    assert (stored.npartitions, len(stored)) == (len(parts()), len(PLAIN))
    assert_same(stored.he.decrypt(key), PLAIN)
    assert_same(QUERIES["named"](stored).he.decrypt(key), QUERIES["named"](PLAIN))
    some = he.dask.read_parquet(folder, columns=["units"], filters=[("age", ">", 40)])
    assert list(some.columns) == ["units"]
    assert key.decrypt(some.units.sum()) == PLAIN.units[PLAIN.age > 40].sum()
    assert_same(he.dask.read_parquet(min(folder.iterdir())).he.decrypt(key), parts()[0])


def test_labels_and_dtypes_survive(key, tmp_path):
    plain = pd.DataFrame(
        {
            2023: pd.Categorical([3, 1, 2, 1], [3, 2, 1], ordered=True),
            2024: pd.array([Decimal("1.5")] * 4, pd.ArrowDtype(pa.decimal128(5, 2))),
            2025: [1, 2, 3, 4],
        },
        pd.Index([2**60 + n for n in range(4)], dtype="Int64"),
    )
    dd.from_pandas(plain.he.encrypt(key, columns=[2025]), 2).he.to_parquet(tmp_path / ("表" * 80))
    back = he.dask.read_parquet(tmp_path / ("表" * 80)).he.decrypt(key)
    pd.testing.assert_frame_equal(back, plain, check_exact=True)


def test_clear_types_survive(key, tmp_path):
    plain = pd.DataFrame({"c": pd.Categorical(["a", "b"]), "d": [Decimal("1.5")] * 2, "x": [1, 2]})
    for row in range(2):
        plain[row : row + 1].he.encrypt(key, columns="x").he.to_parquet(tmp_path / f"{row}.parquet")
    stored = he.dask.read_parquet(tmp_path)
    assert not stored.c.cat.known
    assert stored.he.decrypt(key).to_dict("list") == plain.to_dict("list")


def test_only_used_columns_are_read_and_damage_is_found(key, folder):
    file = min(folder.iterdir())
    data = bytearray(file.read_bytes())
    data[len(data) // 4] ^= 1
    file.write_bytes(data)
    stored = he.dask.read_parquet(folder)
    assert key.decrypt(stored.units.sum()) == PLAIN.units.sum()
    with pytest.raises(he.CorruptDataError, match="column 'pay'"):
        stored.pay.sum().compute()


def test_lost_and_stray_parts(folder):
    last = max(folder.iterdir())
    shutil.copy(last, folder / "copy.parquet")
    with pytest.raises(he.CorruptDataError, match=r"holds copy\.parquet"):
        he.dask.read_parquet(folder)
    (folder / "copy.parquet").unlink()
    last.unlink()
    with pytest.raises(he.CorruptDataError, match=f"lacks {last.name}"):
        he.dask.read_parquet(folder)


def test_overwriting(key, folder):
    stored, before = he.dask.read_parquet(folder), sorted(folder.iterdir())
    with pytest.raises(FileExistsError, match="overwrite=True"):
        stored.he.to_parquet(folder)
    with pytest.raises(FileExistsError, match="never replaced"):
        stored.he.to_parquet(folder.parent, overwrite=True)
    with pytest.raises(TypeError, match="cannot be multiplied"):
        (stored.pay * stored.pay * stored.pay).he.to_parquet(folder, overwrite=True)
    with pytest.raises(TypeError, match="all plaintext"):
        stored[["age"]].he.to_parquet(folder, overwrite=True)
    for write in (dd.to_parquet, dd.DataFrame.to_parquet):
        with pytest.raises(TypeError, match=r"\.he\.to_parquet"):
            write(stored, folder, overwrite=True)
    assert sorted(folder.iterdir()) == before

    (stored.units * 2).repartition(npartitions=2).he.to_parquet(folder, overwrite=True)
    assert key.decrypt(he.dask.read_parquet(folder).units.sum()) == 2 * PLAIN.units.sum()
    assert list(folder.parent.iterdir()) == [folder]


def test_dasks_own_reader(key, folder):
    assert key.decrypt(dd.read_parquet(folder).units.sum()) == PLAIN.units.sum()


@pytest.mark.parametrize("source", ["encrypt", "from_pandas", "our files", "its reader"])
def test_no_group_is_lost_after_set_index_on_few_values(key, source, tmp_path):
    plain = pd.DataFrame({"k": np.random.default_rng(0).integers(9, size=600), "v": 3, "n": 1})
    table = dd.from_pandas(plain, npartitions=16).he.encrypt(key.public, columns=["v"])
    if source == "from_pandas":
        table = dd.from_pandas(plain.he.encrypt(key, columns=["v"]), npartitions=16)
    elif source != "encrypt":
        table.he.to_parquet(tmp_path / "set")
        table = (he.dask if source == "our files" else dd).read_parquet(tmp_path / "set")
    groups = table.set_index("k").groupby("k")
    assert key.decrypt(groups.v.sum()).to_dict() == plain.groupby("k").v.sum().to_dict()
    assert key.decrypt(groups.v.sum() / groups.n.sum()).to_dict() == dict.fromkeys(range(9), 3)


def test_the_plan_of_a_clear_table_is_dasks_own(monkeypatch):
    def plan():
        table = dd.from_pandas(pd.DataFrame({"k": np.arange(600) % 9, "v": 3}), npartitions=16)
        return table.set_index("k").groupby("k").v.sum().expr._tune_down().operand("split_out")

    patched = plan()
    monkeypatch.setattr(GroupByApplyConcatApply, "_tune_down", _partitions._dasks_tune_down)
    assert callable(patched)
    assert repr(patched) == repr(plan())
