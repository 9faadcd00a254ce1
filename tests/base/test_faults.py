"""A full disk, a kill and a race while files are written. Nothing is lost, and no key replaced."""

import contextlib
import errno
import itertools
import os
import resource
import signal
import sqlite3
import traceback
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache._base import disk
from hecache._cli import main
from hecache._keys import default_key

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

CLEAR = pd.DataFrame({"id": range(300), "x": [n * n / 4 for n in range(300)]})
# What each job does in the folder `out`, and the file that it replaces, if any.
JOBS = {
    "secret key": (lambda key, _: key.save("out/new.key"), None),
    "public key": (lambda key, _: key.public.save("out/new.pub"), None),
    "default key": (lambda *_: CLEAR.he.encrypt(), None),
    "new parquet": (lambda _, table: table.he.to_parquet("out/new.parquet"), None),
    "old parquet": (lambda _, table: table.he.to_parquet("out/old.parquet"), "old.parquet"),
    "encrypt": ("encrypt t.csv --columns x --key k.key -o out/old.parquet --force", "old.parquet"),
    "encrypt anew": ("encrypt t.csv --columns x --key k.key -o out/new.parquet", None),
    "new csv": ("decrypt t.parquet --key k.key -o out/new.csv", None),
    "old xlsx": ("decrypt t.parquet --key k.key -o out/old.xlsx --force", "old.xlsx"),
    "plain parquet": ("decrypt t.parquet --key k.key -o out/new.parquet", None),
}


@pytest.fixture
def table(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "out"))
    Path("out").mkdir()
    key.save("k.key")
    CLEAR.to_csv("t.csv", index=False)
    table = CLEAR.he.encrypt(key, columns="x")
    table.he.to_parquet("t.parquet")
    return table


@pytest.fixture(params=JOBS)
def job(request, key, table, capsys):
    """Does the job, and returns its complaint, if any."""
    action, replaced = JOBS[request.param]
    if replaced:
        Path("out", replaced).write_text("the old file")

    def job():
        try:
            main(action.split()) if isinstance(action, str) else action(key, table)
        except OSError as error:
            assert not isinstance(action, str)
            return str(error)
        except SystemExit as stop:
            said = capsys.readouterr().err
            return said if stop.code else None

    return job


def refuse(code):
    def refusal(*_, **__):
        raise OSError(code, os.strerror(code))

    return refusal


@pytest.fixture(params=["unnamed files", "hard links", "exclusive renames", "plain renames"])
def file_system(request, monkeypatch):
    """Each lacks what those before it have."""
    if request.param == "hard links":
        monkeypatch.delattr(os, "O_TMPFILE")
    if request.param.endswith("renames"):
        monkeypatch.setattr(os, "link", refuse(errno.EPERM))
    if request.param == "plain renames":
        monkeypatch.setattr(disk, "_rename_to_new", refuse(errno.EINVAL))
    return request.param


def files():
    return {each: each.read_bytes() for each in Path("out").rglob("*") if each.is_file()}


@contextlib.contextmanager
def room_for(size):
    """The kernel cuts a write short at this offset, and refuses the next."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def start(action):
    if child := os.fork():
        return child
    try:
        action()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_at(size, action):
    """The process dies inside the write that passes this offset, and no clean-up runs."""

    def doomed():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with room_for(size):
            action()

    assert wait(start(doomed)) == -signal.SIGXFSZ


def offsets(job):
    """Places at the start, in the middle and near the end of a file whose size varies a little."""
    before = files()
    assert job() is None
    [(path, data)] = files().items()
    path.write_bytes(before[path]) if before else path.unlink()
    return 1, len(data) // 2, len(data) - 100


def test_a_full_disk(job, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    before = files()
    for size in offsets(job):
        with room_for(size):
            complaint = job()
        assert "too large, so nothing was written; make room" in complaint
        assert "out/" in complaint and ".tmp" not in complaint
        assert not list(scratch.iterdir())
        assert files() == before
    assert job() is None


def test_a_kill(job, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = files()
    for size in offsets(job)[1:]:
        kill_at(size, job)
        assert files() == before
    assert job() is None


@pytest.mark.parametrize("job", ["default key", "old parquet", "new csv"], indirect=True)
def test_no_space_at_each_step(job, file_system, monkeypatch):
    """Either the job fails and changes nothing, or it could do without that step."""
    before, failures = files(), 0

    def failing(real):
        return lambda *a, **k: (real if next(calls) != step else refuse(errno.ENOSPC))(*a, **k)

    for step in itertools.count():
        calls = itertools.count()
        with monkeypatch.context() as patch:
            for name in ("open", "write", "fsync", "link", "replace"):
                patch.setattr(os, name, failing(getattr(os, name)))
            complaint = job()
        if complaint:
            failures += 1
            assert "No space left on device" in complaint and "out/" in complaint
            assert files() == before
        else:
            [(path, data)] = files().items()
            assert len(data) > 1000 and not path.name.startswith(".")
            path.write_bytes(before[path]) if before else path.unlink()
        if next(calls) <= step:
            break
    assert failures >= 2


def test_no_file_system_lets_a_key_be_replaced(key, table, file_system):
    key.save("out/k.key")
    before = files()
    with pytest.raises(FileExistsError, match="never overwrites"):
        he.keygen().save("out/k.key")
    assert files() == before
    assert he.load_key("out/k.key").id == key.id


@pytest.mark.parametrize(
    "file_system", ["unnamed files", "hard links", "exclusive renames"], indirect=True
)
def test_processes_that_make_the_default_key_at_once(table, file_system, monkeypatch):
    (arrivals, arrive), (gate, opener) = os.pipe(), os.pipe()

    def keygen():
        os.write(arrive, b"x")
        os.read(gate, 1)
        return he.keygen()

    def encrypt(n):
        return lambda: pd.Series([n]).he.encrypt().he.to_parquet(f"{n}.parquet")

    # All have found that there is no key before any saves one.
    monkeypatch.setattr(default_key, "keygen", keygen)
    children = [start(encrypt(n)) for n in range(4)]
    os.close(arrive)
    for _ in children:
        os.read(arrivals, 1)
    os.write(opener, b"go!!")
    assert list(map(wait, children)) == [0] * 4
    for each in (arrivals, gate, opener):
        os.close(each)
    assert list(files()) == [Path("out/hecache/default.key")]
    assert [he.read_parquet(f"{n}.parquet").he.decrypt().iloc[0, 0] for n in range(4)] == [
        0,
        1,
        2,
        3,
    ]


def test_standard_output_on_a_full_disk(table, capsys):
    with open("/dev/full", "w") as full, contextlib.redirect_stdout(full):
        with pytest.raises(SystemExit, match="1"):
            main(["decrypt", "t.parquet", "--key", "k.key"])
        # What is still buffered could not be written on closing either.
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), full.fileno())
    assert "no space left on device" in capsys.readouterr().err


MORE = pd.DataFrame({"id": range(20_000), "x": 0.25})
CHANGES = {
    "create": lambda db: db.write("u", MORE, encrypt="x"),
    "append": lambda db: db.write("t", MORE, encrypt="x", if_exists="append"),
    "replace": lambda db: db.write("t", MORE, encrypt="x", if_exists="replace"),
    "update": lambda db: db.execute("UPDATE t SET x = 7 WHERE id < 200"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("fault", ["full", "limit", "kill"])
def test_sqlite(key, table, change, fault):
    def connect():
        return he.sql.connect("sqlite:///t.db", key)

    with connect() as db:
        db.write("t", CLEAR, encrypt="x")
        size, names = Path("t.db").stat().st_size, db._backend.table_names()
    if fault == "kill":
        kill_at(size, lambda: CHANGES[change](connect()))
    with connect() as db:
        if fault == "limit":
            with room_for(size), pytest.raises(he.Error, match=r"t\.db.*disk I/O error"):
                CHANGES[change](db)
        if fault == "full":
            db._backend.run("PRAGMA max_page_count = 1")
            with pytest.raises(he.Error, match=r"t\.db.*disk is full"):
                CHANGES[change](db)
            db._backend.run("PRAGMA max_page_count = 1000000")
        assert db.query("SELECT x FROM t ORDER BY id").x.tolist() == CLEAR.x.tolist()
        assert db._backend.table_names() == names
        CHANGES[change](db)
    with contextlib.closing(sqlite3.connect("t.db")) as raw:
        assert raw.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
