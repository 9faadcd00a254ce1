"""The dtype of an encrypted column, such as `encrypted[float64]`."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, NoReturn

from pandas.api.extensions import ExtensionDtype, register_extension_dtype
from pandas.api.types import is_numeric_dtype, is_object_dtype

from hecache._column import number_type
from hecache._column.number import EncryptedNumber, refuse
from hecache._column.number_type import NumberType
from hecache._pandas import callers

if TYPE_CHECKING:
    import builtins

    from hecache._pandas.array import EncryptedArray


def refuse_plaintext() -> NoReturn:
    raise TypeError(
        "this would put plaintext in an encrypted column; encrypt the clear values first, with "
        ".he.encrypt(key)"
    )


@register_extension_dtype
class EncryptedDtype(ExtensionDtype):  # type: ignore[misc]
    """Names the type that the column decrypts to. The key belongs to the array."""

    type = EncryptedNumber
    na_value = math.nan
    _is_numeric = True
    _metadata = ("_plain",)

    def __init__(self, plain: NumberType = number_type.FLOAT) -> None:
        self._plain = plain

    @property
    def name(self) -> str:
        return f"encrypted[{self._plain.name}]"

    @property
    def index_class(self) -> NoReturn:
        # An index drops the errors of comparisons, and then misreports order and membership.
        refuse("ordering or looking up encrypted values, as an index does,")

    def __repr__(self) -> str:
        return self.name

    @classmethod
    def construct_from_string(cls, string: str) -> EncryptedDtype:
        if not isinstance(string, str):
            raise TypeError(f"'construct_from_string' expects a string, got {type(string)}")
        match = re.fullmatch(r"encrypted\[(.+)\]", string)
        try:
            return cls(number_type.parse(match[1] if match else ""))
        except ValueError:
            raise TypeError(f"Cannot construct a '{cls.__name__}' from '{string}'") from None

    @classmethod
    def construct_array_type(cls) -> builtins.type[EncryptedArray]:
        from hecache._pandas.array import EncryptedArray

        return EncryptedArray

    def __from_arrow__(self, array: Any) -> EncryptedArray:
        from hecache._pandas import arrow

        return self.construct_array_type()(arrow.from_arrow(array, self._plain))

    def _get_common_dtype(self, dtypes: list[Any]) -> EncryptedDtype | None:
        plain = number_type.common(d._plain for d in dtypes if isinstance(d, EncryptedDtype))
        others = [each for each in dtypes if not isinstance(each, EncryptedDtype)]
        if not others:
            return EncryptedDtype(plain)
        if callers.clear_values_may_join():
            numbers = all(is_numeric_dtype(each) or is_object_dtype(each) for each in others)
            return EncryptedDtype(plain.widened()) if numbers else None
        if callers.called_from(callers.ROW + callers.SUMMARIES):
            return None
        if callers.called_from(callers.CONCAT):
            # The cast refuses a clear value. It lets nulls and encrypted objects through.
            return EncryptedDtype(plain)
        if callers.called_from(callers.STACK) and not all(map(is_object_dtype, others)):
            refuse_plaintext()
        return None
