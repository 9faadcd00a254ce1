"""What could never match, or would be in no meaningful order, is an error with a remedy."""

import contextlib
import sqlite3
from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._pandas import compat
from tests.support.label_tables import DEPARTMENTS, payroll, protect

# `a` and `b` are Series that cannot match, and `v` is a value of `b`. `by(a)` is indexed by `a`.
ROUTES = [
    "a == v",
    "v != a",
    "a.eq(v)",
    "a == b",
    "a.ne(b)",
    "a == b.array",
    "a == list(b)",
    "a[0] == v",
    "a.to_frame() == v",
    "a.to_frame() == b.to_frame()",
    "a.isin([v])",
    "a.isin({v})",
    "a.isin(b)",
    "a.isin(b.array)",
    "a.isin(pd.Index(b))",
    "a.to_frame().isin([v])",
    "a.to_frame().isin({'x': [v]})",
    "a.to_frame().isin(b)",
    "a.to_frame().query('x == @v')",
    "a.to_frame().query('x in @w', local_dict={'w': [v]})",
    "pd.DataFrame({'x': a, 'y': b}).query('x == y')",
    "pd.DataFrame({'x': a, 'y': b}).query('x in y')",
    "a.to_frame().merge(b.to_frame())",
    "a.to_frame().merge(b.to_frame(), how='outer')",
    "a.to_frame().merge(b.to_frame('y'), left_on='x', right_on='y', how='left')",
    "a.to_frame().assign(n=1).merge(b.to_frame().assign(n=1))",
    "a.to_frame().join(by(b), on='x')",
    "by(a).to_frame('m').join(by(b))",
    "by(a).to_frame('m').join(by(b), how='inner')",
    "a.map(by(b))",
    "a.map({v: 1})",
    "a.replace(v, None)",
    "a.replace({v: a[1]})",
    "a.replace([v], [a[1]])",
    "by(a).loc[v]",
    "by(a).loc[[v]]",
    "by(a).drop(v)",
    "by(a).reindex([v])",
    "by(a).reindex(b)",
    "by(a).reindex_like(by(b))",
    "by(a) + by(b)",
    "by(a).align(by(b), join='inner')",
    "by(a).to_frame().assign(other=by(b))",
    "by(a).combine_first(by(b))",
    "by(a).index == v",
    "by(a).index.isin([v])",
    "by(a).index.isin(b)",
    "by(a).index.intersection(by(b).index)",
    "by(a).index.difference(by(b).index)",
    "by(a).index.union(by(b).index)",
    "by(a).index.get_indexer(b)",
    "two(a).loc[v]",
    "two(a).loc[(v, 0)]",
    "two(a).xs(v, level='x')",
    "two(a).reindex(two(b).index)",
    "two(a) + two(b)",
    "two(a) + by(b)",
    "two(a).index.isin([v], level='x')",
    "two(a).index.isin(two(b).index)",
    "two(a).index.isin([(v, 0)])",
    "two(a).index.intersection(two(b).index)",
    "pd.concat([a, b])",
    "pd.concat([a.to_frame(), b.to_frame()])",
    "pd.concat([by(a), by(b)])",
    "pd.concat([by(a), by(b)], axis=1)",
    "pd.concat([two(a), two(b)])",
]
# With tokens on the left. A clear Series takes a token as it takes any other object.
ROUTES_FROM_TOKENS = [
    "v in by(a).index",
    "v in by(a)",
    "v in a.array",
    "(v, 0) in two(a).index",
    "by(a).to_frame().T.get(v)",
    "by(a).drop(v, errors='ignore')",
    "by(a).rename({v: v})",
    "(own := by(a)).loc.__setitem__(v, 1)",
    "by(a).to_frame().T[v]",
    "a.map({v: 1}.get)",
    "a.map(defaultdict(int, {v: 1}))",
    "a.shift().fillna(v)",
    "a.copy().__setitem__(0, v)",
    "a.astype(object) == v",
    "a.astype(object).to_frame().merge(b.astype(object).to_frame())",
    "a.where(a.index > 0, b)",
    "pd.Categorical(a) == v",
]
ORDERS = [
    "t.sort_values('dept')",
    "t.sort_values(['year', 'dept'])",
    "t.dept.sort_values()",
    "t.pipe(pd.DataFrame.sort_values, 'dept')",
    "t.emp.argsort()",
    "t.dept.array.argsort()",
    "t.dept.factorize(sort=True)",
    "t.dept.min()",
    "t.max()",
    "t.dept.idxmax()",
    "t.dept.cummax()",
    "t.dept.rank()",
    "t[['dept']].rank()",
    "t.dept.quantile()",
    "t.dept.nlargest(1)",
    "t.nsmallest(1, 'emp')",
    "t.dept < t.dept",
    "t.dept >= t.dept[0]",
    "t.dept.between(t.dept[0], t.dept[1])",
    "t.dept.searchsorted(t.dept[0])",
    "t.emp.is_monotonic_increasing",
    "sorted(t.emp)",
    "np.sort(t.emp)",
    "t.groupby('year').dept.max()",
    "t.groupby('year').dept.rank()",
    "t.groupby('year').emp.idxmin()",
    "t.groupby('year').emp.apply(lambda own: own.sort_values())",
    "t.groupby('dept').size().sort_index()",
    "t.groupby('dept').size().index.max()",
    "t.groupby('dept').size().index.sort_values()",
    "t.groupby('dept').size().index.is_monotonic_increasing",
    "t.groupby('dept').size().loc[t.dept[0] : t.dept[1]]",
    "t.groupby('dept').size().reindex(t.dept[:1], method='ffill')",
    "t.groupby(['dept', 'year']).size().sort_index()",
    "t.groupby(['dept', 'year']).size().loc[t.dept[0] : t.dept[1]]",
    "t.groupby(['year', 'dept']).size().loc[:, t.dept[0] :]",
    "t.groupby(['dept', 'year']).size().sort_index(level='dept')",
    "t.groupby(['dept', 'year']).size().index.sort_values()",
    "t.groupby(['dept', 'year']).size().index.max()",
    "t.groupby(['year', 'dept']).size().unstack().sort_index(axis=1)",
    "t.groupby('year')[['emp']].apply(pd.DataFrame.sort_values, 'emp')",
    "t.groupby('year').emp.is_monotonic_increasing",
    "pd.merge_asof(t, t, on='emp')",
    "pd.merge_ordered(t, t, on='emp')",
]
PLAINTEXT = [
    "x + x",
    "1 + x",
    "-x",
    "x.sum()",
    "x.mean()",
    "x.cumsum()",
    "x.any()",
    "np.sqrt(x)",
    "x.astype(str)",
    "x.astype(float)",
    "x.astype('category')",
    "x.to_numpy(float)",
    "pd.to_numeric(x, errors='coerce')",
    "pd.to_datetime(x, errors='coerce')",
    "x.groupby(t.year).sum()",
    "x.to_csv()",
    "x.to_json()",
    "x.astype(object).to_csv()",
    "x.to_frame().set_index(t.dept)[[]].to_csv()",
    "x.isna().set_axis(t.dept).filter(like='o')",
    "t.groupby('dept').size().to_json()",
    "t.groupby('dept').size().to_json(orient='split')",
    "t.groupby(['year', 'dept']).size().unstack().to_json(orient='records')",
    "x.to_sql('t', database)",
    "x.he.encrypt(key)",
    "x.he.encrypt(key, hide=True)",
    "t.pay * x",
]
HIDDEN = [
    "x == 'person 1'",
    "x == x",
    "x != x[0]",
    "t.year == x",
    "t.dept == x",
    "x[0] == x[0]",
    "x.isin(['person 1'])",
    "t.year.isin(x)",
    "t.year.isin([x[0]])",
    "x.unique()",
    "x.nunique()",
    "x.value_counts()",
    "x.mode()",
    "x.duplicated()",
    "t.drop_duplicates()",
    "t.groupby('name').size()",
    "t.groupby('year').name.nunique()",
    "t.merge(t, on='name')",
    "t.merge(t, on=['year', 'name'])",
    "t.merge(clear, on='name')",
    "clear.merge(t, on='name')",
    "t.set_index('name')",
    "t.set_index(['year', 'name'])",
    "t.sort_values('name')",
    "x.max()",
    "x.rank()",
    "x.map({'person 1': 1})",
    "x.replace('person 1', None)",
    "x.fillna('nobody')",
    "pd.concat([x, clear.name])",
    "pd.concat([x, t.dept])",
    "pd.concat([t.pay, x])",
]
REMEDY = r"decrypt|key\.token|tokenize|hide|one key"
ERRORS = (TypeError, he.Error)


def by(labels):
    return pd.Series(range(len(labels)), pd.Index(labels), name="n")


def two(labels):
    return by(labels).to_frame().set_index("n", append=True, drop=False).n


@pytest.fixture(scope="module")
def names(key):
    clear = payroll()
    own = {"by": by, "two": two, "key": key, "clear": clear, "t": protect(clear, key)}
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        yield own | {"pd": pd, "np": np, "database": database, "defaultdict": defaultdict}


@pytest.fixture(scope="module")
def strangers(key):
    """Pairs of a column of tokens and the same values in a form that cannot match it."""
    text, numbers = pd.Series(["p", "q", "r"], name="x"), pd.Series([7, 8, 9], name="x")
    dates = pd.Series(pd.date_range("2020-01-01", periods=3), name="x")
    clear = [text, text.astype(object), text.astype("category"), numbers, dates]
    zoned = dates.dt.tz_localize("UTC")
    own, serials, days, instants = (
        each.he.encrypt(key, tokenize=True) for each in (text, numbers, dates, zoned)
    )
    return [
        *((each.he.encrypt(key, tokenize=True), each) for each in clear),
        (own, text.he.encrypt(key, tokenize="another")),
        (own, text.he.encrypt(he.keygen(), tokenize=True)),
        (own, serials),
        (serials, days),
        (days, instants),
    ]


def _outcome(route, names, a, b):
    """None if the route is refused with the reason."""
    try:
        return repr(eval(route, names | {"a": a, "b": b, "v": b[0]}, {"v": b[0]}))
    except ERRORS as error:
        return None if "token" in str(error) or "one key" in str(error) else repr(error)
    except (KeyError, ValueError, pd.errors.InvalidIndexError) as error:
        # A clear index or column may refuse in pandas' own words.
        return repr(error) if "token" in str(a.dtype) else None


@pytest.mark.parametrize("route", ROUTES + ROUTES_FROM_TOKENS)
def test_tokens_never_meet_what_they_cannot_match(route, names, strangers):
    pairs = strangers + ([(b, a) for a, b in strangers] if route in ROUTES else [])
    outcomes = {(a.dtype.name, b.dtype.name): _outcome(route, names, a, b) for a, b in pairs}
    if missed := {pair: outcome[:70] for pair, outcome in outcomes.items() if outcome}:
        pytest.fail(str(missed))


@pytest.mark.parametrize("query", ORDERS)
def test_tokens_have_no_order(query, names):
    with pytest.raises(ERRORS, match=REMEDY):
        eval(query, dict(names))


@pytest.mark.parametrize("query", PLAINTEXT)
@pytest.mark.parametrize("column", ["name", "emp"])
def test_neither_kind_computes_or_becomes_text(query, column, names):
    with pytest.raises(ERRORS, match=REMEDY):
        eval(query, names | {"x": names["t"][column]})


@pytest.mark.parametrize("query", HIDDEN)
def test_hidden_values_are_only_carried(query, names):
    with pytest.raises(ERRORS, match=REMEDY):
        eval(query, names | {"x": names["t"]["name"]})


def test_isin_between_arrays_of_objects_warns(names):
    with pytest.warns(RuntimeWarning, match="this result is wrong: tokens of the domain 'emp'"):
        names["clear"].emp.isin(names["t"].emp.to_numpy())


def test_text_is_not_merged_with_numbers(key):
    text, numbers = (pd.DataFrame({"id": [v]}).he.encrypt(key, tokenize="id") for v in ("1", 1))
    with pytest.raises(TypeError, match="tokens of text never match those of int"):
        text.merge(numbers)


def test_a_time_without_a_zone_is_not_sought_among_instants(key):
    noon = pd.Timestamp("2024-01-31 12:00")
    instants = pd.Series([noon.tz_localize("UTC")]).he.encrypt(key, tokenize="at")
    assert (instants == key.token(noon.tz_localize("UTC").tz_convert("Asia/Tokyo"), "at")).all()
    with pytest.raises(TypeError, match="tz_localize"):
        instants.isin([key.token(noon.to_pydatetime(), "at")])


def test_a_blank_column_that_was_read_as_floats_meets_text(key):
    blank = pd.DataFrame({"id": [np.nan]}).he.encrypt(key, tokenize="id")
    text = pd.DataFrame({"id": ["a"]}).he.encrypt(key, tokenize="id")
    assert not (blank.id == key.token("a", "id")).any()
    assert blank.merge(text).empty


def test_levels_of_tokens_do_not_become_keys_in_json(names):
    counts = names["t"].groupby(["dept", "year"]).size()
    warns = pytest.warns(RuntimeWarning, match="JSON") if compat.IS_PANDAS_2 else nullcontext()
    with warns, pytest.raises(ValueError, match="MultiIndex"):
        counts.to_json()
    assert names["key"].decrypt(counts.index[0])[0] in DEPARTMENTS
