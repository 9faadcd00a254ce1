"""SQL on encrypted tables, in SQLite, MySQL and MariaDB."""

from hecache._base import exports as _exports
from hecache.sql._database import Database, connect
from hecache.sql._storage.blobs import from_blob, to_blob

__all__ = ["Database", "connect", "from_blob", "to_blob"]
_exports.publish(globals())
