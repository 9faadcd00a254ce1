"""Random runs of operators mean the same when typed and when printed, or else are refused."""

import random

import duckdb

import hecache as he

SHARED = ["+", "-", "*", "/", "%", "&", "|", "=", "<", "<>", "AND", "OR", "BETWEEN 1 AND"]
MYSQL = ["DIV", "<=>", "LIKE", "NOT LIKE", "IS NULL OR", "NOT IN (1, 2) AND", "IS NOT TRUE AND"]
OWN = {
    "sqlite": ["||", "IS", "IS NOT", "LIKE", "COLLATE NOCASE +", "NOTNULL AND", "IS DISTINCT FROM"],
    "duckdb": ["//", "^", "||", "::DOUBLE *", "IS DISTINCT FROM", "IS NOT NULL AND"],
    "mysql": MYSQL,
    "mariadb": MYSQL,
}
OPERANDS = ["id", "id", "age", "2", "3", "0", "- id", "+ 5", "NOT id", "(id - 4)"]


def compare(clear, count):
    generator, compared = random.Random(19), 0
    for _ in range(count):
        words = [generator.choice(OPERANDS)]
        for _ in range(generator.randint(2, 3)):
            words += [generator.choice(SHARED + OWN[clear.name]), generator.choice(OPERANDS)]
        sql = f"SELECT {' '.join(words)} FROM staff ORDER BY id"
        try:
            tree, expected = clear.resolved(sql), clear.run(sql)
        except (ValueError, he.Error, duckdb.Error):
            continue
        # NaN would differ from itself.
        assert repr(clear.rows(tree)) == repr(expected), sql
        compared += 1
    assert compared > count / 4


def test_in_a_database(stored):
    compare(stored, 200)


def test_on_duckdb(duck):
    compare(duck, 200)
