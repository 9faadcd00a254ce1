"""What to tell a user who lacks an optional package."""


def remedy(extra: str) -> str:
    """hecache is on no registry, where another package could answer to its name."""
    return f"install the extra hecache[{extra}], as `pip install '.[{extra}]'` does in a clone"
