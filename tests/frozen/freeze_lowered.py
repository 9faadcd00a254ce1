"""Writes a number that has spent a level under a key from OpenFHE, into v2/lowered.

Samples are never made again: they stand for the files that users hold.
"""

import pickle
from decimal import Decimal
from pathlib import Path

import openfhe

import hecache as he


def main():
    folder = Path(__file__).with_name("v2") / "lowered"
    parameters = openfhe.CCParamsCKKSRNS()
    parameters.SetMultiplicativeDepth(2)
    parameters.SetKeySwitchTechnique(openfhe.BV)
    parameters.SetFirstModSize(36)
    parameters.SetScalingModSize(26)
    context = openfhe.GenCryptoContext(parameters)
    context.Enable(openfhe.PKE)
    key = he.openfhe.import_key(context, context.KeyGen().secretKey)
    with he.Encryptor(key, he.caches.Silca(range=16, unsafe_as_published=True)) as encryptor:
        number = encryptor.encrypt(Decimal("-19.99"), bound=20)
    folder.mkdir()
    key.save(folder / "secret.key")
    (folder / "number.pickle").write_bytes(pickle.dumps(number, protocol=4))


if __name__ == "__main__":
    main()
