"""The dtype of an encrypted column, such as `encrypted[float64]`."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

from pandas.api.extensions import ExtensionDtype, register_extension_dtype

from hecache._column import number_type
from hecache._column.number import EncryptedNumber
from hecache._column.number_type import NumberType
from hecache._pandas import callers

if TYPE_CHECKING:
    import builtins

    from hecache._pandas.array import EncryptedArray


@register_extension_dtype
class EncryptedDtype(ExtensionDtype):  # type: ignore[misc]
    """Names the type that the column decrypts to. The key belongs to the array."""

    type = EncryptedNumber
    na_value = math.nan
    _is_numeric = True
    _metadata = ("plain",)

    def __init__(self, plain: NumberType = number_type.FLOAT) -> None:
        self.plain = plain

    @property
    def name(self) -> str:
        return f"encrypted[{self.plain.name}]"

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        from hecache import _unpickle

        return _unpickle.dtype, (self.name,)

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

    def _get_common_dtype(self, dtypes: list[Any]) -> EncryptedDtype | None:
        if all(isinstance(each, EncryptedDtype) for each in dtypes):
            return EncryptedDtype(number_type.common(each.plain for each in dtypes))
        if callers.called_from(callers.CONCAT):
            raise TypeError(
                "concatenating encrypted and clear values would put plaintext in an encrypted "
                "column; encrypt the clear part first, with .he.encrypt(key)"
            )
        return None
