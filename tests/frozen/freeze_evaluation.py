"""Writes the samples of evaluation keys, in format version 2. They are never made again."""

from pathlib import Path

import hecache as he
from hecache import _core


def main():
    folder = Path(__file__).with_name("v2") / "evaluation"
    folder.mkdir(parents=True)
    keys = {
        # About the smallest that he.BGV allows: two primes, with one digit each.
        "primes": he.BGV(prime_bits=(53, 53), plaintext_modulus=2**33).keygen(),
        # One prime of several digits. Its plaintext modulus is too small for columns.
        "digits": he.SecretKey(_core.Bgv(1024, (26,), 3).keygen()),
    }
    for name, key in keys.items():
        key.save(folder / f"{name}-secret.key")
        key.evaluation_key().save(folder / f"{name}-evaluation.key")


if __name__ == "__main__":
    main()
