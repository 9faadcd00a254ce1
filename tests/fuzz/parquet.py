"""Each part of a Parquet file under true checksums, for he.loads and for he.read_parquet."""

import base64
import contextlib
import io
import re
from functools import partial

import pyarrow.parquet as pq

import hecache as he
from hecache import _core
from hecache._parquet import thrift
from tests.support.frozen import FOLDER
from tests.support.mutations import resealed_parquet
from tests.support.specification import sealed
from tests.support.values import split, with_part

REFUSALS = (he.Error,)
KEY, V2 = he.load_key(FOLDER / "secret.key"), FOLDER.parent / "v2"
DUMPED = he.dumps(he.read_parquet(V2 / "products" / "table.parquet"))


class Sample:
    """docs/formats/index.md has the places of the manifest and its seal."""

    def __init__(self, path):
        self.data = data = path.read_bytes()
        start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
        self.end = start - 34 - int.from_bytes(data[start - 34 : start - 26], "little")
        self.manifest, self.footer = data[self.end : start - 16], data[start:-8]
        self.notes = pq.read_metadata(path).metadata

    def read(self, file):
        with contextlib.suppress(he.Error):
            he.loads(with_part(DUMPED, 0, sealed(split(DUMPED)[0], file)))
        KEY.decrypt(he.read_parquet(io.BytesIO(file)))

    def with_chunks(self, chunks):
        changed = chunks[: self.end] + self.data[min(len(chunks), self.end) :]
        self.read(resealed_parquet(self.data, bytearray(changed)))

    def with_footer(self, footer):
        footer += len(footer).to_bytes(4, "little") + b"PAR1"
        seal = _core.checksum(self.manifest + footer)
        self.read(self.data[: self.end] + self.manifest + seal + footer)

    def with_note(self, name, note):
        old, new = (thrift.varint(len(each)) + each for each in (self.notes[name], note))
        self.with_footer(self.footer.replace(old, new))

    def with_arrow(self, name, old, message):
        """Arrow's messages are in base 64: the schema with its types of labels, and each list."""
        self.with_note(name, self.notes[name].replace(old, base64.b64encode(message)))

    def cases(self):
        yield self.data[: self.end], self.with_chunks
        yield self.footer, self.with_footer
        yield self.notes[b"hecache"], partial(self.with_note, b"hecache")
        schema = self.notes[b"ARROW:schema"]
        yield base64.b64decode(schema), partial(self.with_arrow, b"ARROW:schema", schema)
        for each in re.findall(rb'"values": "(.*?)"', self.notes[b"hecache"]):
            yield base64.b64decode(each), partial(self.with_arrow, b"hecache", each)


FILES = "described.parquet", "parquet-labels/ours.parquet"
CASES = [case for name in FILES for case in Sample(V2 / name).cases()]
