"""Making a shared key, and keeping its shares."""

import copy
import itertools
import pickle
import stat

import pandas as pd
import pytest

import hecache as he
from hecache.threshold import Group
from tests.support.shared_keys import NAMES, SMALL, ceremony, flipped, opened
from tests.support.specification import sealed

GROUP = Group(NAMES, 2, scheme=SMALL)


def begun(group=GROUP):
    parties = [group.join(name) for name in group.parties]
    return parties, [party.hello() for party in parties]


def offered():
    parties, hellos = begun()
    return parties, hellos, [party.offer(hellos) for party in parties]


@pytest.mark.parametrize(("count", "threshold"), [(2, None), (3, None), (4, 2), (4, 3), (5, 3)])
def test_any_threshold_of_parties_decrypts(count, threshold):
    names = [f"party {i}" for i in range(count)]
    shares = ceremony(Group(names, threshold, scheme=SMALL))
    (public,) = {share.public for share in shares.values()}
    assert type(public) is he.PublicKey
    total = pd.Series([5, -7, 2**40]).he.encrypt(public).sum()
    for size in range(threshold or count, count + 1):
        for among in itertools.combinations(names, size):
            assert opened(shares, total, among) == 2**40 - 2


@pytest.mark.once
def test_the_largest_group():
    names = list("jihgfedcbé")
    shares = ceremony(Group(names, 6, scheme=SMALL))
    total = pd.Series([1, 2]).he.encrypt(shares["b"].public).sum()
    assert opened(shares, total, names[:6]) == opened(shares, total, names[4:]) == 3


def test_a_group_is_a_public_value():
    group = Group(["west", "north", "south"])
    assert (group.parties, group.threshold, group.scheme) == (tuple(NAMES), 3, he.BGV.roomy())
    assert group == Group(NAMES, 3) == pickle.loads(pickle.dumps(group)) != Group(NAMES, 2)
    assert repr(group) == "Group(['north', 'south', 'west'], threshold=3)"
    assert group.join("west").group == group


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a"],), ValueError, "2 to 10 parties, not 1"),
        ((list("abcdefghijk"),), ValueError, "2 to 10 parties, not 11"),
        ((["a", "b", "a"],), ValueError, "'a' is listed twice"),
        ((["a", ""],), ValueError, "1 to 64 bytes"),
        ((["a", "é" * 33],), ValueError, "1 to 64 bytes"),
        ((["a", "b\ud800"],), ValueError, "printable"),
        ((["a", 2],), TypeError, "name is text"),
        (("ab",), TypeError, "list of names"),
        ((NAMES, 1), ValueError, "each would have the whole key"),
        ((NAMES, 2**70), ValueError, "from 2 to the number of parties, 3"),
        ((NAMES, 2.0), TypeError, "threshold"),
    ],
)
def test_bad_groups(arguments, error, message):
    with pytest.raises(error, match=message):
        Group(*arguments)


def test_a_group_needs_room_and_knows_its_parties():
    with pytest.raises(he.CapacityError, match=r"no room for flooding.*roomy"):
        Group(NAMES, scheme=he.BGV())
    with pytest.raises(TypeError, match="only BGV"):
        Group(NAMES, scheme=he.CKKS())
    with pytest.raises(ValueError, match="'east' is not in the group"):
        GROUP.join("east")


@pytest.mark.parametrize("noun", ["hello", "offer"])
def test_wrong_messages_name_their_party_and_change_nothing(noun):
    parties, hellos, offers = offered()
    step = parties[0].offer if noun == "hello" else parties[0].finish
    (north, south, west), other_round = (hellos, offers) if noun == "hello" else (offers, hellos)
    strangers, foreign = begun(Group(NAMES, 3, scheme=SMALL))
    foreign = foreign[2] if noun == "hello" else strangers[2].offer(foreign)
    for messages, error, message in [
        ([north, south], ValueError, f"no {noun} from 'west'"),
        ([south], ValueError, f"no {noun} from 'north' and 'west'"),
        ([north, south, west, south], ValueError, f"{noun} of 'south' is repeated"),
        ([north, south, foreign], he.WrongKeyError, f"{noun} of 'west' is for another group"),
        ([north, south, other_round[2]], ValueError, "of 'west' belongs to another round"),
        ([north, south, west[:-1]], he.CorruptDataError, "message 3.*'west'.*truncated"),
        ([north, b"junk", west], he.CorruptDataError, "message 2 cannot be read"),
        ([north, south, sealed(west, west[36:-17])], he.CorruptDataError, "of 'west'"),
        ([north, south, sealed(west, b"\1\xff")], he.CorruptDataError, "not printable"),
        (north, TypeError, f"several {noun}s"),
        ([north, "south"], TypeError, "is bytes"),
    ]:
        with pytest.raises(error, match=message):
            step(messages)
    parties[0].offer(hellos[::-1])
    share = parties[0].finish(dict(zip(NAMES, offers, strict=True)))
    assert share.public == parties[1].finish(offers).public


def test_messages_of_another_ceremony_of_the_same_group():
    parties, hellos, offers = offered()
    _, other_hellos, other_offers = offered()
    with pytest.raises(he.WrongKeyError, match="hello of 'north' is from another ceremony"):
        GROUP.join("north").offer(hellos)
    with pytest.raises(he.WrongKeyError, match=r"offer of 'west' .*another ceremony"):
        parties[0].finish([*offers[:2], other_offers[2]])
    with pytest.raises(he.WrongKeyError, match="hello of 'south' has changed"):
        parties[0].offer([hellos[0], other_hellos[1], hellos[2]])


def test_an_offer_is_bound_to_its_hello_and_its_private_parts_are_authenticated():
    parties, _, offers = offered()
    letters = 5 + 32 + 2 * 4096 * 106 // 8
    with pytest.raises(he.CorruptDataError, match=r"'west'.*not what its hello promised"):
        parties[0].finish([*offers[:2], flipped(offers[2], 5 + 32)])
    for party, at in ((parties[0], letters + 1000), (parties[1], -20)):
        with pytest.raises(he.CorruptDataError, match=r"'west'.*private part was altered"):
            party.finish([*offers[:2], flipped(offers[2], at)])


def test_the_fingerprint_covers_every_hello(tmp_path):
    """The same secrets, where south's hello reaches the others with another reading key."""
    parties, hellos = begun(Group(NAMES, scheme=SMALL))
    parties[0].save(tmp_path / "state")
    twin = he.load_key(tmp_path / "state")
    offers = [party.offer(hellos) for party in parties]
    own = twin.offer([hellos[0], flipped(hellos[1], 6 + 32), hellos[2]])
    with pytest.raises(he.WrongKeyError, match="answers other hellos"):
        twin.finish([own, *offers[1:]])
    seen, usual = own[42:74], offers[0][42:74]
    others = [sealed(each, each[36:-16].replace(usual, seen)) for each in offers[1:]]
    assert twin.finish([own, *others]).id != parties[1].finish(offers).id


def test_the_rounds_come_in_order(tmp_path):
    parties, hellos, offers = offered()
    with pytest.raises(ValueError, match="'north' has made no offer"):
        GROUP.join("north").finish(offers)
    me = parties[0]
    me.finish(offers)
    for step in (me.hello, lambda: me.offer(hellos), lambda: me.save(tmp_path / "state")):
        with pytest.raises(ValueError, match="'north' has finished"):
            step()


def test_a_saved_party_stays_bound_to_its_hellos(tmp_path):
    parties, hellos, offers = offered()
    parties[0].save(tmp_path / "state")
    resumed = he.load_key(tmp_path / "state")
    with pytest.raises(he.WrongKeyError, match="'west' has changed"):
        resumed.offer([*hellos[:2], GROUP.join("west").hello()])
    assert resumed.finish(offers).public == parties[1].finish(offers).public


def test_a_share_is_saved_like_a_secret_key(shares, public, tmp_path):
    share, path = shares["north"], tmp_path / "north.key"
    share.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(FileExistsError):
        share.save(path)
    loaded = he.load_key(path)
    assert (loaded.name, loaded.group, loaded.public) == ("north", share.group, public)
    assert opened(shares | {"north": loaded}, public.encrypt(2) + public.encrypt(3)) == 5
    with pytest.warns(UserWarning, match="not locked"):
        he.load_key(path, passphrase="unused")
    path.write_bytes(flipped(path.read_bytes(), 1000))
    with pytest.raises(he.CorruptDataError, match="does not match its id"):
        he.load_key(path)


@pytest.mark.once
def test_a_locked_share(shares, tmp_path):
    shares["west"].save(tmp_path / "locked", passphrase="sesame")
    shares["west"].save(tmp_path / "open")
    assert (tmp_path / "open").read_bytes()[-48:-16] not in (tmp_path / "locked").read_bytes()
    with pytest.raises(he.WrongKeyError, match="locked"):
        he.load_key(tmp_path / "locked")
    assert he.load_key(tmp_path / "locked", passphrase="sesame").name == "west"


def test_secrets_stay_put(shares, public, tmp_path, monkeypatch):
    share, party = shares["south"], GROUP.join("south")
    assert repr(share) == f"<hecache.threshold.Share 'south' of key {public.id:.8}>"
    assert repr(party) == "<hecache.threshold.Party 'south'>"
    for secret in (share, party):
        assert copy.copy(secret) is copy.deepcopy(secret) is secret
        for write in (pickle.dumps, he.dumps):
            with pytest.raises(TypeError):
                write(secret)
    with pytest.raises(TypeError, match=r"share\.public"):
        pd.Series([1]).he.encrypt(share)
    with pytest.raises(TypeError, match="decrypt_part"):
        pd.Series([1]).he.encrypt(public).he.decrypt(share)
    share.save(tmp_path / "share")
    with pytest.raises((TypeError, ValueError, he.Error)):
        he.loads((tmp_path / "share").read_bytes())
    monkeypatch.setenv("HECACHE_KEY", str(tmp_path / "share"))
    with pytest.raises(he.WrongKeyError, match="one party's share"):
        pd.Series([1]).he.encrypt()


def test_the_public_key_stays_shared_wherever_it_goes(public, tmp_path):
    public.save(tmp_path / "shared.pub")
    copies = [he.load_key(tmp_path / "shared.pub"), pickle.loads(pickle.dumps(public))]
    for each in [*copies, he.loads(he.dumps(public))]:
        assert each == public
        with pytest.raises(ValueError, match="a shared key cannot hide values"):
            pd.Series(["Ada"]).he.encrypt(each, hide=True)
    data = (tmp_path / "shared.pub").read_bytes()
    ordinary, digest = data[36:-49], data[-48:-16]
    for end in (b"", b"\3", b"\2" + digest, b"\1" + digest, b"\3" + digest[::-1]):
        (tmp_path / "shared.pub").write_bytes(sealed(data, ordinary + end))
        with pytest.raises(he.CorruptDataError):
            he.load_key(tmp_path / "shared.pub")
