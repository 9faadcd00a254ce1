"""The layouts of Ge and Zdonik that leak more than an ordinary encrypted column does.

Each warns with InsecureSchemeWarning. Their packed blocks and weighted sums, which leak nothing
more, are `he.Paillier()` itself, and `experiment` counts the work of those.
"""

from hecache._base import exports as _exports
from hecache.paillier._coded import Deltas, bitmap, run_length
from hecache.paillier._experiment import experiment
from hecache.paillier._exponents import ExponentGroups
from hecache.paillier._overflow import OverflowGroups, OverflowSum

__all__ = [
    "Deltas",
    "ExponentGroups",
    "OverflowGroups",
    "OverflowSum",
    "bitmap",
    "experiment",
    "run_length",
]
_exports.publish(globals())
