"""The order index's codes, against Decimal's order."""

import hashlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from hypothesis import given
from hypothesis import strategies as st

import hecache as he
from hecache import _core
from tests.support import paths

FROZEN = paths.FROZEN / "v1"
NEAR = st.builds(
    "{}{}{}e{}".format,
    st.sampled_from(["", "-"]),
    st.sampled_from(["", "1" + "0" * 17, "9" * 18, "9" * 37]),
    st.integers(0, 120),
    st.sampled_from([-300, -2, -1, 0, 1, 300]),
)


def codes(key, texts, label=b"a"):
    return _core.OrderCipher(key._key, label).encrypt(texts)


def documented_code(fields, label, number):
    """By docs/formats/order-index.md."""

    def derived(secret, data):
        info = hashlib.sha256(data).digest()
        return HKDF(hashes.SHA256(), 32, b"hecache order index 1", info).derive(secret)

    digits = "".join(map(str, number.as_tuple().digits)).strip("0")
    groups = [digits[i : i + 19].ljust(19, "0") for i in range(0, len(digits) or 1, 19)]
    first, code = derived(fields, label), bytearray()
    for i, group in enumerate(groups):
        bits = f"{int(group):064b}{int(i + 1 < len(groups))}"
        if i == 0:
            bits = f"{0xC000 + number.adjusted() + 1 if number else 0x8000:016b}{bits}"
        if number < 0:
            bits = bits.translate(str.maketrans("01", "10"))
        aes = Cipher(algorithms.AES(derived(first, code) if i else first), modes.ECB()).encryptor()
        for at, bit in enumerate(bits):
            block = aes.update(int(f"1{bits[:at]}", 2).to_bytes(16, "little"))
            code.append(int(bit) + int.from_bytes(block[:8], "little") % 255)
    return bytes(code)


@pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
def test_codes_are_as_documented(exact_key, tmp_path):
    exact_key.save(tmp_path / "key")
    stored = (tmp_path / "key").read_bytes()
    body = stored[36:-16]
    # By scheme tag: BGV, Paillier and FAHE.
    parameters = {1: 13 + 8 * body[4], 3: 3 + (int.from_bytes(body[:2], "little") + 7) // 8, 4: 12}
    fields = body[parameters[stored[11]] :]
    texts = ["0", "-0.0", "1", "-12.50", "0.001", "1e-300", "9" * 19, "9" * 20, "-" + "70" * 30]
    expected = [documented_code(fields, b"label", Decimal(text)) for text in texts]
    assert codes(exact_key, texts, b"label") == expected


@given(texts=st.lists(NEAR, min_size=2, max_size=12))
def test_codes_compare_as_numbers_do(key, texts):
    pairs = list(zip(map(Decimal, texts), codes(key, texts), strict=True))
    for a, x in pairs:
        assert [(x < y, x == y) for _, y in pairs] == [(a < b, a == b) for b, _ in pairs]


@pytest.mark.filterwarnings("ignore::hecache.InsecureSchemeWarning")
def test_codes_depend_on_the_key_and_the_label(exact_key, other_exact_key, tmp_path):
    exact_key.save(tmp_path / "key")
    own = codes(exact_key, ["5"])
    assert own == codes(he.load_key(tmp_path / "key"), ["5.00"])
    assert own != codes(other_exact_key, ["5"])
    assert own != codes(exact_key, ["5"], b"b")


def test_codes_never_change():
    own = codes(he.load_key(FROZEN / "secret.key"), ["0", "-12.5", "1e-300", "7" * 45])
    assert [len(code) for code in own] == [81, 81, 81, 211]
    assert (
        hashlib.sha256(b"".join(own)).hexdigest()
        == "c10e899c2f7abe31aa6671cb010d556a986b8e62ef660edefbc33ab26c2e9c14"
    )


@pytest.mark.parametrize("text", ["", "-", "nan", "inf", "1e", "1.2.3", "1e99999", "1e99999999999"])
def test_only_numbers_have_codes(key, text):
    with pytest.raises(ValueError, match="decimal numbers"):
        codes(key, [text])


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([-(2**63), -1, 0, 2**63 - 2, 2**63 - 1]),
        pd.Series([-(10**40), 10**40, 10**40 + 1], dtype=object),
        pd.Series([-1 / 3, 0.1, 0.3, 0.1 + 0.2, 1e15]),
        pd.Series([0.1, 0.7, 3.3], dtype=np.float32),
        pd.Series([Decimal("-0.01"), Decimal("1.10"), Decimal("1.100000000000000000000001")]),
        pd.Series([False, True]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_each_value_is_found(url, key, values):
    with he.sql.connect(url, key) as db:
        db.write("t", pd.DataFrame({"x": values}), encrypt="x", order_index="x")
        sql = "SELECT SUM(x < :v), SUM(x = :v), SUM(x > :v) FROM t"
        for below, value in enumerate(values.to_numpy()):
            counts = db.query(sql, {"v": value}).iloc[0].tolist()
            assert counts == [below, 1, len(values) - below - 1]
