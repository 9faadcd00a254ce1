"""`hecache sql`: DuckDB reads the files in place."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hecache._cli import answering, console, key_files, sql_analysis
from hecache._cli.numeric_text import NumericText, needs_survey
from hecache._files import targets
from hecache._files.stored import require_table
from hecache._parquet import folder
from hecache.sql import _query
from hecache.sql._engines.duckdb.engine import DuckDB
from hecache.sql._types import ClearType


def run(
    sql: str,
    paths: list[Path],
    target: Path | None,
    key_path: Path | None,
    *,
    force: bool,
    explain: bool,
) -> None:
    for path in paths:
        path.stat()
        require_table(path)
    if target:
        targets.check(target, [file for path in paths for file in folder.files(path)], force=force)
        _require_outside(target, paths)
    tables = answering.Tables(paths)
    key = key_files.load_secret(key_path) if key_path else None
    with DuckDB(tables.paths, key) as engine:
        _read_texts(engine, sql, tables)
        if explain:
            for line in _query.explained(engine, sql, None, key).splitlines():
                print(console.printable(line))
            return
        query = answering.Answering(engine, sql, key)
        answering.require_target(target, query.plan.labels, stays_encrypted=query.stays_encrypted)
        answer = query.answer()
    answering.write(answer, target, key, force=force)


def _require_outside(target: Path, paths: list[Path]) -> None:
    for path in paths:
        if target.suffix == ".parquet" and target.parent.samefile(path):
            raise ValueError(
                f"{target} would become a part of the table in {path}; give -o another folder"
            )


def _read_texts(engine: DuckDB, sql: str, tables: answering.Tables) -> None:
    """Gives columns of text the types that the query takes them for."""

    def open_tables(names: list[str]) -> list[Mapping[str, object]]:
        for name in names:
            tables.find(name)
        return [table.columns for table in engine.open(names)]

    used = sql_analysis.read(sql, engine.dialect, open_tables)
    for files in engine.files():
        for name, kind in files.table.columns.items():
            if isinstance(kind, ClearType) and kind.kind == "text" and needs_survey(name, used):
                text = NumericText(name)
                for cells in files.batches(name):
                    text.survey(cells)
                if reading := text.settle(used):
                    files.read_as(name, reading)
