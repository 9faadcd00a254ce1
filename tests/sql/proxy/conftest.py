import pytest

from tests.support.proxy import rows, serving

STAFF = """
CREATE TABLE staff (
    id INT AUTO_INCREMENT PRIMARY KEY,
    name VARCHAR(40) HIDDEN,
    dept VARCHAR(10) TOKENIZED,
    hired DATE,
    salary DECIMAL(12, 2) ENCRYPTED
)
"""


@pytest.fixture(scope="module")
def proxy(new_database, key):
    """On each engine."""
    with new_database() as url, serving(url, key) as served:
        yield served


@pytest.fixture(scope="module")
def local(tmp_path_factory, key):
    """On SQLite, for what does not depend on the engine."""
    with serving(f"sqlite:///{tmp_path_factory.mktemp('proxy')}/payroll.db", key) as served:
        yield served


@pytest.fixture
def client(proxy):
    """Connected, and with the table `staff`."""
    with proxy.connect() as connection:
        rows(connection, "DROP TABLE IF EXISTS staff")
        rows(connection, STAFF)
        rows(
            connection,
            "INSERT INTO staff (name, dept, hired, salary) VALUES ('Ada', 'ops', '2020-01-31', "
            "50000.10), ('Bo', 'ops', NULL, 61000), (NULL, 'dev', '2024-02-29', NULL)",
        )
        yield connection
