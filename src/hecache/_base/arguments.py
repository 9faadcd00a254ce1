"""Checks of arguments and of parsed fields, with errors that name them."""

import operator


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """`value` as an int, or an error that names the argument."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    count = operator.index(value)
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {count}")
    return count


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def require(condition: object, problem: str) -> None:
    """For a parser, whose caller rewords the ValueError as a CorruptDataError."""
    if not condition:
        raise ValueError(problem)
