"""Caches, which move the work of encryption ahead of time. Pass one to `Encryptor`.

A cache object is only a description. Each `Encryptor` builds and owns its own contents.
"""

from hecache._base import exports as _exports
from hecache.caches._fstreche import FStreche
from hecache.caches._rache import AStreche, Rache
from hecache.caches._silca import Silca, SilcaZ
from hecache.caches._smuche import Smuche
from hecache.caches._zero_pool import ZeroPool

__all__ = ["AStreche", "FStreche", "Rache", "Silca", "SilcaZ", "Smuche", "ZeroPool"]
_exports.publish(globals())
