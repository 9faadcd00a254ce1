"""The functions that encrypt inside MySQL and MariaDB."""

import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from functools import cache

import pymysql
import pytest

import hecache as he
from hecache import _core
from hecache.sql._engines.mysql.install import install, remove
from hecache.sql._storage.blobs import from_blob, join

CACHES = {
    "zero_pool": he.caches.ZeroPool,
    "rache": he.caches.Rache,
    "astreche": he.caches.AStreche,
    "fstreche": he.caches.FStreche,
    "silca": he.caches.Silca,
    "silcaz": he.caches.SilcaZ,
    "smuche": he.caches.Smuche,
}
SCHEMES = {
    "bgv": he.BGV(),
    "ckks": he.CKKS(),
    "zero_pool": he.BGV(),
    **{name: kind().scheme() for name, kind in CACHES.items() if name != "zero_pool"},
}
CASES = [*SCHEMES.items(), ("rache", he.CKKS()), ("rache", he.Paillier(bits=2048))]


@cache
def key_of(scheme):
    return scheme.keygen()


def as_bytes(key, passphrase=None):
    return bytes(_core.write_key(key._key, passphrase))


def decrypt(key, blob, exact=True):
    return key.decrypt(from_blob(blob), exact=exact)


@pytest.fixture(scope="module", autouse=True)
def encryption(server):
    install(server.url(), encryption=True)
    yield
    remove(server.url(), encryption_only=True)


@pytest.fixture
def ask(cursor):
    """The first column of a query. `ask(key=...)` sets @key."""

    def run(statement="DO 0", *parameters, key=None):
        if key is not None:
            cursor.execute("SET @key = %s", [as_bytes(key.public)])
        cursor.execute(statement, parameters or None)
        return [row[0] for row in cursor.fetchall()]

    run("DO he_clear_caches()")
    return run


@pytest.mark.parametrize(
    ("name", "scheme"), CASES, ids=[f"{n}-{type(s).__name__}" for n, s in CASES]
)
def test_results_are_stored_summed_and_decrypted(ask, name, scheme):
    key = key_of(scheme)
    prices = [Decimal("19.99"), Decimal("-0.50"), Decimal(0), Decimal("98765432109.87"), None]
    ask("CREATE TABLE clear (id INT, price DECIMAL(15, 2))", key=key)
    for row in enumerate(prices):
        ask("INSERT INTO clear VALUES (%s, %s)", *row)
    ask(f"CREATE TABLE t AS SELECT id, he_encrypt_{name}(@key, price) AS price FROM clear")

    blobs = ask("SELECT price FROM t ORDER BY id")
    assert [blob and decrypt(key, blob) for blob in blobs] == prices
    (total,) = ask(f"SELECT he_add(he_sum(price), he_encrypt_{name}(@key, -7)) FROM t")
    assert decrypt(key, total) == sum(prices[:-1]) - 7
    (real,) = ask(f"SELECT he_encrypt_{name}(@key, -1234.5678e0)")
    assert decrypt(key, real, exact=False) == pytest.approx(-1234.5678, abs=1e-6)


def test_the_edges_of_each_type(ask, key):
    texts = [0, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1, -(2**63), 2**63, 2**64 - 1, 10**64]
    texts += ["0.1e0", "-1e300", "5e-324", "0.000000000000000000000000000001"]
    ask(key=key)
    for text in texts:
        (blob,) = ask(f"SELECT he_encrypt_rache(@key, {text})")
        assert Fraction(decrypt(key, blob)) == Fraction(text)


@pytest.mark.parametrize("value", [0.0, 5e-324, 1e-30, 0.5, 2.0**31, -(2.0**31) - 1, 1.7e308])
def test_doubles_of_any_size_under_ckks(ask, value):
    key = key_of(he.CKKS())
    (blob,) = ask("SELECT he_encrypt_ckks(@key, %s)", value, key=key)
    expected = pytest.approx(value, rel=1e-9, abs=0 if value else 1e-9)
    assert decrypt(key, blob, exact=False) == expected


def test_a_decimal_shows_its_columns_scale_and_not_its_own(ask, key):
    ask(key=key)
    blobs = [
        ask("SELECT he_encrypt_bgv(@key, CAST(%s AS DECIMAL(9, 2)))", text)[0]
        for text in ("0", "19.5", "-3", "0.07")
    ]
    assert len(set(map(len, blobs))) == 1
    assert {join([blob]).values.denominator for blob in blobs} == {100}


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_has_the_defaults_and_the_appetite_of_its_class(ask, name):
    key = key_of(SCHEMES[name])
    with he.Encryptor(key.public, cache=CACHES[name](refill=False)) as encryptor:
        full = encryptor.fill().stats.available
        encryptor.encrypt(5)
        used = encryptor.stats.hits
    assert int(*ask("SELECT he_fill_cache(%s, @key)", name, key=key)) == full
    ask(f"DO he_encrypt_{name}(@key, 5)")
    assert int(*ask("SELECT he_fill_cache(%s, @key)", name)) == used > 0


def test_connections_share_a_pool_and_never_an_entry(ask, server, key):
    def six_zeros(_):
        rows = " UNION ".join(f"SELECT {n}" for n in range(6))
        query = f"SELECT he_encrypt_zero_pool(%s, 0) FROM ({rows}) AS six"
        return [blob for (blob,) in server.run(query, [as_bytes(key.public)])]

    assert int(*ask("SELECT he_fill_cache('zero_pool', @key, 40)", key=key)) == 40
    with ThreadPoolExecutor(8) as pool:
        blobs = [blob for some in pool.map(six_zeros, range(8)) for blob in some]
    assert len(set(blobs)) == 48
    assert {decrypt(key, blob) for blob in blobs} == {0}
    assert int(*ask("SELECT he_fill_cache('zero_pool', @key)")) == 40


def test_each_row_may_have_its_own_key_and_the_oldest_is_dropped(ask):
    keys = [he.keygen() for _ in range(20)]
    ask("CREATE TABLE owners (id INT PRIMARY KEY, public_key LONGBLOB)")
    for number, key in enumerate(keys):
        ask("INSERT INTO owners VALUES (%s, %s)", number, as_bytes(key.public))
    blobs = ask("SELECT he_encrypt_bgv(public_key, id) FROM owners ORDER BY id")
    assert [decrypt(*pair) for pair in zip(keys, blobs, strict=True)] == list(range(20))
    assert int(*ask("SELECT he_clear_caches()")) == 16


def test_bad_arguments_fail_the_statement(ask, key):
    public = as_bytes(key.public)
    with pytest.warns(he.InsecureSchemeWarning):
        symmetric = he.FAHE1().keygen()
    damaged = public[:999] + bytes([public[999] ^ 1]) + public[1000:]
    ask("CREATE TABLE t (value LONGBLOB)", key=key)
    for call, parameters, message in [
        ("he_encrypt_bgv(@key)", [], "wrong number of arguments"),
        ("he_encrypt_bgv(@unset, 1)", [], "key is NULL"),
        ("he_encrypt_bgv(1, @key)", [], "no blob"),
        ("he_encrypt_bgv(%s, 1)", [as_bytes(key)], "secret key"),
        ("he_encrypt_bgv(%s, NULL)", [damaged], "CorruptDataError"),
        ("he_encrypt_bgv(%s, 1)", [public[:-1]], "CorruptDataError"),
        ("he_encrypt_bgv(he_encrypt_bgv(@key, 1), 1)", [], "not a key"),
        ("he_encrypt_zero_pool(%s, 1)", [as_bytes(symmetric.public)], "does not run on FAHE1"),
        ("he_encrypt_silca(@key, 1)", [], r"he.caches.Silca\(\).scheme\(\)"),
        ("he_encrypt_smuche(@key, 1)", [], "too little room"),
        ("he_encrypt_bgv(@key, 'twelve')", [], "ValueError"),
        ("he_encrypt_bgv(@key, '1e999999999')", [], "he_encrypt_bgv"),
        ("he_fill_cache('bgv', @key)", [], "one of zero_pool, rache"),
        ("he_fill_cache('rache', @key, 0)", [], "from 1 to 65536"),
        ("he_fill_cache('rache', @key, 1.5)", [], "from 1 to 65536"),
        ("he_fill_cache('rache', @key, NULL)", [], "from 1 to 65536"),
        ("he_fill_cache('rache', @key, 65536)", [], "CapacityError"),
    ]:
        with pytest.raises(pymysql.MySQLError, match=message):
            ask(f"INSERT INTO t VALUES ('first'), ({call})", *parameters)
    assert ask("SELECT COUNT(*) FROM t") == [0]


def test_removal_leaves_no_cache_and_a_working_server(ask, server, key):
    def threads():
        return set(os.listdir(f"/proc/{server.pid}/task"))

    before = threads()
    ask("DO he_fill_cache('rache', @key, 4), he_encrypt_rache(@key, 1)", key=key)
    # MariaDB starts and ends threads of its own for InnoDB at any time.
    assert server.kind == "mariadb" or threads() <= before
    remove(server.url(), encryption_only=True)
    with pytest.raises(pymysql.MySQLError, match="does not exist"):
        ask("DO he_encrypt_rache(@key, 1)")
    install(server.url(), encryption=True)
    assert int(*ask("SELECT he_clear_caches()")) == 0
