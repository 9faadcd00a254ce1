"""`hecache info` on a table."""

import pandas as pd
import pytest


def test_clear_rows_of_an_encrypted_column_are_counted(run, key):
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5], "y": [1, 2, 3]}).he.encrypt(key)
    table.loc[0, "x"] = 5300.12
    with pytest.warns(UserWarning, match="clear value"):
        table.he.to_parquet("t.parquet")
    lines = {line.split()[0]: line for line in run("info t.parquet").out.splitlines() if line}
    assert lines["x"].endswith("1 row CLEAR")
    assert "CLEAR" not in lines["y"]
