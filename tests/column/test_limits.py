"""Data past a stated limit is refused at once, and so is data that no writer makes."""

import pickle
import struct

import pytest

import hecache as he
from hecache import _core
from tests.support.paths import FROZEN
from tests.support.processes import run_python

PUBLIC, SECRET, LOCKED, COLUMN, NUMBERS, WEIGHTS = range(1, 7)
BGV, CKKS, PAILLIER, FAHE, OPENFHE_BGV = range(1, 6)


def sealed(kind, scheme, body):
    data = b"\x89HECACHE" + struct.pack("<HBB16xQ", 1, kind, scheme, len(body)) + body
    return data + _core.checksum(data)


def ring(size, limbs, bits=60):
    """Of real primes, so that only the shape can be wrong."""
    candidates = range(2**bits - 2**17 + 1, 0, -(2**17))
    primes = (q for q in candidates if pow(3, q - 1, q) == 1)
    return struct.pack(f"<IB{limbs}Q", size, limbs, *(next(primes) for _ in range(limbs)))


def bgv(size=2048, limbs=1, bits=53):
    return ring(size, limbs, bits) + struct.pack("<Q", 2**33)


def block(parts, count=1, residues=bytes(7)):
    """Of ciphertexts whose masks are seeds."""
    part = struct.pack("<H3dB", 0, 1, 1, 0, 1) + residues + bytes(32)
    return struct.pack("<IH", count, parts) + part * parts


def column(blocks, parameters=None, stores=1, count=1):
    body = struct.pack("<QI", 0, stores) + (parameters or bgv()) + struct.pack("<Q", count)
    return sealed(COLUMN, BGV, body + blocks)


def numbers(blocks, parameters=None, terms=None):
    one, zero = b"\1\0\2", b"\1\0\0"
    scale = struct.pack("<BI", 0, 1) + one + zero + struct.pack("<H", terms or len(blocks))
    body = (parameters or bgv()) + scale + b"".join(one + each for each in blocks)
    return sealed(NUMBERS, BGV, body)


def locked(cost):
    return sealed(LOCKED, BGV, bytes([cost]) + bytes(200))


def fahe(lambda_=128, message_bits=64, alpha=33):
    return sealed(SECRET, FAHE, struct.pack("<BB3HI", 1, 0, lambda_, message_bits, alpha, 0))


def imported(slots=2048, tag=b"tag"):
    settings = struct.pack("<BQIQ", 0, 40961, slots, len(tag))
    return sealed(PUBLIC, OPENFHE_BGV, ring(2048, 1, 50) + settings + tag + bytes(8 + 2 * 12800))


def openfhe_key(old, new):
    """A context and a key, where the first such field of the key is changed."""
    context, key = (
        (FROZEN / f"openfhe-1.6/bgv-{n}.bin").read_bytes() for n in ("context", "public")
    )
    assert old in key
    return context, key.replace(old, new, 1)


def past_the_limits():
    largest = bgv(32768, 14, 60)
    wide = {"residues": bytes(14 * 8)}
    huge = struct.pack("<Q", 2**40)
    keys = {
        "ring size": (sealed(PUBLIC, BGV, bgv(65536)), "1024 to 32768"),
        "huge ring": (sealed(PUBLIC, CKKS, bgv(2**31)), "1024 to 32768"),
        "limbs": (sealed(PUBLIC, BGV, bgv(32768, 33)), "1 to 32 primes"),
        "modulus": (sealed(PUBLIC, BGV, bgv(32768, 32)), "128-bit security"),
        "Paillier's n": (sealed(PUBLIC, PAILLIER, struct.pack("<HB", 8193, 1)), "8192 bits"),
        "Paillier's s": (sealed(PUBLIC, PAILLIER, struct.pack("<HB", 8192, 17)), "1 to 16"),
        "FAHE's lambda": (fahe(lambda_=513), "to 512"),
        "FAHE's message": (fahe(message_bits=129), "to 128"),
        "FAHE's alpha": (fahe(alpha=65), "to 64"),
        "scrypt": (locked(21), "cost of scrypt"),
        "key tag": (imported(tag=b"a" * 257), "key tag is too long"),
        "envelope": (locked(20)[:28] + huge + bytes(99), "truncated"),
    }
    columns = {
        "layout": (sealed(COLUMN, 0, huge), "past the end"),
        "stores": (column(bytes(2**23), stores=2**32 - 1, count=0), "past the end"),
        "blocks": (column(block(0) * 2**20, count=2**60), "too many blocks"),
        "parts": (column(block(4097)), "too many parts"),
        "values": (column(block(1, count=2049)), "impossible number of values"),
        "seeds": (column(block(293, **wide), largest), "more than 1 GiB"),
    }
    blobs = {
        "terms": (numbers([], terms=257), "too many terms"),
        "clear integer": (sealed(NUMBERS, 0, struct.pack("<BIH", 0, 1, 514)), "impossible length"),
        "seeds in a blob": (numbers([block(37, **wide)] * 2, largest), "more than 256 MiB"),
    }
    name = b"lbcrypto::CryptoParametersBGVRNS"
    limb = b"\x40\x01" + bytes(4)
    archives = {
        "class name": (openfhe_key(struct.pack("<Q", 32) + name, huge + name), "is impossible"),
        "residues": (openfhe_key(limb + struct.pack("<Q", 2048), limb + huge), "another size"),
    }
    return {"key": keys, "column": columns, "blob": blobs, "openfhe": archives}


# The cap is on address space. The peak of memory in use shows what the cap would let through.
REFUSE_UNDER_A_CAP = """
    import pickle, resource, sys
    from pathlib import Path
    import hecache as he
    import hecache.openfhe, hecache.sql
    from hecache import _core

    def kib(field):
        return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

    readers = {
        "key": lambda data: _core.read_key(data, b"passphrase"),
        "column": _core.read_column,
        "blob": he.sql.from_blob,
        "openfhe": lambda pair: _core.openfhe_read_key(*pair),
        "pool": lambda capacity: he.Encryptor(key, cache=he.caches.ZeroPool(capacity)),
    }
    key = he.keygen()
    cases = pickle.loads(Path(sys.argv[1]).read_bytes())
    cases["pool"] = {"pool": (2**40, "")}
    resource.setrlimit(resource.RLIMIT_AS, ((kib("VmSize") + 96 * 1024) * 1024,) * 2)
    outcomes = {}
    for reader, group in cases.items():
        for name, (data, _) in group.items():
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt, kib("VmRSS")
            try:
                outcome = readers[reader](data)
            except he.Error as error:
                outcome = error
            faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before[0]
            outcomes[name] = repr(outcome), max(4 * faults, kib("VmRSS") - before[1])
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcomes))
"""


def test_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    cases, path = past_the_limits(), tmp_path / "cases"
    path.write_bytes(pickle.dumps(cases))
    run_python(REFUSE_UNDER_A_CAP, path)
    outcomes = pickle.loads(path.read_bytes())
    assert outcomes["pool"][0].startswith("CapacityError('a pool of")
    for group in cases.values():
        for name, (_, message) in group.items():
            outcome, kib = outcomes[name]
            assert outcome.startswith("CorruptDataError"), (name, outcome)
            assert message in outcome, name
            # Those of the seeds are on a valid ring, whose tables are built.
            assert kib < (48 if "seeds" in name else 2) * 1024, name


def test_seeds_are_read_and_written_up_to_the_limits():
    largest, residues = bgv(32768, 14, 60), bytes(14 * 8)
    _, (store,) = _core.read_column(column(block(292, residues=residues), largest))
    assert store.summarize().ciphertexts == 292
    blob = numbers([block(73, residues=residues)], largest)
    assert isinstance(he.sql.from_blob(blob), he.EncryptedNumber)
    with pytest.raises(he.CapacityError, match="more than 256 MiB"):
        _core.sql_add(blob, _core.sql_multiply(blob, 2))


@pytest.mark.parametrize("bit", [5, 6, 7])
def test_padding_after_residues_must_be_zero(bit):
    assert len(_core.read_column(column(block(1, residues=bytes(6) + b"\x0f")))[1]) == 1
    with pytest.raises(he.CorruptDataError, match="padding"):
        _core.read_column(column(block(1, residues=bytes(6) + bytes([1 << bit]))))


@pytest.mark.parametrize(
    ("fields", "message"),
    [({}, "its id"), ({"slots": 0}, "no slots"), ({"tag": b"\xff"}, "not printable")],
)
def test_parameters_of_an_imported_key(fields, message):
    with pytest.raises(he.CorruptDataError, match=message):
        _core.read_key(imported(**fields), None)


@pytest.mark.parametrize("cost", [1, 2])
def test_the_least_costs_of_scrypt_are_tried(cost):
    with pytest.raises(he.WrongKeyError, match="passphrase is wrong"):
        _core.read_key(locked(cost), b"passphrase")


@pytest.mark.parametrize(("bias", "carries", "terms"), [(8, 0, 2), (7, 2, 2), (7, 0, 0.5)])
def test_a_fahe_ciphertext_must_be_within_its_own_bounds(bias, carries, terms):
    """Or a sum of it would be written, and then not be read."""
    parameters = (FROZEN / "v1/fahe/fahe2-public.key").read_bytes()[36:48]
    alpha, gamma = struct.unpack("<HI", parameters[6:])

    def read(bias, carries, terms):
        number = (carries << gamma).to_bytes((gamma + alpha + 63) // 64 * 8, "little")
        part = struct.pack("<QIHH3dBQ", 1, 1, 1, 0, 7, terms, 0, 0, bias) + number
        return _core.read_column(sealed(COLUMN, FAHE, struct.pack("<QI", 0, 1) + parameters + part))

    assert len(read(7, 1, 2)[1]) == 1
    with pytest.raises(he.CorruptDataError, match="its own bounds"):
        read(bias, carries, terms)
