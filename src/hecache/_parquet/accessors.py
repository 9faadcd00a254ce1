"""`.he` as users get it: the accessors of `_pandas`, with `to_parquet`."""

from __future__ import annotations

from typing import BinaryIO

from hecache._base.disk import StrPath
from hecache._pandas import accessors, label_tables
from hecache._parquet.writer import write_batches


class SeriesAccessor(accessors.SeriesAccessor):
    """Encryption, decryption and saving of a Series."""

    def to_parquet(self, path: StrPath | BinaryIO, *, index: bool | None = None) -> None:
        """Save `to_frame()`, a table of one column, as `DataFrame.he.to_parquet` does."""
        FrameAccessor(self._series.to_frame()).to_parquet(path, index=index)


class FrameAccessor(accessors.FrameAccessor):
    """Encryption, decryption and saving of the columns of a DataFrame."""

    def to_parquet(self, path: StrPath | BinaryIO, *, index: bool | None = None) -> None:
        """Save the table with checksums, for `he.read_parquet`. Clear columns stay clear.

        The values, dtypes, index and labels come back as they are. Clear data that Parquet would
        change raises TypeError. An existing file is replaced only once the new one is complete.

        Args:
            path: A local file, or a binary file object.
            index: False leaves the index out. True stores even a RangeIndex as a column, so that
                its labels survive `filters=`.
        """
        if not self._protected() and not label_tables.token_levels(self._frame.index):
            raise TypeError(
                "no column is encrypted, so the file would be all plaintext; save the table that "
                ".he.encrypt(key) returns, or use pandas' own to_parquet"
            )
        write_batches(path, [self._frame], index=index)


accessors.register(SeriesAccessor, FrameAccessor)
