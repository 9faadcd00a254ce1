"""The stored notebooks, and the script that runs them. `make test-notebooks` executes them."""

import json
import re
import runpy

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.once

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
ABSOLUTE_PATH = re.compile(r"(?<![\w.:/<)}\]*])(?:file://|~)?/[A-Za-z.][\w.-]*/[\w.-]+")


def texts(cell):
    yield "".join(cell["source"])
    for output in cell.get("outputs", []):
        yield "".join(output.get("text", ""))
        yield from ("".join(v) for k, v in output.get("data", {}).items() if k.startswith("text/"))


def faults(path):
    cells = json.loads(path.read_text())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    outputs = [output for cell in code for output in cell["outputs"]]
    everything = "\n".join(text for cell in cells for text in texts(cell))
    found = {
        "not a full run": not any("A full run on " in "".join(o.get("text", "")) for o in outputs),
        "not run in order": [c["execution_count"] for c in code] != [*range(1, len(code) + 1)],
        "an error": any(output["output_type"] == "error" for output in outputs),
        "a warning": any(output.get("name") == "stderr" for output in outputs),
        "metadata": any(cell["metadata"] for cell in cells),
    }
    return [fault for fault, present in found.items() if present] + ABSOLUTE_PATH.findall(
        everything
    )


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_stored_run(path):
    assert faults(path) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_links(path):
    cells = json.loads(path.read_text())["cells"]
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    targets = re.findall(r"\]\(([^)#:]+)[)#]", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []


@pytest.fixture
def run(tmp_path):
    """Execute one cell as a notebook, storing the result in its place."""
    script = runpy.run_path(str(ROOT / "scripts" / "notebooks.py"))
    path = tmp_path / "trial.ipynb"

    def execute(code):
        script["write"](script["from_markdown"](f"# Trial\n```python\n{code}\n```\n"), path)
        return script["execute"](path, "quick", tmp_path), path

    return execute


def test_a_quick_run_with_a_path_is_refused(run):
    passed, path = run("import sys; print(sys.executable, file=sys.stderr)")
    first, second, *paths = faults(path)
    assert passed and (first, second) == ("not a full run", "a warning") and paths


def test_a_failing_cell_fails_the_run_and_stores_nothing(run, capsys):
    passed, path = run("1 / 0")
    assert not passed and "ZeroDivisionError" in capsys.readouterr().err
    assert faults(path) == ["not a full run", "not run in order"]
