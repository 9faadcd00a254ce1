"""A reader of BGV's stored forms, written from docs/formats/index.md without hecache."""

import functools
import io
import json
import pickletools
import struct
from fractions import Fraction

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAGIC = b"\x89HECACHE"


def checksum(data):
    return AESGCM(bytes(32)).encrypt(bytes(12), b"", data)


def sealed(head, body):
    """An envelope with the first 28 bytes of `head`, and a true length and checksum."""
    data = bytes(head[:28]) + struct.pack("<Q", len(body)) + bytes(body)
    return data + checksum(data)


def resealed(data):
    """An envelope whose body was changed, with its length and its checksum put right."""
    return sealed(data, data[36:-16])


class Stream(io.BytesIO):
    def get(self, code):
        return struct.unpack("<" + code, self.read(struct.calcsize(code)))[0]

    def parameters(self):
        self.n = self.get("I")
        self.primes = [self.get("Q") for _ in range(self.get("B"))]
        self.t = self.get("Q")

    def polynomial(self, count):
        limbs = []
        for q in self.primes:
            bits = q.bit_length()
            data = self.read((count * bits + 7) // 8)
            words = (
                int.from_bytes(data[i * bits // 8 :][:9], "little") >> (i * bits % 8)
                for i in range(count)
            )
            limbs.append([word % 2**bits for word in words])
        return limbs

    def expansion(self):
        stream = Cipher(algorithms.AES(self.read(32)), modes.CTR(bytes(16))).encryptor()

        def word(q):
            return int.from_bytes(stream.update(bytes(8)), "little") % 2 ** q.bit_length()

        limbs = []
        for q in self.primes:
            limbs.append([word(q) for _ in range(self.n)])
            for i in range(self.n):
                while limbs[-1][i] >= q:
                    limbs[-1][i] = word(q)
        return limbs

    def mask(self, form):
        """A transformed c1."""
        if form < 2:
            return self.expansion() if form else self.polynomial(self.n)
        assert form == 2
        terms = [(self.expansion(), self.get("q")) for _ in range(self.get("B"))]
        return [
            [sum(limbs[k][i] * weight for limbs, weight in terms) % q for i in range(self.n)]
            for k, q in enumerate(self.primes)
        ]

    def kept_slots(self, count):
        dropped = count - self.get("H")
        if 16 * dropped <= count:
            return sorted(set(range(count)) - {self.get("H") for _ in range(dropped)})
        bitmap = int.from_bytes(self.read((count + 7) // 8), "little")
        return [i for i in range(count) if not bitmap >> i & 1]

    def entries(self, count, earlier):
        """A list, which joins the earlier ones of its kind unless it is one of them."""
        if (width := self.get("B")) == 255:
            return earlier[self.get("I")]
        step, base = self.get("B"), self.get("q")
        bits = int.from_bytes(self.read((count * width + 7) // 8), "little")
        rests = ((bits >> i * width) % 2**width for i in range(count))
        earlier.append([centred(base + step * i + rest, 2**64) for i, rest in enumerate(rests)])
        return earlier[-1]


def open_envelope(data, kind, versions=(1,)):
    magic, version, found, scheme, key_id, length = struct.unpack_from("<8sHBB16sQ", data)
    assert (magic, found, scheme, length) == (MAGIC, kind, 1, len(data) - 52)
    assert version in versions
    assert data[-16:] == checksum(data[:-16])
    return key_id, Stream(data[36:-16])


@functools.cache
def smallest_root(n, q):
    candidates = (pow(base, (q - 1) // (2 * n), q) for base in range(2, q))
    root = next(each for each in candidates if pow(each, n, q) == q - 1)
    return min(pow(root, k, q) for k in range(1, 2 * n, 2))


def fourier(values, root, q):
    """Entry j is the polynomial's value at root^j."""
    if len(values) == 1:
        return values
    even, odd = (fourier(values[k::2], root * root % q, q) for k in (0, 1))
    low, high, power = [], [], 1
    for a, b in zip(even, odd, strict=True):
        low.append((a + power * b) % q)
        high.append((a - power * b) % q)
        power = power * root % q
    return low + high


def bit_reversed(values):
    bits = len(values).bit_length() - 1
    return [values[int(f"{i:0{bits}b}"[::-1], 2)] for i in range(len(values))]


def transformed(coefficients, q):
    psi = smallest_root(len(coefficients), q)
    twisted = [c * pow(psi, i, q) for i, c in enumerate(coefficients)]
    return bit_reversed(fourier(twisted, psi * psi % q, q))


def first_coefficients(values, count, q):
    inverse = pow(smallest_root(len(values), q), -1, q)
    twisted = fourier(bit_reversed(values), inverse * inverse % q, q)[:count]
    return [c * pow(inverse, i, q) * pow(len(values), -1, q) % q for i, c in enumerate(twisted)]


def centred(value, modulus):
    return (value + modulus // 2) % modulus - modulus // 2


def read_secret(path):
    """The transformed secret, for each prime."""
    _, body = open_envelope(path.read_bytes(), 2)
    body.parameters()
    body.polynomial(body.n), body.polynomial(body.n)
    ternary = [body.get("b") for _ in range(body.n)]
    assert set(ternary) == {-1, 0, 1}
    assert not body.read()
    return [transformed(ternary, q) for q in body.primes]


def times_secret(body, c1, count, secret):
    return [
        first_coefficients([a * b for a, b in zip(limb, s, strict=True)], count, q)
        for q, limb, s in zip(body.primes, c1, secret, strict=True)
    ]


def decoded(body, bodies, products, slots, value_bound):
    """The value of each slot, by its number. `bodies` has an entry for each of `slots`."""
    phase, modulus = [0] * len(slots), 1
    for q, first, second in zip(body.primes, bodies, products, strict=True):
        inverse = pow(modulus, -1, q)
        for i, slot in enumerate(slots):
            phase[i] += (first[i] + second[slot] - phase[i]) * inverse % q * modulus
        modulus *= q
    values = [centred(centred(each, modulus), body.t) for each in phase]
    assert max(map(abs, values)) <= value_bound
    return dict(zip(slots, values, strict=True))


def read_part(body, count, secret):
    shift, value_bound, _, _, form = (body.get(code) for code in "HdddB")
    slots = body.kept_slots(count) if form & 4 else range(count)
    bodies = body.polynomial(len(slots))
    products = times_secret(body, body.mask(form & 3), count, secret)
    return shift, decoded(body, bodies, products, slots, value_bound)


def read_factored(body, secret):
    count = body.get("I")
    heads = [[body.get(code) for code in "Hddd"] for _ in range(body.get("H"))]
    table, lists = [], [[], [], [], []]
    for _ in range(body.get("I")):
        size, form = body.get("I"), body.get("B")
        if form != 3:
            table.append(times_secret(body, body.mask(form), size, secret))
            continue
        sums = [[0] * size for _ in body.primes]
        for _ in range(body.get("I")):
            source, rows = table[body.get("I")], body.get("I")
            columns = [body.entries(rows, earlier) for earlier in lists[:3]]
            for slot, target, weight in zip(*columns, strict=True):
                for total, limb in zip(sums, source, strict=True):
                    total[target] += weight * limb[slot]
        table.append(sums)
    parts = []
    for shift, value_bound, _, _ in heads:
        products, bodies = table[body.get("I")], body.polynomial(count)
        values = decoded(body, bodies, products, range(count), value_bound)
        for i, share in enumerate(body.entries(count, lists[3])):
            assert (
                abs(values[i])
                <= value_bound * struct.unpack("<f", struct.pack("<I", share << 16))[0]
            )
        parts.append((shift, values))
    return count, parts


def read_stores(body, secret):
    """For each store its blocks. A block is its count, and the shift and the slots of each part."""
    stores, blocks = [[] for _ in range(body.get("I"))], []
    body.parameters()
    for store in stores:
        for _ in range(body.get("Q")):
            if (count := body.get("I")) == 2**32 - 1:
                blocks.append(read_factored(body, secret))
            elif count:
                blocks.append(
                    (count, [read_part(body, count, secret) for _ in range(body.get("H"))])
                )
            store.append(blocks[-1 if count else body.get("Q")])
    assert not body.read()
    return stores


def numbers(block):
    count, parts = block
    return [sum(slots.get(i, 0) << shift for shift, slots in parts) for i in range(count)]


def everything_in(data, secret):
    """Each slot of each part of a column that has a body, and so can be decrypted at all."""
    _, body = open_envelope(data, 4, (1, 2))
    body.read(body.get("Q"))
    blocks = [block for store in read_stores(body, secret) for block in store]
    return [value for _, parts in blocks for _, slots in parts for value in slots.values()]


def decrypt_column(data, secret, versions=(1,)):
    _, body = open_envelope(data, 4, versions)
    arrays = Stream(body.read(body.get("Q")))
    stores = [
        [each for block in store for each in numbers(block)] for store in read_stores(body, secret)
    ]
    fields = json.loads(arrays.readline())
    rows = range(fields["rows"])

    def integers(field):
        if isinstance(field, str):
            return [int(field, 16) for _ in rows]
        code = {1: "b", 2: "h", 4: "i", 8: "q"}[field["width"]]
        planes = [[arrays.get(code) << 32 * k for _ in rows] for k in range(field["digits"])]
        return list(map(sum, zip(*planes, strict=True)))

    def linear(field):
        totals = [0 for _ in rows]
        for term in field["terms"]:
            store, slots = stores.pop(0), term["slots"]
            slots = integers(slots) if isinstance(slots, dict) else [slots + i for i in rows]
            for i, weight in enumerate(integers(term["weights"])):
                totals[i] += 0 if slots[i] == -1 else weight * store[slots[i]]
        offset, denominator = integers(field["offset"]), integers(field["denominator"])
        return [Fraction(totals[i] + offset[i], denominator[i]) for i in rows]

    values = linear(fields["values"])
    squares = linear(fields["squares"]) if "squares" in fields else None
    if "spread" in fields:
        counts, divisors, roots = map(integers, fields["spread"])
        assert not any(roots)
        values = [(squares[i] - values[i] ** 2 / counts[i]) / divisors[i] for i in rows]
    elif squares:
        assert squares == [value**2 for value in values]
    nulls = int.from_bytes(arrays.read((len(rows) + 7) // 8), "little") if "nulls" in fields else 0
    assert not arrays.read()
    assert not stores
    return [None if nulls >> i & 1 else values[i] for i in rows]


def unpickled(data):
    """The names in a pickle, and its envelope."""
    arguments = [each for _, each, _ in pickletools.genops(data)]
    names = [each for each in arguments if isinstance(each, str)]
    return names, next(each for each in arguments if isinstance(each, bytes))
