"""The peers that have a Python interface, each on one thread. `native.py` drives Lattigo.

The exact peers run BGV at N = 4096, which keeps ciphertexts transformed. Their moduli are sized for
TPC-H's prices, so a total comes in parts, which are decrypted and added in the clear.
"""

import importlib
import os
import struct
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hecache.reproduce._harness.tpch import Integers

# OpenFHE and HEU read these as they load.
os.environ["OMP_NUM_THREADS"] = os.environ["YACL_NUM_THREADS"] = "1"

Mask = NDArray[np.bool_]

RING_SIZE = 4096
# No price of TPC-H is higher.
_MOST_CENTS = 10_500_000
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
    """Exact sums over blocks of up to RING_SIZE prices in cents."""

    name: str
    # The most products that can be added into one ciphertext and still decrypt exactly.
    blocks_per_sum: int

    def encrypt(self, values: Integers) -> Any: ...

    def decrypt(self, block: Any) -> Integers: ...

    def select(self, block: Any, mask: Mask) -> Any:
        """Multiply a block by a mask that chooses at least one row."""

    def add_to(self, total: Any, product: Any) -> None: ...

    def decrypt_total(self, total: Any) -> int:
        """Return the total of the rows chosen in a sum of products."""


class OpenFheBgv:
    """Values in slots, under two primes of 53 bits.

    OpenFHE packs coefficients only under a plaintext modulus of up to 32 bits, and one block's
    total needs 36. Its BFV multiplies as fast as its BGV, but encrypts more slowly.
    """

    name = "OpenFHE"
    # The largest prime of 30 bits that is 1 modulo 2 * RING_SIZE, as slots require.
    _PLAIN_MODULUS = 1_073_692_673
    blocks_per_sum = _PLAIN_MODULUS // _MOST_CENTS

    def __init__(self) -> None:
        openfhe = load("openfhe")
        parameters = openfhe.CCParamsBGVRNS()
        parameters.SetRingDim(RING_SIZE)
        parameters.SetPlaintextModulus(self._PLAIN_MODULUS)
        # A mask in slots has large coefficients, so one prime cannot hold a product's noise.
        parameters.SetMultiplicativeDepth(1)
        parameters.SetFirstModSize(53)
        parameters.SetScalingModSize(53)
        parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
        parameters.SetKeySwitchTechnique(openfhe.BV)
        self._context = openfhe.GenCryptoContext(parameters)
        self._context.Enable(openfhe.PKE)
        self._context.Enable(openfhe.LEVELEDSHE)
        self._keys = self._context.KeyGen()

    def encrypt(self, values: Integers) -> Any:
        plain = self._context.MakePackedPlaintext(values)
        return self._context.Encrypt(self._keys.publicKey, plain)

    def decrypt(self, block: Any) -> Integers:
        slots: Integers = self._context.Decrypt(self._keys.secretKey, block).GetPackedValueArray()
        return slots % self._PLAIN_MODULUS

    def select(self, block: Any, mask: Mask) -> Any:
        plain = self._context.MakePackedPlaintext(mask.astype(np.int64))
        return self._context.EvalMult(block, plain)

    def add_to(self, total: Any, product: Any) -> None:
        self._context.EvalAddInPlace(total, product)

    def decrypt_total(self, total: Any) -> int:
        # Adding the slots in the clear is cheaper than rotating the ciphertext.
        return int(self.decrypt(total).sum())


class TenSealBgv:
    """SEAL through TenSEAL's `sealapi`, with values as coefficients, under one prime of 60 bits."""

    name = "TenSEAL"
    blocks_per_sum = 16

    def __init__(self) -> None:
        self._seal = seal = load("tenseal.sealapi")
        # TenSEAL's SEAL has BGV, but the binding gives that member of the enumeration no name.
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE(3))
        parameters.set_poly_modulus_degree(RING_SIZE)
        parameters.set_plain_modulus(self.blocks_per_sum * RING_SIZE * _MOST_CENTS + 1)
        parameters.set_coeff_modulus(seal.CoeffModulus.Create(RING_SIZE, [60]))
        self._context = context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        generator = seal.KeyGenerator(context)
        public_key = seal.PublicKey()
        generator.create_public_key(public_key)
        self._level = context.first_parms_id()
        self._encryptor = seal.Encryptor(context, public_key)
        self._evaluator = seal.Evaluator(context)
        self._decryptor = seal.Decryptor(context, generator.secret_key())

        # The binding takes coefficients only as hexadecimal text or from a file. A file in memory
        # is the faster, so `_encode` rewrites the coefficients of a serialised plaintext there.
        descriptor = os.memfd_create("plaintext")
        weakref.finalize(self, os.close, descriptor)
        self._path = f"/proc/self/fd/{descriptor}"
        seal.Plaintext().save(self._path)
        magic_and_version = os.pread(descriptor, 5, 0)

        def uncompressed(body: bytes) -> bytes:
            return struct.pack("<5s3xQ", magic_and_version, 16 + len(body)) + body

        array = uncompressed(struct.pack("<Q", RING_SIZE) + bytes(8 * RING_SIZE))
        # An untransformed plaintext has a level of zeros, then its length and a scale of 1.
        size = os.pwrite(descriptor, uncompressed(struct.pack("<32xQd", RING_SIZE, 1) + array), 0)
        self._coefficients = np.asarray(
            np.memmap(self._path, np.int64, "r+", size - 8 * RING_SIZE, RING_SIZE)
        )

    def encrypt(self, values: Integers) -> Any:
        block = self._seal.Ciphertext()
        self._encryptor.encrypt(self._encode(values, self._coefficients), block)
        return block

    def decrypt(self, block: Any) -> Integers:
        return np.fromiter(map(self._decrypt(block).data, range(RING_SIZE)), np.int64)

    def select(self, block: Any, mask: Mask) -> Any:
        # The mask w, reversed, is X^(N-1) w(1/X), so the product's last coefficient is the total.
        plain, product = self._encode(mask, self._coefficients[::-1]), self._seal.Ciphertext()
        self._evaluator.transform_to_ntt_inplace(plain, self._level)
        self._evaluator.multiply_plain(block, plain, product)
        return product

    def add_to(self, total: Any, product: Any) -> None:
        self._evaluator.add_inplace(total, product)

    def decrypt_total(self, total: Any) -> int:
        return int(self._decrypt(total)[RING_SIZE - 1])

    def _encode(self, values: Integers | Mask, destination: Integers) -> Any:
        destination[: len(values)] = values
        destination[len(values) :] = 0
        plain = self._seal.Plaintext()
        plain.load(self._context, self._path)
        return plain

    def _decrypt(self, block: Any) -> Any:
        plain = self._seal.Plaintext()
        self._decryptor.decrypt(block, plain)
        # SEAL drops leading zeros.
        plain.resize(RING_SIZE)
        return plain


EXACT = (TenSealBgv, OpenFheBgv)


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


class HeuHistograms:
    """Okamoto-Uchiyama, with a row's gradient and hessian in one ciphertext. Messages are bytes.

    The sums are not rerandomised, which hiding the bins from the key holder would need.
    """

    # HEU takes a bin as a signed byte.
    _MOST_BINS = 128

    def __init__(self, bits: int) -> None:
        with _no_output():
            heu = load("heu")
            self._kit = heu.numpy.setup(heu.phe.SchemaType.OU, bits)
        self._encoder = heu.phe.BatchIntegerEncoder(heu.phe.SchemaType.OU)
        self._read = heu.numpy.CiphertextArray.load_from

    def encrypt(self, pairs: Integers) -> bytes:
        plain = self._kit.array(pairs, self._encoder)
        return bytes(self._kit.encryptor().encrypt(plain).serialize())

    def histograms(self, data: bytes, bins: Integers, count: int) -> list[bytes]:
        """`bins` has a column for each feature. Past 128, `count` is a multiple of that."""
        rows, add = self._read(data), self._kit.evaluator().feature_wise_bucket_sum
        if count <= self._MOST_BINS:
            sums = [add(rows, np.ones(len(bins), np.int8), bins.astype(np.int8), count, False)]
        else:
            # Each row is still added once for each feature.
            high, low = (each.astype(np.int8) for each in np.divmod(bins.T, self._MOST_BINS))
            sums = [
                add(rows, (half == k).astype(np.int8), within[:, None], self._MOST_BINS, False)
                for half, within in zip(high, low, strict=True)
                for k in range(count // self._MOST_BINS)
            ]
        return [each.serialize() for each in sums]

    def decrypt(self, messages: list[bytes]) -> Integers:
        decrypt = self._kit.decryptor().decrypt
        return np.vstack([decrypt(self._read(each)).to_numpy(self._encoder) for each in messages])


class PhePaillier:
    """python-paillier, with one integer to a ciphertext."""

    name = "phe"

    def __init__(self) -> None:
        phe = load("phe")
        if not phe.util.HAVE_GMP:
            raise ImportError("gmpy2 is not installed, and phe is far slower without it")
        public, secret = phe.generate_paillier_keypair(n_length=PAILLIER_BITS)
        self.encrypt, self.decrypt = public.encrypt, secret.decrypt
