"""Samples under CKKS and under OpenFHE's keys, which every later release must open.

They need no wheel of OpenFHE's.
"""

import math
import pickle
from decimal import Decimal

import pandas as pd
import pytest

import hecache as he
from tests.support import paths
from tests.support.frozen import FOLDER, READERS, unpickle
from tests.support.specification import checksum

OPENFHE = paths.FROZEN / "openfhe-1.6"
IMPORTED = pytest.mark.parametrize("scheme", ["bgv", "ckks"])
IMPORTED_IDS = {
    "bgv": "cb00e59d172a04c383e9c085414d86de",
    "ckks": "ea356a21b620a95210349033fdd2c547",
}


@pytest.fixture(scope="module")
def key():
    return he.load_key(FOLDER / "ckks" / "secret.key")


def within(bound, expected):
    return pytest.approx(expected, rel=0, abs=bound, nan_ok=True)


def imported(scheme, kind):
    return he.load_key(FOLDER / "openfhe" / f"{scheme}-{kind}.key")


def from_openfhe(scheme, kind):
    return (OPENFHE / f"{scheme}-{kind}.bin").read_bytes()


def test_ckks_keys(key, tmp_path):
    # The public key's body is the secret key's without its 8192 coefficients.
    stored = (FOLDER / "ckks" / "secret.key").read_bytes()
    body = stored[36 : -16 - 8192]
    data = stored[:10] + b"\1" + stored[11:28] + len(body).to_bytes(8, "little") + body
    (tmp_path / "public.key").write_bytes(data + checksum(data))
    public = he.load_key(tmp_path / "public.key")
    assert type(public) is he.PublicKey
    assert public.id == key.id == "901bf1ede5e933f2ffc651cd579971f1"
    assert key.decrypt(public.encrypt(42)) == 42


@READERS
def test_ckks_packed_column(key, read):
    doses = read(FOLDER / "ckks" / "table.parquet")["dose"]
    assert doses.he.info()["error_bound"] == pytest.approx(2.46e-13, rel=0.01, abs=0)
    assert doses.he.decrypt(key).tolist() == within(1e-12, [math.pi, math.nan, -0.001, 25000])
    assert key.decrypt(doses[:3].sum()) == within(2e-8, 3.140592653589793)


def test_ckks_scalars(key):
    assert key.decrypt(unpickle("ckks/float")) == within(1e-45, 2.718281828459045e-30)
    assert key.decrypt(unpickle("ckks/decimal"), exact=True) == Decimal("-19.99")
    assert key.decrypt(unpickle("ckks/wide"), exact=True) == 2**70 + 1
    with pytest.raises(he.CapacityError):
        key.decrypt(unpickle("ckks/float"), exact=True)


def test_ckks_sum(key):
    total = unpickle("ckks/total")
    assert key.decrypt(total) == within(2e-8, 25003.140592653589)
    assert key.decrypt(total + key.encrypt(1)) == within(4e-8, 25004.140592653589)


@IMPORTED
def test_imported_keys(scheme):
    public, secret = imported(scheme, "public"), imported(scheme, "secret")
    again = he.openfhe.import_key(from_openfhe(scheme, "context"), from_openfhe(scheme, "public"))
    assert (type(public), type(secret)) == (he.PublicKey, he.SecretKey)
    assert public.id == secret.id == again.id == IMPORTED_IDS[scheme]
    for each in (public, secret.public):
        assert secret.decrypt(each.encrypt(42)) == 42


@READERS
def test_columns_under_imported_keys(read):
    table = read(FOLDER / "openfhe" / "bgv-table.parquet").he.decrypt(imported("bgv", "secret"))
    expected = pd.DataFrame({"price": [1.15, None, -19.99]})
    pd.testing.assert_frame_equal(table, expected, check_exact=True)

    table = read(FOLDER / "openfhe" / "ckks-table.parquet").he.decrypt(imported("ckks", "secret"))
    assert table["dose"].tolist() == within(1.3e-5, [1 / 3, -2.5, 100])
    pd.testing.assert_series_equal(table["count"], pd.Series([7, -8, 0], name="count"))


def test_a_number_that_has_spent_a_level():
    folder = paths.FROZEN / "v2" / "lowered"
    number = pickle.loads((folder / "number.pickle").read_bytes())
    again = pickle.dumps(number)
    for each in (number, pickle.loads(again)):
        assert he.load_key(folder / "secret.key").decrypt(each, exact=True) == Decimal("-19.99")
    assert b"\x89HECACHE\x02\x00" in again


@pytest.mark.parametrize(("scheme", "expected"), [("bgv", 3), ("ckks", within(1e-5, 0.5))])
def test_numbers_from_openfhe_go_back_unchanged(scheme, expected):
    number = unpickle(f"openfhe/{scheme}-number")
    assert imported(scheme, "secret").decrypt(number) == expected
    assert he.openfhe.serialize(number) == [from_openfhe(scheme, "ciphertext")]
