"""Random changes by writers with each kind of key, against a list of rows of Fractions."""

import copy
import random
import statistics
from contextlib import ExitStack, suppress
from decimal import Decimal
from fractions import Fraction

import pandas as pd

import hecache as he
from tests.support.sql_tables import rows_of

NUMBERS = ["0", "1", "-7", "0.5", "0.25", "-19.99", "1.1", "4294967296", "123456789012.125"]
CONDITIONS = {
    "1 = 1": lambda row: True,
    "g = 1": lambda row: row["g"] == 1,
    "g <> 2": lambda row: row["g"] not in (2, None),
    "id % 2 = 0": lambda row: row["id"] % 2 == 0,
    "x IS NULL": lambda row: row["x"] is None,
    "y IS NOT NULL AND id % 3 = 1": lambda row: row["y"] is not None and row["id"] % 3 == 1,
}
# Of the column itself, the other encrypted one, the clear g and a constant. A null raises.
VALUES = {
    "{a} + {c}": lambda a, b, g, c: a + c,
    "{a} * {c}": lambda a, b, g, c: a * c,
    "{c} - {a}": lambda a, b, g, c: c - a,
    "{a} + {b}": lambda a, b, g, c: a + b,
    "{a} + g * {c}": lambda a, b, g, c: a + g * c,
    "{a} * g": lambda a, b, g, c: a * g,
    "{a} / 3": lambda a, b, g, c: a / 3,
    "{b}": lambda a, b, g, c: b,
    "{c}": lambda a, b, g, c: c,
    "NULL": lambda a, b, g, c: None,
    "COALESCE({a}, {c})": lambda a, b, g, c: c if a is None else a,
    "CASE WHEN g = 1 THEN {c} ELSE {a} / 7 END": lambda a, b, g, c: c if g == 1 else a / 7,
}


class Model:
    """x has squares, and y has none."""

    def __init__(self, seed, key):
        self.random, self.key, self.rows, self.ids = random.Random(seed), key, [], 0

    def number(self):
        return Decimal(self.random.choice(NUMBERS))

    def frame(self):
        size, self.ids = self.random.randint(1, 5), self.ids + 100
        columns = {
            name: [self.number() if self.random.random() < 0.8 else None for _ in range(size)]
            for name in "xy"
        }
        groups = pd.array(self.random.choices([0, 1, 2, None], k=size), dtype="Int64")
        return pd.DataFrame({"id": range(self.ids, self.ids + size), "g": groups, **columns})

    def add(self, frame):
        self.rows += [dict(zip(frame.columns, row, strict=True)) for row in rows_of(frame)]

    def append(self, db):
        frame = self.frame()
        db.write("t", frame, encrypt=["x", "y"], variance=["x"], if_exists="append")
        self.add(frame)

    def append_ciphertexts(self, db):
        """Reordered, computed, and with rows that share a slot."""
        clear = self.frame().fillna({"x": Decimal(3), "y": Decimal(4)})
        picks = self.random.choices(range(len(clear)), k=6)
        shifts = self.random.choices([0, 0, 5], k=6)
        hidden, clear = (
            each.iloc[picks].reset_index(drop=True)
            for each in (clear.he.encrypt(self.key, columns=["x", "y"], variance=True), clear)
        )
        hidden, clear = (
            each.assign(id=range(self.ids, self.ids + 6), x=each.x + shifts, y=each.y * 2 - shifts)
            for each in (hidden, clear)
        )
        db.write("t", hidden, if_exists="append")
        self.add(clear)

    def insert(self, db):
        frame = self.frame()[:1].assign(g=1)
        values = frame.astype(object).iloc[0].tolist()
        if values[3] is not None and self.random.random() < 0.5:
            values[3] = self.key.encrypt(values[3] - 1) + 1
        assert db.execute("INSERT INTO t VALUES (?, ?, ?, ?)", values) == 1
        self.add(frame)

    def matching(self):
        where = self.random.choice(list(CONDITIONS))
        return where, list(filter(CONDITIONS[where], self.rows))

    def update(self, db):
        (where, rows), (a, b) = self.matching(), self.random.choice(["xy", "yx", "yx"])
        form, c = self.random.choice(list(VALUES)), self.number()
        value = form.format(a=a, b=b, c=f"({c})")
        assert db.execute(f"UPDATE t SET {a} = {value} WHERE {where}") == len(rows)
        for row in rows:
            old, row[a] = row[a], None
            with suppress(TypeError):
                row[a] = VALUES[form](old, row[b], row["g"], Fraction(c))

    def delete(self, db):
        where, rows = self.matching()
        db.execute(f"DELETE FROM t WHERE id % 3 = 0 AND ({where})")
        self.rows = [row for row in self.rows if row["id"] % 3 or row not in rows]

    def vacuum(self, db):
        db.vacuum()

    def roll_back(self, db):
        before = copy.deepcopy(self.rows)
        try:
            with suppress(InterruptedError), db.transaction():
                self.delete(db)
                self.update(db)
                raise InterruptedError
        finally:
            self.rows = before

    def check(self, owner):
        found = owner.query("SELECT * FROM t ORDER BY id", exact=True)
        assert rows_of(found) == [tuple(row.values()) for row in self.rows]
        x, y = ([row[name] for row in self.rows if row[name] is not None] for name in "xy")
        expected = (statistics.pvariance(x) if x else None, sum(y) if y else None)
        assert rows_of(owner.query("SELECT VAR_POP(x), SUM(y) FROM t", exact=True)) == [expected]


def run(url, key, seed, steps):
    model, done = Model(seed, key), 0
    changes = [model.append, model.append_ciphertexts, model.insert, model.delete]
    changes += [model.vacuum, model.roll_back, *[model.update] * 9]
    with ExitStack() as stack:
        writers = [stack.enter_context(he.sql.connect(url, k)) for k in (key, key.public, None)]
        model.append(owner := writers[0])
        for _ in range(steps):
            db, refusal = model.random.choices(writers, [1, 2, 2])[0], ""
            try:
                model.random.choice(changes)(db)
            except TypeError as error:
                refusal = str(error)
            assert not refusal or (db is not owner and "key" in refusal), refusal
            done += not refusal
            model.check(owner)
    assert done > steps / 4


def test_on_every_database(url, key):
    run(url, key, 1, 30)


def test_with_every_scheme(exact_key, tmp_path):
    run(f"sqlite:///{tmp_path}/t.db", exact_key, 2, 8)
