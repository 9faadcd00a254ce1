"""Each place in pandas that a guard recognises is really reached, so a renamed one is noticed."""

import contextlib
import importlib.util
import io
import sqlite3
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache._pandas import compat

# In `t`, the columns x and y are encrypted and k is clear. `o` is x as objects, and `d` is
# k as tokens.
CORE = "pandas.core."
REACHED_BY = {
    CORE + "dtypes.concat": "pd.concat([t.x, t.k])",
    CORE + "internals.concat": "pd.concat([t[['x']], t[['k']].set_axis(['x'], axis=1)])",
    CORE + "reshape.concat": "pd.concat([t.x, t.k])",
    CORE + "frame:stack": "t.stack(future_stack=True)",
    CORE + "computation.ops": "t.eval('x + k', engine='python')",
    CORE + "frame:_reduce": "t.sum(axis=1)",
    CORE + "frame:dot": "t[['x', 'y']].dot(pd.Series([1, 2], ['x', 'y']))",
    CORE + "indexing:_setitem_with_indexer_missing": "t.x.copy().loc.__setitem__(9, 1.5)",
    CORE + "internals.blocks:where": "t.k.mask(t.k > 1, t.x)",
    CORE + "series:case_when": "t.x.case_when([(t.k > 1, 0)])",
    CORE + "dtypes.missing:_array_equivalent_object": "o.equals(o + 1)",
    CORE + "indexes.base:__contains__": "1 in pd.Index(o)",
    CORE + "indexes.base:is_monotonic_decreasing": "o.is_monotonic_decreasing",
    CORE + "indexes.base:is_monotonic_increasing": "o.is_monotonic_increasing",
    CORE + "ops.array_ops:comp_method_OBJECT_ARRAY": "o == 1",
    "numpy.lib._type_check_impl:nan_to_num": "np.nan_to_num(t.x)",
    "numpy.lib._function_base_impl:average": "np.average(t.k, weights=t.x)",
    "pandas.io.sql": "t.to_sql('t', db)",
    CORE + "series:combine_first": "t.x[:1].combine_first(t.k)",
    CORE + "series:dot": "t.x.dot(t[['k']].assign(j=2))",
    CORE + "internals.managers:fast_xs": "t.iloc[0]",
    CORE + "apply": "t.agg(['sum'], axis=1)",
    CORE + "reshape.pivot:_add_margins": "t.pivot_table(['x'], 'k', aggfunc='sum', margins=True)",
    CORE + "algorithms:duplicated": "o.duplicated()",
    CORE + "algorithms:isin": "o.isin([1])",
    CORE + "algorithms:mode": "o.mode()",
    CORE + "algorithms:value_counts_arraylike": "o.value_counts()",
    CORE + "groupby.groupby:quantile": "t.groupby('k').x.quantile()",
    CORE + "methods.selectn": "t.x.nlargest(1)",
    CORE + "series:_init_dict": "pd.DataFrame({'x': t.x.array}, columns=['x'])",
    CORE + "indexing:_expansion_can_hold": "t.copy().loc.__setitem__(9, t.iloc[0] * 0.5)",
    CORE
    + "groupby.generic:_choose_path": "t.groupby('k')[['x']].transform(lambda g: g - g.mean())",
    CORE + "window.rolling:_prep_values": "t.x.rolling(2).max()",
    CORE + "missing:mask_missing": "(1 / t.x).replace(np.nan, 0)",
    CORE + "ops.array_ops:fill_binop": "(1 / t.x).add(t.y, fill_value=0)",
    CORE + "tools.datetimes": "pd.to_datetime(d)",
    CORE + "tools.numeric": "pd.to_numeric(d)",
    CORE + "indexes.base:_find_common_type_compat": "pd.Index(d).union(pd.Index([1]))",
    CORE + "frame:combine": "d.to_frame().combine(t[['k']], lambda a, b: a)",
    CORE + "frame:combine_first": "d.to_frame().combine_first(t[['k']])",
    CORE + "indexes.api": "pd.concat([t.k.set_axis(d)[1:], t.k], axis=1)",
    CORE + "internals.blocks:coerce_to_target_dtype": "t.k.mask(t.k > 1, d)",
    CORE + "reshape.merge": "d.to_frame().merge(t)",
    CORE + "generic:filter": "t.set_axis(d).filter(like='a', axis=0)",
    CORE + "indexes.multi": "t.set_index([d, t.k]).index.to_numpy()",
    "pandas.io.json._json": "t.x.to_json()",
    "pandas.io.formats.format": "repr(o)",
    "pandas.io.formats.printing": "repr(o)",
    "pandas.io.formats.string": "t.to_string()",
    "pandas.io.formats.html": "t.to_html()",
}
# The other major version takes another way.
ONLY_IN = {
    CORE + "series:_init_dict": 2,
    CORE + "groupby.groupby:quantile": 2,
    "pandas.io.json._json": 2,
    CORE + "indexing:_expansion_can_hold": 3,
    CORE + "series:dot": 3,
}
NUMPY_1 = {"numpy.lib.type_check:nan_to_num", "numpy.lib.function_base:average"}
STYLER = {"pandas.io.formats.style", "pandas.io.formats.style_render"}


@pytest.fixture(scope="module")
def names(key):
    clear = pd.DataFrame({"x": [1, 2, 3], "y": [4, 5, 6], "k": [1, 1, 2]})
    t = clear.he.encrypt(key, columns=["x", "y"])
    d = clear.k.he.encrypt(key, tokenize=True)
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        yield {"t": t, "o": t.x.astype(object), "d": d, "db": db, "pd": pd, "np": np}


def test_every_place_is_listed_here():
    lists = [each for name, each in vars(compat).items() if name.isupper() and name[0] != "_"]
    places = {place for each in lists if isinstance(each, tuple | dict) for place in each}
    assert places == REACHED_BY.keys() | STYLER | NUMPY_1


@pytest.mark.parametrize("place", REACHED_BY)
def test_the_place_is_reached(place, names, monkeypatch):
    if ONLY_IN.get(place) not in (None, int(pd.__version__[0])):
        pytest.skip(f"only pandas {ONLY_IN[place]} goes through it")
    seen, frames = set(), compat._library_frames

    def recorded():
        # This frame is not the library's, so the walk starts again at its caller.
        found = list(frames(sys._getframe(1)))
        seen.update(each for module, name in found for each in (module, f"{module}:{name}"))
        return iter(found)

    monkeypatch.setattr(compat, "_library_frames", recorded)
    monkeypatch.setattr("hecache._pandas.array._SLOW_ROWS", 0 if "_init_dict" in place else 99)
    with contextlib.suppress(TypeError, he.Error, pd.errors.DataError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        eval(REACHED_BY[place], dict(names))
    assert place in seen


@pytest.mark.parametrize("module", sorted(STYLER))
def test_the_styler_is_where_it_was(module):
    # It needs Jinja to run.
    assert importlib.util.find_spec(module)


def test_the_arguments_of_to_parquet_are_found(names):
    buffer = io.BytesIO()
    with pytest.raises(ValueError, match="use_dictionary="):
        names["t"].to_parquet(buffer, use_dictionary=False)


def test_a_writer_that_is_not_known_is_refused(names):
    unknown = {"__name__": "pandas.io.something_new", "values": names["o"].tolist()}
    with pytest.raises(TypeError, match="cannot hold encrypted values"):
        exec("text = str(values[0])", unknown)


def test_an_unknown_caller_cannot_put_plaintext_in_a_column(names):
    unknown = {"__name__": "pandas.core.something_new", "pd": pd, "dtype": names["t"].x.dtype}
    with pytest.raises(TypeError, match="would put plaintext"):
        exec("pd.array([1, 2], dtype=dtype)", unknown)
