"""The arguments and the help of each command. The work is imported only when one is run."""

from __future__ import annotations

import csv
import enum
import os
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()


def _examples(*lines: str) -> str:
    # The backspace keeps the paragraph from being wrapped.
    return "\b\nExamples:\n" + "\n".join(f"  hecache {line}" for line in lines)


_KEYGEN = "keygen owner.key"
_ENCRYPT = "encrypt payroll.csv --columns salary,bonus --key owner.pub -o payroll.parquet"
_QUERY = (
    'query payroll.parquet "SELECT dept, SUM(salary) AS total FROM payroll GROUP BY dept" '
    "-o answer.parquet"
)
_SQL = (
    'sql "SELECT dept, SUM(salary) AS total FROM payroll GROUP BY dept" payroll.parquet '
    "-o answer.parquet"
)
_DECRYPT = "decrypt answer.parquet --key owner.key"
_INFO = "info payroll.parquet"
OVERVIEW = _examples(_KEYGEN, _ENCRYPT, _SQL, _DECRYPT, _INFO)


class Scheme(str, enum.Enum):
    bgv = "bgv"
    ckks = "ckks"
    paillier = "paillier"
    fahe1 = "fahe1"
    fahe2 = "fahe2"


def _option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False, **more)


def _file(text: str, metavar: str = "FILE") -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False, readable=False)


def _key(text: str) -> Any:
    return _option("FILE", text, "--key", readable=False)


def _output(text: str) -> Any:
    return _option("FILE", text, "--output", "-o", readable=False)


_DEFAULT_KEY = "By default the file that HECACHE_KEY names, or else the default key."
_FORMATS = "A .csv, .tsv, .xlsx or .parquet file"
Force = Annotated[
    bool, typer.Option("--force", help="Replace the output, unless it is a key or the input.")
]


def _items(values: list[str] | None) -> list[str]:
    """Those of a repeatable list with commas, in which an item may be quoted as in CSV."""
    rows = csv.reader([" ".join(each.splitlines()) for each in values or []], skipinitialspace=True)
    return [item for row in rows for item in row if item.strip()]


def _count(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError(text)
    return int(text)


def _magnitude(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite() or number < 0 or abs(number.adjusted()) > 9999:
        raise ValueError(text)
    return number


def _parsed(flag: str, text: str, parse: Callable[[str], Any], example: str) -> Any:
    try:
        return parse(text)
    except (ValueError, ArithmeticError):
        raise typer.BadParameter(f"{text!r} is not like {example}", param_hint=flag) from None


def _by_column(
    flag: str, values: list[str] | None, parse: Callable[[str], Any], example: str
) -> dict[str, Any]:
    """The empty name stands for every other column."""
    pairs = (each.rpartition("=") for each in values or [])
    forms = f"{example} or salary={example}"
    return {name: _parsed(flag, text, parse, forms) for name, _, text in pairs}


def _domains(values: list[str] | None) -> list[tuple[str, str]]:
    """A domain is the name as it was typed, since files may spell a column's name differently."""
    parts = [item.rpartition("=") for item in _items(values)]
    pairs = [((name if sign else domain).strip(), domain.strip()) for name, sign, domain in parts]
    if not all(map(all, pairs)):
        raise typer.BadParameter("it takes COLUMN or COLUMN=DOMAIN", param_hint="--tokenize")
    return pairs


@app.command(epilog=_examples(_KEYGEN, f"{_KEYGEN} --lock", f"{_KEYGEN} --scheme paillier"))
def keygen(
    file: Annotated[Path, _file("The secret key. The public key goes beside it, as .pub.")],
    scheme: Annotated[
        Scheme,
        typer.Option(
            case_sensitive=False, help="ckks rounds floats; fahe1 and fahe2 are experimental."
        ),
    ] = Scheme.bgv,
    lock: Annotated[
        bool,
        typer.Option("--lock", help="Lock it with a passphrase: HECACHE_PASSPHRASE, or a prompt."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", hidden=True)] = False,
) -> None:
    """Make a secret key and its public key.

    No file is ever replaced.
    """
    from hecache._cli import key_files

    if force:
        raise typer.BadParameter(
            "keygen replaces nothing, since data under a lost key is lost too", param_hint="--force"
        )
    key_files.make(file, scheme.value, lock=lock)


@app.command(
    epilog=_examples(
        _ENCRYPT,
        "encrypt payroll.xlsx --sheet 2024 --columns salary --variance -o payroll.parquet",
        "encrypt prices.csv --columns price --decimal , --bound 1000000 -o prices.parquet",
        "encrypt payroll.csv --hide name --tokenize dept,id=staff --key owner.key -o pay.parquet",
    )
)
def encrypt(
    file: Annotated[Path, _file("A CSV, TSV, xlsx or Parquet file.")],
    output: Annotated[Path, _output("The Parquet file to write.")],
    columns: Annotated[
        list[str] | None,
        _option("A,B", "The columns to encrypt. By default, all that hold mostly numbers."),
    ] = None,
    key: Annotated[Path | None, _key(f"A public or secret key. {_DEFAULT_KEY}")] = None,
    decimals: Annotated[
        list[str] | None, _option("[COLUMN=]N", "Round to this many places. Repeatable.")
    ] = None,
    bound: Annotated[
        list[str] | None,
        _option("[COLUMN=]X", "The largest magnitude allowed; it hides the width. Repeatable."),
    ] = None,
    variance: Annotated[
        bool, typer.Option("--variance", help="Allow variances, at three times the size.")
    ] = False,
    products: Annotated[
        list[str] | None,
        _option("A,B[,C]", "Also encrypt this product, or `all` pairs and squares. Repeatable."),
    ] = None,
    force: Force = False,
    decimal: Annotated[str | None, _option(".|,", "The input's decimal mark.")] = None,
    delimiter: Annotated[str | None, _option("CHAR", "Its separator, or `tab`.")] = None,
    encoding: Annotated[str | None, _option("NAME", "Its encoding, such as cp1252.")] = None,
    sheet: Annotated[str | None, _option("NAME", "Its sheet, or a position from 1.")] = None,
    header_row: Annotated[int | None, _option("N", "Its row of names, from 1.", min=1)] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="It has no names; use column_1, column_2 and so on.")
    ] = False,
    skip_rows: Annotated[list[str] | None, _option("N,M", "Rows to leave out.")] = None,
    null: Annotated[
        list[str] | None, _option("TEXT", "Text that stands for no amount. Repeatable.")
    ] = None,
    hide: Annotated[
        list[str] | None, _option("A,B", "Columns of any type that can then only be decrypted.")
    ] = None,
    tokenize: Annotated[
        list[str] | None,
        _option(
            "A,B=DOMAIN",
            "Columns to group and join by. Tokens show which values are equal, and need the "
            "secret key. Those of one domain match; by default it is the name.",
        ),
    ] = None,
    keep_types: Annotated[
        bool, typer.Option("--keep-types", help="Tokenize numbers and Parquet's types, not text.")
    ] = False,
) -> None:
    """Encrypt columns of a table. The others stay clear.

    The input's layout is detected. Where it is ambiguous, the error names the option to add.
    """
    from hecache._cli import encryption
    from hecache._files import ReadOptions

    for flag, names in ("--columns", columns), ("--hide", hide), ("--tokenize", tokenize):
        if names and not _items(names):
            raise typer.BadParameter("it names no column", param_hint=flag)
    if keep_types and not tokenize:
        raise typer.BadParameter("it applies only with --tokenize", param_hint="--keep-types")
    if decimal not in (None, ".", ","):
        raise typer.BadParameter("it is . or , (to round, use --decimals)", param_hint="--decimal")
    skipped = tuple(_parsed("--skip-rows", each, _count, "12") for each in _items(skip_rows))
    reading = ReadOptions(
        decimal, delimiter, encoding, sheet, header_row, skipped, tuple(null or ()), no_header
    )
    settings = encryption.Settings(
        _items(columns) or None,
        _by_column("--decimals", decimals, _count, "2"),
        _by_column("--bound", bound, _magnitude, "1000000"),
        variance,
        [_items([each]) for each in products or []],
        _items(hide),
        _domains(tokenize),
        keep_types,
    )
    encryption.run(file, output, key, reading, settings, force=force)


_Select = Annotated[str, typer.Argument(metavar="SQL", help="One SELECT.", show_default=False)]
_Answer = Annotated[
    Path | None,
    _output(f"{_FORMATS}; only Parquet holds encrypted columns. By default, CSV is printed."),
]
_AnswerKey = Annotated[
    Path | None, _key("The secret key, to compare or sort values and decrypt the answer.")
]


@app.command(
    epilog=_examples(
        _SQL,
        'sql "SELECT dept, MEDIAN(salary) FROM payroll GROUP BY dept" payroll.parquet '
        "--key owner.key",
        'sql "SELECT SUM(salary) FROM payroll WHERE age > 35" payroll.parquet --explain',
    )
)
def sql(
    select: _Select,
    files: Annotated[
        list[Path],
        _file(
            "Parquet files, or folders of them. payroll.parquet is the table payroll.", "FILE..."
        ),
    ],
    output: _Answer = None,
    key: _AnswerKey = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show what would run, be fetched and be decrypted.")
    ] = False,
    force: Force = False,
) -> None:
    """Run a SELECT on encrypted files, with no key.

    It is in DuckDB's dialect, and the files are read in place.
    """
    if os.path.exists(select) and not os.path.exists(files[-1]):
        raise typer.BadParameter("the SELECT comes first, and then the files", param_hint="SQL")
    if explain and output:
        raise typer.BadParameter("it cannot be used with --output", param_hint="--explain")
    from hecache._cli import sql_in_place

    sql_in_place.run(select, files, output, key, force=force, explain=explain)


@app.command(
    epilog=_examples(
        _QUERY,
        'query payroll.parquet "SELECT name FROM payroll WHERE salary > 5000" --key owner.key',
        'query payroll.parquet depts.parquet "SELECT site, SUM(salary) AS total FROM payroll JOIN '
        'depts USING (dept) GROUP BY site" -o sites.parquet',
    )
)
def query(
    files: Annotated[
        list[Path], _file("Parquet files. payroll.parquet is the table payroll.", "FILE...")
    ],
    sql: _Select,
    output: _Answer = None,
    key: _AnswerKey = None,
    force: Force = False,
) -> None:
    """Run a SELECT in SQLite's dialect. `sql` is much faster."""
    from hecache._cli import querying

    querying.run(files, sql, output, key, force=force)


@app.command(epilog=_examples(_DECRYPT, f"{_DECRYPT} --decimals 2 -o answer.xlsx"))
def decrypt(
    file: Annotated[Path, _file("A Parquet file with encrypted columns.")],
    key: Annotated[Path | None, _key(f"The secret key. {_DEFAULT_KEY}")] = None,
    output: Annotated[Path | None, _output(f"{_FORMATS}. By default, CSV is printed.")] = None,
    decimals: Annotated[
        int | None, _option("N", "Round to at most this many places.", min=0, max=76)
    ] = None,
    keep_types: Annotated[
        bool, typer.Option("--keep-types", help="Give columns their own types, such as int32.")
    ] = False,
    force: Force = False,
) -> None:
    """Decrypt a file into exact decimals.

    A locked key takes its passphrase from HECACHE_PASSPHRASE, or a prompt.
    """
    from hecache._cli import decryption

    if keep_types and decimals is not None:
        raise typer.BadParameter("it cannot be used with --decimals", param_hint="--keep-types")
    decryption.run(file, output, key, decimals, force=force, keep_types=keep_types)


@app.command(
    epilog=_examples(
        "rekey payroll.parquet months/ --key old.key --new-key new.key",
        "rekey sqlite:///payroll.db --key old.key --new-key new.key",
    )
)
def rekey(
    tables: Annotated[
        list[str], _file("Parquet files, folders that are one table, or database URLs.", "TABLE...")
    ],
    new_key: Annotated[
        Path,
        _option("FILE", "The new key. Tokens and databases need the secret one.", readable=False),
    ],
    key: Annotated[Path | None, _key(f"The old secret key. {_DEFAULT_KEY}")] = None,
    output: Annotated[Path | None, _output("Write a copy here, and keep the table.")] = None,
) -> None:
    """Put tables under a new key, in place.

    If it is stopped, each table is whole under one of the two keys. Run it again to finish. A
    locked new key takes its passphrase from HECACHE_NEW_PASSPHRASE, or a prompt.
    """
    from hecache._cli import rekeying

    rekeying.run(tables, output, key, new_key)


@app.command(epilog=_examples(_INFO, "info owner.pub"))
def info(file: Annotated[Path, _file("A Parquet file, or a key.")]) -> None:
    """Check a file, and show what is clear and what is not."""
    from hecache._cli import info

    info.run(file)


@app.command(epilog=_examples("demo"))
def demo() -> None:
    """Encrypt, group, sum and decrypt six million prices, timed.

    It needs the extra hecache[reproduce], which generates them.
    """
    from hecache._cli import demo

    demo.run()
