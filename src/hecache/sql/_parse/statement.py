"""One statement and its parameters into a syntax tree.

Every call is an `exp.Anonymous` with its name in capitals. Every parameter, string and date is an
`exp.Placeholder` that carries its value, except the count of an INTERVAL, which is a string.
"""

from __future__ import annotations

import re
from typing import Any

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect as Grammar
from sqlglot.errors import ParseError, TokenError

from hecache.sql._parse.dialect import Dialect
from hecache.sql._parse.nodes import (
    CASTS,
    Node,
    call,
    call_name,
    placeholder,
    refuse,
    swap,
    too_deep,
)
from hecache.sql._parse.tokens import CALL, CAST_TYPE, WRITTEN, checked, item_texts, with_calls
from hecache.sql._parse.values import with_values

MAX_LENGTH = 4_000_000
# sqlglot reads some constructs twice, so nesting them doubles its work at each level.
_SPARE_NODES, _NODES_A_TOKEN = 20_000, 8


def parse(sql: str, params: Any, dialect: Dialect) -> Node:
    """`params` is None, a sequence for `?`, or a mapping for `:name`.

    Only the names of functions are checked here. `resolve` and `check` see to the rest.
    """
    if not isinstance(sql, str):
        raise TypeError(f"the statement must be text, not {type(sql).__name__}")
    if len(sql) > MAX_LENGTH:
        raise ValueError(
            f"the statement has {len(sql):,} characters, and the limit is {MAX_LENGTH:,}; "
            "split it, or put long lists of values in a table"
        )
    if "\0" in sql:
        refuse("a NUL character in a statement", "pass the value as a parameter")
    grammar = Grammar.get_or_raise(dialect.grammar)
    try:
        tokens = checked(grammar.tokenize(sql), sql, dialect)
        # sqlglot would log the statement, values and all.
        if tokens[0].token_type in grammar.tokenizer_class.COMMANDS:
            refuse(tokens[0].text.upper())
        texts = item_texts(tokens, sql)
        tokens, values = with_values(with_calls(tokens, dialect), sql, params, dialect)
        parser = dialect.parser(_SPARE_NODES + _NODES_A_TOKEN * len(tokens))
        # This is how much sqlglot logs of any other statement that it gives up on.
        parser.error_message_context = 0
        # sqlglot stops with no tree at a leading ELSE.
        if len(trees := parser.parse(tokens, sql)) != 1:
            raise ParseError("no statement")
        (tree,) = trees
    except TokenError:
        raise ValueError("the statement has a quote or a comment that is never closed") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise too_deep() from None
        if "Maximum number of AST nodes" in str(error.args[0])[:40]:
            raise ValueError(
                "the statement is nested too deeply to be read in good time; simplify it, and "
                "write CROSS JOIN for a JOIN that has no condition"
            ) from None
        first = error.errors[0] if error.errors else {}
        place = f" near {first['highlight']!r} on line {first['line']}" if first else ""
        raise ValueError(f"the statement is not valid SQL{place}") from None
    except RecursionError:
        raise too_deep() from None
    if tree is None:
        raise ValueError("the statement is not valid SQL")
    holder = exp.Paren(this=tree)
    # Children come first, so that a node is rebuilt from finished parts.
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Select):
            position = next(filter(str.isdigit, node.comments or ()), None)
            node.meta["items"] = texts[int(position)] if position else []
        elif isinstance(node, exp.Paren) and WRITTEN not in (node.comments or ()):
            node.meta["is_implied"] = True
        elif isinstance(node, exp.Placeholder):
            swap(node, placeholder(values[int(node.name[1:])]))
        elif (plain := _plain(node, dialect)) is not None:
            swap(node, plain)
        node.comments = None
    statement: Node = holder.this
    return statement.pop()


def _plain(node: Node, dialect: Dialect) -> Node | None:
    """What takes the node's place, if anything does."""
    if isinstance(node, exp.Identifier):
        node.set("this", node.name.lstrip(CALL))
    elif isinstance(node, exp.Anonymous):
        name = node.name.upper().removeprefix(CALL)
        if name not in dialect.functions or not node.name.startswith(CALL):
            refuse(f"the function {name.lstrip(CALL)}")
        node.set("this", name)
        if name == "EXTRACT":
            return _extract(node.expressions)
        if name == "COUNT" and not node.expressions:
            node.append("expressions", exp.Star())
    elif isinstance(node, exp.Column) and _is_word(node):
        return exp.Var(this=node.name)
    elif isinstance(node, exp.Pow):
        return call("POW", node.this, node.expression)
    elif type(node) is exp.Cast and dialect.has_shorthands:
        kind = " ".join(re.findall(r"\w+|\S", node.to.sql(dialect.grammar)))
        if not CAST_TYPE.fullmatch(kind):
            refuse("this form of CAST", "write CAST(value AS type)")
        return call("CAST", node.this, exp.Var(this=kind))
    return None


def _extract(arguments: list[Node]) -> exp.Extract:
    if len(arguments) != 2 or not isinstance(arguments[0], exp.Column) or arguments[0].table:
        refuse("this form of EXTRACT", "write EXTRACT(YEAR FROM value)")
    return exp.Extract(this=exp.Var(this=arguments[0].name.upper()), expression=arguments[1])


def _is_word(node: exp.Column) -> bool:
    """A cast's type and a collation are read as columns."""
    user = node.parent
    if isinstance(user, exp.Collate):
        return node is user.expression
    is_cast = user is not None and (call_name(user) or "").upper().removeprefix(CALL) in CASTS
    return user is not None and is_cast and node is user.expressions[-1]
