"""The arguments of `hecache threshold`. `shared_keys` does the work."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from hecache._cli.commands import _FORMATS, Force, _examples, _file, _items, _option, _output

app = typer.Typer(
    no_args_is_help=True,
    help="Make a key that no one party holds, and decrypt together.",
    epilog=_examples(
        "threshold hello north --parties north,south,west --threshold 2 --state north.state "
        "-o north.hello",
        "threshold offer *.hello --state north.state -o north.offer",
        "threshold finish *.offer --state north.state --share north.key --public shared.pub",
        "threshold part answer.parquet --share north.key --among north,west -o north.part",
        "threshold combine answer.parquet north.part west.part",
    ),
)

State = Annotated[
    Path, _option("FILE", "This party's secret file between the rounds.", "--state", readable=False)
]
ShareFile = Annotated[
    Path, _option("FILE", "This party's secret share.", "--share", readable=False)
]
Message = Annotated[Path, _output("The message to send.")]
Answer = Annotated[Path, _file("A Parquet file with encrypted columns.", "ANSWER")]


@app.command()
def hello(
    name: Annotated[str, _file("This party's name.", "NAME")],
    parties: Annotated[list[str], _option("NAMES", "All the parties, with commas.")],
    state: State,
    output: Message,
    threshold: Annotated[
        int | None, _option("N", "How many it takes to decrypt. By default all.", min=2)
    ] = None,
    lock: Annotated[
        bool,
        typer.Option(
            "--lock", help="Lock the state and the share: HECACHE_PASSPHRASE, or a prompt."
        ),
    ] = False,
    force: Force = False,
) -> None:
    """Round 1: begin a ceremony, and write the hello to send to every party."""
    from hecache._cli import shared_keys

    names = [each.strip() for each in _items(parties)]
    shared_keys.hello(name, names, threshold, state, output, lock=lock, force=force)


@app.command()
def offer(
    hellos: Annotated[list[Path], _file("Every party's hello, this one's too.", "HELLO...")],
    state: State,
    output: Message,
    force: Force = False,
) -> None:
    """Round 2: write the offer to send to every party."""
    from hecache._cli import shared_keys

    shared_keys.offer(hellos, state, output, force=force)


@app.command()
def finish(
    offers: Annotated[list[Path], _file("Every party's offer, this one's too.", "OFFER...")],
    state: State,
    share: ShareFile,
    public: Annotated[Path, _option("FILE", "The shared public key.", readable=False)],
) -> None:
    """Write this party's share and the public key, and delete the state."""
    from hecache._cli import shared_keys

    shared_keys.finish(offers, state, share, public)


@app.command()
def inspect(answer: Answer, share: ShareFile) -> None:
    """Show what a part for this answer would open."""
    from hecache._cli import shared_keys

    shared_keys.inspect(answer, share)


@app.command()
def part(
    answer: Answer,
    share: ShareFile,
    output: Message,
    among: Annotated[
        list[str] | None, _option("NAMES", "The parties that each give a part. By default all.")
    ] = None,
    allow_single_rows: Annotated[
        bool, typer.Option("--allow-single-rows", help="Also open values of a single row.")
    ] = False,
    allow_carried_rows: Annotated[
        bool, typer.Option("--allow-carried-rows", help="Also open operands and partial sums.")
    ] = False,
    force: Force = False,
) -> None:
    """Agree to open an answer, by writing this party's decryption part."""
    from hecache._cli import shared_keys

    names = [each.strip() for each in _items(among)] if among else None
    allowed = {"allow_single_rows": allow_single_rows, "allow_carried_rows": allow_carried_rows}
    shared_keys.part(answer, share, names, output, allowed, force=force)


@app.command()
def combine(
    answer: Answer,
    parts: Annotated[list[Path], _file("The decryption parts.", "PART...")],
    output: Annotated[Path | None, _output(f"{_FORMATS}. By default, CSV is printed.")] = None,
    decimals: Annotated[
        int | None, _option("N", "Round to at most this many places.", min=0, max=76)
    ] = None,
    force: Force = False,
) -> None:
    """Decrypt an answer from its parts. This needs no share."""
    from hecache._cli import shared_keys

    shared_keys.combine(answer, parts, output, decimals, force=force)
