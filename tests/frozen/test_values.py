"""What he.dumps wrote in format version 2 still loads."""

import json
import pickle

import numpy as np

import hecache as he
from tests.support import values
from tests.support.paths import FROZEN
from tests.support.specification import sealed

FOLDER = FROZEN / "v2" / "values"


def test_the_samples_load():
    key = he.load_key(FOLDER / "secret.key")
    mixed = he.loads((FOLDER / "mixed").read_bytes())
    values.assert_sample(mixed, key)
    assert mixed["key"] == key.public
    tensor = pickle.loads((FOLDER / "tensor.pickle").read_bytes())
    np.testing.assert_array_equal(key.decrypt(tensor), values.ARRAY)


def test_the_sample_is_as_specified():
    parts = values.split((FOLDER / "mixed").read_bytes())
    assert [part[10] for part in parts] == [4, 4, 31, 31, 1, 30]
    assert all(part == sealed(part, part[36:-16]) for part in parts)
    index = json.loads(parts[-1][36:-16])["dict"]
    assert index["tensor"] == {"tensor": [[2, 3], parts[0][-16:].hex()]}
    assert index["rest"]["list"][4:6] == [{"int": hex(-(2**70))}, {"float": (0.1).hex()}]
