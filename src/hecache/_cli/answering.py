"""What `hecache sql` and `hecache query` share: the names of their tables, and their answers."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd

from hecache._cli import console, decryption
from hecache._files import targets
from hecache._files.grid import counted, listed
from hecache._files.stored import encrypted_columns, label_columns
from hecache._keys.keys import SecretKey
from hecache.sql._plan.engine import Engine
from hecache.sql._query import planned
from hecache.sql._run import answers
from hecache.sql._run.frames import Found
from hecache.sql._run.runs import Run


class Tables:
    """Each file or folder is named by its stem."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths: dict[str, Path] = {}
        self._lowered: dict[str, Path] = {}
        for path in paths:
            # A folder may be given as . or ..
            name = Path(os.path.abspath(path)).stem
            if other := self._lowered.get(name.lower()):
                raise ValueError(f"{other} and {path} are both the table {name!r}; rename one")
            self.paths[name] = self._lowered[name.lower()] = path

    def find(self, name: str) -> Path:
        if name.lower() not in self._lowered:
            known = ", ".join(f'"{each}"' for each in self.paths)
            raise ValueError(
                f"there is no table {name!r}; a table has its file's name, so use {known}"
            )
        return self._lowered[name.lower()]


class Answering(Run):
    """A query whose answer stays encrypted even with the key, to be written as `decrypt` would."""

    def __init__(self, engine: Engine, sql: str, key: SecretKey | None) -> None:
        super().__init__(planned(engine, sql, None, key), engine, key, keeps_squares=key is None)
        self.stays_encrypted = key is None and any(
            each.type.is_encrypted for each in answers.results(self.plan)
        )

    def finish(self) -> Found:
        found = super().finish()
        self.context.key = None
        return found

    def answer(self) -> pd.DataFrame:
        return answers.answer(self, exact=False)


def require_target(target: Path | None, labels: list[str], *, stays_encrypted: bool) -> None:
    if repeated := [each for at, each in enumerate(labels) if each in labels[:at]]:
        raise ValueError(f"the answer has two columns named {repeated[0]!r}; rename one with AS")
    if stays_encrypted and target is None:
        raise ValueError(
            "the answer is encrypted; save it with -o answer.parquet, or decrypt it with --key"
        )
    if target:
        (targets.require_parquet if stays_encrypted else targets.require_plain)(target)


def write(answer: pd.DataFrame, target: Path | None, key: SecretKey | None, *, force: bool) -> None:
    for name in answer.columns[answer.dtypes == "object"]:
        # A column of SQLite's may mix text and numbers, and one of a file may not.
        if len(set(map(type, answer[name].dropna()))) > 1:
            answer[name] = answer[name].map(str, na_action="ignore")
    found = encrypted_columns(answer).keys() | label_columns(answer).keys()
    hidden = [name for name in answer.columns if name in found]
    if key or not hidden:
        decryption.write(lambda _: [answer], target, key, None, force=force)
        return
    assert target is not None
    targets.write_encrypted(target, [answer], force=force)
    console.say(
        f"wrote {counted(len(answer), 'row')} to {target}. Encrypted: "
        f"{listed(hidden)}. Clear: {listed(n for n in answer if n not in hidden)}"
    )
