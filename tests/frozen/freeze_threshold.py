"""Writes the samples of a shared key, in format version 2. They are never made again."""

from pathlib import Path

import pandas as pd

import hecache as he

NAMES = ["north", "south", "west"]


def main():
    folder = Path(__file__).with_name("v2") / "threshold"
    folder.mkdir(parents=True)
    scheme = he.BGV(prime_bits=(53, 53), plaintext_modulus=2**36)
    parties = [he.threshold.Group(NAMES, 2, scheme=scheme).join(name) for name in NAMES]
    hellos = [party.hello() for party in parties]
    parties[0].save(folder / "north-joined.state")
    (folder / "north.hello").write_bytes(hellos[0])
    offers = [party.offer(hellos) for party in parties]
    for party, offer in zip(parties, offers, strict=True):
        party.save(folder / f"{party.name}.state")
        (folder / f"{party.name}.offer").write_bytes(offer)
    north, _, west = (party.finish(offers) for party in parties)
    north.save(folder / "north.key")
    north.public.save(folder / "shared.pub")

    rows = pd.DataFrame({"ward": list("ababb"), "days": [1, 20, 300, -4000, 50000]})
    answer = rows.he.encrypt(north.public).groupby("ward").sum() * 2 + 1
    answer.he.to_parquet(folder / "answer.parquet")
    (folder / "west.part").write_bytes(west.decrypt_part(answer, among=["north", "west"]))


if __name__ == "__main__":
    main()
