"""Writes Parquet files with hidden columns and tokens, into v2/parquet-labels.

Samples are never made again: they stand for the files that users hold.
"""

from pathlib import Path

import hecache as he
from tests.support.label_files import PROTECTION, staff


def main():
    root = Path(__file__).parent
    target = root / "v2" / "parquet-labels"
    target.mkdir()
    key = he.load_key(root / "v1" / "secret.key")
    table = staff().he.encrypt(key, **PROTECTION).set_index("id")
    table.he.to_parquet(target / "ours.parquet")
    table.to_parquet(target / "pandas.parquet", row_group_size=4)


if __name__ == "__main__":
    main()
