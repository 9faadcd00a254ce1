"""Writes the sample of SQL tables in format 3. A sample that exists is never written again.

Run it as `python -m tests.frozen.freeze_whole_tables`.
"""

import hecache as he
from tests.support.frozen import FOLDER
from tests.support.sql_labels import PROTECTED, people

if __name__ == "__main__":
    path, key = FOLDER.parent / "v2" / "whole-tables.sqlite", he.load_key(FOLDER / "secret.key")
    path.touch(exist_ok=False)
    with he.sql.connect(f"sqlite:///{path}", key) as db:
        db.write("staff", people(), **PROTECTED)
        db.execute(
            "CREATE TABLE visits (id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT, "
            "emp INT TOKENIZED(person) UNIQUE, reason VARCHAR(8) HIDDEN NOT NULL, "
            "room TEXT DEFAULT 'east')"
        )
        db.execute("INSERT INTO visits (emp, reason) VALUES (700102, 'cough')")
    with he.sql.connect(f"sqlite:///{path}", key.public) as db:
        db.execute("INSERT INTO visits (reason) VALUES ('sprain')")
