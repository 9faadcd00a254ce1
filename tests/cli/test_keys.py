"""keygen, passphrases, the default key, and the files that are never replaced."""

import errno
import getpass
import os
import shutil
import sys
from pathlib import Path

import pytest

import hecache as he

pytestmark = pytest.mark.once


@pytest.mark.parametrize(("name", "public"), [("a.key", "a.pub"), ("a.2024", "a.2024.pub")])
def test_keygen_writes_a_pair(run, name, public):
    run(f"keygen {name}")
    secret = he.load_key(name)
    assert isinstance(secret, he.SecretKey) and he.load_key(public) == secret.public
    assert Path(name).stat().st_mode & 0o777 == 0o600
    assert run(f"info {public}").out == f"{public}: public key {secret.id[:8]}, BGV\n"


def test_schemes(run):
    run("keygen c.key --scheme CKKS")
    assert "CKKS" in repr(he.load_key("c.key"))
    warning = run("keygen f.key --scheme fahe2").err.splitlines()[0]
    assert warning.startswith("hecache: warning: FAHE2 is experimental") and "he." not in warning
    assert "paillier" in run("keygen x.key --scheme rsa", 2).err


def test_keygen_replaces_nothing(run):
    assert "owner.key exists" in run("keygen owner.key", 1).err
    assert "lost" in run("keygen owner.key --force", 2).err
    os.remove("owner.key")
    assert "owner.pub exists" in run("keygen owner.key", 1).err
    assert "cannot name a secret key" in run("keygen new.pub", 1).err
    assert "no such file" in run("keygen absent/new.key", 1).err


@pytest.mark.parametrize(
    ("problem", "status"), [(OSError(errno.ENOSPC, "No space"), 1), (KeyboardInterrupt(), 130)]
)
@pytest.mark.parametrize("half", [he.SecretKey, he.PublicKey])
def test_keygen_leaves_no_half_pair(run, monkeypatch, problem, status, half):
    def save(*_, **__):
        # A kill at this point must not leave a public key that has no secret.
        assert not os.path.exists("new.pub")
        raise problem

    monkeypatch.setattr(half, "save", save)
    run("keygen new.key", status)
    assert sorted(os.listdir()) == ["owner.key", "owner.pub"]


@pytest.mark.once
def test_a_passphrase_from_the_environment(run, payroll, key, monkeypatch):
    assert "HECACHE_PASSPHRASE" in run("keygen new.key --lock", 1).err
    key.save("locked.key", passphrase="right")
    assert f"{key.id[:8]}, locked" in run("info locked.key").out
    monkeypatch.setenv("HECACHE_KEY", "locked.key")
    assert "HECACHE_PASSPHRASE" in run("decrypt payroll.parquet", 1).err
    monkeypatch.setenv("HECACHE_PASSPHRASE", "hunter2")
    message = run("decrypt payroll.parquet", 1).err
    assert "passphrase is wrong" in message and "hunter2" not in message
    monkeypatch.setenv("HECACHE_PASSPHRASE", "right")
    assert "5200.10" in run("decrypt payroll.parquet").out


@pytest.mark.once
def test_a_passphrase_from_a_prompt(run, monkeypatch):
    typed = iter(["one", "two", "süß", "süß"])
    monkeypatch.setattr(type(sys.stdin), "isatty", lambda _: True)
    monkeypatch.setattr(getpass, "getpass", lambda _: next(typed))
    assert "differ" in run("keygen new.key --lock", 1).err
    run("keygen new.key --lock")
    with pytest.raises(he.WrongKeyError):
        he.load_key("new.key")
    assert he.load_key("new.key", passphrase="süß").public == he.load_key("new.pub")


def test_the_wrong_key(run, payroll):
    he.keygen().save("other.key")
    for command in ("decrypt payroll.parquet", "query payroll.parquet 'SELECT * FROM payroll'"):
        assert "was encrypted under key" in run(f"{command} --key other.key -o a.csv", 1).err
        assert "public key" in run(f"{command} --key owner.pub", 1).err
    assert "no default key" in run("decrypt payroll.parquet", 1).err
    assert "is a key file" in run("decrypt owner.key", 1).err


@pytest.mark.parametrize(
    "command",
    [
        "encrypt payroll.parquet --key owner.pub",
        "decrypt payroll.parquet --key owner.key",
        "query payroll.parquet 'SELECT SUM(salary) FROM payroll'",
    ],
)
def test_what_is_never_replaced(run, payroll, command):
    shutil.copy("owner.key", "copy.parquet")
    os.symlink("payroll.parquet", "link.parquet")
    Path("old.parquet").write_text("old")
    for name in ("owner.key", "owner.pub", "copy.parquet"):
        assert "is a key file" in run(f"{command} -o {name} --force", 1).err
    for name in ("payroll.parquet", "link.parquet"):
        assert "also the input" in run(f"{command} -o {name} --force", 1).err
    assert "add --force" in run(f"{command} -o old.parquet", 1).err
    assert "no such folder" in run(f"{command} -o absent/a.parquet", 1).err
    assert "not a regular file" in run(f"{command} -o . --force", 1).err


@pytest.mark.usefixtures("payroll")
def test_an_evaluation_key_is_described_and_refused(run, key):
    key.evaluation_key().save("server")
    assert run("info server").out == f"server: evaluation key {key.id:.8}, BGV\n"
    Path("plain.csv").write_text("x\n1\n")
    for line in ("encrypt plain.csv -o out.parquet", "decrypt payroll.parquet"):
        assert "server is an evaluation key" in run(f"{line} --key server", 1).err
    assert "give --new-key" in run("rekey payroll.parquet --key owner.key --new-key server", 1).err
    assert "key" in run("decrypt payroll.parquet --key owner.key -o server --force", 1).err
