"""The expressions of one SELECT, with its stars, aliases and ordinals resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from sqlglot import exp

from hecache.sql._parse import constants
from hecache.sql._parse.allowed import check_nesting, check_node
from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    ALL_ROWS,
    Node,
    bare,
    describe,
    has_aggregate,
    has_window,
    integer,
    is_aggregate,
    only,
    own_nodes,
    refuse,
    swap,
    value_of,
)
from hecache.sql._parse.scope import Scope, check_column, name_of, named, the
from hecache.sql._parse.windows import plain_window, unfiltered


class Statement(Protocol):
    """What a SELECT needs from the statement around it."""

    dialect: Dialect

    def subquery(self, node: Node, *, has_one_column: bool) -> Node: ...

    def is_encrypted(self, place: tuple[str, str]) -> bool: ...

    def copied(self, node: Node) -> Node: ...


@dataclass
class Output:
    label: str
    node: Node
    # Whether AS or * gave it the label.
    is_named: bool


class Clauses:
    """Where a name may be a column or a result, this chooses as the dialect does."""

    def __init__(self, statement: Statement, scope: Scope) -> None:
        self.statement = statement
        self.dialect = statement.dialect
        self.scope = scope
        self.outputs: list[Output] = []
        self.keys: list[Node] = []

    def expression(self, root: Node, clause: str) -> Node:
        """Checks and resolves a parsed expression, which it takes apart."""
        holder = exp.Paren(this=root)
        rest, nesting = [root], []
        while rest:
            node = rest.pop()
            if isinstance(node, exp.Column):
                swap(node, self._column(node, clause))
                continue
            if isinstance(node, exp.Query):
                self._subquery(node)
                continue
            if isinstance(node, exp.Filter):
                node = node.replace(unfiltered(node))
            elif isinstance(node, exp.Window):
                plain_window(node, self.scope.windows)
            check_node(node, self.dialect)
            if isinstance(node, exp.Ordered):
                node.set("desc", bool(node.args.get("desc")))
                node.set("nulls_first", bool(node.args.get("nulls_first")))
            elif isinstance(node, exp.Window) or is_aggregate(node):
                nesting.append(node)
            rest += node.iter_expressions(reverse=True)
        for node in nesting:
            check_nesting(node)
            self._require_own_rows(node)
        resolved: Node = holder.this
        return resolved.pop()

    def row_test(self, root: Node, clause: str) -> Node:
        """An expression that is computed for each row before there are groups."""
        return _of_rows(self.expression(root, clause), clause)

    def _subquery(self, node: Node) -> None:
        user = node.parent
        is_tested = isinstance(user, exp.Exists)
        if not is_tested and not isinstance(node, exp.Subquery):
            refuse("a bare query in an expression", "put it in parentheses")
        mark = node.replace(exp.Null())
        query = self.statement.subquery(node, has_one_column=not is_tested)
        mark.replace(query if is_tested else exp.Subquery(this=query))

    def _require_own_rows(self, node: Node) -> None:
        """SQL gives an aggregate of an outer query's columns to that query."""
        if isinstance(node, exp.Window) or self.scope.outer is None:
            return
        inner = {each.alias for each in node.find_all(exp.Table, exp.Subquery)}
        tables = {each.table for each in node.find_all(exp.Column)} - inner
        if tables and not tables & self.scope.aliases:
            refuse(
                f"in a subquery, {node.name} of only the outer query's columns",
                "compute it in the outer query",
            )

    def _column(self, node: exp.Column, clause: str) -> Node:
        check_column(node)
        if (outputs := self._named(node)) and self._yields(node, outputs, clause):
            own = self._one(node.name, outputs)
            is_whole = isinstance(own, exp.Column | exp.Anonymous | exp.Paren | exp.Subquery)
            return own if is_whole else exp.Paren(this=own)
        return self.scope.find(node).node()

    def _named(self, node: Node) -> list[Output]:
        if not isinstance(node, exp.Column) or node.table:
            return []
        name = node.name.lower()
        outputs = [each for each in self.outputs if each.label.lower() == name]
        if outputs and not self.dialect.columns_are_aliases:
            is_column = len(self.scope.candidates(node)) == 1
            return [each for each in outputs if each.is_named or not is_column]
        return outputs

    def _one(self, name: str, outputs: list[Output]) -> Node:
        if any(each.node != outputs[0].node for each in outputs[1:]):
            raise ValueError(f"several results are named {name!r}; give each its own alias")
        return self.statement.copied(outputs[0].node)

    def _yields(self, node: exp.Column, outputs: list[Output], clause: str) -> bool:
        """Whether a column gives way to a result of its name, as in SUM(pay) AS pay."""
        fields = self.scope.candidates(node)
        if clause == "SELECT":
            is_alias = any(each.is_named for each in outputs)
            return not fields and is_alias and self.dialect.has_aliases_in_select
        if clause == "WHERE":
            return not fields and self.dialect.has_aliases_in_where
        if not fields or _is_aggregated(node):
            return not fields
        if len(fields) > 1:
            return True
        if clause == "GROUP BY" or fields[0].node() in self.keys:
            return False
        if clause == "HAVING" and self.dialect.having_prefers_aliases:
            return True
        # Beside an aggregate, an encrypted column itself would be that of an arbitrary row.
        is_encrypted = any(map(self.statement.is_encrypted, fields[0].places))
        return is_encrypted and any(has_aggregate(each.node) for each in outputs)

    def read_outputs(self, select: exp.Select) -> None:
        items = list(select.expressions)
        texts = select.meta.get("items") or ["*"]
        for item, text in zip(items, texts + [""] * len(items), strict=False):
            star = item.this if isinstance(item, exp.Column) else item
            if isinstance(star, exp.Star):
                self.outputs += self._star(item, star)
                continue
            label, is_named = _label(item, text), isinstance(item, exp.Alias)
            node = self.expression(item.this if is_named else item, "SELECT")
            self.outputs.append(Output(label, node, is_named))
        if not self.outputs or len(items) != len(texts):
            raise ValueError("the statement is not valid SQL after SELECT")

    def _star(self, item: Node, star: exp.Star) -> list[Output]:
        only(star, *(["except_"] if self.dialect.has_shorthands else []))
        if item is not star:
            only(item, "this", "table")
        if not self.scope.sources:
            raise ValueError("SELECT * needs a table; add FROM")
        qualifier = name_of(item.args["table"], "table") if item.args.get("table") else ""
        fields = known = self.scope.fields(qualifier)
        for each in star.args.get("except_") or ():
            if not isinstance(each, exp.Column):
                refuse(f"{describe(each)} in EXCLUDE", "list the names of columns")
            check_column(each)
            excluded = named(self.scope.fields(each.table) if each.table else known, each.name)
            the(excluded[:1], each.name, known)
            places = {field.places for field in excluded}
            fields = [field for field in fields if field.places not in places]
        return [Output(each.label, each.node(), True) for each in fields]

    def _item(self, node: Node, clause: str) -> Node:
        """One of GROUP BY or ORDER BY."""
        own = bare(node)
        if (
            self.dialect.names_results_under_collate
            and isinstance(own, exp.Collate)
            and isinstance(bare(own.this), exp.Literal | exp.Column)
        ):
            check_node(own, self.dialect)
            inner = self._item(own.this, clause)
            if constants.is_constant(inner):
                return inner
            return exp.Collate(this=exp.Paren(this=inner), expression=own.expression)
        if isinstance(own, exp.Literal) and own.name.isdigit():
            if not 1 <= int(own.name) <= len(self.outputs):
                raise ValueError(f"{clause} {own.name} is not one of {len(self.outputs)} columns")
            return self.statement.copied(self.outputs[int(own.name) - 1].node)
        # Where the parser keeps a plus sign, it makes an expression of the name after it.
        if clause == "ORDER BY" and (outputs := self._named(_unparenthesised(node))):
            return self._one(own.name, outputs)
        return self.expression(node, clause)

    def read_keys(self, group: Node) -> None:
        only(group, "expressions", *(["all"] if self.dialect.has_shorthands else []))
        if group.args.get("all") and not group.expressions:
            nodes = [each.node for each in self.outputs]
            plain = [each for each in nodes if not has_aggregate(each) and not has_window(each)]
            keys = [self.statement.copied(each) for each in plain if each.find(exp.Column)]
        elif group.expressions:
            keys = [self._item(each, "GROUP BY") for each in list(group.expressions)]
        else:
            raise ValueError("the statement is not valid SQL after GROUP BY")
        # A whole number would be taken for an ordinal.
        self.keys = [
            exp.Null() if constants.is_constant(key) else _of_rows(bare(key), "GROUP BY")
            for key in keys
        ]

    def order(self, order: Node) -> list[exp.Ordered]:
        only(order, "expressions")
        keys = []
        for item in order.expressions:
            only(item, "this", "desc", "nulls_first")
            is_all = isinstance(item.this, exp.Var) and item.this.name.upper() == "ALL"
            if is_all and self.dialect.has_shorthands:
                nodes = [self.statement.copied(each.node) for each in self.outputs]
            else:
                nodes = [self._item(item.this, "ORDER BY")]
            way = {name: bool(item.args.get(name)) for name in ("desc", "nulls_first")}
            keys += [exp.Ordered(this=n, **way) for n in nodes if not constants.is_constant(n)]
        return keys


def _of_rows(node: Node, clause: str) -> Node:
    for each in own_nodes(node):
        if isinstance(each, exp.Window):
            refuse(f"{describe(each)} in {clause}", "compute it in a subquery")
        if is_aggregate(each):
            is_change = clause in ("UPDATE", "DELETE")
            remedy = "query it first, and pass the result" if is_change else "use HAVING"
            refuse(f"an aggregate in {clause}", remedy)
    return node


def _unparenthesised(node: Node) -> Node:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def _is_aggregated(node: Node) -> bool:
    while node.parent is not None:
        if is_aggregate(node := node.parent):
            return True
    return False


def _label(item: Node, text: str) -> str:
    # A string without AS before it was taken for a value.
    if isinstance(alias := item.args.get("alias"), exp.Placeholder):
        if not text.endswith(("'", '"')):
            refuse("a parameter as an alias", "write the name")
        return str(value_of(alias))
    return item.output_name if isinstance(item, exp.Alias | exp.Column) else text


def row_count(clause: Node) -> exp.Literal:
    """Of LIMIT or OFFSET."""
    if not isinstance(clause, exp.Limit | exp.Offset):
        refuse(describe(clause), "use LIMIT")
    only(clause, "expression")
    node = clause.expression
    count = constants.constant(node) if node and constants.is_constant(node) else None
    if type(count) is not int or count < 0:
        raise ValueError(f"{describe(clause)} must be a whole number that is not negative")
    return integer(min(count, ALL_ROWS))
