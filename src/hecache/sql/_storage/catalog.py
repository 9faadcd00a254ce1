"""The layout of a table and of its catalog, which docs/formats/sql-tables.md specifies."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

from hecache._column.encryption import Options
from hecache._column.origins import MAX_FACTORS, Factors
from hecache._numbers import number_type
from hecache._numbers.number_type import NumberType
from hecache._pandas import label_types
from hecache.errors import CorruptDataError, Error
from hecache.sql._storage.backend import Backend, Conflict
from hecache.sql._types import KINDS, ClearType

# A table is written in the lowest format that can describe it.
FORMAT = 3
# Of every table and column that is hecache's own.
PREFIX = "_he_"
# The primary key of a table. Rows are numbered in the order that they were added.
ROW = "_he_row"
# The columns of a table of blocks. Slot i of SQUARES is the square of slot i of DATA.
BLOCK_ID, BLOCK_COLUMN, DATA, SQUARES = "id", "position", "data", "squares"
# Each takes two physical columns, of which MySQL allows a table 1,017.
MAX_PRODUCTS = 256
_CLEAR_FIELDS = str, str, int, list | None, bool


class Rules(NamedTuple):
    """What CREATE TABLE declared beside a column's type. rules.py keeps them."""

    required: bool = False
    # The most characters of a text, or bytes of a blob.
    length: int | None = None
    unsigned: bool = False
    # As text, with bytes in hex. Only a clear column has one.
    default: str | None = None
    # Whether the default is the current time.
    now: bool = False
    # With AUTO_INCREMENT, the lowest number that a new row may be given.
    serial: int | None = None


NO_RULES = Rules()


@dataclass(frozen=True)
class ClearColumn:
    name: str
    # None in a table that hecache did not write.
    type: ClearType | None = None
    rules: Rules = NO_RULES

    how = protection = "clear"


@dataclass(frozen=True)
class EncryptedColumn:
    """In each row, the physical columns `block` and `slot` point to a number, or are both NULL."""

    name: str
    position: int
    type: NumberType
    key_id: str
    decimals: int | None = None
    bound: Fraction | None = None
    variance: bool = False
    # The settings of the order index, if there is one.
    order_index: dict[str, Any] | None = field(default=None, hash=False)
    # Of the table's `signed_part`, under this column's key.
    signature: str | None = None
    rules: Rules = NO_RULES
    # The stored products whose first factor it is, each as the ascending positions of its factors.
    products: tuple[Factors, ...] = ()

    how = protection = "encrypted"

    @property
    def _suffix(self) -> str:
        return str(self.position)

    @property
    def block(self) -> str:
        return f"{PREFIX}block_{self._suffix}"

    @property
    def slot(self) -> str:
        return f"{PREFIX}slot_{self._suffix}"

    @property
    def order(self) -> str:
        return f"{PREFIX}order_{self.position}"

    @property
    def options(self) -> Options:
        return Options(self.decimals, self.bound, self.variance)


@dataclass(frozen=True)
class ProductColumn(EncryptedColumn):
    """It is not among the table's columns, and its position is negative."""

    factors: Factors = ()

    @property
    def _suffix(self) -> str:
        return "_".join(map(str, self.factors))


@dataclass(frozen=True)
class LabelColumn:
    """A hidden or a tokenized column. The physical column `value` has each ciphertext or token.

    For a hidden value, `block` points to its key record in the table of blocks.
    """

    name: str
    position: int
    # What the values decrypt to, as `label_types` names it.
    type: str
    key_id: str
    # None if the column is hidden.
    domain: str | None = None
    order_index: dict[str, Any] | None = field(default=None, hash=False)
    signature: str | None = None
    rules: Rules = NO_RULES
    # The ids of the blocks that hold a tokenized column's encrypted notes, such as its categories.
    notes: tuple[int, ...] = ()

    @property
    def kind(self) -> str:
        return label_types.kind_of(self.type)

    @property
    def how(self) -> str:
        return "hidden" if self.domain is None else "tokenized"

    @property
    def protection(self) -> str:
        """With the domain."""
        return "hidden" if self.domain is None else f"tokenized:{self.domain}"

    @property
    def value(self) -> str:
        return f"{PREFIX}{'value' if self.domain is None else 'token'}_{self.position}"

    @property
    def block(self) -> str:
        return f"{PREFIX}block_{self.position}"

    @property
    def order(self) -> str:
        return f"{PREFIX}order_{self.position}"

    @property
    def pointer(self) -> tuple[str, ...]:
        """The physical columns that a reader fetches. All are NULL for a null."""
        return (self.value, self.block) if self.domain is None else (self.value,)


Protected = EncryptedColumn | LabelColumn
AnyColumn = ClearColumn | Protected


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[AnyColumn, ...]
    # False for an ordinary table or view, which has no catalog, no blocks and no ROW.
    managed: bool = True

    @property
    def blocks(self) -> str:
        return f"{PREFIX}blocks_{self.name}"

    @property
    def catalog(self) -> str:
        return f"{PREFIX}catalog_{self.name}"

    @property
    def encrypted(self) -> list[EncryptedColumn]:
        return [each for each in self.columns if isinstance(each, EncryptedColumn)]

    @property
    def labels(self) -> list[LabelColumn]:
        return [each for each in self.columns if isinstance(each, LabelColumn)]

    @property
    def protected(self) -> list[Protected]:
        return [each for each in self.columns if not isinstance(each, ClearColumn)]

    @functools.cached_property
    def products(self) -> list[ProductColumn]:
        columns = {each.position: each for each in self.encrypted}
        return [
            ProductColumn(
                " * ".join(columns[at].name for at in factors),
                -number,
                number_type.common(columns[at].type for at in factors).widened(),
                columns[factors[0]].key_id,
                factors=factors,
            )
            for number, factors in enumerate((p for c in columns.values() for p in c.products), 1)
        ]

    def products_of(self, columns: Iterable[AnyColumn]) -> list[ProductColumn]:
        """Those that have any of these as a factor."""
        positions = {each.position for each in columns if isinstance(each, EncryptedColumn)}
        return [each for each in self.products if positions.intersection(each.factors)]

    def with_column(self, column: AnyColumn) -> Table:
        """In place of the one of that name."""
        columns = (column if each.name == column.name else each for each in self.columns)
        return replace(self, columns=tuple(columns))

    def find(self, name: str) -> AnyColumn | None:
        """Column names ignore case, as in SQL."""
        return next((each for each in self.columns if each.name.lower() == name.lower()), None)

    def column(self, name: str) -> AnyColumn:
        if (found := self.find(name)) is None:
            known = [each.name for each in self.columns]
            raise ValueError(f"table {self.name!r} has no column {name!r}; its columns are {known}")
        return found

    def retyped(self, column: EncryptedColumn, kind: NumberType) -> Table:
        """`column` may be from before an earlier widening, which is never undone."""
        columns = list(self.columns)
        current = columns[column.position]
        assert isinstance(current, EncryptedColumn)
        if kind == column.type:
            return self
        if current.type != column.type:
            kind = number_type.common([current.type, kind])
        columns[column.position] = replace(column, type=kind)
        return replace(self, columns=tuple(columns))


def physical_tables(name: str) -> list[str]:
    table = Table(name, ())
    return [table.catalog, table.blocks, name]


def table_names(backend: Backend) -> list[str]:
    """Of the tables that hecache wrote."""
    start = Table("", ()).catalog
    names = [name[len(start) :] for name in backend.table_names() if name.startswith(start)]
    return [name for name in names if not name.startswith(PREFIX)]


def exists(backend: Backend, name: str) -> bool:
    """Raises if only its blocks or its catalog do: the rows may live on under another name."""
    *parts, rows = (backend.column_names(each) is not None for each in physical_tables(name))
    if any(parts) and not rows:
        raise Conflict(
            f"table {name!r} is gone, but its blocks or its catalog are still there; if it was "
            "renamed, rename all three tables, and otherwise pass if_exists='replace'"
        )
    return rows


def stored_names(column: AnyColumn) -> list[str]:
    """The physical columns that stand for a column."""
    if isinstance(column, ClearColumn):
        return [column.name]
    own = column.pointer if isinstance(column, LabelColumn) else (column.block, column.slot)
    return [*own, *([column.order] if column.order_index else [])]


def _describe(column: AnyColumn, *, to_sign: bool) -> dict[str, Any]:
    """A signature leaves out what a writer with no secret key may change."""
    settings: dict[str, Any]
    unsigned: dict[str, Any] = {}
    if isinstance(column, ClearColumn):
        assert column.type is not None
        settings = column.type._asdict()
    elif isinstance(column, EncryptedColumn):
        settings = {} if to_sign else {"type": column.type.name}
        settings |= {
            "key": column.key_id,
            "decimals": column.decimals,
            "bound": None if column.bound is None else str(column.bound),
            "variance": column.variance,
            "order_index": column.order_index,
        } | ({"products": column.products} if column.products else {})
    else:
        settings = {"type": column.type, "key": column.key_id, "order_index": column.order_index}
        if column.domain is not None:
            settings["domain"], unsigned["notes"] = column.domain, column.notes
    if not isinstance(column, ClearColumn) and column.signature:
        unsigned["signature"] = column.signature
    fields = {"name": column.name, column.how: settings if to_sign else settings | unsigned}
    if (rules := column.rules) != NO_RULES:
        fields["rules"] = rules._asdict() | ({"serial": bool(rules.serial)} if to_sign else {})
    return fields


def _definition(table: Table) -> str:
    columns = [_describe(each, to_sign=False) for each in table.columns]
    return json.dumps(columns, separators=(",", ":"))


def signed_part(table: Table) -> bytes:
    columns = [_describe(each, to_sign=True) for each in table.columns]
    return json.dumps([table.name.lower(), columns], separators=(",", ":"), sort_keys=True).encode()


def _format(table: Table) -> int:
    if table.labels or table.products or any(each.rules != NO_RULES for each in table.columns):
        return 3
    return 2 if any(each.signature for each in table.encrypted) else 1


def _parse_rules(fields: dict[str, Any]) -> Rules:
    rules = Rules(**fields)
    if not all(map(isinstance, rules, (bool, int | None, bool, str | None, bool, int | None))):
        raise ValueError("a column's rules are of the wrong types")
    return rules


def _parse_column(position: int, fields: dict[str, Any]) -> AnyColumn:
    name, rules = fields["name"], _parse_rules(fields.get("rules", {}))
    (member, *others) = fields.keys() - {"name", "rules"}
    if not isinstance(name, str) or others:
        raise ValueError("a column has no name, or an unknown member")
    own = dict(fields[member])
    if member == "clear":
        kind = ClearType(**own)
        if kind.kind not in KINDS or not all(map(isinstance, kind, _CLEAR_FIELDS)):
            raise ValueError("a column is of an unknown type")
        return ClearColumn(name, kind, rules)
    type_name, key_id = own.pop("type"), own.pop("key")
    if not all(map(isinstance, (key_id, own.get("variance", False)), (str, int))):
        raise ValueError("a column has no key id, or does not say whether it has squares")
    if (index := own.get("order_index")) is not None and index["version"] == 1:
        bytes.fromhex(index["label"])
    if "signature" in own and not re.fullmatch("[0-9a-f]{64}", own["signature"]):
        raise ValueError("a signature is not 64 hex digits")
    if rules.default is not None or rules.now or rules.serial is not None:
        raise ValueError("a column that is not clear has a default")
    if member != "encrypted":
        notes = tuple(own.pop("notes")) if member == "tokenized" else ()
        column = LabelColumn(name, position, type_name, key_id=key_id, rules=rules, **own)
        if column.how != member or column.notes:
            raise ValueError("a column has an unknown member")
        if {type(type_name), type(column.domain or "")} - {str} or {*map(type, notes)} - {int}:
            raise ValueError("a column's settings are of the wrong types")
        if column.kind not in ("date", "datetime") and column.order_index:
            raise ValueError("a column's type has no order index")
        return replace(column, notes=notes)
    # Fraction would also take an exponent, and never finish working out a huge one.
    if (bound := own.pop("bound")) is not None and not re.fullmatch(r"\d+(/\d+)?", bound):
        raise ValueError("a bound is not a fraction")
    bound = None if bound is None else Fraction(bound)
    Options(own["decimals"], bound)
    plain = number_type.parse(type_name)
    own["products"] = tuple(map(tuple, own.get("products", ())))
    return EncryptedColumn(name, position, plain, key_id, bound=bound, rules=rules, **own)


def _require_factors(table: Table) -> None:
    keys = {each.position: each.key_id for each in table.encrypted}
    listed = [(column, factors) for column in table.encrypted for factors in column.products]
    if len(listed) > MAX_PRODUCTS or len({factors for _, factors in listed}) < len(listed):
        raise ValueError("it has too many products, or one twice")
    for column, own in listed:
        fits = all(type(at) is int and keys.get(at) == column.key_id for at in own)
        fits = fits and 1 < len(own) <= MAX_FACTORS and own == tuple(sorted(own))
        if not fits or own[0] != column.position:
            raise ValueError("a product has the wrong factors")


def _parse(name: str, version: Any, definition: Any) -> Table:
    if isinstance(version, int) and version > FORMAT:
        raise Error(
            f"table {name!r} has format {version}, and this release reads up to {FORMAT}; upgrade "
            "hecache"
        )
    try:
        if version not in range(1, FORMAT + 1):
            raise ValueError("it has no format number")
        table = Table(
            name, tuple(_parse_column(*each) for each in enumerate(json.loads(definition)))
        )
        _require_factors(table)
        if version != _format(table):
            raise ValueError("its signature is missing, or its columns do not go with its format")
        return table
    except (ValueError, TypeError, KeyError, ZeroDivisionError, RecursionError) as problem:
        raise CorruptDataError(
            f"the catalog of table {name!r} is malformed ({problem}); restore it from a good copy"
        ) from None


def check_name(name: object, what: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the name of a {what} must be text, not {name!r}")
    if not name or "\0" in name:
        raise ValueError(f"the name of a {what} must not be empty or hold a NUL, as {name!r} does")
    if name.lower().startswith(PREFIX):
        raise ValueError(
            f"names that start with {PREFIX} are hecache's own, so {name!r} is refused"
        )


def missing(name: str) -> ValueError:
    return ValueError(f"there is no table {name!r}; create it with db.write(name, frame, ...)")


def find(backend: Backend, name: str, *, lock: bool = False) -> Table | None:
    """With `lock`, no other connection changes the table until this transaction ends."""
    check_name(name, "table")
    catalog = backend.quote(Table(name, ()).catalog)
    if lock:
        backend.lock(name)
    rows = backend.select_if_exists(
        f"SELECT format, definition FROM {catalog}{backend.for_update if lock else ''}"
    )
    if rows is None:
        names = backend.column_names(name)
        if names is None:
            return None
        if ROW in names:
            raise Conflict(
                f"table {name!r} has lost {catalog}; an encrypted table is three tables, so copy, "
                "rename or restore them together"
            )
        return Table(name, tuple(map(ClearColumn, names)), managed=False)
    if len(rows) != 1:
        # A snapshot from before the table was written sees none of its rows.
        raise Conflict(f"the catalog of table {name!r} has {len(rows)} rows in place of one")
    return _parse(name, *rows[0])


def load(backend: Backend, name: str, *, lock: bool = False) -> Table:
    if (table := find(backend, name, lock=lock)) is None:
        raise missing(name)
    return table


def save(backend: Backend, table: Table) -> None:
    catalog, row = backend.quote(table.catalog), [_format(table), _definition(table)]
    if not backend.change(f"UPDATE {catalog} SET format = ?, definition = ?", row):
        backend.change(f"INSERT INTO {catalog} VALUES (?, ?)", row)
