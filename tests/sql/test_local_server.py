import os
import tempfile

import pytest

from hecache.sql._engines.mysql.local_server import local_server


def test_is_the_kind_asked_for_and_has_no_port(server, cursor):
    cursor.execute("SELECT VERSION(), @@skip_networking")
    version, skip_networking = cursor.fetchone()
    assert ("MariaDB" in version) == (server.kind == "mariadb")
    assert skip_networking
    assert server.folder.stat().st_mode & 0o077 == 0


def test_a_missing_program_names_the_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("HECACHE_MYSQLD", str(tmp_path / "absent"))
    with pytest.raises(FileNotFoundError, match="set HECACHE_MYSQLD"), local_server("mysql"):
        pass


def test_a_failure_shows_the_log_and_leaves_nothing(monkeypatch, tmp_path):
    program = tmp_path / "mysqld"
    program.write_text("#!/bin/sh\necho 'disk on fire' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("HECACHE_MYSQLD", str(program))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(RuntimeError, match="disk on fire"), local_server("mysql"):
        pass
    assert os.listdir(tmp_path) == ["mysqld"]


def test_options_a_long_tmpdir_and_stopping(own_server, monkeypatch, tmp_path):
    deep = tmp_path / ("long" * 30)
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    options = ["--max-connections=17"]
    with own_server(buffer_pool_mb=32, general_log=True, options=options) as server:
        pid = server.pid
        assert server.run("SELECT @@max_connections, @@innodb_buffer_pool_size") == [(17, 32 << 20)]
        assert "@@max_connections" in server.general_log.read_text()
    assert not server.folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
