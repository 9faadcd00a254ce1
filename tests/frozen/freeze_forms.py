"""Writes the rarer forms of version 2 into v2/forms. They are never made again.

Run it as `python -m tests.frozen.freeze_forms`.
"""

import pickle

import pandas as pd

import hecache as he
from tests.support.paths import FROZEN
from tests.support.sql_labels import people


def main():
    folder = FROZEN / "v2" / "forms"
    folder.mkdir()
    key = he.load_key(FROZEN / "v1" / "secret.key")

    def freeze(name, value):
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))

    names = pd.Series(["ops", None, "lab"], dtype=object)
    arrays = [names.he.encrypt(key, hide=True).array, names.he.encrypt(key, tokenize="dept").array]
    freeze("labels", [(each, each[0], each.dtype) for each in arrays])
    freeze("evaluation-key", he.load_key(FROZEN / "v2" / "evaluation" / "digits-evaluation.key"))

    rows = pd.DataFrame({"x": [5, -5, 3]}).he.encrypt(key)
    freeze("rounded", he.sql.query("SELECT ROUND(x / 2) AS r FROM t", {"t": rows})["r"].array)

    party = he.load_key(FROZEN / "v2" / "threshold" / "north.state")
    party.save(folder / "locked.state", passphrase="north")

    files = (FROZEN / "openfhe-1.6" / f"bgv-{name}.bin" for name in ("context", "secret"))
    imported = he.openfhe.import_key(*(file.read_bytes() for file in files))
    with he.sql.connect(f"sqlite:///{folder}/imported.sqlite", imported) as db:
        db.write("staff", people()[["id", "born"]], hide="born", order_index="born")


if __name__ == "__main__":
    main()
