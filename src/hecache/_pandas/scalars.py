"""Guards on encrypted numbers that pandas holds as objects, where no array can refuse for them."""

from __future__ import annotations

from hecache._column import number
from hecache._pandas import compat
from hecache.errors import Error


def refuse_if_text() -> None:
    if compat.is_exporting():
        number.refuse_text()


def _refuse_dask_text() -> None:
    if compat.entered_from(compat.DASK_TEXT):
        raise TypeError(
            "Dask would turn these encrypted objects into text, and lose them; cast the column "
            'first, as with astype("encrypted[float64]")'
        )


def warn_of_hash_tables() -> None:
    if compat.called_from(compat.HASH_TABLES):
        compat.warn_past_errors(
            "this result is wrong: pandas takes encrypted values in a column of objects to differ "
            "from all others; decrypt first, with .he.decrypt(key)"
        )


def _refuse_lenient_comparison() -> None:
    if compat.called_from(compat.LENIENT_COMPARISONS):
        number.refuse("comparing encrypted values", Error)


number.COMPARISON_GUARDS += [_refuse_lenient_comparison]
number.TEXT_GUARDS += [refuse_if_text, _refuse_dask_text]
number.ZERO_CHECKS += [lambda: bool(compat.called_from(compat.AVERAGE))]
number.HASH_GUARDS += [warn_of_hash_tables]
