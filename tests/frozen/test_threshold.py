"""The frozen files of a shared key, opened by the library, and by their specification alone."""

import hashlib

import pytest

import hecache as he
from tests.support.paths import FROZEN
from tests.support.shared_keys import NAMES, added, hashed, read_name, read_part, read_share
from tests.support.specification import open_envelope

FOLDER = FROZEN / "v2" / "threshold"


def read(name):
    return (FOLDER / name).read_bytes()


def test_a_frozen_ceremony_goes_on(tmp_path):
    hellos = [he.load_key(FOLDER / f"{name}.state").hello() for name in NAMES]
    north = he.load_key(FOLDER / "north-joined.state")
    assert north.hello() == hellos[0] == read("north.hello")
    north.offer(hellos)
    north.save(tmp_path / "state")
    assert (tmp_path / "state").read_bytes() == read("north.state")
    share = north.finish([read(f"{name}.offer") for name in NAMES])
    share.save(tmp_path / "share")
    share.public.save(tmp_path / "public")
    assert (tmp_path / "share").read_bytes() == read("north.key")
    assert (tmp_path / "public").read_bytes() == read("shared.pub")


def test_a_frozen_part_opens_its_answer():
    answer, north = he.read_parquet(FOLDER / "answer.parquet"), he.load_key(FOLDER / "north.key")
    assert north.public == he.load_key(FOLDER / "shared.pub")
    parts = [read("west.part"), north.decrypt_part(answer, among=["north", "west"])]
    assert he.threshold.combine(answer, parts).days.to_dict() == {"a": 603, "b": 92041}


@pytest.mark.once
def test_the_specification():
    share = read_share(read("north.key"))
    group_id, primes = hashed(b"hecache group 1", share.group)[:16], share.body.primes
    assert (share.names, share.threshold, share.party) == (NAMES, 2, 0)

    key_id, public = open_envelope(read("shared.pub"), 1, (2,))
    assert key_id == share.key_id == hashlib.sha256(b"\1" + public.getvalue()).digest()[:16]
    public.parameters()
    assert (public.polynomial(4096), public.polynomial(4096)) == (share.b, share.a)
    assert public.read() == b"\3" + share.ceremony

    found, state = open_envelope(read("north.state"), 24, (2,))
    assert (found, state.read(len(share.group)), state.get("B")) == (group_id, share.group, 0)
    _, ceremony, *commitments = (state.read(32) for _ in range(5))
    assert ceremony == share.ceremony
    found, hello = open_envelope(read("north.hello"), 20, (2,))
    assert (found, read_name(hello), hello.read(32)) == (group_id, "north", commitments[0])
    assert (len(hello.read()), state.read()) == (2 * 4096 * 100 // 8, b"")

    halves = []
    for number, name in enumerate(NAMES):
        found, offer = open_envelope(read(f"{name}.offer"), 21, (2,))
        assert (found, read_name(offer), offer.read(32)) == (group_id, name, ceremony)
        offer.primes, start = primes, offer.tell()
        halves.append((offer.polynomial(4096), offer.polynomial(4096)))
        stored = offer.getvalue()[start : offer.tell()]
        promise = hashed(b"hecache commitment 1", group_id, bytes([number]), stored)
        assert promise == commitments[number]
        letters = [offer.read(offer.get("I")) for _ in range(4)]
        assert (len(letters[1]), len(letters[3]), offer.read()) == (32 + 16, 32 + 16, b"")
        assert not any(seed in offer.getvalue() for each in share.seeds.values() for seed in each)
    totals = [added(each, primes) for each in zip(*halves, strict=True)]
    assert totals == [share.b, share.correction]

    part = read_part(read("west.part"))
    assert (part.sender, part.among, len(part.values)) == ("west", ["north", "west"], 2)
