"""SQL on encrypted tables, in files and DataFrames, or in SQLite, MySQL and MariaDB."""

from hecache._base import exports as _exports
from hecache.sql._database import Database, connect
from hecache.sql._query import explain, query
from hecache.sql._storage.blobs import from_blob, to_blob

__all__ = ["Database", "connect", "explain", "from_blob", "query", "to_blob"]
_exports.publish(globals())
