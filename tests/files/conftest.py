import gc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hecache._files import ReadOptions, open_table


@pytest.fixture(autouse=True, scope="module")
def frozen_heap():
    """On Python 3.10, Arrow searches every object that is not frozen for each block of CSV."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def read(tmp_path):
    def read(content, amounts=("pay",), **options):
        path = tmp_path / "table"
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        source = open_table(path, amounts, ReadOptions(**options))
        table = pa.concat_tables([source.schema.empty_table(), *source.batches()])
        assert len(table) == source.rows
        return table.to_pydict(), "\n".join(source.warnings), source

    return read
