"""The queries by number, and the two choices of encrypted columns."""

import re
from collections.abc import Iterable
from pathlib import Path

_TEXT = Path(__file__).with_suffix(".sql").read_text()
QUERIES = {int(number): sql for number, sql in re.findall(r"-- Q(\d+)\n([^;]+);", _TEXT)}

_MONEY = ("l_extendedprice", "o_totalprice", "c_acctbal", "s_acctbal", "ps_supplycost")
SETTINGS = {
    "five": _MONEY,
    "ten": (*_MONEY, "l_quantity", "l_discount", "l_tax", "ps_availqty", "p_retailprice"),
}


def encrypted_among(columns: Iterable[str], setting: str) -> list[str]:
    return [name for name in columns if name in SETTINGS[setting]]
