"""Keys and numbers to and from the real python-paillier, through its command-line tool."""

import io
import json
import math
import pickle
import stat
from decimal import Decimal
from fractions import Fraction

import pandas as pd
import phe
import pytest
from click.testing import CliRunner
from phe import command_line

import hecache as he

pytestmark = pytest.mark.once


def pheutil(*arguments, text=None):
    result = CliRunner().invoke(command_line.cli, list(map(str, arguments)), input=text)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A key pair made by each side, in python-paillier's files."""
    folder = tmp_path_factory.mktemp("phe")
    pheutil("genpkey", folder / "theirs.key")
    pheutil("extract", folder / "theirs.key", folder / "theirs.pub")
    key = he.Paillier(bits=2048).keygen()
    he.phe.save_key(key, folder / "ours.key")
    he.phe.save_key(key.public, folder / "ours.pub")
    key.save(folder / "native.key")
    return folder


@pytest.fixture(scope="module")
def ours(folder):
    return he.load_key(folder / "native.key")


@pytest.fixture(scope="module")
def theirs(folder):
    return he.phe.load_key(folder / "theirs.key")


@pytest.fixture(scope="module")
def phe_key(folder):
    """Our key, as python-paillier's object."""
    fields = json.loads((folder / "ours.key").read_text())
    p, q = (phe.util.base64_to_int(fields[name]) for name in "pq")
    return phe.PaillierPrivateKey(command_line.load_public_key(fields["pub"]), p, q)


def from_phe(phe_key, value):
    number = phe_key.public_key.encrypt(value, r_value=3)
    return json.dumps({"v": str(number.ciphertext(be_secure=False)), "e": number.exponent})


def in_phe(phe_key, text):
    number = command_line.load_encrypted_number(io.StringIO(text), phe_key.public_key)
    return phe_key.decrypt(number)


# Keys


def test_their_keys_encrypt_columns(folder, theirs):
    public = he.phe.load_key(folder / "theirs.pub")
    assert public == theirs.public
    plain = pd.Series([1.15, None, -0.29, 19.99])
    column = plain.he.encrypt(public)
    pd.testing.assert_series_equal(column.he.decrypt(theirs), plain)
    assert theirs.decrypt(column.sum(), exact=True) == Decimal("20.85")


def test_our_keys_work_in_pheutil(folder, ours):
    text = pheutil("encrypt", folder / "ours.pub", "--", "-2.5")
    assert float(pheutil("decrypt", folder / "ours.key", "-", text=text)) == -2.5
    assert ours.decrypt(he.phe.loads(text, ours.public)) == -2.5
    assert he.phe.load_key(folder / "ours.key").id == ours.id


def test_key_files_are_private_and_never_overwritten(folder, ours):
    assert stat.S_IMODE((folder / "ours.key").stat().st_mode) == 0o600
    assert not {"p", "q"} & json.loads((folder / "ours.pub").read_text()).keys()
    before = (folder / "theirs.key").read_bytes()
    with pytest.raises(FileExistsError, match="never overwrites"):
        he.phe.save_key(ours, folder / "theirs.key")
    assert (folder / "theirs.key").read_bytes() == before


def test_unsuitable_keys(tmp_path, key):
    pheutil("genpkey", "--keysize", 512, tmp_path / "weak")
    with pytest.raises(ValueError, match="512 bits is too weak"):
        he.phe.load_key(tmp_path / "weak")
    for other, remedy in ((key, r"he\.Paillier"), (he.Paillier(2048, s=2).keygen(), "s=1")):
        with pytest.raises(ValueError, match=remedy):
            he.phe.save_key(other, tmp_path / "new")
        with pytest.raises(ValueError, match=remedy):
            he.phe.loads('{"v": "1", "e": 0}', other)
        with pytest.raises(ValueError, match=remedy):
            he.phe.dumps(other.encrypt(1))
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "change", [{"kty": "RSA"}, {"pub": 3}, {"pub": {}}, {"p": None}, {"p": "a!"}, {"q": "AQAB"}]
)
def test_malformed_keys(folder, tmp_path, change):
    fields = json.loads((folder / "ours.key").read_text())
    (tmp_path / "bad").write_text(json.dumps(fields | change))
    with pytest.raises(he.CorruptDataError, match=r"key file .*bad.*pheutil") as caught:
        he.phe.load_key(tmp_path / "bad")
    assert fields["p"] not in str(caught.value)


def test_a_native_key_file_is_not_json(folder):
    with pytest.raises(he.CorruptDataError, match="not a JSON object"):
        he.phe.load_key(folder / "native.key")


# Their numbers


@pytest.mark.parametrize("value", [0, -7, 10**100, 0.1, -math.pi, 5e-324, 1.7e308])
def test_their_numbers(ours, phe_key, value):
    number = pickle.loads(pickle.dumps(he.phe.loads(from_phe(phe_key, value), ours.public)))
    assert isinstance(number, he.EncryptedNumber)
    assert ours.decrypt(number) == value
    assert in_phe(phe_key, he.phe.dumps(-number)) == -value


def test_pheutils_numbers_add_up_exactly(folder, theirs):
    values = [1e300, 0.1, -1e300, -3e-40]
    texts = [pheutil("encrypt", folder / "theirs.pub", "--", value) for value in values]
    numbers = [he.phe.loads(text, theirs.public) for text in texts]
    assert theirs.decrypt(sum(numbers), exact=True) == sum(map(Fraction, values))
    assert pd.Series(numbers).he.decrypt(theirs).tolist() == values
    text = he.phe.dumps(sum(numbers))
    assert float(pheutil("decrypt", folder / "theirs.key", "-", text=text)) == math.fsum(values)


def test_arithmetic_on_their_numbers(ours, phe_key):
    x, native = he.phe.loads(from_phe(phe_key, -2.5), ours), ours.encrypt(Decimal("1.15"))
    results = [native + x, native - x, x - native, 1 - x, 3 * x / 7, x * 0 + 1, +x]
    expected = ["-1.35", "3.65", "-3.65", "3.5", "-15/14", "1", "-2.5"]
    assert [ours.decrypt(r, exact=True) for r in results] == list(map(Fraction, expected))
    assert math.isnan(x + math.nan)
    for misuse in (lambda: x * x, lambda: native * x, lambda: 1 / x, lambda: float(x)):
        with pytest.raises(TypeError, match="decrypt"):
            misuse()
    with pytest.raises(TypeError, match="a power"):
        x**2
    with pytest.raises(ZeroDivisionError):
        x / 0
    with pytest.raises(TypeError, match="too wide for a column"):
        pd.Series([1, 2]).he.encrypt(ours) + x


def test_bounds_are_checked(ours, phe_key):
    text = from_phe(phe_key, -1000)
    assert ours.decrypt(he.phe.loads(text, ours, bound=1000)) == -1000
    with pytest.raises(he.CorruptDataError, match="past its bound"):
        ours.decrypt(he.phe.loads(text, ours, bound=999))
    with pytest.raises(he.CapacityError, match="bound="):
        he.phe.loads(text, ours, bound=2**2047)

    tiny = he.phe.loads(from_phe(phe_key, 1e-300), ours, bound=1)
    with pytest.raises(he.CapacityError, match="bound="):
        he.phe.loads(text, ours) + tiny
    total = he.phe.loads(text, ours, bound=1000) + tiny
    assert ours.decrypt(total, exact=True) == Fraction(1e-300) - 1000


def test_the_wrong_key(ours, theirs, phe_key):
    text = from_phe(phe_key, 5)
    with pytest.raises(he.CorruptDataError, match="key"):
        theirs.decrypt(he.phe.loads(text, theirs))
    number = he.phe.loads(text, ours)
    with pytest.raises(he.WrongKeyError):
        theirs.decrypt(number)
    with pytest.raises(he.WrongKeyError):
        number + theirs.encrypt(1)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        pytest.param("[" * 100_000, id="nested"),
        b"\xff",
        '{"v": "5"}',
        '{"v": "5", "e": 1.5}',
        '{"v": "5", "e": true}',
        '{"v": "5", "e": 1000000000}',
        '{"v": "-5", "e": 0}',
        '{"v": "0", "e": 0}',
        pytest.param(json.dumps({"v": "9" * 4999, "e": 0}), id="long"),
    ],
)
def test_malformed_numbers(ours, text):
    with pytest.raises(he.CorruptDataError):
        he.phe.loads(text, ours)


# Our numbers


@pytest.mark.parametrize("value", [0, 42, -(2**31), 10**40 + 1, -math.pi, 2.0**-70, True])
def test_our_numbers(ours, phe_key, value):
    assert in_phe(phe_key, he.phe.dumps(ours.public.encrypt(value))) == value


def test_our_sums(ours, phe_key):
    plain = pd.Series([5, -(2**40), None, 17], dtype="Int64")
    column = plain.he.encrypt(ours.public, packed=False)
    for query in (lambda s: s.sum(), lambda s: (s * [3, -2, 1, 9] + 1).sum(), lambda s: s.iloc[1]):
        assert in_phe(phe_key, he.phe.dumps(query(column))) == query(plain)
    assert in_phe(phe_key, he.phe.dumps(column.iloc[:0].sum())) == 0
    assert he.phe.dumps(column.iloc[0]) != he.phe.dumps(column.iloc[0])


def test_decimal_scales_are_rounded_only_when_asked(ours, phe_key):
    price = ours.encrypt(19.99)
    with pytest.raises(he.CapacityError, match="rounded=True"):
        he.phe.dumps(price)
    assert in_phe(phe_key, he.phe.dumps(price * 100)) == 1999
    text = he.phe.dumps(price, rounded=True)
    assert in_phe(phe_key, text) == 19.99
    ratio = ours.decrypt(he.phe.loads(text, ours), exact=True) / Fraction("19.99")
    assert 0 < abs(ratio - 1) < Fraction(1, 2**128)


def test_what_phe_cannot_hold(ours):
    column = pd.Series([1, 2, 3]).he.encrypt(ours)
    for number in (column.iloc[0], column.sum(), column.iloc[:1].sum()):
        with pytest.raises(ValueError, match="packed=False"):
            he.phe.dumps(number)
    for other in (column, math.nan):
        with pytest.raises(TypeError, match="one encrypted number"):
            he.phe.dumps(other)


def test_a_bound_leaves_room_to_notice_damage():
    key = he.Paillier(bits=2048).keygen()
    text = he.phe.dumps(key.encrypt(1))
    assert key.decrypt(he.phe.loads(text, key, bound=2**1917)) == 1
    with pytest.raises(he.CapacityError):
        he.phe.loads(text, key, bound=2**1919)
