"""`hecache info`: what a file shows to someone with no key."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hecache._cli import console
from hecache._column.tokens import TokenColumn
from hecache._files.grid import counted
from hecache._files.stored import Stored, encrypted_columns, label_columns
from hecache._keys.keys import key_kind, load_key
from hecache._pandas import summary
from hecache.threshold import Party, Share


def run(path: Path) -> None:
    kind = key_kind(path)
    lines = _key(path, kind) if kind else _table(Stored(path, console.progress))
    print("\n".join(map(console.printable, lines)))


def _key(path: Path, kind: str) -> list[str]:
    if kind == "locked":
        with path.open("rb") as file:
            # The id is in the envelope, outside the lock.
            return [f"{path}: secret key {file.read(28)[12:].hex():.8}, locked with a passphrase"]
    key = load_key(path)
    if isinstance(key, Party | Share):
        what = f"share of key {key.id:.8}" if isinstance(key, Share) else "state of a ceremony"
        needed = f"{key.group.threshold} of {', '.join(key.group.parties)} decrypt"
        return [f"{path}: {what}, secret to {key.name}; {needed}"]
    return [f"{path}: {kind} key {key.id:.8}, {key._key.scheme.name}"]


def _table(table: Stored) -> list[str]:
    nulls = dict.fromkeys(table.names, 0)
    parts: dict[str, list[dict[str, Any]]] = {name: [] for name in table.encrypted}
    label_keys: dict[str, dict[str | None, None]] = {name: {} for name in table.labels}
    for frame in table.batches("Checking"):
        for name, each in label_columns(frame).items():
            label_keys[name][each.key_id] = None
        for name, series in frame.items():
            nulls[name] += int(series.isna().sum())
        for name, column in encrypted_columns(frame).items():
            parts[name].append(summary.summarize(column, as_read=True))

    rows = [["Column", "Stored", "Type", "Nulls", "Key", "Details"]]
    labelled = label_columns(table.empty)
    for name in table.names:
        if (own := labelled.get(name)) is not None:
            keys = _distinct(f"{each:.8}" for each in label_keys[name] if each)
            how, shows = "hidden", "shows padded lengths"
            if isinstance(own, TokenColumn):
                how = "tokenized"
                shows = f"domain {own.domain!r}, shows equality, frequency and padded lengths"
            rows.append([name, how, own.type, f"{nulls[name]:,}", keys, shows])
        elif name in parts:
            keyed = [each for each in parts[name] if each["key_id"]]
            keys = _distinct(f"{each['key_id']:.8} ({each['scheme']})" for each in keyed)
            dtype = table.empty[name].dtype._plain.base
            details = _details(keyed)
            if exposed := sum(each["clear_rows"] for each in parts[name]):
                details = ", ".join(filter(None, [details, f"{counted(exposed, 'row')} CLEAR"]))
            rows.append([name, "encrypted", dtype, f"{nulls[name]:,}", keys, details])
        else:
            rows.append([name, "CLEAR", str(table.empty[name].dtype), f"{nulls[name]:,}", "", ""])
    rows = [[console.printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    size = counted(table.path.stat().st_size, "byte")
    return [
        f"{table.path}: {counted(table.rows, 'row')}, {size}",
        "",
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows),
        "",
        "Anyone with the file can read the CLEAR columns, and all that is shown here.",
    ]


def _distinct(values: Iterable[Any], most: int = 3) -> str:
    found = list(dict.fromkeys(map(str, values)))
    return " or ".join(found[:most] + ["others"] * (len(found) > most))


def _details(parts: list[dict[str, Any]]) -> str:
    if not parts:
        return ""
    details = [f"scale {_distinct(each['scale'] for each in parts)}"]
    if width := max(each["width_bits"] or 0 for each in parts):
        details.append(f"{width} bits")
    if all(each["variance"] for each in parts):
        details.append("variance")
    if count := max(each["products"] for each in parts):
        size = counted(sum(each["product_bytes"] for each in parts), "byte")
        details.append(f"{counted(count, 'product')} ({size} in memory)")
    if error := max(each["error_bound"] or 0 for each in parts):
        details.append(f"error at most {error:.2g}")
    if carried := sum(
        each["carried_rows"] - each["nulls"]
        for each in parts
        if each["carried_rows"] > each["nulls"]
    ):
        details.append(f"carries at least {counted(carried, 'other value')}")
    shown = (phrase for each in parts for phrase in each["key_holder_sees"].split("; ")[1:])
    if operands := "; ".join(dict.fromkeys(shown)):
        details.append(f"shows the key holder {operands}")
    return ", ".join(details)
