"""The routes through bytes, on samples that OpenFHE wrote. They need no wheel."""

import pickle
import struct
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import hecache as he
from hecache.openfhe import from_ciphertexts, import_key, serialize
from tests.support import paths
from tests.support.processes import run_python

FOLDER = paths.FROZEN / "openfhe-1.6"
VALUES = {"bgv": [3, -4, 20480], "ckks": [0.5, -1.25, 100.0]}
SLOTS = 2048


def sample(kind, scheme="bgv"):
    return (FOLDER / f"{scheme}-{kind}.bin").read_bytes()


def imported(kind, scheme="bgv"):
    return import_key(sample("context", scheme), sample(kind, scheme))


def round_trip(encrypted, secret, **options):
    data = serialize(encrypted, **options)
    return from_ciphertexts(data, secret, rows=encrypted.index, **options).he.decrypt(secret)


@pytest.fixture(scope="module")
def secret():
    return imported("secret")


@pytest.mark.parametrize("scheme", VALUES)
def test_we_decrypt_and_rewrite_openfhe_bytes(scheme):
    public, secret = imported("public", scheme), imported("secret", scheme)
    assert (type(public), type(secret), public.id) == (he.PublicKey, he.SecretKey, secret.id)
    column = from_ciphertexts(sample("ciphertext", scheme), public, rows=3)
    assert column.he.decrypt(secret).tolist() == pytest.approx(VALUES[scheme], abs=1e-5)
    assert serialize(column) == [sample("ciphertext", scheme)]


@pytest.mark.parametrize("scheme", VALUES)
def test_keys_and_columns_export_after_storage(scheme, tmp_path):
    imported("secret", scheme).save(tmp_path / "secret")
    imported("public", scheme).save(tmp_path / "public")
    secret = he.load_key(tmp_path / "secret")
    public = pickle.loads(pickle.dumps(he.load_key(tmp_path / "public")))
    for key in (public, secret, secret.public):
        table = pd.DataFrame({"x": VALUES[scheme]}).he.encrypt(key)
        table.he.to_parquet(path := tmp_path / f"{id(key)}.parquet")
        stored = he.read_parquet(path)["x"]
        assert serialize(stored) == serialize(pickle.loads(pickle.dumps(table["x"])))
        assert round_trip(stored, secret).tolist() == pytest.approx(VALUES[scheme], abs=1e-5)
        path.unlink()


def test_bytes_never_import_the_wheel():
    code = """
        import sys
        from pathlib import Path
        import pandas as pd, pytest
        import hecache as he
        assert "hecache.openfhe" not in sys.modules
        context, key = (Path(name).read_bytes() for name in sys.argv[1:])
        key = he.openfhe.import_key(context, key)
        column = pd.Series([1, 2]).he.encrypt(key)
        back = he.openfhe.from_ciphertexts(he.openfhe.serialize(column), key, rows=2)
        assert key.decrypt(back).tolist() == [1, 2] and "openfhe" not in sys.modules
        sys.modules["openfhe"] = None
        with pytest.raises(ImportError, match=r"Python 3.10 .* Python 3.12 .*hecache\\[openfhe"):
            he.openfhe.to_ciphertexts(column, context)
    """
    run_python(code, FOLDER / "bgv-context.bin", FOLDER / "bgv-secret.bin")


@pytest.mark.parametrize("rows", [0, 1, SLOTS, 2 * SLOTS + 1])
def test_rows_keep_their_order_and_index(secret, rows):
    plain = pd.Series(np.arange(rows) - 100, index=np.arange(rows)[::-1])
    encrypted = plain.he.encrypt(secret.public)
    assert len(serialize(encrypted)) == -(-rows // SLOTS)
    pd.testing.assert_series_equal(round_trip(encrypted, secret), plain)


def test_whole_ciphertexts_can_be_sliced_and_joined(secret):
    encrypted = pd.Series(range(2 * SLOTS + 5)).he.encrypt(secret)
    first, second, third = serialize(encrypted)
    assert serialize(encrypted[SLOTS:]) == [second, third]
    assert serialize(pd.concat([encrypted[SLOTS : 2 * SLOTS], encrypted[:SLOTS]])) == [
        second,
        first,
    ]


def test_one_row_to_a_ciphertext(secret):
    singles = pd.concat([pd.Series([value]).he.encrypt(secret) for value in (5, 6)])
    with pytest.raises(ValueError, match="pass packed=False"):
        serialize(singles)
    with pytest.raises(ValueError, match="leave out packed=False"):
        serialize(singles.he.repack(secret), packed=False)
    data = serialize(pd.Series([5, 6]).he.encrypt(secret, packed=False), packed=False)
    data += serialize(secret.encrypt(7))
    assert secret.decrypt(from_ciphertexts(data, secret, rows=3, packed=False)).tolist() == [
        5,
        6,
        7,
    ]
    with pytest.raises(ValueError, match=r"take 1 ciphertexts, not 3.*packed=False"):
        from_ciphertexts(data, secret, rows=3)


def test_a_scale_has_to_be_stated(secret):
    prices = pd.Series([1.15, -0.29]).he.encrypt(secret)
    for wrong in (0, 3):
        with pytest.raises(ValueError, match="pass decimals=2"):
            serialize(prices, decimals=wrong)
    cents = serialize(prices, decimals=2)
    assert serialize(prices * 100) == cents
    assert secret.decrypt(from_ciphertexts(cents, secret, rows=2)).tolist() == [115, -29]
    back = from_ciphertexts(cents, secret, rows=2, decimals=2)
    assert secret.decrypt(back, exact=True).tolist() == [Decimal("1.15"), Decimal("-0.29")]


@pytest.mark.parametrize("options", [{}, {"bound": 4}])
@pytest.mark.parametrize("values", [[0.001, -0.002], [1.5, 3.25], [0.0, 0.0], [1, 2]])
def test_ckks_slots_are_the_values_themselves(values, options):
    secret = imported("secret", "ckks")
    back = round_trip(pd.Series(values).he.encrypt(secret, **options), secret)
    assert back.tolist() == pytest.approx(values, abs=1e-5)


CHANGES = {
    "filtered": lambda x: x[[True, False, True]],
    "cut short": lambda x: x[:2],
    "reversed": lambda x: x[::-1],
    "joined": lambda x: pd.concat([x, x.he.repack(imported("secret"))]),
    "filled": lambda x: x.where([True, False, True], 0),
    "offset": lambda x: x + 1,
    "negated": lambda x: -x,
    "tripled": lambda x: x * 3,
    "weighted": lambda x: x * [1, 2, 3],
    "two terms": lambda x: x + x[::-1].array,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_slots_that_are_not_the_rows_are_refused_until_repacked(secret, change):
    changed = change(pd.Series([1, 2, 3]).he.encrypt(secret))
    with pytest.raises(ValueError, match="repack"):
        serialize(changed)
    repacked = round_trip(changed.he.repack(secret), secret)
    assert repacked.tolist() == secret.decrypt(changed).tolist()


def test_other_refused_exports(secret, key):
    column = pd.Series([1, 2, 3], name="x").he.encrypt(secret)
    with pytest.raises(ValueError, match="column 'x' hold its values times 1/3"):
        serialize(column * 3)
    with pytest.raises(ValueError, match="has nulls"):
        serialize(pd.Series([1, None]).he.encrypt(secret))
    with pytest.raises(TypeError, match="import_key"):
        serialize(pd.Series([1]).he.encrypt(key))
    with pytest.raises(TypeError, match="not encrypted"):
        serialize(pd.Series([1]))
    with pytest.raises(TypeError, match="column by column"):
        serialize(column.to_frame())
    with pytest.raises(TypeError, match=r"he\.openfhe"):
        column * column


def test_wrong_arguments(secret, key):
    context, data = sample("context"), sample("ciphertext")
    with pytest.raises(ValueError, match="expected an OpenFHE context, but the data holds a key"):
        import_key(sample("public"), context)
    with pytest.raises(ValueError, match="holds a ciphertext"):
        import_key(context, data)
    with pytest.raises(TypeError, match="read_bytes"):
        import_key(FOLDER / "bgv-context.bin", sample("public"))
    with pytest.raises(he.WrongKeyError, match="another OpenFHE context"):
        import_key(context, sample("public", "ckks"))
    with pytest.raises(he.WrongKeyError, match="tag"):
        from_ciphertexts(sample("ciphertext", "ckks"), secret, rows=1)
    with pytest.raises(TypeError, match="import_key"):
        from_ciphertexts(data, key, rows=1)
    with pytest.raises(ValueError, match="rows must be at least 0"):
        from_ciphertexts(data, secret, rows=-1)
    with pytest.raises(ValueError, match="class version 7"):
        import_key(context[:9] + struct.pack("<I", 7) + context[13:], sample("public"))


READERS = {
    "context": lambda data, _: import_key(data, sample("public")),
    "public": lambda data, _: import_key(sample("context"), data),
    "secret": lambda data, _: import_key(sample("context"), data),
    "ciphertext": lambda data, key: from_ciphertexts(data, key, rows=3),
}


def framing(size):
    """The positions at each end of a sample, which hold all of its structure but one seam."""
    return [at for at in range(size) if at < 640 or at >= size - 80]


@pytest.mark.parametrize("kind", READERS)
def test_truncated_or_extended_bytes(secret, kind):
    data = sample(kind)
    for damaged in [data + b"\0", *(data[:end] for end in framing(len(data)))]:
        with pytest.raises(he.CorruptDataError):
            READERS[kind](damaged, secret)


def test_changed_framing_is_an_error_or_harmless(secret):
    data, refused = sample("ciphertext"), 0
    for at in framing(len(data)):
        damaged = bytearray(data)
        damaged[at] ^= 0x81
        try:
            values = secret.decrypt(READERS["ciphertext"](damaged, secret)).tolist()
        except (he.Error, ValueError):
            refused += 1
        else:
            assert values == VALUES["bgv"], at
    assert refused > 600


@pytest.mark.parametrize("scheme", VALUES)
def test_a_context_changed_in_its_key_too(scheme):
    """Such a change passes the comparison of the two, and reaches the checks on each setting."""
    context, key = sample("context", scheme), sample("secret", scheme)
    shift, refused = key.index(b"lbcrypto") - context.index(b"lbcrypto"), 0
    for at in range(len(context)):
        changed_context, changed_key = bytearray(context), bytearray(key)
        changed_context[at] ^= 0x81
        changed_key[at + shift] ^= 0x81
        try:
            secret = import_key(changed_context, changed_key)
            back = round_trip(pd.Series([1, -2]).he.encrypt(secret), secret)
        except (he.Error, ValueError):
            refused += 1
        else:
            assert back.tolist() == pytest.approx([1, -2], abs=1e-5), at
    assert refused > 250


@pytest.mark.parametrize("kind", ["public", "secret", "ciphertext"])
def test_a_residue_past_its_prime(secret, kind):
    data = sample(kind)
    with pytest.raises(he.CorruptDataError):
        READERS[kind](data[:4000] + b"\xff" * 16 + data[4016:], secret)
