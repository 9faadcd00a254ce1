"""Gives public classes and functions their public address."""

from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Make a package, given as its `globals()`, the `__module__` of what it exports.

    A pickle names a class by its module, so a private one would have to be kept for ever.
    """
    for name in namespace["__all__"]:
        if "._" in getattr(namespace[name], "__module__", ""):
            namespace[name].__module__ = namespace["__name__"]
