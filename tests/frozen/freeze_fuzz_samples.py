"""Has OpenFHE write the fuzzer's samples in fuzz/, in the form of cpp/fuzz/input.hpp.

Each is a context, a key and any ciphertexts, with zeros in place of the residues.
"""

import re
import struct
from pathlib import Path

import openfhe

FOLDER = Path(__file__).parent / "fuzz"
ESCAPE = b"\xf5\xa7"


def abbreviated(each, ring_size):
    # A limb is a flag, perhaps a class version, its length and its residues.
    start = b"(\x40\x01(?:\0{4})?" + re.escape(struct.pack("<Q", ring_size)) + b")"
    data = re.sub(
        start + b".{%d}" % (8 * ring_size),
        lambda limb: limb[1] + bytes(8 * ring_size),
        openfhe.Serialize(each, openfhe.BINARY),
        flags=re.DOTALL,
    ).replace(ESCAPE, ESCAPE + bytes(2))
    return re.sub(
        b"(\0{24})(\0{64,65534})",
        lambda run: run[1] + ESCAPE + struct.pack("<H", len(run[2])),
        data,
    )


def freeze(name, **settings):
    parameters = openfhe.CCParamsBGVRNS() if "bgv" in name else openfhe.CCParamsCKKSRNS()
    for setting, value in settings.items():
        getattr(parameters, "Set" + setting)(value)
    context = openfhe.GenCryptoContext(parameters)
    for feature in (openfhe.PKE, openfhe.KEYSWITCH, openfhe.LEVELEDSHE):
        context.Enable(feature)
    if "hybrid" in name:
        context.Enable(openfhe.FHE)
    pair = context.KeyGen()
    encode = context.MakePackedPlaintext if "bgv" in name else context.MakeCKKSPackedPlaintext
    value = context.Encrypt(pair.publicKey, encode([3, -4, 5]))
    if settings["MultiplicativeDepth"]:
        value = context.EvalMultNoRelin(value, value)
    for kind, objects in {"public": [pair.publicKey], "secret": [pair.secretKey, value]}.items():
        strings = [abbreviated(each, context.GetRingDimension()) for each in (context, *objects)]
        (FOLDER / f"{name}-{kind}").write_bytes((ESCAPE + b"\xff\xff").join(strings))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    least = {
        "MultiplicativeDepth": 0,
        "ScalingTechnique": openfhe.FIXEDMANUAL,
        "KeySwitchTechnique": openfhe.BV,
    }
    freeze("bgv", **least, PlaintextModulus=40961, FirstModSize=50)
    freeze("ckks", **least, FirstModSize=52, ScalingModSize=36, BatchSize=8)
    freeze("bgv-levels", MultiplicativeDepth=1, PlaintextModulus=65537)
    freeze("ckks-hybrid", MultiplicativeDepth=1, FirstModSize=40, ScalingModSize=30, BatchSize=8)
