"""Writes a Parquet file with each kind of entry in its description, into v2.

Samples are never made again: they stand for the files that users hold.
"""

from pathlib import Path

import hecache as he
from tests.support.frozen import described_table


def main():
    root = Path(__file__).parent
    target = root / "v2" / "described.parquet"
    assert not target.exists()
    key = he.load_key(root / "v1" / "secret.key")
    described_table().he.encrypt(key, columns="x").he.to_parquet(target)


if __name__ == "__main__":
    main()
