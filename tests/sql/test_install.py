"""`hecache mysql install` and `remove`. Each test leaves the shared server as it found it."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pymysql
import pytest

from hecache._cli import main
from hecache.sql._engines.mysql import install as _install
from hecache.sql._engines.mysql import libraries as _libraries
from hecache.sql._engines.mysql.libraries import ENCRYPTION, EVALUATION
from hecache.sql._storage.blobs import from_blob


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        if status == 1:
            assert err.startswith("hecache: ") and err.count("\n") == 1
        return err if status else out

    return run


@pytest.fixture
def target(server):
    yield server
    _install.remove(server.url())
    _install.install(server.url())


@pytest.fixture
def next_build(target, tmp_path, monkeypatch):
    """A function that swaps in a package whose libraries differ, and returns its folder."""

    def swap():
        package = tmp_path / "site" / "hecache"
        (package / "sql").mkdir(parents=True)
        for library in (EVALUATION, ENCRYPTION):
            (package / "sql" / f"{library.stem}.so").write_bytes(library.read() + b"next")
        monkeypatch.setattr(_libraries, "PACKAGE", package)
        return package

    yield swap
    monkeypatch.undo()


def state(server):
    functions = dict(server.run("SELECT name, dl FROM mysql.func"))
    return functions, set(os.listdir(server.plugin_dir))


def assert_installed(server, *libraries):
    functions, files = state(server)
    assert functions.keys() == {name for library in libraries for name in library.functions}
    assert files == set(functions.values())
    ((answer,),) = server.run("SELECT CAST(he_version() AS CHAR)")
    assert answer == version("hecache")


def test_install_twice_and_remove_twice(target, command):
    url = target.url()
    assert "evaluation functions are removed" in command("mysql", "remove", url)
    assert state(target) == ({}, set())
    assert "nothing to remove" in command("mysql", "remove", url)

    assert "are installed" in command("mysql", "install", url)
    assert_installed(target, EVALUATION)
    before = state(target)
    assert "up to date" in command("mysql", "install", url)
    assert state(target) == before

    assert "encryption functions are installed" in command("mysql", "install", url, "--encryption")
    assert_installed(target, EVALUATION, ENCRYPTION)
    assert {path.stat().st_mode & 0o777 for path in target.plugin_dir.iterdir()} == {0o755}
    command("mysql", "remove", url, "--encryption-only")
    assert state(target) == before


@pytest.mark.parametrize("library", [EVALUATION, ENCRYPTION], ids=lambda library: library.title)
def test_every_exported_function_is_listed(library):
    path = _libraries.PACKAGE / "sql" / f"{library.stem}.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).split()
    exported = {name.removesuffix("_init") for name in symbols if name.endswith("_init")}
    assert exported == set(library.functions)
    assert {name for name in exported if f"{name}_clear" in symbols} == set(library.aggregates)


def test_an_upgrade_lets_a_running_statement_finish(target, command, next_build, key, tmp_path):
    command("mysql", "install", target.url(), "--encryption")
    _, old_files = state(target)
    key.public.save(tmp_path / "key.pub")
    next_build()
    slow = "SELECT he_encrypt_rache(%s, 6 + GET_LOCK('gate', 60))"
    waiting = "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"
    with ThreadPoolExecutor(1) as pool, target.connect() as gate:
        gate.query("DO GET_LOCK('gate', 60)")
        running = pool.submit(target.run, slow, [(tmp_path / "key.pub").read_bytes()])
        while not (running.done() or target.run(waiting)):
            pass
        assert command("mysql", "install", target.url()).count("are upgraded") == 2
        assert not running.done()
    assert key.decrypt(from_blob(running.result()[0][0])) == 7
    assert_installed(target, EVALUATION, ENCRYPTION)
    assert not old_files & state(target)[1]


def test_an_upgrade_drops_what_the_new_build_lacks(target, command, next_build, monkeypatch):
    next_build()
    smaller = replace(EVALUATION, aggregates=("he_sum",))
    monkeypatch.setattr(_install, "EVALUATION", smaller)
    command("mysql", "install", target.url())
    assert_installed(target, smaller)


def test_a_library_that_cannot_load_changes_nothing(target, command, next_build):
    before = state(target)
    (next_build() / "sql" / "hecache_eval.so").write_bytes(b"for another machine")
    assert "cannot load the library" in command("mysql", "install", target.url(), status=1)
    assert state(target) == before


def test_a_failure_half_way_restores_the_old_functions(target, command, next_build, monkeypatch):
    before = state(target)
    next_build()
    broken = replace(ENCRYPTION, aggregates=("he_absent",))
    monkeypatch.setattr(_install, "ENCRYPTION", broken)
    assert "he_absent" in command("mysql", "install", target.url(), "--encryption", status=1)
    assert state(target) == before
    assert_installed(target, EVALUATION)


def test_the_libraries_of_a_repaired_wheel_come_and_go(target, command, next_build):
    vendored = next_build().with_name("hecache.libs")
    vendored.mkdir()
    (vendored / "libgmp-0a1b2c3d.so.10").write_bytes(b"gmp")
    command("mysql", "install", target.url())
    assert (target.plugin_dir / "libgmp-0a1b2c3d.so.10").read_bytes() == b"gmp"
    command("mysql", "remove", target.url())
    assert state(target) == ({}, set())


def test_records_without_their_library_are_repaired(target, command):
    """That is how a server starts after the file was deleted."""
    records = target.run("SELECT * FROM mysql.func")
    command("mysql", "remove", target.url())
    for record in records:
        target.run("INSERT INTO mysql.func VALUES (%s, %s, %s, %s)", record)
    assert "are installed" in command("mysql", "install", target.url())
    assert_installed(target, EVALUATION)


def test_another_librarys_function_is_left_alone(target, command):
    (ours,) = target.plugin_dir.iterdir()
    theirs = Path(shutil.copy(ours, target.plugin_dir / "theirs.so"))
    command("mysql", "remove", target.url())
    target.run("CREATE FUNCTION he_add RETURNS STRING SONAME 'theirs.so'")
    try:
        assert "not hecache's" in command("mysql", "install", target.url(), status=1)
        command("mysql", "remove", target.url())
        assert state(target) == ({"he_add": "theirs.so"}, {"theirs.so"})
    finally:
        target.run("DROP FUNCTION he_add")
        theirs.unlink()


def test_a_folder_that_the_server_does_not_read(target, command, next_build, tmp_path):
    (next_build() / "sql" / "hecache_eval.so").write_bytes(EVALUATION.read() + b"never loaded")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    message = command("mysql", "install", target.url(), "--plugin-dir", elsewhere, status=1)
    assert "on the server's machine" in message
    assert os.listdir(elsewhere) == []
    assert_installed(target, EVALUATION)


def test_a_missing_folder(target, command, tmp_path):
    aside = target.plugin_dir.rename(target.folder / "aside")
    try:
        assert "not a folder here" in command("mysql", "install", target.url(), status=1)
        assert "delete it if the server has it" in command("mysql", "remove", target.url())
    finally:
        aside.rename(target.plugin_dir)


def test_an_unwritable_folder(target, command, monkeypatch):
    # Root ignores a folder's mode.
    def refuse(**options):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(_libraries.tempfile, "mkstemp", refuse)
        assert "sudo" in command("mysql", "install", target.url(), "--encryption", status=1)
    assert_installed(target, EVALUATION)


def test_the_privileges_that_are_named_suffice(target, command):
    url = target.url(user="admin:hunter2")
    target.run("CREATE USER admin@localhost IDENTIFIED BY 'hunter2'")
    try:
        for privilege in ("SELECT", "INSERT, DELETE"):
            message = command("mysql", "install", url, "--encryption", status=1)
            assert "SELECT, INSERT and DELETE on mysql.*" in message
            assert_installed(target, EVALUATION)
            target.run(f"GRANT {privilege} ON mysql.* TO admin@localhost")
        command("mysql", "install", url, "--encryption")
        command("mysql", "remove", url)
    finally:
        target.run("DROP USER admin@localhost")
    with pytest.raises(pymysql.OperationalError):
        target.run("SELECT he_version()")


def test_nothing_is_replicated(own_server, command):
    with own_server(options=["--log-bin=changes", "--server-id=1"]) as server:
        command("mysql", "install", server.url())
        command("mysql", "remove", server.url())
        server.run("CREATE DATABASE replicated")
        events = str(server.run("SHOW BINLOG EVENTS"))
    assert "CREATE DATABASE" in events and "FUNCTION" not in events


def test_a_wrong_password_is_not_shown(server, command):
    message = command("mysql", "install", server.url(user="root:hunter2"), status=1)
    assert "Access denied" in message and "hunter2" not in message


def test_bad_usage(command, tmp_path, monkeypatch):
    monkeypatch.delenv("HECACHE_MYSQL_URL", raising=False)
    assert "URL" in command("mysql", "install", status=2)
    assert "SQLite needs nothing" in command("mysql", "install", "sqlite://", status=1)
    monkeypatch.setenv("HECACHE_MYSQL_URL", f"mysql://root@?unix_socket={tmp_path}/absent")
    assert "cannot connect" in command("mysql", "remove", status=1)


@pytest.mark.parametrize(
    "program", [[sys.executable, "-m", "hecache"], [Path(sys.executable).with_name("hecache")]]
)
def test_entry_points(program):
    output = subprocess.check_output([*program, "--version"], text=True)
    assert output == f"hecache {version('hecache')}\n"
