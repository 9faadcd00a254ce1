"""SQL statements, and the catalogs of tables, on SQLite in memory."""

import contextlib
import sqlite3
from functools import partial

import hecache as he
from tests.support.frozen import FOLDER
from tests.support.mutations import DEFINITIONS, QUERIES

REFUSALS = he.Error, TypeError, ValueError
KEY, V2 = he.load_key(FOLDER / "secret.key"), FOLDER.parent / "v2"
WHOLE, PRODUCTS = ((V2 / f"{name}.sqlite").read_bytes() for name in ("whole-tables", "products"))
# For each table, its database and a query that uses its settings.
TABLES = {
    "staff": (WHOLE, "SELECT dept, SUM(salary), COUNT(name) FROM staff GROUP BY dept"),
    "visits": (WHOLE, "SELECT * FROM visits"),
    "sales": (PRODUCTS, "SELECT SUM(price * units) FROM sales"),
}
INSERTS = {"visits": "(reason) VALUES ('flu')", "sales": "VALUES (4, 1.5, 2)"}


@contextlib.contextmanager
def connected(image, key):
    with he.sql.connect("sqlite://", key) as db:
        db._backend._connection.deserialize(image)
        yield db


def statement(data):
    sql = data.decode(errors="surrogateescape")
    with connected(WHOLE, KEY) as db:
        (db.query if sql.startswith(("SELECT", "WITH")) else db.execute)(sql)


def catalog(table, data):
    """The secret key would refuse nearly any change by its signature, so the public key reads."""
    image, query = TABLES[table]
    with connected(image, KEY.public) as db:
        db._backend.run(f"UPDATE _he_catalog_{table} SET definition = ?", [data.decode("latin-1")])
        db.query(f"SELECT * FROM {table}")
        db.query(query)
        if table in INSERTS:
            db.execute(f"INSERT INTO {table} {INSERTS[table]}")


def definition_of(table):
    with contextlib.closing(sqlite3.connect(":memory:")) as plain:
        plain.deserialize(TABLES[table][0])
        return plain.execute(f"SELECT definition FROM _he_catalog_{table}").fetchone()[0].encode()


CASES = [(definition_of(table), partial(catalog, table)) for table in TABLES]
CASES += [(each.encode(), statement) for each in [*QUERIES, DEFINITIONS[0]]]
