"""A tree back into SQL, with none of the translations that sqlglot's generators make.

Parentheses are added only where the parser could not have made the tree without them. A user's
operators thus come out as they went in, and the engine's own precedence applies to them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.generator import Generator

from hecache._column.number import EncryptedNumber
from hecache._pandas.label_scalars import Label
from hecache.sql._parse.nodes import (
    ALL_ROWS,
    CASTS,
    COMPARISONS,
    Node,
    bare,
    describe,
    has_aggregate,
    refuse,
    too_deep,
    value_of,
)

_OR, _AND, _NOT, _TEST, _BITS, _SUM, _PRODUCT, _TIGHT, _SIGN, _ATOM = range(10)
_OPERATORS: dict[type[Node], tuple[str, int]] = {
    exp.Or: ("OR", _OR),
    exp.And: ("AND", _AND),
    **{kind: (sign, _TEST) for kind, sign in COMPARISONS.items()},
    exp.NullSafeEQ: ("IS NOT DISTINCT FROM", _TEST),
    exp.Is: ("IS", _TEST),
    exp.Like: ("LIKE", _TEST),
    exp.ILike: ("ILIKE", _TEST),
    exp.Glob: ("GLOB", _TEST),
    exp.BitwiseAnd: ("&", _BITS),
    exp.BitwiseOr: ("|", _BITS),
    exp.DPipe: ("||", _BITS),
    exp.Add: ("+", _SUM),
    exp.Sub: ("-", _SUM),
    exp.Collate: ("COLLATE", _SUM),
    exp.Mul: ("*", _PRODUCT),
    exp.Div: ("/", _PRODUCT),
    exp.IntDiv: ("DIV", _PRODUCT),
    exp.Mod: ("%", _PRODUCT),
}
_LEVELS: dict[type[Node], int] = {
    **{kind: level for kind, (_, level) in _OPERATORS.items()},
    **dict.fromkeys((exp.Not, exp.NullSafeNEQ), _NOT),
    **dict.fromkeys((exp.Between, exp.In, exp.Escape), _TEST),
    **dict.fromkeys((exp.Neg, exp.Pos), _SIGN),
}
_SET_OPERATIONS = (exp.Union, exp.Intersect, exp.Except)
_MODIFIERS = ("with_", "order", "limit", "offset")


class Printer(Generator):
    """Goes before an engine's generator in the bases of a class. An instance prints one tree."""

    QUOTE = "`"
    # The operators that the engine spells in its own way.
    SPELLINGS: ClassVar[dict[type[Node], str]] = {}
    # Whether || binds more tightly than *, and not more loosely than +.
    CONCATENATES_FIRST = False
    TRANSFORMS: ClassVar[dict[type[Node], Callable[..., str]]] = {
        **dict.fromkeys(_OPERATORS, lambda self, node: self.operation(node)),
        **dict.fromkeys(_SET_OPERATIONS, lambda self, node: self.compound(node)),
    }

    def __init__(self, grammar: str) -> None:
        super().__init__(dialect=grammar, pretty=False, comments=False)
        self._values: list[Any] = []

    def bound(self, node: Node) -> tuple[str, list[Any]]:
        """The text, with `?` for each value, and the values."""
        try:
            text = self.sql(self.adapted(node.copy()))
        except RecursionError:
            raise too_deep() from None
        pieces = text.split("\0")
        return "?".join(pieces[::2]), [self._values[int(index)] for index in pieces[1::2]]

    def adapted(self, node: Node) -> Node:
        """The tree in the engine's terms. It is a copy, which may be changed."""
        return node

    def value(self, value: Any) -> str:
        # A piece of text may be repeated or moved, so it carries the position of its value.
        self._values.append(value)
        return f"\0{len(self._values) - 1}\0"

    def listed(self, nodes: Iterable[Node]) -> str:
        return ", ".join(map(self.sql, nodes))

    def placeholder_sql(self, expression: exp.Placeholder) -> str:
        if isinstance(value := value_of(expression), EncryptedNumber | Label):
            refuse("an encrypted parameter in a clear expression", "decrypt it first")
        return self.value(value)

    def literal_sql(self, expression: exp.Literal) -> str:
        return self.value(expression.name) if expression.is_string else expression.name

    def boolean_sql(self, expression: exp.Boolean) -> str:
        return "TRUE" if expression.this else "FALSE"

    def identifier_sql(self, expression: exp.Identifier) -> str:
        return self.QUOTE + expression.name.replace(self.QUOTE, self.QUOTE * 2) + self.QUOTE

    def _level(self, node: Node) -> int:
        if self.CONCATENATES_FIRST and isinstance(node, exp.DPipe):
            return _TIGHT
        return _LEVELS.get(type(node), _ATOM)

    def operand(self, node: Node, least: int = _BITS) -> str:
        """By default, that of a comparison."""
        return self.sql(node) if self._level(node) >= least else f"({self.sql(node)})"

    def operation(self, node: Node) -> str:
        """A run of operators of one level, which may be too long to recurse into."""
        level, pieces = self._level(node), []
        while True:
            sign = self.SPELLINGS.get(type(node), _OPERATORS[type(node)][0])
            if node.args.get("negate"):
                sign = "IS NOT" if sign == "IS" else f"NOT {sign}"
            pieces += [self.operand(node.expression, level + 1), sign]
            node = node.this
            if level == _TEST or self._level(node) != level:
                return " ".join([self.operand(node, level + 1), *reversed(pieces)])

    def nullsafeneq_sql(self, expression: exp.NullSafeNEQ) -> str:
        return f"NOT ({self.operation(exp.NullSafeEQ(**expression.args))})"

    def escape_sql(self, expression: exp.Escape) -> str:
        return f"{self.sql(expression.this)} ESCAPE {self.operand(expression.expression)}"

    def not_sql(self, expression: exp.Not) -> str:
        return f"NOT {self.operand(expression.this, _ATOM)}"

    def neg_sql(self, expression: exp.Neg) -> str:
        return f"- {self.operand(expression.this, _SIGN)}"

    def pos_sql(self, expression: exp.Pos) -> str:
        return f"+ {self.operand(expression.this, _SIGN)}"

    def between_sql(self, expression: exp.Between) -> str:
        this, low, high = (self.operand(expression.args[name]) for name in ("this", "low", "high"))
        return f"{this} BETWEEN {low} AND {high}"

    def in_sql(self, expression: exp.In) -> str:
        query = expression.args.get("query")
        members = self.sql(query.unnest()) if query else self.listed(expression.expressions)
        return f"{self.operand(expression.this)} IN ({members})"

    def exists_sql(self, expression: exp.Exists) -> str:
        return f"EXISTS ({self.sql(expression.this.unnest())})"

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        name, arguments = expression.name, expression.expressions
        if name in CASTS:
            return f"{name}({self.sql(arguments[0])} AS {arguments[1].name})"
        return f"{name}({self.listed(arguments)})"

    def distinct_sql(self, expression: exp.Distinct) -> str:
        return f"DISTINCT {self.listed(expression.expressions)}"

    def extract_sql(self, expression: exp.Extract) -> str:
        return f"EXTRACT({expression.this.name} FROM {self.sql(expression.expression)})"

    def interval_sql(self, expression: exp.Interval) -> str:
        refuse(describe(expression))

    def window_sql(self, expression: exp.Window) -> str:
        parts = []
        if keys := expression.args.get("partition_by"):
            parts.append(f"PARTITION BY {self.listed(keys)}")
        if order := expression.args.get("order"):
            parts.append(f"ORDER BY {self.listed(order.expressions)}")
        if frame := expression.args.get("spec"):
            start, end = (
                f"{self.sql(frame, side)} {self.sql(frame, f'{side}_side')}".strip()
                for side in ("start", "end")
            )
            parts.append(f"{frame.args['kind']} BETWEEN {start} AND {end or 'CURRENT ROW'}")
        return f"{self.sql(expression.this)} OVER ({' '.join(parts)})"

    def ordered_sql(self, expression: exp.Ordered) -> str:
        return self.sort_key(expression, self.sql(expression.this))

    def sort_key(self, key: exp.Ordered, text: str) -> str:
        """`text` is the key's expression, or its position among the results."""
        nulls = {None: "", True: " NULLS FIRST", False: " NULLS LAST"}[key.args.get("nulls_first")]
        return f"{text}{' DESC' if key.args.get('desc') else ''}{nulls}"

    def join_sql(self, expression: exp.Join, join_op: str | None = None) -> str:
        # SQLite keeps the order of a CROSS JOIN, and MySQL could give a later ON to a bare JOIN.
        test = self.sql(expression, "on") or "1 = 1"
        return f"{expression.side} JOIN {self.sql(expression.this)} ON {test}".lstrip()

    def source(self, select: exp.Select) -> list[str]:
        """FROM and the joins."""
        if not (first := select.args.get("from_")):
            return []
        return [f"FROM {self.sql(first.this)}", *map(self.sql, select.args.get("joins") or ())]

    def select_sql(self, expression: exp.Select) -> str:
        args = expression.args
        if args.get("having") and not args.get("group") and not has_aggregate(expression):
            # With no aggregate left there are no groups, and some engines refuse HAVING.
            tests = [args.pop(name).this for name in ("where", "having") if args.get(name)]
            expression.set("where", exp.Where(this=exp.and_(*tests, copy=False)))
        parts = ["SELECT DISTINCT" if args.get("distinct") else "SELECT"]
        parts += [self.listed(expression.expressions), *self.source(expression)]
        if where := args.get("where"):
            parts.append(f"WHERE {self.sql(where.this)}")
        if group := args.get("group"):
            parts.append(f"GROUP BY {self.listed(group.expressions)}")
        for name in ("having", "qualify"):
            if test := args.get(name):
                parts.append(f"{name.upper()} {self.sql(test.this)}")
        return self._modified(expression, parts)

    def _modified(self, query: Node, parts: list[str]) -> str:
        """With its WITH, ORDER BY and LIMIT."""
        if tables := query.args.get("with_"):
            word = "WITH RECURSIVE" if tables.args.get("recursive") else "WITH"
            parts.insert(0, f"{word} {self.listed(tables.expressions)}")
        if order := query.args.get("order"):
            # An engine cannot tell that two subqueries, or two parameters, are the same.
            results = [] if query.is_star else [bare(each.unalias()) for each in query.expressions]
            keys = [
                self.sort_key(key, str(results.index(bare(key.this)) + 1))
                if isinstance(key, exp.Ordered) and bare(key.this) in results
                else self.sql(key)
                for key in order.expressions
            ]
            parts.append(f"ORDER BY {', '.join(keys)}")
        limit, offset = query.args.get("limit"), query.args.get("offset")
        if limit or offset:
            parts.append(f"LIMIT {self.sql(limit.expression) if limit else ALL_ROWS}")
        if offset:
            parts.append(f"OFFSET {self.sql(offset.expression)}")
        return " ".join(parts)

    def compound(self, node: Node) -> str:
        """A run of set operations, which may be too long to recurse into."""
        pieces, left = [], node
        while True:
            sign = left.key.upper() + ("" if left.args.get("distinct") else " ALL")
            pieces += [self._member(left.expression.unnest()), sign]
            above, left = left, left.this.unnest()
            # The engines differ on whether INTERSECT binds more tightly than the others.
            if (
                not isinstance(left, _SET_OPERATIONS)
                or (isinstance(above, exp.Intersect) and not isinstance(left, exp.Intersect))
                or any(map(left.args.get, _MODIFIERS))
            ):
                return self._modified(node, [self._member(left), *reversed(pieces)])

    def _member(self, query: Node) -> str:
        is_plain = isinstance(query, exp.Select) and not any(map(query.args.get, _MODIFIERS))
        return self.sql(query) if is_plain else self.enclosed(self.sql(query))

    def enclosed(self, query: str) -> str:
        """An operand of a set operation that would not keep its meaning without parentheses."""
        return f"({query})"
