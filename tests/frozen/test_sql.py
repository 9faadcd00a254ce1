"""SQL blobs and tables under each scheme, which every later release must open."""

import functools
import hmac
import json
import shutil
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

import hecache as he
from hecache import _core
from hecache._column.numeric import NumericColumn
from hecache._numbers import number_type
from hecache._pandas.array import EncryptedArray
from hecache.sql._storage import blobs as _blobs
from tests.support.frozen import FOLDER
from tests.support.sql_labels import people
from tests.support.sql_tables import contents, plain_sql, rows_of

KEYS = {
    "bgv": "secret.key",
    "ckks": "ckks/secret.key",
    "paillier": "paillier/secret.key",
    "fahe1": "fahe/fahe1-secret.key",
    "fahe2": "fahe/fahe2-secret.key",
}


@functools.cache
def load_key(scheme):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "FAHE.* is experimental", he.InsecureSchemeWarning)
        return he.load_key(FOLDER / KEYS[scheme])


def blob(name):
    return (FOLDER / "sql" / f"{name}.blob").read_bytes()


def opened(key, data):
    value = key.decrypt(he.sql.from_blob(data))
    return value, type(value)


@pytest.mark.parametrize("scheme", KEYS)
def test_numbers(scheme):
    key = load_key(scheme)
    assert opened(key, blob(scheme)) == (Decimal("-58.97"), Decimal)
    total = _blobs.add(blob(scheme), he.sql.to_blob(key.encrypt(100)))
    assert opened(key, total) == (Decimal("41.03"), Decimal)


def test_an_approximate_number():
    assert opened(load_key("ckks"), blob("ckks-float")) == (pytest.approx(1 / 3, abs=1e-9), float)


def test_a_sum_of_paillier_slots():
    assert opened(load_key("paillier"), blob("paillier-sum")) == (2**40 - 3, int)


def test_a_number_with_no_scheme():
    key = load_key("bgv")
    assert opened(key, blob("keyless")) == (-1.75, float)
    assert opened(key, _blobs.add(blob("keyless"), blob("bgv"))) == (-60.72, float)


def test_blobs_of_groups():
    def sample(name):
        return (FOLDER.parent / "v2" / "groups" / name).read_bytes()

    def totals(data, groups):
        column = NumericColumn(_blobs.GroupSums([data]).by(np.array(groups)), number_type.DECIMAL)
        return list(pd.Series(EncryptedArray(column)).he.decrypt(load_key("bgv"), exact=True))

    def summed(weights):
        function = _core.SqlGroupSums()
        function.step((FOLDER / "blobs" / "block").read_bytes(), sample(weights))
        return function.finalize()

    # The block holds -2.45, 60.97 and 0.13.
    for data in (sample("sums"), summed("weights")):
        assert totals(data, [3, 70_000]) == [Decimal("-12.25"), Decimal("-0.4315")]
    assert totals(summed("wide-weights"), [1]) == [Fraction(-245 * 2**70, 300)]
    assert _blobs.GroupSums([sample("counts")]).by(np.array([3, 70_000])).offset.tolist() == [1, 2]


def signature(name, columns):
    body = (FOLDER / "secret.key").read_bytes()[36:-16]
    fields = body[13 + 8 * body[4] :]
    key = HKDF(hashes.SHA256(), 32, b"hecache table signature 1", b"catalog").derive(fields)
    message = json.dumps([name, columns], separators=(",", ":"), sort_keys=True).encode()
    return hmac.digest(key, message, "sha256").hex()


def test_the_signature_is_as_documented(tmp_path):
    shutil.copyfile(FOLDER.parent / "v2" / "tables.sqlite", tmp_path / "t.db")
    ((version, text),) = plain_sql(f"sqlite:///{tmp_path}/t.db", "SELECT * FROM _he_catalog_staff")
    columns = json.loads(text)
    hidden = [each["encrypted"] for each in columns if "encrypted" in each]
    signatures = [each.pop("signature") for each in hidden]
    for each in hidden:
        del each["type"]
    assert (version, signatures) == (2, [signature("staff", columns)] * 2)


@pytest.mark.filterwarnings("ignore:table .* is not signed")
@pytest.mark.parametrize("scheme", ["paillier", "fahe2"])
def test_tables_stay_readable_and_writable(scheme, tmp_path):
    shutil.copyfile(FOLDER / "sql" / "tables.sqlite", tmp_path / "t.db")
    with he.sql.connect(f"sqlite:///{tmp_path}/t.db", load_key(scheme)) as db:
        rows = db.query(f"SELECT id, price FROM {scheme} ORDER BY id").set_index("id")
        assert rows["price"].fillna(0).to_dict() == {1: 19.99, 2: 0, 3: -0.5}
        assert rows["price"].isna().tolist() == [False, True, False]
        # Equality holds only if the order index still derives the same codes from the key.
        assert db.query(f"SELECT id FROM {scheme} WHERE price = 19.99")["id"].tolist() == [1]
        db.execute(f"INSERT INTO {scheme} VALUES (4, 5.25)")
        assert db.query(f"SELECT SUM(price) FROM {scheme} WHERE price < 10").iloc[0, 0] == 4.75


def test_whole_tables_stay_readable_and_writable(tmp_path):
    shutil.copyfile(FOLDER.parent / "v2" / "whole-tables.sqlite", tmp_path / "t.db")
    with he.sql.connect(f"sqlite:///{tmp_path}/t.db", load_key("bgv")) as db:
        assert contents(db) == rows_of(people())
        assert contents(db, "visits") == [(1, 700102, "cough", "east"), (2, None, "sprain", "east")]
        # These hold only if the key still gives the same tokens, order codes and signature.
        where = "dept = 'research' AND born = '1990-05-17' AND hired = '2021-06-01'"
        assert db.execute(f"UPDATE staff SET name = 'Yarrow' WHERE {where}") == 1
        db.execute("INSERT INTO visits (emp, reason) VALUES (700101, 'burn')")
        sql = "SELECT v.id, name FROM visits AS v JOIN staff USING (emp) ORDER BY 1"
        assert rows_of(db.query(sql)) == [(1, "Yarrow"), (3, "Zoë Quill")]
        with pytest.raises(he.Error, match="at most 8"):
            db.execute("UPDATE visits SET reason = 'headaches'")


def test_products_stay_readable_and_writable(tmp_path):
    shutil.copyfile(FOLDER.parent / "v2" / "products.sqlite", tmp_path / "t.db")
    url, key = f"sqlite:///{tmp_path}/t.db", load_key("bgv")
    sql = "SELECT SUM(price * units), SUM(price * price * units) FROM sales"
    with he.sql.connect(url) as analyst, he.sql.connect(url, key) as db:
        assert rows_of(analyst.query(sql).he.decrypt(key)) == [(-12.5, 98.75)]
        db.execute("UPDATE sales SET price = 2 WHERE id = 3")
        assert rows_of(analyst.query(sql).he.decrypt(key)) == [(1.5, 126.75)]
    blocks = (
        "SELECT position FROM _he_blocks_sales JOIN sales ON _he_blocks_sales.id = _he_block_{}"
    )
    found = [set(plain_sql(url, blocks.format(each))) for each in ("1_1_2", "1_2")]
    assert found == [{(-1,)}, {(-2,)}]


@pytest.mark.parametrize("name", ["staff", "visits", "sales"])
def test_the_signature_of_format_3_is_as_documented(name, tmp_path):
    sample = "products.sqlite" if name == "sales" else "whole-tables.sqlite"
    shutil.copyfile(FOLDER.parent / "v2" / sample, tmp_path / "t.db")
    ((version, text),) = plain_sql(
        f"sqlite:///{tmp_path}/t.db", f"SELECT * FROM _he_catalog_{name}"
    )
    columns, signatures = json.loads(text), set()
    for each in columns:
        for own in filter(None, map(each.get, ("encrypted", "hidden", "tokenized"))):
            signatures.add(own.pop("signature"))
            own.pop("notes", None)
        each.get("encrypted", {}).pop("type", None)
        if "rules" in each:
            each["rules"]["serial"] = each["rules"]["serial"] is not None
    assert (version, signatures) == (3, {signature(name, columns)})
