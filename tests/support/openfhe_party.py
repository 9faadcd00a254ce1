"""A key pair of OpenFHE's wheel, imported. Without the wheel, whatever imports this is skipped."""

import numpy as np
import pandas as pd

from hecache.openfhe import from_ciphertexts, import_key, to_ciphertexts
from tests.support.optional import require_openfhe

openfhe = require_openfhe()

MODULUS = 65537


def make_context(scheme, *features, **settings):
    parameters = getattr(openfhe, f"CCParams{scheme}RNS")()
    if scheme != "CKKS":
        parameters.SetPlaintextModulus(MODULUS)
    for name, value in settings.items():
        getattr(parameters, f"Set{name}")(value)
    context = openfhe.GenCryptoContext(parameters)
    for feature in (openfhe.PKE, openfhe.KEYSWITCH, openfhe.LEVELEDSHE, *features):
        context.Enable(feature)
    return context


class Party:
    """A key pair, on both sides."""

    def __init__(self, scheme, *features, **settings):
        self.exact = scheme == "BGV"
        self.context = make_context(scheme, *features, **settings)
        self.pair = self.context.KeyGen()
        self.public = import_key(self.context, self.pair.publicKey)
        self.secret = import_key(self.context, self.pair.secretKey)
        self.slots = self.context.GetBatchSize()
        self.random = np.random.default_rng(5)

    def values(self, size, largest=100):
        if self.exact:
            return self.random.integers(-largest, largest + 1, size)
        return self.random.uniform(-1, 1, size)

    def ours(self, values, key=None):
        return to_ciphertexts(pd.Series(values).he.encrypt(key or self.public), self.context)

    def theirs(self, values):
        own = self.context
        encode = own.MakePackedPlaintext if self.exact else own.MakeCKKSPackedPlaintext
        return own.Encrypt(self.pair.publicKey, encode(list(values)))

    def check(self, ciphertext, expected):
        """Both libraries decrypt it to these values."""
        plain = self.context.Decrypt(self.pair.secretKey, ciphertext)
        theirs = plain.GetPackedValue() if self.exact else plain.GetRealPackedValue()
        column = from_ciphertexts(ciphertext, self.public, rows=len(expected))
        for found in (theirs[: len(expected)], column.he.decrypt(self.secret)):
            np.testing.assert_allclose(found, expected, rtol=0, atol=0 if self.exact else 1e-6)
