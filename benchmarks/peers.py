"""The peers' own libraries, each on one thread and set up for its best speed.

Both exact peers run BFV at N = 8192 with a 47-bit plaintext modulus, which holds the column's total
in cents, and a ciphertext modulus of two 60-bit primes, the fewest that survive a mask and a sum.
"""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

# OpenFHE reads this as it loads.
os.environ["OMP_NUM_THREADS"] = "1"

SLOTS = 8192
# The largest prime of 47 bits that is 1 modulo 2 * SLOTS, as SEAL's PlainModulus.Batching picks.
_PLAIN_MODULUS = 140_737_488_273_409
PAILLIER_BITS = 3072


def load(module: str) -> Any:
    """Import a peer when it is first needed, so that each runs without the others."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        package = module.partition(".")[0]
        raise ImportError(f"{package} is not installed, or does not load on this Python") from error


@contextmanager
def _no_output() -> Iterator[None]:
    with open(os.dup(1), "wb") as original, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 1)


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
        openfhe = load("openfhe")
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
        self._seal = seal = load("tenseal.sealapi")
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
        block = self._seal.Ciphertext()
        self._encryptor.encrypt(self._encode(values), block)
        return block

    def for_products(self, block: Any) -> Any:
        # Products and their sum stay transformed, which saves an inverse transform for each.
        transformed = self._seal.Ciphertext()
        self._evaluator.transform_to_ntt(block, transformed)
        return transformed

    def multiply(self, block: Any, weights: list[int]) -> Any:
        plain, product = self._encode(weights), self._seal.Ciphertext()
        self._evaluator.transform_to_ntt_inplace(plain, self._level)
        self._evaluator.multiply_plain(block, plain, product)
        return product

    def add_to(self, total: Any, block: Any) -> None:
        self._evaluator.add_inplace(total, block)

    def decrypt(self, block: Any) -> list[int]:
        if block.is_ntt_form():
            self._evaluator.transform_from_ntt_inplace(block)
        plain = self._seal.Plaintext()
        self._decryptor.decrypt(block, plain)
        return list(self._encoder.decode_int64(plain))

    def _encode(self, values: list[int]) -> Any:
        plain = self._seal.Plaintext()
        self._encoder.encode(values, plain)
        return plain


class OpenFheCkks:
    """One value to a ciphertext at N = 4096, with a single prime."""

    name = "OpenFHE CKKS"

    def __init__(self) -> None:
        openfhe = load("openfhe")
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


class HeuPaillier:
    """One integer to a ciphertext."""

    name = "HEU ZPaillier"

    def __init__(self) -> None:
        # HEU logs a line to the standard output, in the middle of a table.
        with _no_output():
            heu = load("heu").phe
            kit = heu.setup(heu.SchemaType.ZPaillier, PAILLIER_BITS)
        self.encrypt, self.decrypt = kit.encryptor().encrypt_raw, kit.decryptor().decrypt_raw


class PhePaillier:
    """python-paillier, with one integer to a ciphertext."""

    name = "phe"

    def __init__(self) -> None:
        phe = load("phe")
        if not phe.util.HAVE_GMP:
            raise ImportError("gmpy2 is not installed, and phe is far slower without it")
        public, secret = phe.generate_paillier_keypair(n_length=PAILLIER_BITS)
        self.encrypt, self.decrypt = public.encrypt, secret.decrypt
