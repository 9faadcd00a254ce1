"""Reading and building the nodes of a tree, and the errors that name them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

from sqlglot import exp

from hecache._column.number import EncryptedNumber
from hecache._pandas.label_scalars import Label

Node: TypeAlias = exp.Expr


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SPREADS = words("VARIANCE VAR_POP VAR_SAMP STD STDDEV STDDEV_POP STDDEV_SAMP")
QUANTILES = words("MEDIAN QUANTILE_CONT QUANTILE_DISC")
PAIRED = words("CORR COVAR_POP COVAR_SAMP REGR_SLOPE REGR_INTERCEPT REGR_R2")
# Of any dialect. Each passes over a row whose first argument is NULL.
AGGREGATES = SPREADS | QUANTILES | PAIRED | words("SUM AVG COUNT MIN MAX COUNT_IF BOOL_AND BOOL_OR")
EXTREMES = ("MIN", "MAX", "GREATEST", "LEAST")
# The window functions that give the value of another row.
PICKS = ("LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE")
# The functions that need OVER, and how many arguments each may take.
WINDOW_FUNCTIONS = {
    **dict.fromkeys(words("ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST"), (0,)),
    **dict.fromkeys(words("NTILE FIRST_VALUE LAST_VALUE"), (1,)),
    **dict.fromkeys(words("LAG LEAD"), (1, 2, 3)),
    "NTH_VALUE": (2,),
}
CASTS = ("CAST", "TRY_CAST")
COMPARISONS: dict[type[Node], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
ALL_ROWS = 2**63 - 1
# What sqlglot's parser takes of the stack for each pair of parentheses.
_FRAMES_A_LEVEL = 25
_PARTS = {"with_": "WITH", "locks": "FOR UPDATE", "db": "a database's name"}


def refuse(what: str, remedy: str = "see docs/reference/sql-queries.md for what is") -> NoReturn:
    raise ValueError(f"{what} is not supported; {remedy}")


def too_deep() -> ValueError:
    limit = sys.getrecursionlimit()
    return ValueError(
        f"the statement is nested too deeply for Python's recursion limit of {limit:,}, which "
        f"allows about {limit // _FRAMES_A_LEVEL} levels of parentheses; simplify it, or call "
        "sys.setrecursionlimit"
    )


def only(node: Node, *allowed: str) -> None:
    """Refuses a node that has any other part than these."""
    for name, part in node.args.items():
        if name not in allowed and part is not None and part is not False and part != []:
            refuse(f"{_PARTS.get(name, name.strip('_').upper())} in {describe(node)}")


def describe(node: Node) -> str:
    """What a message calls the node. It never quotes a value."""
    if isinstance(node, exp.Command):
        return node.name.upper()
    phrases: dict[type[Node], str] = {
        exp.Subquery: "a subquery",
        exp.DPipe: "||",
        exp.Escape: "LIKE with ESCAPE",
        exp.Window: "a window function (OVER)",
    }
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).upper()
    return call_name(node) or phrases.get(type(node), spaced)


def call_name(node: Node) -> str | None:
    """In capitals, if the node is a call."""
    return node.name if isinstance(node, exp.Anonymous) else None


def aggregates_rows(node: Node) -> bool:
    """Whether it calls an aggregate function, with or without OVER."""
    # With several arguments, SQLite's MIN and MAX work row by row.
    name = call_name(node)
    return name in AGGREGATES and not (name in ("MIN", "MAX") and len(node.expressions) > 1)


def is_windowed(node: Node) -> bool:
    """Whether it is the call before OVER."""
    return isinstance(node.parent, exp.Window) and node.parent.this is node


def is_aggregate(node: Node) -> bool:
    return aggregates_rows(node) and not is_windowed(node)


def own_nodes(root: Node) -> Iterator[Node]:
    """Parents first, from left to right. A subquery is among them, but nothing inside it."""
    return root.dfs(prune=lambda node: node is not root and isinstance(node, exp.Query))


def has_aggregate(node: Node) -> bool:
    # The planner shares subtrees, so a call's parent may not be the window that holds it here.
    windowed = set()
    for each in own_nodes(node):
        if isinstance(each, exp.Window):
            windowed.add(id(each.this))
        elif aggregates_rows(each) and id(each) not in windowed:
            return True
    return False


def has_window(node: Node) -> bool:
    return any(isinstance(each, exp.Window) for each in own_nodes(node))


def bare(node: Node) -> Node:
    """Without the parentheses and plus signs around it."""
    while isinstance(node, exp.Paren | exp.Pos):
        node = node.this
    return node


def chain(node: Node) -> list[Node]:
    """The operands of a run of AND or of OR, which may be too long to recurse into."""
    operands = []
    kind = type(node)
    while type(node) is kind:
        operands.append(node.expression)
        node = node.this
    return [node, *reversed(operands)]


def rebuilt(node: Node, parts: Sequence[Node]) -> Node:
    """A new node like this one, with other operands."""
    rest = iter(parts)

    def new(arg: Any) -> Any:
        if isinstance(arg, list):
            return list(map(new, arg))
        return next(rest) if isinstance(arg, exp.Expr) else arg

    return type(node)(**{name: new(arg) for name, arg in node.args.items()})


def swap(old: Node, new: Node) -> None:
    """As `old.replace(new)`, which takes as long as the list that holds the node."""
    parent, key, index = old.parent, old.arg_key, old.index
    if parent is None or key is None or index is None:
        old.replace(new)
        return
    parent.args[key][index] = new
    new.parent, new.arg_key, new.index = parent, key, index
    # Setting a part that no node has makes the parent forget its hash.
    parent.set("", None)


class _Shared:
    """A value that the copies of a node share."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: object) -> _Shared:
        return self


def placeholder(value: Any) -> exp.Placeholder:
    """Two are equal if their values have the same type and are written alike."""
    if isinstance(value, EncryptedNumber | Label):
        text = str(id(value))
    else:
        text = hex(value) if isinstance(value, int) else repr(value)
    # sqlglot compares names without regard to case.
    node = exp.Placeholder(this=f"{type(value).__name__}_{text.encode().hex()}")
    node.meta["value"] = _Shared(value)
    return node


def value_of(node: exp.Placeholder) -> Any:
    return node.meta["value"].value


def call(name: str, *arguments: Node) -> exp.Anonymous:
    return exp.Anonymous(this=name, expressions=list(arguments))


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def column(name: str, table: str) -> exp.Column:
    """Equal to the node that `resolve` gives for that column."""
    return exp.Column(this=identifier(name), table=identifier(table))


def integer(value: int) -> exp.Literal:
    """Of a number that is not negative."""
    return exp.Literal(this=str(value), is_string=False)
