"""A key that nobody holds: several parties make it together, and open answers together.

The parties are trusted to follow the protocol. docs/reference/threshold.md states the model.
"""

from hecache._base import exports as _exports
from hecache.threshold._answers import combine
from hecache.threshold._parties import Group, Party, Share

__all__ = ["Group", "Party", "Share", "combine"]

_exports.publish(globals())
