"""The ciphers of hidden columns and tokens: against pyca/cryptography, and under every scheme."""

import os
import random
import struct
import warnings

import numpy as np
import pytest

import hecache as he
from hecache import _core
from hecache._column import hidden, tokens
from hecache._column.strings import Strings
from tests.support import label_specification as specification
from tests.support.label_columns import (
    hide,
    key_file,
    notes_and_values,
    reveal,
    to_bytes,
    tokenize,
)
from tests.support.optional import require_openfhe
from tests.support.paths import FROZEN
from tests.support.specification import resealed

VALUES = [b"ops", None, b"", b"ops", b"\x80\0", bytes(40)]
BOTH = pytest.mark.parametrize("encrypt", [hide, tokenize])
ALTERED = "a hidden value or its key record was altered"


def imported(scheme, kind="secret"):
    files = (FROZEN / "openfhe-1.6" / f"{scheme}-{name}.bin" for name in ("context", kind))
    return he.openfhe.import_key(*(file.read_bytes() for file in files))


KEYS = {
    "bgv": he.keygen,
    "narrow bgv": lambda: he.SecretKey(_core.Bgv(2048, (53,), 2**12).keygen()),
    "ckks": lambda: he.load_key(FROZEN / "v1/ckks/secret.key"),
    "paillier": lambda: he.load_key(FROZEN / "v1/paillier/secret.key"),
    "openfhe bgv": lambda: imported("bgv"),
    "openfhe ckks": lambda: imported("ckks"),
}


@pytest.fixture(scope="module", params=KEYS)
def any_key(request):
    """A secret key of each scheme that has public keys."""
    return KEYS[request.param]()


@pytest.fixture(scope="module")
def fahe_key():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", he.InsecureSchemeWarning)
        return he.load_key(FROZEN / "v1/fahe/fahe2-secret.key")


def with_record(column, record):
    _, which, rows = hidden.split(column)
    return hidden.join([record], which, rows, column.type)


def record_of(column):
    return hidden.split(column)[0][0]


def test_pyca_decrypts_values_of_every_size(key):
    # The ciphers work 512 bytes at a time, and a thread takes about 1 MiB of rows.
    sizes = [*range(300), 495, 511, 512, 513, 1023, 1024, 5000, 2**20 + 1, 3, 2**19, 2**19, 7]
    values = [random.Random(size).randbytes(size) for size in sizes] + [None]
    file, type = key_file(key), "bytes[object]"
    rows, labels = hide(values, key), tokenize(values, key, domain="région")
    assert specification.read_hidden(to_bytes(rows), file) == (type, [b"N"], values)
    assert specification.read_tokens(to_bytes(labels), file) == (type, "région", [b"N"], values)
    assert notes_and_values(rows, key) == notes_and_values(labels, key) == ([b"N"], values)


def check_secret_key(key):
    assert specification.read_hidden(to_bytes(hide(VALUES, key)), key_file(key))[-1] == VALUES
    assert specification.read_tokens(to_bytes(tokenize(VALUES, key)), key_file(key))[-1] == VALUES


def test_every_scheme(any_key):
    check_secret_key(any_key)
    for under in (any_key, any_key.public):
        column = hidden.from_bytes(to_bytes(hide(VALUES, under)))
        assert notes_and_values(column, any_key) == ([b"N"], VALUES)


def test_fahe_needs_its_secret_key(fahe_key):
    check_secret_key(fahe_key)
    with pytest.raises(ValueError, match="encrypt with the secret key"):
        hide(VALUES, he.PublicKey(fahe_key._key.public_key))


def test_a_public_key_too_narrow_for_a_byte_is_refused():
    key = he.SecretKey(_core.Bgv(1024, (26,), 3).keygen())
    with pytest.raises(ValueError, match="hide them with the secret key"):
        hide(VALUES, key.public)
    assert reveal(hide(VALUES, key), key) == VALUES


@pytest.mark.parametrize("scheme", ["bgv", "ckks"])
def test_each_import_of_a_key_from_openfhe_is_the_same_key(scheme):
    first, second = imported(scheme), imported(scheme)
    assert key_file(first) != key_file(second)
    assert to_bytes(tokenize(VALUES, first)) == to_bytes(tokenize(VALUES, second))
    for under in (first, first.public, imported(scheme, "public")):
        assert reveal(hide(VALUES, under), second) == VALUES


def test_a_key_that_cannot_be_saved_is_refused():
    require_openfhe()
    key = he.openfhe.BGV().keygen()
    for encrypt, under in ((hide, key), (hide, key.public), (tokenize, key)):
        with pytest.raises(ValueError, match="cannot hide or tokenize"):
            encrypt(VALUES, under)


@pytest.mark.parametrize("public", [False, True])
def test_no_key_stream_is_used_twice(key, public):
    columns = [hide([b"N"] * 50, key.public if public else key) for _ in range(3)]
    rows = [row for column in columns for row in hidden.split(column)[2].tolist()]
    texts = [each[4:-16] for each in rows] + [record_of(column)[-64:-32] for column in columns]
    assert len(set(texts)) == 153


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("public", [False, True])
def test_a_forked_child_gets_another_data_key(key, public):
    def row():
        return hidden.split(hide([b"ops"], key.public if public else key))[2].tolist()[0]

    row()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, row())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        theirs = pipe.read()
    os.waitpid(child, 0)
    assert len(theirs) == 52 and theirs != row()


def test_tokens_depend_on_the_value_the_domain_and_the_key(key):
    made = [tokenize([b"N"], key), tokenize([b"n"], key), tokenize([b"N"], key, domain="Dept")]
    made.append(tokenize([b"N"], he.keygen()))
    assert len({*(column.tokens.tolist()[0] for column in made), made[0].notes[0]}) == 5


def test_stored_tokens_do_not_show_the_order_of_the_values(key):
    values = [bytes([i]) for i in range(100)]
    backwards = tokenize(values[::-1], key).select(slice(None, None, -1))
    assert to_bytes(backwards) == to_bytes(tokenize(values, key))


@BOTH
def test_a_wrong_key(key, encrypt):
    other, column = he.keygen(), encrypt(VALUES, key)
    with pytest.raises(he.WrongKeyError, match=f"{key.id:.8}, not {other.id:.8}"):
        reveal(column, other)
    with pytest.raises(he.WrongKeyError):
        column.followed_by([encrypt(VALUES, other)])


def test_a_key_id_cannot_be_changed(key):
    other = he.keygen()
    for under in (key, key.public):
        column = hide(VALUES, under)
        record = resealed(record_of(column).replace(*map(bytes.fromhex, (key.id, other.id))))
        with pytest.raises(he.CorruptDataError, match=ALTERED):
            reveal(with_record(column, record), other)


def flips(data, places):
    return (data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in places)


def test_every_byte_of_a_row_is_authenticated(key):
    records, which, rows = hidden.split(hide([b"ops"], key))
    (row,), (foreign,) = rows.tolist(), hidden.split(hide([b"ops"], key))[2].tolist()
    for changed in [*flips(row, range(52)), row + bytes(16), foreign, records[0][-68:-16]]:
        with pytest.raises(he.CorruptDataError, match=ALTERED):
            reveal(hidden.join(records, which, Strings.of([changed]), "str"), key)


def test_every_byte_of_a_token_is_authenticated(key):
    column = tokenize([b"ops"], key)
    (token,), (foreign,) = column.tokens.tolist(), tokenize([b"ops"], key, b"", "x").tokens.tolist()
    for changed in [*flips(token, range(48)), token[:-1], token[:16], b"", foreign, *column.notes]:
        altered = tokens.join(Strings.of([changed]), np.array([0]), "str", "dept", key.id)
        with pytest.raises(he.CorruptDataError, match="a token"):
            reveal(altered, key)


def test_every_byte_of_a_key_record_is_authenticated(key):
    column = hide(VALUES, key)
    record = record_of(column)
    for changed in flips(record, [*range(28), *range(36, len(record) - 16)]):
        with pytest.raises(he.Error):
            reveal(with_record(column, resealed(changed)), key)


def test_how_a_wrapped_key_fails_does_not_depend_on_what_it_decrypts_to(any_key):
    column = hide(VALUES, any_key.public)
    record = record_of(column)
    # The stated bound on the value, which only the plaintext can contradict; then the ciphertext.
    lowered = record[:53] + struct.pack("<d", 1) + record[61:]
    for changed in [lowered, *flips(record, [128, 200, len(record) - 104])]:
        with pytest.raises(he.CorruptDataError, match=ALTERED):
            reveal(with_record(column, resealed(changed)), any_key)


@pytest.mark.once
def test_bgv_opens_only_the_one_ciphertext_of_a_secret(key):
    """Otherwise its writer could learn the secret key from which ciphertexts open."""
    secret, file = bytes(range(100, 132)), key_file(key)
    column = hide([None], key.public)

    def opened(origin):
        gcm = specification.data_cipher(secret, origin)
        note = bytes(4) + gcm.encrypt(bytes(11) + b"\1", specification.padded(b"mine"), None)
        body = b"".join(struct.pack("<Q", len(field)) + field for field in (origin, note))
        record = resealed(hidden._parts(column)[0][0][:36] + body + bytes(16))
        return notes_and_values(with_record(column, record), key)[0]

    origin = specification.bgv_origin(secret, file)
    assert opened(origin) == [b"mine"]

    # One more t in the first coefficient of c0 changes the noise, and not the value.
    noisier = bytearray(origin)
    for at, q in zip((34, 84), key._key.scheme.primes, strict=True):
        word = int.from_bytes(origin[at : at + 7], "little")
        noisier[at : at + 7] = (word >> 50 << 50 | (word % 2**50 + 2**62) % q).to_bytes(7, "little")
    assert specification.bgv_secret(noisier, file) == secret
    with pytest.raises(he.CorruptDataError, match=ALTERED):
        opened(bytes(noisier))


def test_a_value_of_a_gibibyte_is_refused(key):
    huge = Strings(np.zeros(2**30, np.uint8), np.array([0, 2**30]))
    with pytest.raises(he.CapacityError, match="1 GiB"):
        _core.hide_strings(key._key, huge.arrays(), None, b"", None)
