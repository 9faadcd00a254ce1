"""Has OpenFHE write the samples in openfhe-1.6/, under the smallest secure contexts."""

from pathlib import Path

import openfhe

FOLDER = Path(__file__).parent / "openfhe-1.6"


def freeze(name, parameters, values):
    parameters.SetMultiplicativeDepth(0)
    parameters.SetScalingTechnique(openfhe.FIXEDMANUAL)
    parameters.SetKeySwitchTechnique(openfhe.BV)
    context = openfhe.GenCryptoContext(parameters)
    for feature in (openfhe.PKE, openfhe.KEYSWITCH, openfhe.LEVELEDSHE, openfhe.ADVANCEDSHE):
        context.Enable(feature)
    pair = context.KeyGen()
    encode = context.MakePackedPlaintext if name == "bgv" else context.MakeCKKSPackedPlaintext
    objects = {
        "context": context,
        "public": pair.publicKey,
        "secret": pair.secretKey,
        "ciphertext": context.Encrypt(pair.publicKey, encode(values)),
    }
    for kind, each in objects.items():
        with (FOLDER / f"{name}-{kind}.bin").open("xb") as file:
            file.write(openfhe.Serialize(each, openfhe.BINARY))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    bgv = openfhe.CCParamsBGVRNS()
    bgv.SetPlaintextModulus(40961)
    bgv.SetFirstModSize(50)
    freeze("bgv", bgv, [3, -4, 20480])
    ckks = openfhe.CCParamsCKKSRNS()
    ckks.SetFirstModSize(52)
    ckks.SetScalingModSize(36)
    freeze("ckks", ckks, [0.5, -1.25, 100.0])
