"""`hecache rekey`, also when it is killed."""

import errno
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import hecache as he
from hecache._base import disk
from hecache._parquet import folder, plan, rekey
from tests.support.frozen import FOLDER, described_table
from tests.support.label_files import PROTECTION, staff
from tests.support.orders import ORDERS, require_orders
from tests.support.processes import run_python

KEYS = "--key owner.key --new-key new.key"


@pytest.fixture(scope="module")
def new_key():
    return he.keygen()


@pytest.fixture
def new(run, new_key):
    new_key.save("new.key")
    return new_key


@pytest.fixture(scope="module")
def table(key):
    return staff().he.encrypt(key, **PROTECTION, variance=True)


def write_data_set(table, name="set"):
    os.mkdir(name)
    for number in range(3):
        part = table[2 * number :][:2]
        part.he.to_parquet(Path(name, folder.part_name(number, 3, "0" * 16)))


def read(path):
    return pd.concat(map(he.read_parquet, folder.files(path)))


def hidden_names():
    return [each for each in os.listdir() if each.startswith(".")]


@pytest.mark.parametrize("writer", ["he", "pd"])
def test_a_file_keeps_its_values_and_settings(run, new, table, writer, monkeypatch):
    monkeypatch.setattr(plan, "_GROUP_ROWS", 4)
    saved = table.set_index("id")
    saved.attrs = {"unit": "EUR"}
    (saved.he if writer == "he" else saved).to_parquet("t.parquet")
    os.chmod("t.parquet", 0o640)
    assert f"6 rows to t.parquet, under key {new.id:.8}" in run(f"rekey t.parquet {KEYS}").err
    loaded = he.read_parquet("t.parquet")
    pd.testing.assert_frame_equal(loaded.he.decrypt(new), staff().set_index("id"))
    assert list(map(str, loaded.dtypes)) == list(map(str, saved.dtypes))
    assert loaded.attrs == saved.attrs and os.stat("t.parquet").st_mode & 0o777 == 0o640
    assert new.decrypt(loaded.pay.var()) == pytest.approx(staff().pay.astype(float).var())
    assert (loaded.index == new.token(1001, "employee")).sum() == 2

    before = Path("t.parquet").read_bytes()
    assert "stays as it is" in run(f"rekey t.parquet {KEYS}").err
    assert Path("t.parquet").read_bytes() == before and not hidden_names()


def test_clear_columns_of_every_kind_are_kept(run, new):
    shutil.copy(FOLDER.parent / "v2" / "described.parquet", "t.parquet")
    new.public.save("new.pub")
    run(f"rekey t.parquet --key {FOLDER / 'secret.key'} --new-key new.pub")
    loaded = he.read_parquet("t.parquet").he.decrypt(new)
    pd.testing.assert_frame_equal(loaded, described_table(), check_exact=True)


def test_a_table_with_no_rows(run, new, table):
    table[["site", "name", "age"]][:0].he.to_parquet("t.parquet")
    run(f"rekey t.parquet {KEYS}")
    assert he.read_parquet("t.parquet").site.he.decrypt(new).dtype == staff().site.dtype


def test_folders_and_copies(run, key, new, table):
    write_data_set(table)
    Path("set/_SUCCESS").write_text("done")
    table.to_parquet("hive", partition_cols=["age"])
    run(f"rekey set {KEYS} -o copy")
    pd.testing.assert_frame_equal(read("set").he.decrypt(key), staff())
    run(f"rekey set hive {KEYS}")
    for name in ("set", "copy"):
        pd.testing.assert_frame_equal(read(name).he.decrypt(new), staff())
    assert (
        pd.read_parquet("hive").he.decrypt(new).id.tolist()
        == staff().sort_values("age").id.tolist()
    )
    assert Path("set/_SUCCESS").read_text() == "done" and not hidden_names()
    assert not any("0" * 16 in name for name in os.listdir("set"))


def test_a_database(run, key, new):
    with he.sql.connect("sqlite:///pay.db", key) as database:
        database.write("t", staff()[["name", "id", "pay"]], hide=["name"], tokenize=["id"])
    for _ in range(2):
        run(f"rekey sqlite:///pay.db {KEYS}")
    with he.sql.connect("sqlite:///pay.db", new) as database:
        assert database.query("SELECT name FROM t WHERE id = 1005").name.tolist() == [
            "Grace Hopper"
        ]
    assert "no such" in run(f"rekey sqlite:///typo.db {KEYS}", 1).err.lower()


def test_a_locked_new_key_has_its_own_passphrase(run, new, table, monkeypatch):
    table[["name"]].he.to_parquet("t.parquet")
    new.save("locked.key", passphrase="new words")
    monkeypatch.setenv("HECACHE_PASSPHRASE", "old words")
    line = "rekey t.parquet --key owner.key --new-key locked.key"
    assert "HECACHE_NEW_PASSPHRASE" in run(line, 1).err
    monkeypatch.setenv("HECACHE_NEW_PASSPHRASE", "new words")
    run(line)
    assert he.read_parquet("t.parquet").name.he.decrypt(new).equals(staff().name)


def test_refusals_change_nothing(run, key, new, table):
    table.he.to_parquet("t.parquet")
    staff().he.encrypt(he.keygen(), columns=[], hide="name").he.to_parquet("third.parquet")
    staff().to_parquet("clear.parquet")
    new.public.save("new.pub")
    data = Path("t.parquet").read_bytes()
    Path("bad.parquet").write_bytes(data[:500] + bytes([data[500] ^ 1]) + data[501:])
    write_data_set(table)
    max(Path("set").iterdir()).unlink()
    for line, message in [
        (f"t.parquet third.parquet {KEYS}", "neither the old key"),
        (f"clear.parquet {KEYS}", "no encrypted column"),
        (f"bad.parquet {KEYS}", "restore it from a good copy"),
        (f"set {KEYS}", "lacks part-000002"),
        (f". {KEYS}", "no part of a table"),
        (f"missing.parquet {KEYS}", "no such file"),
        (f"new.key {KEYS}", "is a key file"),
        (f"t.parquet {KEYS} -o clear.parquet", "exists"),
        (f"t.parquet third.parquet {KEYS} -o out.parquet", "one file or folder"),
        ("t.parquet --key owner.key --new-key owner.pub", "both keys are"),
        ("t.parquet --key owner.key --new-key new.pub", "give --new-key the secret key"),
        ("sqlite:///a.db --key owner.key --new-key new.pub", "give --new-key the secret key"),
    ]:
        assert message in run(f"rekey {line}", 1).err, line
        assert not hidden_names()


def test_a_folder_that_cannot_be_replaced_safely_is_kept(run, key, new, table, monkeypatch):
    write_data_set(table)

    def unsupported(*paths):
        raise OSError(errno.EINVAL, "Invalid argument")

    with monkeypatch.context() as patch:
        patch.setattr(disk, "exchange", unsupported)
        assert "write a copy, with -o" in run(f"rekey set {KEYS}", 1).err
    with monkeypatch.context() as patch:
        patch.setattr(disk, "sync_folder", lambda _: Path("set/_late").touch())
        assert "was changed meanwhile" in run(f"rekey set {KEYS}", 1).err
    with rekey._workshop(Path("set").resolve()):
        assert "another run" in run(f"rekey set {KEYS}", 1).err
    pd.testing.assert_frame_equal(read("set").he.decrypt(key), staff())


# Each child kills itself just before its nth step that removes a name, until one gets through.
# They are forks of one new interpreter, since starting one for each takes seconds.
KILLER = """
    import itertools, os, shutil, signal, sys
    from hecache._cli import main, rekeying

    STEPS = {"os.rename", "os.remove", "os.rmdir"}

    def child(left):
        def hook(event, arguments):
            nonlocal left
            if event in STEPS and (left := left - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        main(sys.argv[1:])

    for step in itertools.count():
        shutil.copytree("start", str(step))
        if not (pid := os.fork()):
            os.chdir(str(step))
            child(step)
        if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            assert code == -signal.SIGKILL, code
        else:
            break
    print(step)
"""


@pytest.mark.once
def test_a_kill_at_any_step(run, key, new):
    clear = staff()[["name", "dept", "pay"]]
    table = clear.he.encrypt(key, hide="name", tokenize="dept")
    os.mkdir("start")
    table.he.to_parquet("start/t.parquet")
    write_data_set(table, "start/set")
    keys = f"--key {Path('owner.key').resolve()} --new-key {Path('new.key').resolve()}"
    killed = run_python(
        KILLER, "rekey", "t.parquet", "set", *keys.split(), env={"HECACHE_THREADS": "1"}
    )
    states = set()
    for step in range(int(killed.stdout)):
        paths = [Path(str(step), name) for name in ("t.parquet", "set")]
        files = [each for each in Path(str(step)).rglob("*") if each.is_file()]
        assert not any(b"Lovelace" in each.read_bytes() for each in files)
        tables = list(map(read, paths))
        own = [key if each.dept.he.info().key_id == key.id else new for each in tables]
        for each, its_key in zip(tables, own, strict=True):
            pd.testing.assert_frame_equal(each.he.decrypt(its_key), clear)
        state = *(each is new for each in own), len(os.listdir(str(step))), len(files)
        if state not in states:
            run(f"rekey {paths[0]} {paths[1]} {keys}")
            assert sorted(os.listdir(str(step))) == ["set", "t.parquet"]
            for path in paths:
                pd.testing.assert_frame_equal(read(path).he.decrypt(new), clear)
        states.add(state)
    # Before, between and after the two replacements, each also with something left behind.
    assert {(False, False, 3), (True, False, 3), (True, True, 3)} <= {each[:3] for each in states}


def test_products_and_finished_results_move_too(run, key, new):
    ORDERS.to_csv("orders.csv", index=False)
    flags = "--hide buyer --tokenize shop --products price,units"
    run(f"encrypt orders.csv -o t.parquet --key owner.key {flags}")
    t = he.read_parquet("t.parquet")
    t.assign(share=t.units / t.units.sum()).he.to_parquet("shares.parquet")
    run(f"rekey shares.parquet {KEYS}")
    require_orders(he.read_parquet("shares.parquet"), new)
