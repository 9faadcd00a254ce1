"""Frozen Parquet files with hidden columns and tokens."""

import base64
import json

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import hecache as he
from tests.support import label_specification as specification
from tests.support.frozen import FOLDER, READERS
from tests.support.label_files import staff

pytestmark = pytest.mark.parametrize("name", ["ours", "pandas"])


def sample(name):
    return FOLDER.parent / "v2" / "parquet-labels" / f"{name}.parquet"


@READERS
def test_the_library(name, read):
    key, table = he.load_key(FOLDER / "secret.key"), read(sample(name))
    pd.testing.assert_frame_equal(table.he.decrypt(key), staff().set_index("id"), check_exact=True)
    assert table.loc[key.token(1001, "employee")].age.tolist() == [31, 60]


def test_the_specification(name):
    """DuckDB reads the rows, and pyca/cryptography decrypts them."""
    key_file = (FOLDER / "secret.key").read_bytes()
    fields = json.loads(pq.read_schema(sample(name)).field("dept").type.__arrow_ext_serialize__())
    assert (fields["version"], fields["key_id"]) == (1, key_file[12:28].hex())
    siv = specification.cipher_of_domain(specification.root_of(key_file), fields["domain"].encode())
    notes = [siv.decrypt(base64.b64decode(each), [b"note"]) for each in fields["notes"]]
    assert notes == [specification.padded(b"")]

    def text(padded):
        return specification.unpadded(padded).removeprefix(b"T").decode()

    with duckdb.connect() as db:
        query = "SELECT name.record, name.sealed, dept FROM read_parquet(?)"
        rows = db.execute(query, [str(sample(name))]).fetchall()
    gcm, _ = specification.open_record(rows[0][0], key_file)
    found = [
        [
            row and text(gcm.decrypt(row[:4] + bytes(8), row[4:], None)),
            token and text(siv.decrypt(token, None)),
        ]
        for _, row, token in rows
    ]
    assert found == staff()[["name", "dept"]].to_numpy(object, na_value=None).tolist()
