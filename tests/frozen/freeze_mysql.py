"""Writes the dumps of tables in MySQL. A sample that exists is never written again.

Run it as `python -m tests.frozen.freeze_mysql PYTHON`, where that Python has the first release and
PyMySQL installed. It writes format 1, and this Python writes format 3.
"""

import subprocess
import sys

import hecache as he
from hecache.sql._engines.mysql.install import install
from hecache.sql._engines.mysql.local_server import find_server, local_server
from tests.support.frozen import FOLDER
from tests.support.sql_labels import PROTECTED, people

KEY = FOLDER / "secret.key"
FORMAT_1 = """
import datetime as dt
import sys
from decimal import Decimal

import pandas as pd

import hecache as he

staff = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "dept": ["ops", "dev", "Zoë's"],
        "hired": [dt.date(2020, 1, 31), dt.date(2021, 6, 1), None],
        "fte": [Decimal("0.80"), Decimal("1.00"), None],
        "salary": [5000.25, 6100.5, None],
        "bonus": [7, 8, -(2**40)],
    }
)
with he.sql.connect(sys.argv[1], he.load_key(sys.argv[2])) as db:
    db.write(
        "staff", staff, encrypt=["salary", "bonus"], variance=["salary"], order_index=["salary"]
    )
    db.execute("UPDATE staff SET salary = salary + 100 WHERE id = 1")
    db.execute("DELETE FROM staff WHERE id = 2")
    db.execute("INSERT INTO staff VALUES (4, 'new', NULL, 1, -0.5, NULL)")
"""


def format_1(url):
    release = sys.argv[1]
    subprocess.run([release, "-m", "hecache", "mysql", "install", url], check=True)
    subprocess.run([release, "-c", FORMAT_1, url, KEY], check=True)


def format_3(url):
    install(url)
    protected = PROTECTED | {"encrypt": ["salary", "days"], "products": [("salary", "days")]}
    with he.sql.connect(url, he.load_key(KEY)) as db:
        db.write("staff", people().assign(days=[20, -3, 5, 11]), **protected)
        db.execute(
            "CREATE TABLE visits (id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT, "
            "emp INT TOKENIZED(person) UNIQUE, reason VARCHAR(8) HIDDEN NOT NULL, "
            "room TEXT DEFAULT 'east')"
        )
        db.execute("INSERT INTO visits (emp, reason) VALUES (700102, 'cough')")


if __name__ == "__main__":
    for number, write in {1: format_1, 3: format_3}.items():
        path = FOLDER.parent / "v2" / "mysql" / f"format-{number}.sql"
        if path.exists():
            continue
        with local_server("mysql", durable=False) as server:
            server.run("CREATE DATABASE frozen CHARACTER SET utf8mb4")
            write(server.url("frozen"))
            program = find_server("mysql").with_name("mysqldump")
            options = [f"--socket={server.socket}", "--user=root", "--hex-blob", "--skip-comments"]
            dump = subprocess.check_output([program, "--no-defaults", *options, "frozen"])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(dump)
