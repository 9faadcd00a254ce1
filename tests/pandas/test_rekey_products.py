"""Products and finished results beside hidden columns and tokens, and under a new key."""

import pandas as pd
import pytest

import hecache as he
from hecache._column import rekey
from tests.support.orders import ORDERS, WHOLE_ORDERS, require_orders


@pytest.fixture(scope="module")
def new():
    return he.keygen()


@pytest.fixture(scope="module")
def table(key):
    t = ORDERS.he.encrypt(key, **WHOLE_ORDERS)
    return t.assign(share=t.units / t.units.sum())


def test_products_go_with_hidden_columns_and_tokens(table, key, tmp_path):
    require_orders(table, key)
    table.he.to_parquet(tmp_path / "t.parquet")
    require_orders(he.read_parquet(tmp_path / "t.parquet"), key)
    require_orders(table.he.repack(key), key)


@pytest.mark.parametrize("piece_rows", [2, rekey.PIECE_ROWS])
def test_a_new_key_keeps_products_and_finished_results(table, key, new, piece_rows, monkeypatch):
    monkeypatch.setattr(rekey, "PIECE_ROWS", piece_rows)
    moved = table.iloc[[4, 0, 3, 1, 2]].he.rekey(key, new)
    assert set(moved.he.info()["key_id"]) == {new.id}
    require_orders(moved.sort_index(), new)
    assert table[:0].he.rekey(key, new).he.decrypt(new).shape == (0, 5)


def test_one_column_keeps_only_its_square(key, new):
    t = ORDERS[["price", "units"]].he.encrypt(key, products=True, packed=False)
    price = t.price.he.rekey(key, new.public)
    assert price.he.info()["products"] == 1
    assert new.decrypt((price * price).sum()) == (ORDERS.price**2).sum()
    with pytest.raises(he.WrongKeyError, match="column 'price'"):
        t.he.rekey(new, key)


def test_a_product_names_only_encrypted_numbers(key):
    with pytest.raises(KeyError, match="'units' is not among the columns to encrypt"):
        ORDERS.he.encrypt(key, hide="units", products=[("price", "units")])


@pytest.mark.parametrize("drop", [False, True])
def test_corrwith_a_table(key, drop):
    clear = ORDERS[["price", "units"]]
    t = clear.he.encrypt(key, products=True)
    names = {"price": "units", "units": "other"}
    for own, other in (t, t), (t, clear), (clear, t):
        found = own.corrwith(other.rename(columns=names), drop=drop).he.decrypt(key)
        pd.testing.assert_series_equal(
            found, clear.corrwith(clear.rename(columns=names), drop=drop)
        )
    with pytest.raises(TypeError, match="correlation of rows"):
        t.corrwith(t, axis=1)
