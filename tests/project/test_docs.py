"""The manual's examples run, and its links lead somewhere."""

import re
import secrets
import subprocess
import sys

import pytest

import hecache as he
from tests.support.optional import require_flower, require_openfhe
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "datasets" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def running_proxy(tmp_path, monkeypatch):
    """Started by the first such command in its guide, and stopped with SIGTERM."""
    guide = (ROOT / "docs" / "guide" / "proxy.md").read_text()
    command = re.search(r"^hecache proxy .*", guide, re.MULTILINE)[0].split()
    he.keygen().save(tmp_path / "owner.key")
    monkeypatch.setenv("HECACHE_PROXY_PASSWORD", secrets.token_hex(16))
    arguments = [sys.executable, "-m", *command]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as proxy:
        try:
            assert b"serving" in proxy.stderr.readline()
            yield
        finally:
            proxy.terminate()
    assert proxy.returncode == 0 and not (tmp_path / "payroll.sock").exists()
    assert b"Cyril" not in (tmp_path / "payroll.db").read_bytes()


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=name_of)
def test_examples(page, tmp_path, monkeypatch, request):
    """A page's examples build on each other, and hold their own assertions."""
    if page.name.startswith("openfhe"):
        require_openfhe()
    if page.name == "flower.md":
        require_flower()
    monkeypatch.chdir(tmp_path)
    if name_of(page) == "docs/guide/proxy.md":
        request.getfixturevalue("running_proxy")
    exec(compile("\n".join(examples(page)), str(page), "exec"), {})


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    """As GitHub derives them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [(path, to) for path, to in links(page) if to and to not in anchors(path)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "index.md"
    assert set(ROOT.glob("docs/**/*.md")) - {index} <= {path for path, _ in links(index)}


def test_nothing_installs_hecache_from_a_registry():
    command = re.compile(r"pip install ['\"]?hecache\b")
    files = [*PAGES, *ROOT.glob("src/**/*.py"), *ROOT.glob("notebooks/*.ipynb")]
    assert [each.name for each in files if command.search(each.read_text())] == []
