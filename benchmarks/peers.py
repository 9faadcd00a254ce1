"""The peers' own libraries, each on one thread and set up for its best speed.

Both exact peers run BFV at N = 8192 with a 47-bit plaintext modulus, which holds the column's total
in cents, and a ciphertext modulus of two 60-bit primes, the fewest that survive a mask and a sum.
"""

import os
from typing import Any, Protocol

# OpenFHE reads this as it loads.
os.environ["OMP_NUM_THREADS"] = "1"

import openfhe
from tenseal import sealapi as seal

SLOTS = 8192
_PLAIN_MODULUS = seal.PlainModulus.Batching(SLOTS, 47).value()


class ExactPeer(Protocol):
    """Slot-wise arithmetic on blocks of up to SLOTS integers. Both libraries take lists fastest."""

    name: str

    def encrypt(self, values: list[int]) -> Any: ...

    def for_products(self, block: Any) -> Any:
        """Return the block in the form that `multiply` takes."""

    def multiply(self, block: Any, weights: list[int]) -> Any: ...

    def add_to(self, total: Any, block: Any) -> None: ...

    def decrypt(self, block: Any) -> list[int]: ...


class OpenFheBfv:
    name = "OpenFHE BFV"

    def __init__(self) -> None:
        parameters = openfhe.CCParamsBFVRNS()
        parameters.SetRingDim(SLOTS)
        parameters.SetPlaintextModulus(_PLAIN_MODULUS)
        parameters.SetMultiplicativeDepth(0)
        self._context = openfhe.GenCryptoContext(parameters)
        self._context.Enable(openfhe.PKE)
        self._context.Enable(openfhe.LEVELEDSHE)
        self._keys = self._context.KeyGen()

    def encrypt(self, values: list[int]) -> Any:
        plain = self._context.MakePackedPlaintext(values)
        return self._context.Encrypt(self._keys.publicKey, plain)

    def for_products(self, block: Any) -> Any:
        return block

    def multiply(self, block: Any, weights: list[int]) -> Any:
        return self._context.EvalMult(block, self._context.MakePackedPlaintext(weights))

    def add_to(self, total: Any, block: Any) -> None:
        self._context.EvalAddInPlace(total, block)

    def decrypt(self, block: Any) -> list[int]:
        return list(self._context.Decrypt(self._keys.secretKey, block).GetPackedValue())


class TenSealBfv:
    """Goes through TenSEAL's SEAL interface, which is faster than its `bfv_vector`."""

    name = "TenSEAL BFV"

    def __init__(self) -> None:
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        parameters.set_poly_modulus_degree(SLOTS)
        parameters.set_plain_modulus(_PLAIN_MODULUS)
        # SEAL keeps the last prime for the key switching that a fold across slots needs.
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(SLOTS, [60, 60, 60]))
        context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        generator = seal.KeyGenerator(context)
        public_key = seal.PublicKey()
        generator.create_public_key(public_key)
        self._level = context.first_parms_id()
        self._encoder = seal.BatchEncoder(context)
        self._encryptor = seal.Encryptor(context, public_key)
        self._evaluator = seal.Evaluator(context)
        self._decryptor = seal.Decryptor(context, generator.secret_key())

    def encrypt(self, values: list[int]) -> Any:
        block = seal.Ciphertext()
        self._encryptor.encrypt(self._encode(values), block)
        return block

    def for_products(self, block: Any) -> Any:
        # Products and their sum stay transformed, which saves an inverse transform for each.
        transformed = seal.Ciphertext()
        self._evaluator.transform_to_ntt(block, transformed)
        return transformed

    def multiply(self, block: Any, weights: list[int]) -> Any:
        plain, product = self._encode(weights), seal.Ciphertext()
        self._evaluator.transform_to_ntt_inplace(plain, self._level)
        self._evaluator.multiply_plain(block, plain, product)
        return product

    def add_to(self, total: Any, block: Any) -> None:
        self._evaluator.add_inplace(total, block)

    def decrypt(self, block: Any) -> list[int]:
        if block.is_ntt_form():
            self._evaluator.transform_from_ntt_inplace(block)
        plain = seal.Plaintext()
        self._decryptor.decrypt(block, plain)
        return list(self._encoder.decode_int64(plain))

    def _encode(self, values: list[int]) -> Any:
        plain = seal.Plaintext()
        self._encoder.encode(values, plain)
        return plain


class OpenFheCkks:
    """One value to a ciphertext at N = 4096, with a single prime."""

    name = "OpenFHE CKKS"

    def __init__(self) -> None:
        parameters = openfhe.CCParamsCKKSRNS()
        parameters.SetRingDim(4096)
        parameters.SetMultiplicativeDepth(0)
        parameters.SetScalingModSize(35)
        parameters.SetFirstModSize(60)
        parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
        parameters.SetKeySwitchTechnique(openfhe.BV)
        self._context = openfhe.GenCryptoContext(parameters)
        self._context.Enable(openfhe.PKE)
        self._keys = self._context.KeyGen()

    def encrypt(self, value: float) -> Any:
        plain = self._context.MakeCKKSPackedPlaintext([value])
        return self._context.Encrypt(self._keys.publicKey, plain)

    def decrypt(self, ciphertext: Any) -> float:
        plain = self._context.Decrypt(self._keys.secretKey, ciphertext)
        return float(plain.GetRealPackedValue()[0])
