import hashlib
import os
import socket
import subprocess
import threading
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import hecache as he
from hecache.reproduce import datasets
from hecache.reproduce._harness import files
from tests.support.processes import python_command

# Rows, mean and population standard deviation.
TABLE_1 = {
    "Covid19": (341, 1_063_465.029, 570_009.089),
    "Bitcoin": (1_086, 7_412_197.896, 3_472_109.034),
    "hg38": (34_424, 10.916, 9.891),
    "P_Size": (200_000, 25.427, 14.442),
    "P_RetailPrice": (200_000, 1_499.496, 294.673),
    "O_TotalPrice": (1_500_000, 151_219.538, 88_621.402),
    "L_ExtendedPrice": (6_001_215, 38_255.138, 23_300.437),
}
CONTENT = b"1.0005\n2.5E7\n0.0004"


@pytest.mark.parametrize("name", datasets.NAMES)
def test_table_1(name):
    try:
        column = datasets.load(name)
    except FileNotFoundError as problem:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(problem))
    assert (len(column), round(column.mean(), 3), round(column.std(ddof=0), 3)) == TABLE_1[name]
    entry = datasets._MANIFEST[name]
    places = entry["recipe"]["places"]
    total = int(np.rint(column * 10**places).astype("int64").sum())
    assert (len(column), Decimal(total).scaleb(-places)) == (entry["rows"], Decimal(entry["sum"]))
    assert column.dtype == ("float64" if places else "int64")


def test_names():
    assert tuple(TABLE_1) == datasets.NAMES
    with pytest.raises(ValueError, match="choose from Covid19"):
        datasets.load("covid")
    with pytest.raises(ValueError, match="scale must be"):
        datasets.lineitem(0)


@pytest.fixture
def point_at(tmp_path, monkeypatch):
    """Replace the manifest with two files on a loopback port, and empty the cache."""

    def point(port):
        manifest = {
            name: {
                "origin": f"http://127.0.0.1:{port}/{name}",
                "sha256": hashlib.sha256(CONTENT).hexdigest(),
                "recipe": {"file": name, "places": 3, "clip": "9999999.999"},
            }
            for name in "ab"
        }
        monkeypatch.setattr(datasets, "_MANIFEST", manifest)
        monkeypatch.setattr(datasets, "_unreachable", {})
        monkeypatch.setenv("HECACHE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HECACHE_DATA")

    return point


@pytest.fixture
def site(point_at):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            content = server.files.get(self.path)
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {"/b": CONTENT}, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        point_at(server.server_port)
        yield server
        server.shutdown()


def test_download_happens_once_and_follows_the_recipe(site, capfd):
    for _ in range(2):
        assert datasets.load("b").tolist() == [1.001, 9_999_999.999, 0]
    assert site.asked == ["/b"]
    assert capfd.readouterr() == ("", "")


def test_download_with_a_wrong_checksum_is_not_kept(site):
    site.files["/b"] = CONTENT + b"1"
    with pytest.raises(he.CorruptDataError, match="checksum of b, and was discarded"):
        datasets._available("b")
    site.files["/b"] = CONTENT
    assert len(datasets.load("b")) == 3


def test_a_missing_file_is_named_and_the_rest_load(site):
    found, (line,) = datasets._available("ab")
    assert list(found) == ["b"]
    assert line.startswith("a: the download failed (HTTP 404)")


def test_refused_connection(point_at):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1])
        with pytest.raises(FileNotFoundError, match=r"ConnectionError.*HECACHE_DATA"):
            datasets.load("a")


def test_a_silent_host_is_asked_once(point_at, monkeypatch):
    monkeypatch.setattr(datasets, "_PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        point_at(silent.getsockname()[1])
        found, left_out = datasets._available("ab")
        assert not found
        assert ["Timeout" in line for line in left_out] == [True, True]
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_local_folder_is_checked_and_replaces_the_download(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HECACHE_DATA", str(tmp_path))
    (tmp_path / "a").write_bytes(CONTENT)
    found, (line,) = datasets._available("ab")
    assert list(found) == ["a"]
    assert line.startswith("b: ") and str(tmp_path) not in line
    (tmp_path / "a").write_bytes(CONTENT + b"\n")
    with pytest.raises(he.CorruptDataError, match="checksum of a"):
        datasets.load("a")
    assert site.asked == []


def test_a_changed_tpch_column_is_refused(tmp_path, monkeypatch):
    swapped = datasets.load("P_Size").to_numpy()[::-1] * 100
    monkeypatch.setenv("HECACHE_CACHE", str(tmp_path))
    np.save(tmp_path / "p_size.npy", swapped)
    with pytest.raises(he.CorruptDataError, match="generate it again"):
        datasets.load("P_Size")


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def write(staged):
        staged.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setenv("HECACHE_CACHE", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        files.cached("file", write)
    assert [path.name for path in tmp_path.iterdir()] == [".file.lock"]


def test_another_process_waits_for_the_writer(tmp_path, monkeypatch):
    monkeypatch.setenv("HECACHE_CACHE", str(tmp_path))
    code = """
        from hecache.reproduce._harness.files import cached
        print(flush=True)
        print(cached("file", lambda staged: staged.write_text("second")).read_text())
    """
    others = []

    def write(staged):
        others.append(subprocess.Popen(python_command(code), stdout=subprocess.PIPE, text=True))
        others[0].stdout.readline()
        time.sleep(0.2)
        staged.write_text("first")

    files.cached("file", write)
    assert others[0].communicate()[0] == "first\n"
