"""Our noise against OpenFHE's own, measured in NumPy from what OpenFHE serialises."""

import re

import numpy as np
import pandas as pd
import pytest

import hecache as he
from tests.support.optional import require_openfhe

openfhe = require_openfhe()

MODULUS = 65537
VARIANCE = 3.19**2


def last_prime(context):
    """FLEXIBLEAUTOEXT's is small enough for int64 products."""
    text = openfhe.Serialize(context, openfhe.JSON)
    return int(re.findall(r'"cm": \{[^}]*"v": (\d+)', text)[-1])


def last_towers(value, size, prime):
    """One for each element. A tower is its length and then its residues, in 64 bits each."""
    data, found, at = openfhe.Serialize(value, openfhe.BINARY), [], 0
    while 0 <= (at := data.find(size.to_bytes(8, "little"), at)) < len(data) - 8 * size - 8:
        words = np.frombuffer(data, dtype=np.uint64, count=size, offset=at + 8)
        if words.max() < prime:
            found.append(words.astype(np.int64))
            at += words.nbytes
        at += 1
    return found


def coefficients(residues, prime):
    """Centred. Entry i is the value at the smallest root to the power 2 * bit_reverse(i) + 1."""
    size = len(residues)
    root = next(each for each in range(2, prime) if pow(each, size, prime) == prime - 1)
    order, powers, inverse = (
        np.zeros(1, dtype=np.int64),
        np.ones(1, dtype=np.int64),
        pow(root, -1, prime),
    )
    while len(order) < size:
        powers = np.append(powers, powers * pow(inverse, len(powers), prime) % prime)
        order = np.append(2 * order, 2 * order + 1)
    blocks = residues.reshape(size, 1)
    while (half := len(blocks) // 2) > 0:
        even, odd = blocks[::2], blocks[1::2]
        twiddles = powers[order[half : 2 * half], None]
        blocks = np.hstack([even + odd, (even - odd) * twiddles]) % prime
    return (blocks[0] * pow(size, -1, prime) + prime // 2) % prime - prime // 2


class Party:
    def __init__(self, scheme):
        self.exact = scheme == "BGV"
        parameters = getattr(openfhe, f"CCParams{scheme}RNS")()
        if self.exact:
            parameters.SetPlaintextModulus(MODULUS)
        self.context = openfhe.GenCryptoContext(parameters)
        self.context.Enable(openfhe.PKE)
        self.pair = self.context.KeyGen()
        self.size = self.context.GetRingDimension()
        self.prime = last_prime(self.context)
        [self.secret] = last_towers(self.pair.secretKey, self.size, self.prime)

    def noise(self, zero):
        prime = self.prime
        c0, c1 = last_towers(zero, self.size, prime)
        phase = (c0 + c1 * self.secret) % prime
        return coefficients(phase * pow(MODULUS if self.exact else 1, -1, prime) % prime, prime)

    def variance(self, zeros):
        return np.mean([np.mean(self.noise(each) ** 2) for each in zeros])

    def ours(self, encrypter, count):
        zeros = pd.Series(np.zeros(count, dtype=int if self.exact else float))
        encrypted = zeros.he.encrypt(encrypter, packed=False)
        return he.openfhe.to_ciphertexts(encrypted, self.context, packed=False)

    def theirs(self, key, count):
        own = self.context
        zero = own.MakePackedPlaintext([0]) if self.exact else own.MakeCKKSPackedPlaintext([0.0])
        return [own.Encrypt(key, zero) for _ in range(count)]


@pytest.fixture(scope="module", params=["BGV", "CKKS"])
def party(request):
    return Party(request.param)


def test_secret_key_noise(party):
    # Over 2^20 samples a variance strays by 0.14%, so the binomial's 3.2% would fail.
    count = 2**20 // party.size
    key = he.openfhe.import_key(party.context, party.pair.secretKey)
    ours = party.variance(party.ours(key, count))
    assert ours == pytest.approx(VARIANCE, rel=0.01)
    assert ours == pytest.approx(
        party.variance(party.theirs(party.pair.secretKey, count)), rel=0.014
    )


def test_public_key_noise(party):
    # The noise is e*u + e0 + s*e1, whose variance strays by 0.3% over 2^19 coefficients.
    count = 2**19 // party.size
    key = he.openfhe.import_key(party.context, party.pair.publicKey)
    theirs = party.variance(party.theirs(party.pair.publicKey, count))
    assert theirs == pytest.approx(VARIANCE * party.size * 4 / 3, rel=0.06)
    assert party.variance(party.ours(key, count)) == pytest.approx(theirs, rel=0.025)

    derived = he.openfhe.import_key(party.context, party.pair.secretKey).public
    with he.Encryptor(derived, cache=he.caches.ZeroPool(capacity=count, refill=False)) as pool:
        pool.fill()
        assert party.variance(party.ours(pool, count)) == pytest.approx(theirs, rel=0.06)
