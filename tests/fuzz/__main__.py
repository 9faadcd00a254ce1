"""Runs a target under atheris: python -m tests.fuzz TARGET [--samples=FOLDER] [libFuzzer's flags]

A target is a module of this folder. Its CASES are pairs of a valid sample and a function that
parses such bytes, and its REFUSALS are the errors that those may raise. The first byte of an input
picks the case.
"""

import contextlib
import importlib
import json
import os
import random
import re
import sys
import warnings
from pathlib import Path

import atheris

# llvm-symbolizer cannot load what is made for Python. The sanitizer starts it with the first
# environment, which this changes only until some other variable is set.
os.environ.pop("LD_PRELOAD", None)

with atheris.instrument_imports(include=["hecache"]):
    from tests.support.mutations import ODD

    TARGET = importlib.import_module(f"{__package__}.{sys.argv[1]}")
    # No sample may be refused. This also imports the parts that are imported on first use.
    for sample, parse in TARGET.CASES:
        parse(sample)

# A string, a word or a number of JSON or SQL, or brackets with none inside.
TOKEN = re.compile(rb""""[^"]*"|'[^']*'|[\w.-]+|\[[^][]*]|{[^{}]*}|\([^()]*\)|[<=>+*/]+""")
SAMPLES = [bytes([number]) + sample for number, (sample, _) in enumerate(TARGET.CASES)]
SPARES = [
    [json.dumps(each).encode() for each in ODD],
    sorted({token for each in SAMPLES if each.isascii() for token in TOKEN.findall(each, 1)}),
]


def run(data):
    if data and data[0] < len(SAMPLES):
        with contextlib.suppress(*TARGET.REFUSALS):
            TARGET.CASES[data[0]][1](data[1:])


def mutate(data, most, seed):
    """Changed bytes are seldom JSON or SQL, so most changes to text replace a whole token."""
    chance = random.Random(seed)
    tokens = list(TOKEN.finditer(data, 1))
    if not tokens or chance.random() > (0.7 if data.isascii() else 0.2):
        return data[:1] + atheris.Mutate(data[1:], most - 1)
    start, end = chance.choice(tokens).span()
    spare = chance.choice(chance.choice([*SPARES, [each[0] for each in tokens]]))
    return (data[:start] + spare + data[end:])[:most]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for folder in (each.partition("=")[2] for each in sys.argv if each.startswith("--samples=")):
        for sample in SAMPLES:
            Path(folder, f"sample-{sample[0]}").write_bytes(sample)
    atheris.Setup([sys.argv[0], *sys.argv[2:]], run, custom_mutator=mutate)
    atheris.Fuzz()
