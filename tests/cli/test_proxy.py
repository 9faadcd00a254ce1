"""`hecache proxy` as a process, with the command-line clients of MySQL and MariaDB."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pymysql
import pytest

import hecache as he
from tests.support.paths import ROOT
from tests.support.proxy import PASSWORD, failure, rows

pytestmark = pytest.mark.once

VARIABLE = "HECACHE_PROXY_PASSWORD"
PROXY = "proxy sqlite:///payroll.db --key owner.key"
SCRIPT = r"""
DROP TABLE IF EXISTS staff;
CREATE TABLE staff (name TEXT HIDDEN, dept TEXT TOKENIZED, salary DECIMAL(9, 2) ENCRYPTED);
INSERT INTO staff VALUES ('O\'Hara', 'ops', 50000.10), ("Zoë", 'ops', 61000), ('Cy', 'dev', NULL);
BEGIN; DELETE FROM staff; ROLLBACK;
USE payroll
SHOW TABLES;
DESCRIBE staff;
SELECT dept, SUM(salary), MAX(name) FROM staff GROUP BY dept ORDER BY dept;
status
SELECT * FROM nowhere;
"""
PRINTED = """Tables_in_payroll
staff
turned
Field	Type	Null	Key	Default	Extra
name	longtext	YES		NULL	HIDDEN
dept	longtext	YES		NULL	TOKENIZED
salary	decimal(9,2)	YES		NULL	ENCRYPTED
dept	SUM(salary)	MAX(name)
dev	NULL	Cy
ops	111000.10	Zoë
"""


def clients():
    found = [shutil.which("mysql", path=ROOT / ".mysql" / "bin"), shutil.which("mariadb")]
    if os.environ.get("CI"):
        assert all(found), "`CI=1 make servers` installs both clients"
    elif not any(found):
        pytest.skip("no mysql client is installed; run `make servers`")
    return filter(None, found)


@pytest.mark.server
def test_a_session_from_start_to_signal(run, key):
    """The test of the guide ends its proxy with SIGTERM."""
    programs = clients()
    with he.sql.connect("sqlite:///payroll.db", key) as db:
        db.write("turned", pd.DataFrame({"x": [1]}), encrypt=[])
    arguments = f"{PROXY} --socket own.sock --require turned.x".split()
    command = [sys.executable, "-m", "hecache", *arguments]
    environment = os.environ | {VARIABLE: PASSWORD, "MYSQL_PWD": PASSWORD}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "hecache: serving database payroll on own.sock\n"
            for program in programs:
                options = "--no-defaults --protocol=socket --socket=own.sock --user=hecache"
                done = subprocess.run(
                    [program, *options.split(), "--default-character-set=utf8mb4", "--auto-rehash"],
                    input=SCRIPT,
                    env=environment,
                    capture_output=True,
                    encoding="utf-8",
                    timeout=60,
                )
                assert done.stdout.startswith(PRINTED), done.stderr
                assert "hecache proxy" in done.stdout and "ERROR 1146 (42S02)" in done.stderr
            with pymysql.connect(
                unix_socket="own.sock", user="hecache", password=PASSWORD
            ) as client:
                assert "is clear" in failure(client, "SELECT * FROM turned")[1]
                rows(client, "DELETE FROM staff")
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
        finally:
            process.kill()
        assert process.stderr.read() == ""
    assert sorted(each.name for each in Path().iterdir()) == [
        "owner.key",
        "owner.pub",
        "payroll.db",
    ]
    assert b"Hara" not in Path("payroll.db").read_bytes()
    with he.sql.connect("sqlite:///payroll.db", key) as db:
        assert len(db.query("SELECT * FROM staff")) == 3


def test_what_is_missing_is_named(run, monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    assert VARIABLE in run(f"{PROXY} --socket own.sock", 1).err
    monkeypatch.setenv(VARIABLE, PASSWORD)
    for options in ("", "--socket own.sock --port 0", "--socket own.sock --host localhost"):
        assert "--port" in run(f"{PROXY} {options}", 2).err
    assert "--tls-cert" in run(f"{PROXY} --port 0 --tls-key owner.pub", 2).err
    assert "TABLE.COLUMN" in run(f"{PROXY} --port 0 --require salary", 2).err
    assert "--require must say" in run(f"{PROXY} --socket own.sock --require t.x=secret", 1).err
    assert "secret key" in run("proxy sqlite:///payroll.db --key owner.pub --port 0", 1).err
    assert "file.db" in run("proxy sqlite:// --key owner.key --socket own.sock", 1).err
    assert "107 bytes" in run(f"{PROXY} --socket nowhere/own.sock", 1).err
    assert not Path("own.sock").exists()
    monkeypatch.setitem(sys.modules, "hecache.sql._proxy", None)
    assert "hecache[proxy]" in run(f"{PROXY} --socket own.sock", 1).err
