import stat
from pathlib import Path

import pytest

import hecache as he
from tests.support.shared_keys import NAMES

pytestmark = pytest.mark.once
HELLOS, OFFERS = (" ".join(f"{name}.{kind}" for name in NAMES) for kind in ("hello", "offer"))


def hello(name, more=""):
    parties = "--parties north,south,west --threshold 2"
    return f"threshold hello {name} {parties} --state {name}.state -o {name}.hello {more}"


def offer(name, hellos=HELLOS):
    return f"threshold offer {hellos} --state {name}.state -o {name}.offer"


def finish(name, offers=OFFERS, public="shared.pub"):
    return f"threshold finish {offers} --state {name}.state --share {name}.key --public {public}"


def part(name, answer="answer.parquet"):
    return f"threshold part {answer} --share {name}.key --among north,west -o {name}.part"


def test_a_ceremony_and_a_decryption(run):
    for name in NAMES:
        run(hello(name))
    assert "north.state exists" in run(hello("north", "--force"), 1).err
    assert "no hello from 'west'" in run(offer("north", "north.hello south.hello"), 1).err
    assert "no party's message" in run(offer("north", f"{HELLOS} west.state"), 1).err
    Path("junk").write_text("junk")
    assert "junk cannot be read" in run(offer("north", f"{HELLOS} junk"), 1).err
    for name in NAMES:
        run(offer(name))
    assert stat.S_IMODE(Path("north.state").stat().st_mode) == 0o600
    assert "north" in run("info north.state").out
    assert "is a key file" in run(offer("north") + " --force -o west.state", 1).err
    assert "owner.pub exists" in run(finish("north", public="owner.pub"), 1).err
    assert "'west' belongs to another round" in run(finish("north", "west.hello"), 1).err
    for name in NAMES:
        said = run(finish(name)).err
        assert he.load_key("shared.pub").fingerprint in said
    assert not list(Path().glob("*.state"))
    assert stat.S_IMODE(Path("north.key").stat().st_mode) == 0o600
    assert "share" in run("info north.key").out

    Path("stays.csv").write_text("ward,cost\na,1.50\nb,2.25\na,10\nb,-1\nb,4\n")
    run("encrypt stays.csv --columns cost --key shared.pub -o stays.parquet")
    assert (
        "cannot hide" in run("encrypt stays.csv --hide ward --key shared.pub -o h.parquet", 1).err
    )
    query = "SELECT ward, SUM(cost) AS cost FROM stays GROUP BY ward ORDER BY ward"
    run(f'sql "{query}" stays.parquet -o answer.parquet')
    assert "threshold combine" in run("decrypt answer.parquet --key north.key", 1).err
    shown = run("threshold inspect answer.parquet --share west.key").out
    assert shown.splitlines()[1].split() == ["column", "'cost'", "2", "0", "0"]
    assert "--allow-single-rows" in run(part("north", "stays.parquet"), 1).err
    assert "is no share" in run(part("owner"), 1).err
    run(part("north"))
    assert "no part from 'west'" in run("threshold combine answer.parquet north.part", 1).err
    run(part("west"))
    rows = run("threshold combine answer.parquet north.part west.part").rows
    assert rows == [["ward", "cost"], ["a", "11.50"], ["b", "5.25"]]
    assert "another answer" in run("threshold combine stays.parquet north.part west.part", 1).err


def test_a_locked_state_gives_a_locked_share(run, monkeypatch):
    monkeypatch.setenv("HECACHE_PASSPHRASE", "sesame")
    for name in NAMES:
        run(hello(name, "--lock" * (name == "north")))
    for name in NAMES:
        run(offer(name))
    with pytest.raises(he.WrongKeyError, match="locked"):
        he.load_key("north.state")
    run(finish("north"))
    with pytest.raises(he.WrongKeyError, match="locked"):
        he.load_key("north.key")
