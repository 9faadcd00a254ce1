"""encrypt --products."""

from pathlib import Path

import pytest

import hecache as he

pytestmark = pytest.mark.once

ENCRYPT = "encrypt in.csv -o t.parquet --key owner.pub"


@pytest.fixture(autouse=True)
def table(run):
    Path("in.csv").write_text("shop,Price,units,tax\nx,1.50,4,0.25\ny,2.25,0,0.5\nz,10,3,0\n")


@pytest.mark.parametrize(("option", "count"), [("price,units --products tax,tax", 1), ("all", 3)])
def test_products(run, key, option, count):
    run(f"{ENCRYPT} --products {option}")
    t = he.read_parquet("t.parquet")
    assert key.decrypt((t.Price * t.units).sum()) == 36
    assert key.decrypt((t.tax**2).sum()) == 0.3125
    line = next(each for each in run("info t.parquet").out.splitlines() if "Price" in each)
    assert f"{count} product" in line


@pytest.mark.parametrize(
    ("option", "message"),
    [("price", "two or three columns"), ("price,shop", "--products names 'shop'")],
)
def test_bad_products(run, option, message):
    assert message in run(f"{ENCRYPT} --products {option}", status=1).err


@pytest.mark.parametrize(("option", "bits"), [("", 64), ("--bound 100", 32)])
def test_only_a_given_bound_narrows_a_product(run, option, bits):
    run(f"{ENCRYPT} --products price,units {option}")
    t = he.read_parquet("t.parquet")
    assert (t.Price * t.units).he.info()["width_bits"] == bits


def test_info_says_what_a_finished_result_shows(run):
    run(ENCRYPT)
    t = he.read_parquet("t.parquet")
    t.assign(ratio=t.Price / t.units).he.to_parquet("answer.parquet")
    (line,) = (each for each in run("info answer.parquet").out.splitlines() if "key holder" in each)
    assert line.startswith("ratio")
    assert "the numerator and the denominator" in line


def test_only_a_given_bound_shows_under_a_key_that_hides_queries(run):
    he.BGV.roomy().keygen().public.save("roomy.pub")

    def stored_bits(largest, option=""):
        Path("in.csv").write_text(f"x\n1\n{largest}\n")
        run(f"encrypt in.csv -o t.parquet --key roomy.pub --force {option}")
        [store] = he.read_parquet("t.parquet").x.array._column.stores()
        return store.summarize().largest_bits

    assert stored_bits(2**35) == stored_bits(2**50)
    assert stored_bits(2**35, f"--bound {2**40}") < 41
