"""The frozen products open in hecache, and by docs/formats/products.md alone."""

import json
import math
import pickle

import pandas as pd
import pytest

import hecache as he
from tests.support import specification
from tests.support.paths import FROZEN

FOLDER = FROZEN / "v2" / "products"


def test_samples():
    key = he.load_key(FROZEN / "v1" / "secret.key")
    pickled = pd.DataFrame({n: pickle.loads((FOLDER / f"{n}.pickle").read_bytes()) for n in "abc"})
    for t in pickled, he.read_parquet(FOLDER / "table.parquet"):
        assert key.decrypt(t.a * t.b * t.c).fillna(0).tolist() == [60, 15, 0, -15.75 * 2**40]
        assert key.decrypt(t.b**2).tolist() == [400, 4, 9, 2**80]


@pytest.mark.once
def test_specification():
    secret, found = specification.read_secret(FROZEN / "v1" / "secret.key"), {}
    for name in "abc":
        _, data = specification.unpickled((FOLDER / f"{name}.pickle").read_bytes())
        _, body = specification.open_envelope(data, 4, (2,))
        layout = json.loads(body.read(body.get("Q")).partition(b"\n")[0])
        values, *stores = specification.read_stores(body, secret)
        for entry in layout["products"]:
            held = {tuple(factors): stores.pop(0) for factors in entry["products"]}
            held[entry["column"],] = [values[number] for number in entry["blocks"]]
            for factors, blocks in held.items():
                for first, block in zip(entry["rows"], blocks, strict=True):
                    for row, number in enumerate(specification.numbers(block), first):
                        found[entry["lot"], row, factors] = number
        assert not stores
    products = {place: n for place, n in found.items() if len(place[2]) > 1}
    # Five products in each of four rows, less the three that have the null as a factor.
    assert sum(map(bool, products.values())) == 17
    for (lot, row, factors), number in products.items():
        assert number == math.prod(found[lot, row, (each,)] for each in factors)
