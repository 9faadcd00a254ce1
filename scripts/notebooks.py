"""Execute the notebooks: in full mode to store their outputs, or in quick mode to check them."""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

FOLDER = Path(__file__).resolve().parent.parent / "notebooks"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
CELL_SECONDS = 3600


def from_markdown(text: str) -> Any:
    """A notebook with a code cell for each ```python block, and the text between them."""
    parts = re.split(r"^```python\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)
    kinds: Any = (nbformat.v4.new_markdown_cell, nbformat.v4.new_code_cell)
    cells = [kinds[i % 2](part.strip()) for i, part in enumerate(parts) if part.strip()]
    return nbformat.v4.new_notebook(cells=cells)


def write(notebook: Any, path: Path) -> None:
    """Store a notebook without the times, versions and random names that change on every run."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", nbformat.from_dict({})
    nbformat.validate(notebook)
    staged = path.with_suffix(".partial")
    nbformat.write(notebook, staged)
    staged.replace(path)


def execute(path: Path, mode: str, output: Path | None) -> bool:
    """Run one notebook on this Python. If a cell fails, nothing is written."""
    notebook, start = nbformat.read(path, as_version=4), time.monotonic()
    # The kernel listens on unix sockets in a private folder, whose path must be short.
    with tempfile.TemporaryDirectory(prefix="hecache-", dir="/tmp") as private:
        manager = AsyncKernelManager(
            kernel_name="python3",
            transport="ipc",
            ip=f"{private}/kernel",
            connection_file=f"{private}/kernel.json",
        )
        # Without folders to search, the only kernel is this interpreter's.
        manager.kernel_spec_manager.kernel_dirs = []
        client = NotebookClient(notebook, manager, timeout=CELL_SECONDS, coalesce_streams=True)
        variables = {**os.environ, "HECACHE_REPRODUCE": mode, "IPYTHONDIR": private}
        if variables.get("HECACHE_DATA"):
            variables["HECACHE_DATA"] = os.path.abspath(variables["HECACHE_DATA"])
        # The comparisons give each side one thread, and OpenFHE reads this as it loads.
        variables["OMP_NUM_THREADS"] = "1"
        variables["TQDM_DISABLE"] = "1"
        try:
            client.execute(cwd=str(FOLDER), env=variables, cleanup_kc=True)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as problem:
            print(f"{path.name} failed: {problem}", file=sys.stderr)
            return False
    print(f"{path.name}: {mode} run in {time.monotonic() - start:.0f} s", flush=True)
    if output:
        output.mkdir(parents=True, exist_ok=True)
        write(notebook, output / path.name)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="*", help="notebooks, without .ipynb; by default all")
    parser.add_argument("--quick", action="store_true", help="run small, and change no notebook")
    parser.add_argument("--output", type=Path, help="a folder for the executed notebooks")
    parser.add_argument("--source", type=Path, help="a Markdown file to make the named notebook of")
    arguments = parser.parse_args()
    names = [Path(name).stem for name in arguments.name]
    if arguments.source:
        if len(names) != 1:
            parser.error("--source needs the name of one notebook")
        write(from_markdown(arguments.source.read_text()), FOLDER / f"{names[0]}.ipynb")
    known = sorted(path.stem for path in FOLDER.glob("*.ipynb"))
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no notebook {unknown[0]!r}; choose from {', '.join(known)}")

    paths = [FOLDER / f"{name}.ipynb" for name in dict.fromkeys(names) or known]
    if arguments.quick:
        with ThreadPoolExecutor(2) as pool:
            passed = list(pool.map(lambda path: execute(path, "quick", arguments.output), paths))
    else:
        # One at a time, since their timings are kept.
        passed = [execute(path, "full", arguments.output or FOLDER) for path in paths]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
