"""The paper's queries with a predicate on the encrypted column, through `he.sql` on SQLite."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from hecache.reproduce._harness.measure import environment, knowingly_insecure, measure
from hecache.reproduce._harness.mode import pick
from hecache.reproduce._harness.sampling import Observation, interleave, warmed
from hecache.reproduce._packed_paillier import salaries
from hecache.sql import Database, connect

PAILLIER = "Packed Paillier"
AGE, INDEXED, UNINDEXED = "age, clear index", "salary, order index", "salary, no index"
# The queries of sections 7.2 and 6.2, each with one on age that keeps the same share of the rows.
_QUERIES = {
    "salary > 155000": "age > 71",
    "salary > 60000 AND salary < 500000": "age > 33 AND age < 150",
}
_AGES = 18, 90


@contextmanager
def _database(method: str, frame: pd.DataFrame) -> Iterator[Database]:
    """The table twice: `employees` has an index on each column, and `unindexed` has none."""
    key = salaries.paillier_key() if method == PAILLIER else salaries.bgv_key()
    encrypted = [] if method == salaries.CLEAR else ["salary"]
    with connect("sqlite://", key) as db, knowingly_insecure():
        db.write("employees", frame, encrypt=encrypted, order_index=encrypted)
        db.write("unindexed", frame, encrypt=encrypted)
        for column in frame.columns.drop(encrypted):
            db.execute(f"CREATE INDEX by_{column} ON employees ({column})")
        yield db


def _seconds(db: Database, frame: pd.DataFrame, table: str, condition: str) -> float:
    where = frame.eval(condition.replace("AND", "and")).to_numpy()
    return measure(
        lambda: db.query(f"SELECT AVG(salary) AS mean FROM {table} WHERE {condition}"),
        lambda result: salaries.is_average(result["mean"].item(), frame["salary"], where),
        repeats=0,
    ).median


def _turns(
    db: Database, frame: pd.DataFrame, name: str, table: str, condition: str
) -> Iterator[dict[str, Observation]]:
    while True:
        yield {name: (_seconds(db, frame, table, condition), 1)}


def rows() -> list[salaries.Row]:
    """The seconds for a whole query on one thread, with the key holder's part."""
    size, least = pick(quick=(640, 1), full=(19_200, 4))
    ages = np.random.default_rng(1).integers(*_AGES, size)
    frame, found = pd.DataFrame({"age": ages, "salary": salaries.salaries(size)}), []
    for method in (salaries.CLEAR, PAILLIER, salaries.BGV):
        # With no index, one query under Paillier takes seconds.
        most = 16 if method == PAILLIER else 256
        with _database(method, frame) as db, environment(HECACHE_THREADS="1"):
            for query, on_age in _QUERIES.items():
                ways = [
                    (AGE, "employees", on_age),
                    (INDEXED, "employees", query),
                    (UNINDEXED, "unindexed", query),
                ]
                turns = [_turns(db, frame, *way) for way in ways]
                times = interleave(pick(quick=turns, full=[*map(warmed, turns)]), least, most)
                case = {"query": query, "method": method, "rows": size, "origin": "measured"}
                found += [
                    case
                    | {"filter": way, "seconds": t.mean, "interval": t.interval, "runs": t.sample}
                    for way, t in times.items()
                ]
    return found
