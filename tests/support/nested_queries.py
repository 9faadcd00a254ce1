"""A grammar of queries inside queries, in SQL that DuckDB, SQLite and MySQL all take.

Every table, stored or derived, has the columns id, g, n, x and y, of which x and y are encrypted.
Values are small binary fractions, so an engine's floats are exact. A mean or a quotient is only
compared or returned. Wherever order matters, rows that tie are equal.
"""

import itertools
import random
import re

import pandas as pd

ENCRYPTED = ["x", "y"]
# The most queries that one may hold, besides those of its WITH.
_INNER_QUERIES = 3
_DEPTH = 2


def tables():
    def table(*rows):
        types = {"id": "int64", "g": "string", "n": "Int64", "x": "float64", "y": "Int64"}
        return pd.DataFrame(rows, columns=list(types)).astype(types)

    t = table(
        (1, "a", 1, 1.5, 2),
        (2, "b", 2, -0.5, 2),
        (3, "a", None, 1.5, None),
        (4, None, 1, None, -3),
        (5, "b", 0, 0.0, 0),
        (6, "c", 3, None, None),
        (7, "a", 1, 2.0, 7),
        (8, None, -1, -3.0, 1),
    )
    u = table(
        (1, "a", 1, 1.5, 2),
        (2, "b", None, 2.0, 1),
        (4, "d", 2, None, 0),
        (9, None, 1, 1.0, None),
        (10, "b", 2, -0.5, -3),
    )
    return {"t": t, "u": u, "vacant": t[:0]}


_COLUMNS = "<T>.id AS id, <T>.g AS g, <T>.n AS n"

# A word in angle brackets stands for one of its alternatives. The first two do not recurse.
# An alternative with <FROM> is a query with tables of its own: <A> is the first, <B> the last and
# <T> either. <O> is a table of a query around it. Braces hold a divisor.
GRAMMAR = {
    "K": "2; -1; 0; 0.5; 1; 1.5",
    "OP": "<; <=; >; >=; =; <>",
    "WAY": "; DESC",
    "NOT": "; NOT",
    "SET": "UNION; UNION ALL; INTERSECT; EXCEPT",
    "JOIN": "JOIN; LEFT JOIN; LEFT JOIN; RIGHT JOIN; FULL JOIN",
    "CELL": "<T>.x; <T>.y",
    "CLEAR": "<T>.n; <T>.id; <K>; COALESCE(<T>.n, 0)",
    "ROW": "<T>.x; <T>.y; <CELL>; <CELL>; (<ROW> + <ROW>); (<ROW> - <CLEAR>); <ROW> * <CLEAR>; "
    "<CELL> * <CELL>; ABS(<ROW>); COALESCE(<ROW>, <K>); NULLIF(<CELL>, <CELL>); "
    "CASE WHEN <SIMPLE> THEN <ROW> ELSE <ROW> END; CASE WHEN <SIMPLE> THEN <ROW> END",
    "SIMPLE": "<T>.n <OP> <K>; <CELL> <OP> <K>; <T>.g <OP> 'b'; <ROW> <OP> <ROW>; "
    "<ROW> IS <NOT> NULL; <CELL> <NOT> BETWEEN <K> AND <CLEAR>; <CELL> <NOT> IN (<K>, <CELL>); "
    "(<SIMPLE> OR <SIMPLE>); (NOT (<SIMPLE>)); <T>.id IS <NOT> NULL",
    "TEST": "<SIMPLE>; <SIMPLE>; <TEST> AND <TEST>; (<TEST> OR <TEST>); <NOT> EXISTS (<ANY>); "
    "<ROW> <NOT> IN (<SECRETS>); <T>.n <NOT> IN (<NUMBERS>); <T>.n <NOT> IN (<SECRETS>); "
    "<ROW> <OP> (<SCALAR>); <CLEAR> <OP> (<SCALAR>); <CELL> <OP> (<MEAN>); <CLEAR> <OP> (<COUNT>)",
    "WHERE": "; WHERE <SIMPLE>; ; ; WHERE <TEST>; WHERE <TEST>",
    "ON": "<A>.id = <B>.id; <A>.g = <B>.g; <A>.n = <B>.n; <A>.x = <B>.x; <A>.y <OP> <B>.x; "
    "<A>.g = <B>.g AND <A>.x <OP> <B>.x; <A>.n = <B>.n AND <SIMPLE>; "
    "<A>.id = <B>.n OR <A>.y = <B>.y",
    # Aggregates
    "TOTAL": "SUM(<CELL>); MAX(<CELL>); SUM(<ROW>); MIN(<ROW>); MAX(<ROW>); SUM(DISTINCT <CELL>); "
    "(<TOTAL> - <TOTAL>); SUM(<CELL>) * <TALLY>; MIN(<CELL>) * SUM(<CELL>); COALESCE(<TOTAL>, <K>)",
    "TALLY": "COUNT(*); COUNT(<CELL>); COUNT(DISTINCT <CELL>); MAX(<T>.n); SUM(<T>.n); "
    "COUNT(DISTINCT <T>.g)",
    "HAVING": "; HAVING <TOTAL> <OP> <K>; ; HAVING <TALLY> <OP> <K>; HAVING <TOTAL> <OP> <TOTAL>; "
    "HAVING <TOTAL> <OP> (SELECT AVG(y) FROM u)",
    # Windows
    "PARTITION": "; PARTITION BY <T>.g; PARTITION BY <T>.n; PARTITION BY <CELL>",
    "SORT": "<T>.n <WAY>; <CELL> <WAY>; <T>.id; <ROW> <WAY>, <T>.g",
    "RANK": "RANK() OVER (<PARTITION> ORDER BY <SORT>); COUNT(<CELL>) OVER (<PARTITION>); "
    "DENSE_RANK() OVER (<PARTITION> ORDER BY <SORT>)",
    "RUNNING": "SUM(<CELL>) OVER (<PARTITION>); SUM(<ROW>) OVER (<PARTITION> ORDER BY <SORT>); "
    "MIN(<ROW>) OVER (<PARTITION>); MAX(<CELL>) OVER (<PARTITION> ORDER BY <SORT>)",
    # These need an order with no ties, which only a stored table's id gives.
    "STRICTLY": "<PARTITION> ORDER BY <T>.id <WAY>; <PARTITION> ORDER BY <SORT>, <T>.id",
    "FRAME": "UNBOUNDED PRECEDING AND CURRENT ROW; 1 PRECEDING AND 1 FOLLOWING; "
    "2 PRECEDING AND 1 PRECEDING; CURRENT ROW AND UNBOUNDED FOLLOWING",
    "MOVING": "SUM(<ROW>) OVER (<STRICTLY> ROWS BETWEEN <FRAME>); LAG(<CELL>) OVER (<STRICTLY>); "
    "LEAD(<ROW>, 2) OVER (<STRICTLY>); MAX(<CELL>) OVER (<STRICTLY> ROWS BETWEEN <FRAME>); "
    "FIRST_VALUE(<CELL>) OVER (<STRICTLY>)",
    # Subqueries
    "LINK": "<T>.g = <O>.g; <T>.n = <O>.n; <T>.id <OP> <O>.id; <T>.x <OP> <O>.x; <T>.y = <O>.y; "
    "<T>.g = <O>.g AND <CELL> <OP> <O>.y; (<T>.id = <O>.id OR <T>.x > <O>.y)",
    "LINKED": "WHERE <LINK>; ; WHERE <LINK>; WHERE <TEST>; WHERE <LINK> AND <TEST>",
    "ANY": "SELECT * <FROM> <LINKED>; SELECT 1 <FROM> WHERE <LINK>",
    "SECRETS": "SELECT <CELL> <FROM> <LINKED>; SELECT <ROW> <FROM> <LINKED>; "
    "SELECT <TOTAL> <FROM> <WHERE> GROUP BY <T>.g",
    "NUMBERS": "SELECT <T>.n <FROM> <LINKED>; SELECT <T>.id <FROM> <LINKED>; "
    "SELECT <A>.n <FROM> <WHERE> GROUP BY <A>.n <HAVING>",
    "SCALAR": "SELECT <TOTAL> <FROM> <LINKED>; SELECT SUM(<CELL>) <FROM> <LINKED>; "
    "SELECT <CELL> <STORED> WHERE <T>.id = <O>.id; "
    "SELECT <CELL> <FROM> <LINKED> ORDER BY 1 <WAY> LIMIT 1",
    "MEAN": "SELECT AVG(<CELL>) <FROM> <LINKED>",
    "COUNT": "SELECT COUNT(*) <FROM> <LINKED>; SELECT <TALLY> <FROM> <LINKED>",
    # Queries with the five columns
    "VALUE": "<CELL>; <ROW>; <ROW>; (<SCALAR>); (<CELL> - (<SCALAR>)); "
    "CASE WHEN <TEST> THEN <CELL> END",
    "SELECT": f"SELECT {_COLUMNS}, <T>.x AS x, <T>.y AS y <FROM> <WHERE>; "
    "SELECT <A>.* <FROM> <WHERE>; "
    f"SELECT {_COLUMNS}, <VALUE> AS x, <ROW> AS y <FROM> <WHERE>; "
    "SELECT DISTINCT 0 AS id, <T>.g AS g, 1 AS n, <CELL> AS x, <ROW> AS y <FROM> <WHERE>; "
    "SELECT <TALLY> AS id, <A>.g AS g, <TALLY> AS n, <TOTAL> AS x, <TOTAL> AS y <FROM> <WHERE> "
    "GROUP BY <A>.g <HAVING>; "
    "SELECT MIN(<T>.id) AS id, MAX(<T>.g) AS g, <TALLY> AS n, <B>.x AS x, <TOTAL> AS y <FROM> "
    "<WHERE> GROUP BY <B>.x <HAVING>; "
    "SELECT COUNT(*) AS id, MIN(<T>.g) AS g, <TALLY> AS n, <TOTAL> AS x, <TOTAL> AS y <FROM> "
    "<WHERE>; "
    "SELECT <T>.id AS id, <T>.g AS g, <RANK> AS n, <RUNNING> AS x, <CELL> AS y <FROM> <WHERE>; "
    "SELECT <T>.id AS id, <T>.g AS g, ROW_NUMBER() OVER (<STRICTLY>) AS n, <MOVING> AS x, "
    "<CELL> AS y <STORED> <WHERE>; "
    "SELECT COUNT(*) AS id, <A>.g AS g, RANK() OVER (ORDER BY <TOTAL> <WAY>) AS n, "
    "SUM(SUM(<CELL>)) OVER () AS x, <TOTAL> AS y <FROM> <WHERE> GROUP BY <A>.g",
    "ORDER": "1, 2, 3, 4, 5; 4 <WAY>, 5 <WAY>, 1, 2, 3; 2 <WAY>, 5 <WAY>, 3, 4, 1",
    # Two of these often have rows in common.
    "SLIM": "SELECT 0 AS id, <T>.g AS g, 1 AS n, <T>.x AS x, <T>.y AS y <FROM> <WHERE>; "
    "SELECT 0 AS id, <T>.g AS g, 1 AS n, <CELL> AS x, <CELL> AS y <FROM>",
    "BOTH": "<SLIM> <SET> <SLIM>; <SELECT> <SET> <SELECT>; <SLIM> <SET> <SLIM>",
    "TABLE": "<SELECT>; <SELECT>; <SELECT>; <BOTH>; <SELECT> ORDER BY <ORDER> LIMIT 4",
    "LIMIT": "; ; ; LIMIT 3; LIMIT 5 OFFSET 1",
    "QUERY": "<SELECT> ORDER BY <ORDER>; <SELECT> ORDER BY <ORDER> <LIMIT>; "
    "<SELECT> ORDER BY <ORDER> <LIMIT>; <BOTH> ORDER BY <ORDER> <LIMIT>; "
    "SELECT <T>.g, <ROW> * 1e0 / {<CELL>}, (<COUNT>), (<MEAN>) <FROM> <WHERE> ORDER BY 1, 2, 3, 4; "
    "SELECT <A>.n, AVG(<ROW>), SUM(<CELL>) * 1e0 / {<TOTAL>} <FROM> <WHERE> GROUP BY <A>.n "
    "<HAVING> ORDER BY 2 <WAY>, 1",
}
_RECURSIVE = ("ROW", "SIMPLE", "TEST", "TOTAL")
_WORD = re.compile(r"<([A-Z]+)>")


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.aliases = (f"r{number}" for number in itertools.count())
        self.names = [*"tttttttuuuuuuu", "vacant"]
        self.spare = _INNER_QUERIES

    def statement(self):
        common = []
        for name in ("first_one", "second_one")[: self.rng.choice([0] * 6 + [1, 1, 2])]:
            self.spare = 1
            common.append(f"{name} AS ({self.expand('<TABLE>')})")
            self.names += [name] * 15
        self.spare = _INNER_QUERIES - len(common)
        return f"{'WITH ' if common else ''}{', '.join(common)} {self.expand('<QUERY>')}"

    def source(self, alias):
        if self.spare > 0 and self.rng.random() < 0.25:
            self.spare -= 1
            return f"({self.expand('<TABLE>')}) AS {alias}"
        return f"{self.rng.choice(self.names)} AS {alias}"

    def sources(self, *, stored):
        """The aliases of a new query's tables, and its FROM."""
        own = [next(self.aliases)]
        if stored:
            return own, f"FROM {self.rng.choice('tu')} AS {own[0]}"
        text = f"FROM {self.source(own[0])}"
        while len(own) < 3 and self.rng.random() < 0.35 / len(own) ** 2:
            own.append(alias := next(self.aliases))
            join, condition = self.expand("<JOIN>"), self.expand("<ON>", own)
            text += f" {join} {self.source(alias)} ON {condition}"
        return own, text

    def expand(self, text, own=(), outer=(), depth=0):
        if found := re.search("<FROM>|<STORED>", text):
            if own:
                self.spare -= 1
            outer, depth = [*outer, *own], 0
            own, sources = self.sources(stored=found[0] == "<STORED>")
            text = text.replace(found[0], sources)

        def choose(match):
            word = match[1]
            if word in "ABTO":
                return self.rng.choice({"A": own[:1], "B": own[-1:], "T": own, "O": outer}[word])
            options = GRAMMAR[word].split("; ")
            is_spent = self.spare <= 0 and word in ("TEST", "VALUE")
            if is_spent or (depth > _DEPTH and word in _RECURSIVE):
                options = options[:2]
            return self.expand(self.rng.choice(options), own, outer, depth + 1)

        return _WORD.sub(choose, text)


def statement(seed):
    """A query, and its form for clear tables, on which a division by zero is NULL as well."""
    text = " ".join(_Writer(seed).statement().split())
    return (
        text.replace("{", "(").replace("}", ")"),
        text.replace("{", "NULLIF(").replace("}", ", 0)"),
    )
