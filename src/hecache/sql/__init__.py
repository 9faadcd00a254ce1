"""SQL on encrypted tables, in SQLite, MySQL and MariaDB."""

from hecache._base import exports as _exports
from hecache.sql._blobs import from_blob, to_blob
from hecache.sql._database import Database, connect

__all__ = ["Database", "connect", "from_blob", "to_blob"]
_exports.publish(globals())
