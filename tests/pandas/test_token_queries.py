"""Queries on tokens and hidden columns give what plain pandas gives on the clear table."""

import copy
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from tests.support.label_tables import payroll, protect

# `t` is the payroll, `d` has a row for each department, and `k(value)` is a department.
IN_ORDER = [
    "t[t.dept == k('ops')]",
    "t[k('ops') != t.dept]",
    "t[t.dept.eq(k('nowhere'))]",
    "t[['dept']] == k('law')",
    "t.dept == t.dept[::-1].set_axis(t.index)",
    "t.dept.array == d.dept.array[np.zeros(len(t), int)]",
    "t.dept == None",
    "t.dept.isin([k('ops'), k('nowhere')])",
    "t.dept.isin({k('ops'), np.nan})",
    "t.dept.isin(k(['ops', 'law']))",
    "t.dept.isin(d.dept)",
    "t.dept.isin([])",
    "t[['dept', 'name']].isin({'dept': [k('ops')]}).dept",
    "t.query('dept == @o', local_dict={'o': k('ops')})",
    "t.query('dept in @o', local_dict={'o': [k('ops')]})",
    "t.query('dept != dept or year > 2021')",
    "t.drop_duplicates('dept')",
    "t.drop_duplicates(['dept', 'emp'], keep='last')",
    "t.dept.duplicated(keep=False)",
    "pd.Series(t.dept.unique())",
    "t[['dept', 'emp']].nunique()",
    "t.dept.nunique(dropna=False)",
    "t.dept.factorize()[0]",
    "t.dept.factorize(use_na_sentinel=False)[0]",
    "t.count()",
    "t.isna()",
    "t.dropna()",
    "t.dept.value_counts(sort=False)",
    "t.groupby('dept', sort=False).pay.sum()",
    "t.groupby('emp', sort=False)[['name', 'dept']].first()",
    "t.groupby('year')[['name', 'dept']].last()",
    "t.groupby('year').name.first(min_count=8)",
    "t.groupby('year').dept.nunique()",
    "t.groupby('year').agg(n=('name', 'count'), d=('dept', 'nunique'), f=('name', 'first'))",
    "t.groupby('emp').pay.transform('sum')",
    "t.groupby('emp').name.transform('first')",
    "t.groupby('emp').name.shift()",
    "t.groupby('emp').name.ffill()",
    "t.groupby('dept').head(2)",
    "t.groupby('dept').get_group(k('ops'))",
    "t.groupby('emp').filter(lambda g: len(g) > 2)",
    "t.merge(d, on='dept', how='left')",
    "t.merge(d.rename(columns={'dept': 'unit'}), left_on='dept', right_on='unit', how='left')",
    "t.merge(t, on=['dept', 'emp', 'year'], how='left')",
    "t.join(d.set_index('dept'), on='dept')",
    "t.dept.map(d.set_index('dept').floor)",
    "t.dept.map(d.set_index('dept').boss)",
    "t.dept.map({k('ops'): 1, k('law'): 2})",
    "t.dept.map({k('ops'): k('law')})",
    "t.dept.map(lambda own: own == k('ops'))",
    "t.dept.replace(k('ops'), k('law'))",
    "t.dept.replace({k('ops'): k('law'), k('law'): k('new')})",
    "t.dept.fillna(k('none'))",
    "t.dept.where(t.year > 2020, k('old'))",
    "t.name.where(t.year > 2020)",
    "t.name.fillna(t.name[0])",
    "t.name.combine_first(t.name.shift())",
    "t.dept.combine_first(t.dept.shift())",
    "t[['dept', 'name']].ffill()",
    "t.assign(unit=k('ops'))",
    "t.sort_values(['year'], kind='stable')",
    "t.set_index(['dept', 'emp']).sort_values('year', kind='stable')",
    "t.set_index('dept').nlargest(3, 'year')",
    "t.set_index(['emp', 'dept']).year.nsmallest(3)",
    "t.set_index('emp').year.rank()",
    "t.set_index('emp')[['year']].idxmax()",
    "t.set_index('emp').iloc[2:5]",
    "t.melt('year', ['dept'])",
    "t.reindex([3, 99, 0])[['dept', 'name']]",
    "t.iloc[1]",
    "t[['dept', 'name']].head(3).T",
    "pd.concat([t, t[::-1]])",
    "pd.concat([t[['dept', 'name']], d])",
    "pd.DataFrame(list(t[['dept', 'name']].itertuples(index=False)))",
    "t.set_index('dept').loc[k('ops')]",
    "t.set_index('dept').loc[[k('law'), k('ops')]]",
    "t.set_index('dept').loc[k('ops'), 'pay']",
    "t.set_index('dept').drop(k('ops'))",
    "t.set_index('dept').index == k('ops')",
    "t.set_index('dept').index.isin([k('ops')])",
    "t.set_index(['dept', 'emp']).loc[k('ops')]",
    "t.set_index(['year', 'dept']).xs(k('ops'), level='dept')",
    "t.set_index(['dept', 'emp']).reset_index()",
    "d.set_index('dept').floor[k('ops')]",
    "d.set_index('dept').at[k('ops'), 'boss']",
    "d.set_index('dept').floor.get(k('nowhere'), 7)",
    "d.set_index('dept').floor.reindex([k('law'), k('nowhere')])",
    "d.set_index('dept').rename(index={k('ops'): k('new')})",
    "[k(each) in d.set_index('dept').index for each in ('ops', 'nowhere')]",
    "t.dept.equals(t.dept.copy()), t.dept.equals(t.dept.shift())",
    "pickle.loads(pickle.dumps(t[5:].set_index(['dept', 'year'])))",
    "pickle.loads(pickle.dumps(t.iloc[1]))",
    "copy.deepcopy(t.set_index('emp'))",
]
# Where pandas sorts, tokens come in an order of their own.
IN_ANY_ORDER = [
    "t.groupby('dept').pay.sum()",
    "t.groupby('dept', dropna=False).pay.mean()",
    "t.groupby(['dept', 'emp', 'year']).pay.sum()",
    "t.groupby(['dept', 'year'], dropna=False).size()",
    "t.groupby(['year', 'dept']).pay.sum().groupby(level='dept').sum()",
    "t.set_index('emp').groupby('emp').pay.sum()",
    "t.groupby('dept').apply(lambda g: g.year.max(), include_groups=False)",
    "t.groupby('emp')[['year']].apply(lambda g: g.head(1))",
    "t.groupby('year').dept.value_counts()",
    "t.groupby('dept').year.describe()",
    "t.dept.value_counts(dropna=False)",
    "t.groupby('dept').year.nlargest(1)",
    "t.groupby('dept').pay.agg(['sum', 'mean', 'count'])",
    "t.groupby('emp').year.quantile()",
    "t.groupby('emp').year.rolling(2).max()",
    "t.groupby(['year', 'dept']).size().unstack().max()",
    "t.groupby(['year', 'dept']).size().unstack().assign(total=1)",
    "t.groupby(['year', 'dept']).size().unstack().reset_index().melt('year').set_index('dept')",
    "t.value_counts(['dept', 'emp'])",
    "t.dept.mode().to_frame().set_index('dept').assign(n=1)",
    "t.groupby(['year', 'dept']).pay.sum().unstack()",
    "t.groupby(['emp', 'dept']).year.max().unstack(0)",
    "t.groupby(['year', 'dept']).size().unstack()[k('ops')]",
    "t.groupby(['year', 'dept']).size().unstack().reset_index()",
    "t.groupby(['year', 'dept']).size().unstack().stack(future_stack=True)",
    "t.pivot_table('pay', 'emp', 'dept', aggfunc='sum')",
    "t.pivot_table(['pay', 'year'], 'emp', 'dept', aggfunc='sum')",
    "t.pivot_table('year', 'emp', 'dept', aggfunc='sum', margins=True)",
    "d.pivot(index='floor', columns='dept', values='boss')",
    "pd.crosstab(t.dept, t.year)",
    "pd.get_dummies(t.dept)",
    "t.groupby('dept').size() + d.set_index('dept').floor",
    "t.groupby(['dept', 'year']).size() / t.groupby('dept').size()",
    "t[:9].groupby(['dept', 'emp']).size().add(t[6:].groupby(['dept', 'emp']).size())",
    "pd.concat([t.groupby('dept').size(), d.set_index('dept').floor], axis=1)",
    "pd.concat([t.groupby('dept').size(), d.set_index('dept').floor], axis=1, join='inner')",
    "t.groupby('dept').size().to_frame('n').join(d.set_index('dept'), how='outer')",
    "t.set_index('dept')[['year']].join(d.set_index('dept').floor, how='outer')",
    "t.merge(d, on='dept', how='outer').set_index('dept')[['year', 'floor', 'boss']]",
    "t.merge(d, on='dept', sort=True).set_index('dept')",
    "t.merge(d, on='dept', how='right', validate='m:1').set_index('dept')[['year', 'boss']]",
]


def _departments():
    names = ["law", "ops", "archive", "sales"]
    return pd.DataFrame({"dept": names, "floor": [4, 1, 9, 2], "boss": list("wxyz")})


@pytest.fixture(scope="module")
def both(key):
    shared = {"pd": pd, "np": np, "pickle": pickle, "copy": copy}
    clear = {"t": payroll(), "d": _departments(), "k": lambda value: value}
    hidden = {
        "t": protect(clear["t"], key),
        "d": clear["d"].he.encrypt(key, columns=[], hide="boss", tokenize="dept"),
        "k": lambda value: key.token(value, "dept"),
    }
    return shared | clear, shared | hidden


def _opened(value, key):
    if isinstance(value, pd.Series):
        plain = value.to_frame(0).he.decrypt(key)[0]
        return plain.rename(key.decrypt(value.name) if "token" in repr(value.name) else value.name)
    if isinstance(value, pd.DataFrame):
        return value.he.decrypt(key)
    return key.decrypt(value) if repr(value) == "<hidden>" else value


def _cells(table):
    """Each value with its labels. pandas has several nulls, and gives integers one as floats."""

    def plain(value):
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        return None if pd.isna(value) else value if isinstance(value, str) else float(value)

    frame = table.to_frame() if isinstance(table, pd.Series) else table
    return [plain((row, name, v)) for name, own in frame.items() for row, v in own.items()]


def assert_alike(found, expected, *, in_order):
    if not isinstance(expected, pd.Series | pd.DataFrame):
        assert np.array_equal(found, expected)
        return
    assert type(found) is type(expected)
    assert [axis.names for axis in found.axes] == [axis.names for axis in expected.axes]
    arrange = list if in_order else lambda cells: sorted(cells, key=repr)
    assert arrange(_cells(found)) == arrange(_cells(expected))


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("query", IN_ORDER + IN_ANY_ORDER)
def test_query_matches_plain_pandas(query, both, key):
    expected, found = (eval(query, dict(names)) for names in both)
    assert_alike(_opened(found, key), expected, in_order=query in IN_ORDER)


STEPS = [
    "t[t.dept != k(label)]",
    "t[t.dept.isin([k(label), k('ops'), np.nan])]",
    "t.sample(frac=0.9, random_state=n)",
    "t.iloc[n % 3 :: 1 + n % 2]",
    "pd.concat([t, t.head(n % 7), again.tail(n % 5)], ignore_index=True)",
    "t.drop_duplicates(['dept', 'emp'])",
    "t.assign(dept=t.dept.fillna(k(label)))",
    "t.assign(dept=t.dept.mask(t.year == 2020 + n % 3, k(label)))",
    "t.assign(name=t.name.shift(n % 3))",
    "t.merge(d[['dept']], on='dept', how='left')",
    "t[t.emp.isin(again.emp.head(5 + n % 9))]",
    "t.set_index(['emp', 'dept']).reset_index()[t.columns]",
    "t.groupby(['dept', 'emp'], sort=False, as_index=False).first()[t.columns]",
    "pickle.loads(pickle.dumps(t))",
]


@pytest.mark.parametrize("seed", range(12))
def test_random_chain_matches_plain_pandas(seed, both, key):
    chance, again = random.Random(seed), payroll(9, seed + 1)
    clear, hidden = both[0] | {"again": again}, both[1] | {"again": protect(again, key)}
    for step in chance.choices(STEPS, k=8):
        drawn = {"n": chance.randrange(100), "label": chance.choice(["law", "sales", "new"])}
        for names in (clear, hidden):
            names["t"] = eval(step, names | drawn)
    assert_alike(hidden["t"].he.decrypt(key), clear["t"], in_order=True)
    sums = [names["t"].groupby("dept").pay.sum() for names in (hidden, clear)]
    assert_alike(sums[0].he.decrypt(key), sums[1], in_order=False)


def test_groups_of_many_rows_come_in_the_order_of_first_appearance(key):
    values = pd.Series(np.append(np.arange(9000) % 3, [np.nan, 7, 5]), name="n")
    codes, uniques = values.he.encrypt(key, tokenize=True).factorize(use_na_sentinel=False)
    expected = values.factorize(use_na_sentinel=False)
    assert np.array_equal(codes, expected[0])
    pd.testing.assert_index_equal(key.decrypt(uniques), expected[1])
