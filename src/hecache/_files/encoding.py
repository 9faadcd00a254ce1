"""Which encoding a text file has, judged on all of it."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from hecache._files.grid import shown
from hecache._files.source import FileError

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# What Windows saves as "ANSI", the commonest first.
_CODE_PAGES = [f"cp{n}" for n in (1252, 1250, 1251, 932, 1254, 1253, 1255, 1256, 1257, 949, 874)]
_CODE_PAGES += ["gb18030", "cp950"]
_SAMPLE_CHUNKS, _SAMPLE_CELLS = 16, 2000
# From a cell's first byte past ASCII to its end.
_FOREIGN = re.compile(rb'[A-Za-z ]{0,30}[\x80-\xff][^\r\n,;\t"]{0,200}')


def detect_encoding(path: Path, given: str | None) -> tuple[str, list[str]]:
    """Python's name for it, and a warning if it is a guess."""
    if given is not None:
        try:
            "".encode(given)
        except LookupError:
            raise FileError(
                f"--encoding {given!r} is unknown; use a name such as utf-8, utf-16 or cp1252"
            ) from None
        return given, []
    with path.open("rb") as file:
        start = file.read(1 << 14)
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name, []
    if 10 * start.count(0) > len(start):
        wide = _candidates(start, _WIDE)
        if not wide:
            raise FileError("this is not a CSV, TSV, xlsx or Parquet file; save it as one")
        # Read in the wrong byte order, separators and digits are no longer ASCII.
        return max(wide, key=lambda n: len(start.decode(n, "ignore").encode("ascii", "ignore"))), []
    line = undecodable_line(path, "utf-8")
    return ("utf-8", []) if line is None else _guess(path, line)


def undecodable_line(path: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with path.open("rb") as file:
        try:
            while chunk := file.read(1 << 20):
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as problem:
            return line + problem.object[: problem.start].decode(encoding, "replace").count("\n")
        except UnicodeError:
            return line
    return None


def _candidates(sample: bytes, names: list[str]) -> dict[str, tuple[float, float]]:
    """For each that fits: how garbled the text is, and how much it is like a language."""
    from charset_normalizer import from_bytes

    return {
        name: (best.chaos, best.coherence)
        for name in names
        if (best := from_bytes(sample, cp_isolation=[name], threshold=10).best()) is not None
    }


def _is_utf8(data: bytes) -> bool:
    return data.decode("utf-8", "ignore").encode() == data


def _guess(path: Path, line: int) -> tuple[str, list[str]]:
    cells: dict[bytes, None] = {}
    sampled, mixed = 0, False
    with path.open("rb") as file:
        while chunk := file.read(1 << 16) + file.readline(1 << 16):
            if chunk.isascii():
                continue
            if sampled < _SAMPLE_CHUNKS:
                sampled += 1
                cells.update(dict.fromkeys(_FOREIGN.findall(chunk)))
            else:
                mixed = mixed or (_is_utf8(chunk) and len(chunk) - len(chunk.decode()) > 8)
    sample = list(cells)[:_SAMPLE_CELLS]
    # Text in a code page is seldom valid UTF-8 by chance.
    if mixed or 4 * sum(map(_is_utf8, sample)) >= len(sample):
        raise FileError(
            f"line {line} is not UTF-8, though other lines are; correct it, or pass --encoding"
        )
    found = _candidates(b"\n".join(sample), _CODE_PAGES)
    if not found:
        raise FileError(f"line {line} is not UTF-8; name the file's encoding with --encoding")
    name = _likeliest(found, sample)
    example = shown(sample[0].decode(name, "replace"))
    return name, [
        f"the file is not UTF-8, and was read as {name}; if {example} is misspelt, pass --encoding"
    ]


def _likeliest(found: dict[str, tuple[float, float]], sample: list[bytes]) -> str:
    # A few accents say little, so the commonest code page wins unless it garbles them.
    text = b" ".join(sample)
    latin = 3 * sum(map(len, re.findall(rb"[\x80-\xff]{3,}", text))) < sum(b > 127 for b in text)
    if latin:
        for name in ("cp1252", "cp1250", "cp1254", "cp1257"):
            if name in found and not _symbol_in_word(text.decode(name, "replace")):
                return name
    return min(found, key=lambda name: found[name][0] - found[name][1])


def _symbol_in_word(text: str) -> bool:
    return bool(re.search(r"[^\W\d][£¥³¹¼½¾¿¯±µ¶][^\W\d]|[£¥¯][^\W\d]{2}|[^\W\d]{2}[¹¿]", text))
