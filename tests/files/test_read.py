import csv
import io
import json
import os
import random
import re
import tracemalloc
from decimal import Decimal as D
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hecache._files import FileError, ReadOptions, delimited, open_table, parquet

pytestmark = pytest.mark.once


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 300)


def column(*cells):
    return "name;pay\n" + "".join(f"n{at};{cell}\n" for at, cell in enumerate(cells))


CLEAN = "id,name,pay\n007,Zoë,1200.50\n012,José,-3.00\n013,Ann,1000000.00\n"
TABLE = {
    "id": ["007", "012", "013"],
    "name": ["Zoë", "José", "Ann"],
    "pay": [D("1200.5"), -3, 10**6],
}
SAVED = {
    "clean": CLEAN,
    **{repr(d): CLEAN.replace(",", d) for d in (";", "\t", "|", ", ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n", " \n")},
    **{e: CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "titles": "Pay\nMade on,2024-01-31\n\n" + CLEAN,
    "empty columns": re.sub("(?m)^(?=.)", ",", CLEAN.replace(",", ",,")),
    "spaces in header": CLEAN.replace("id,name,pay", " id,name\u00a0,  pay "),
    "repeated header": CLEAN.replace("012", "ID,Name,PAY\n012"),
    "ruled": CLEAN.replace("007", "---,----,---\n007") + "\x1a",
    "delimiter after records": CLEAN.replace("0\n", "0,\n"),
    "all quoted": re.sub("[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted and spaced": re.sub("[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "footer": CLEAN + ",,\nSource: payroll,,\n",
    "labelled total": CLEAN + "Total:,,1001197.50\nPrinted today\n",
    "no last line break": CLEAN.strip(),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("amounts", [["PAY"], None])
def test_a_saved_file_reads_as_a_clean_one(read, form, amounts):
    table, _, source = read(SAVED[form], amounts)
    assert table == TABLE
    assert (source.amounts, source.bounds) == (["pay"], {"pay": 10**6})


def test_utf16_with_no_mark_is_a_guess(read):
    assert read(CLEAN.encode("utf-16"))[1] == ""
    assert "read as utf-16-le" in read(CLEAN.encode("utf-16-le"))[1]


@pytest.mark.parametrize("digits", [15, 16, 18])
@pytest.mark.parametrize("places", [0, 2, 7, 14])
def test_plain_numbers_are_exact_on_both_sides_of_a_doubles_digits(read, digits, places):
    rng, most = random.Random(places), 10**digits - 1
    units = [most, -most, 1, 0, *(rng.randint(most // 2, most) for _ in range(20_000))]
    values = [D(each).scaleb(-places) for each in units]
    text = "name,pay\n" + "".join(f"a,{each:f}\n" for each in values)
    table, _, source = read(text)
    assert table["pay"] == values and source.bounds["pay"] == values[0]
    assert "left out row" in read(f"{text}Total,{sum(values):f}\n")[1]


def test_rows_of_several_widths_keep_their_order_and_numbers(read, small_blocks):
    ends = ["", ',"a\nb"', ",c,d", ",,,"] * 60
    text = "pay,one,two\n" + "".join(f"{at}{end}\n" for at, end in enumerate(ends))
    table, warnings, _ = read(text)
    assert table["pay"] == list(range(240)) and table["one"] == ["", "a\nb", "c", ""] * 60
    assert "missing in rows 2, 3, 6, 7, 10 and 115 more" in warnings
    with pytest.raises(FileError, match="row 242 opens a quote"):
        read(text + '1,"a\n' + "2,b\n" * 500)


SPELLINGS = {
    "$1,234.50": "1234.5",
    "1.234,50 €": "1234.5",
    "1\u202f234,5": "1234.5",
    "CHF 1'234.50": "1234.5",
    "Fr. 12.-": "12",
    "12,-": "12",
    "₹12,34,567": "1234567",
    "Rs.500": "500",
    "($1,234.50)": "-1234.5",
    "$ (7)": "-7",
    "-$.50": "-0.5",
    "$-5": "-5",
    "5.25-": "-5.25",
    "\u22125": "-5",
    "+5": "5",
    " $ -   ": "0",
    "\u2014": "0",
    "0.125": "0.125",
    "1234,567": "1234.567",
    "1.5E+3": "1500",
    "-2e-9": "-0.000000002",
    "12.5%": "0.125",
    "\uff11\uff12": "12",
    "9007199254740993.01": "9007199254740993.01",
    "9" * 50: "9" * 50,
    str(-(2**63) - 1): str(-(2**63) - 1),
}


@pytest.mark.parametrize("text", SPELLINGS)
def test_spellings(read, text):
    assert read(column(text))[0]["pay"] == [D(SPELLINGS[text])]


@pytest.mark.parametrize(
    "text",
    [
        *["n/a", "NaN", "inf", "#DIV/0!", "12k", "5 MIO", "12²", "1,23,4", "1.2.3", "12 34"],
        *["(5", "-5-", "(-5)", "--5", "1-2", "2024-01-31", "01.02.2024", "$5€", "5 CR", "$", "50¢"],
    ],
)
def test_other_text_is_an_error(read, text):
    with pytest.raises(FileError, match=r"cell B3 .*not a number.*--skip-rows 3"):
        read(column("1", text, "2"))
    assert read(column("1", text, "2"), skip_rows=(3,))[0]["pay"] == [1, 2]


@pytest.mark.parametrize("seed", range(12))
def test_random_amounts_and_text(read, small_blocks, seed):
    rng = random.Random(seed)
    mark, group = rng.choice([".,", ",.", ", ", ".'"])
    values = [D(rng.randrange(-(10**n), 10**n)).scaleb(-rng.randrange(5)) for n in [1, 4, 22] * 40]
    names = ["x" + "".join(rng.choices('ab,;"\n\r é\0'[: 6 + seed], k=seed % 5)) for _ in values]
    delimiter = rng.choice(",;\t")
    text = f"name{delimiter}pay\r\n"
    for name, value in zip(names, values, strict=True):
        digits = f"{abs(value):,f}".translate({ord("."): mark, ord(","): group})
        cell = rng.choice(["-{}", "({})", "€ {}-"] if value < 0 else ["{}", "{} EUR"]).format(
            digits
        )
        cells = [
            '"' + c.replace('"', '""') + '"' if re.search('[,;"\r\n]', c) else c
            for c in (name, cell)
        ]
        text += delimiter.join(cells) + "\r\n"
    table, _, source = read(text)
    assert table == {"name": names, "pay": values}
    assert source.bounds["pay"] == max(map(abs, values))


def test_late_evidence_decides_earlier_rows(read, small_blocks):
    early = ["1.250"] * 200
    assert read(column(*early, "2,5"))[0]["pay"][0] == 1250
    assert read(column(*early, "0.00001"))[0]["pay"][0] == D("1.25")
    assert read(column(*early) + "Total;250.000,00\n")[0]["pay"] == [1250] * 200
    assert read("id,pay\n" + "1,1\n" * 200 + "01,1\n")[0]["id"][0] == "1"


def test_an_ambiguous_mark(read):
    with pytest.raises(FileError, match=r"cell B3 .*'1\.234'.* 1\.234 .* 1234 .*--decimal"):
        read(column("7", "1.234"))
    assert read(column("7", "1.234"), decimal=".")[0]["pay"] == [7, D("1.234")]
    assert read(column("7", "1.234"), decimal=",")[0]["pay"] == [7, 1234]
    for text, amounts in [('a,pay\nx,"1,234"\n', ["pay"]), ("a;pay\n0,5;1.234\n", ["a", "pay"])]:
        table, warnings, _ = read(text, amounts)
        assert table["pay"] == [1234]
        assert re.search("cell B2 .*--decimal", warnings)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (column("1.5", "2,5"), {}, "B3.*row 2.*--decimal"),
        (column("1.5"), {"decimal": ","}, "B2.*--decimal"),
        (column("$1", "2", "€3"), {}, "B4.*row 2.*units"),
        (column("1%", "2"), {}, "B3.*row 2.*units"),
        (column("1", "1e99"), {}, "B3.*76 digits"),
        ("name,pay\nann,1,200\nbo,5\n", {}, "row 2 has 3 cells.*quotes"),
        ("name,pay,note\nann,1,200,\nbo,5,\ncy,6,\n", {}, "row 2 has 4 cells"),
        ("name,pay,note\nbo,5,\nann,1,200,\ncy,2,500,\n", {}, "row 3 has 4 cells"),
        ("name,dept,pay\nann,5\nbo,x,5\n", {}, "row 2 has 2 cells"),
        ('name,pay\n"ann,1\nbo,2\n', {}, "row 2 opens a quote"),
        ('name,pay\n"ann,1\n"bo",2\n', {}, "row 2 opens a quote"),
        ('pay,name\n1,a\n2,"bo\n', {}, "row 3 opens a quote"),
        ("name,pays\nann,1\n", {}, "did you mean 'pays'"),
        ("pay,pay\n1,2\n", {}, "both named"),
        ("ann,12\nbo,13\n", {"amounts": None}, "add a header"),
        ("", {}, "empty"),
        (CLEAN.encode() + b"1,\xe9,1\n", {}, "line 5 is not UTF-8"),
        pytest.param(
            b"a,pay\n" + b"caf\xe9,1\n" * 170_000 + "café,1\n".encode() * 20_000,
            {},
            "though other lines are",
            id="UTF-8 after a code page",
        ),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "line 2 .*--encoding"),
        (CLEAN, {"encoding": "klingon"}, "unknown"),
        (CLEAN, {"delimiter": "ab"}, "--delimiter"),
        (CLEAN, {"sheet": "a"}, "--sheet"),
        (CLEAN, {"header_row": 9}, "row 9 is empty"),
        (CLEAN, {"skip_rows": (9,)}, "last row is 4"),
        (b"\x1f\x8b\x08", {}, "gzip"),
        (b"PK\x03\x04 cut", {}, "damaged"),
        (b"PAR1\x15\x04 cut", {}, "damaged"),
        (pa.table({"pay": [1.0, float("inf")]}), {}, "row 2 .*infinite"),
        (pa.table({"pay": [b"1"]}), {}, "holds binary"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(FileError, match=message):
        read(content, **options)


def test_missing_values_are_counted(read):
    table, warnings, _ = read(column("1", "", "#N/A", "tbd", "-"), null=("tbd",))
    assert table["pay"] == [1, None, None, None, 0]
    assert "3 missing values, kept as null: rows 3, 4, 5" in warnings
    assert "dash, read as 0, in row 6" in warnings


@pytest.mark.parametrize(
    ("rows", "kept", "message"),
    [
        ("a,10\nb,25\n,35\n", 3, "row 4 looks like a total.*--skip-rows 4"),
        (",35\na,10\nb,25\n", 3, "row 2 looks like a total"),
        ("a,10\nb,25\n,36\n", 3, "row 4 looks like a total"),
        ("a,10\nb,25\nTOTAL,35\n", 2, "left out row 4"),
        ("Shell,10\nTotal,10\n", 2, "kept.*--skip-rows 3"),
        ("a,10\nb,25\nTotal,36\n", 3, "--skip-rows 4"),
        ("a,10\nSubtotal,10\nb,25\n", 3, "--skip-rows 3"),
        ("a,10\nb,25\nTotal paid,35\n", 3, "row 4 looks like a total"),
        ("a,10\nb,25\n,35\nIn euros,\n", 4, "row 4 looks like a total"),
        ("a,10\nTotal Energies,25\nc,35\n", 3, "^$"),
    ],
)
def test_totals(read, rows, kept, message):
    table, warnings, source = read("name,pay\n" + rows)
    assert len(table["pay"]) == kept
    assert source.bounds["pay"] == max(filter(None, table["pay"]))
    assert re.search(message, warnings)


def test_a_record_named_total_is_kept(read):
    table, warnings, _ = read("firm,land,pay\nBP,UK,10\nEni,IT,25\nTotal,FR,35\n")
    assert table["pay"] == [10, 25, 35] and "--skip-rows 4" in warnings


def test_a_decimal_comma_in_a_clear_column_rules_out_a_guess(read):
    with pytest.raises(FileError, match=r"cell B2 .*pass --decimal"):
        read('rate,pay\n"0,5","1,234"\n')


@pytest.mark.parametrize("kind", [lambda table: table.to_csv(index=False), pa.table])
def test_unnamed_amounts_are_found_in_any_row(read, kind):
    def table(*last):
        cells = {"late": "", "dashes": "-", "nulls": "tbd", "words": "none", "id": "007"}
        return kind(pd.DataFrame([list(cells.values())] * 300 + list(last), columns=list(cells)))

    found, warnings, source = read(table(["$5", "6", "7", "8", "9"]), None, null=("tbd",))
    assert source.amounts == ["late", "dashes", "nulls"] and found["late"][-1] == 5
    assert re.findall(r"'(\w+)' stays clear", warnings) == ["words", "id"]
    with pytest.raises(FileError, match=r"'late'.*'oops'"):
        read(table(["5", "", "", "", ""], ["oops", "", "", "", ""]), None)


def test_irregular_rows_are_kept_and_reported(read):
    table, warnings, _ = read('pay,size,size,\n1,5" disk,a,\n2\n3,b,c,d\n')
    assert table == {
        "pay": [1, 2, 3],
        "size": ['5" disk', "", "b"],
        "size_2": ["a", "", "c"],
        "column_4": ["", "", "d"],
    }
    assert "missing in row 3" in warnings and "'column_4'" in warnings
    assert "wrong column" in read("name,pay,note\nann,1,200,\ncy,2,500,\n")[1]


def test_quotes_inside_a_cell_are_text(read):
    table, _, _ = read('name,pay\n"Big" Joe,1\n"a, ""b""" ,2\n"",3\n')
    assert table["name"] == ['"Big" Joe', 'a, "b"', ""]


def test_one_column(read):
    table, warnings, _ = read("pay\n1,5\n\n2,25\n")
    assert table == {"pay": [D("1.5"), D("2.25")]}
    assert "empty row 3" in warnings


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["35", "", "-4"], [35, None, -4]),
        (["0.50", "1.00"], [D("0.50"), D("1.00")]),
        *[(cells, cells) for cells in (["1", "0.5"], ["01", "2"], ["+1"], ["-0"], ["1.250"])],
        *[(cells, cells) for cells in (["1e3"], [" 1", "2"], ["NA", "", "#N/A"], ["1" * 40])],
    ],
)
def test_a_clear_column_is_numeric_only_if_its_text_comes_back(read, cells, values):
    assert read("a,pay\n" + "".join(f"{cell},1\n" for cell in cells))[0]["a"] == values


def test_parquet_keeps_its_types(read):
    given = {"id": ["01", "02", "03"], "Pay": [1.5, None, -2.25], "text": ["$1.50", None, "(2)"]}
    table, warnings, source = read(pa.table(given), ["pay", "text"])
    assert table == given | {"text": [D("1.5"), None, -2]}
    assert source.bounds == {"Pay": D("2.25"), "text": 2}
    assert warnings.count("1 missing value") == 2
    assert read(pa.table(given), None, skip_rows=(2,))[0]["Pay"] == [1.5, -2.25]


def test_a_file_that_changes_is_refused(read, tmp_path):
    source = read(CLEAN)[2]
    (tmp_path / "table").write_text(CLEAN + "1,a,0.001\n")
    with pytest.raises(FileError, match="changed"):
        list(source.batches())


@pytest.mark.once
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_ten_times_the_rows_take_the_same_memory(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1 << 18)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 1000)
    path, rng = tmp_path / "table", random.Random(1)

    def peak(rows):
        names = [rng.randbytes(200).hex() for _ in range(rows)]
        if kind == "csv":
            path.write_text("name,pay\n" + "".join(f"{name},1.5\n" for name in names))
        else:
            pq.write_table(pa.table({"name": names, "pay": [1.5] * rows}), path)
        before, used = pa.total_allocated_bytes(), []

        def note(count):
            used.append(pa.total_allocated_bytes() - before + tracemalloc.get_traced_memory()[0])
            return count

        tracemalloc.start()
        try:
            source = open_table(path, ["pay"], ReadOptions(), note)
            assert sum(note(len(batch)) for batch in source.batches()) == rows
        finally:
            tracemalloc.stop()
        return max(used)

    assert peak(60_000) < 1.5 * peak(6_000)


@pytest.mark.parametrize("name", ["koeln_district_budget.csv", "ohiohealth_charges_2019.csv"])
def test_published_files(read, name):
    if not (folder := os.environ.get("HECACHE_CSV_SAMPLES")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("HECACHE_CSV_SAMPLES is not set")
    expected = json.loads(Path(folder, "expected.json").read_bytes())[name]
    content = Path(folder, name).read_bytes()
    table, _, _ = read(content, [expected["column"]])
    values, labels = table[expected["column"]], table[expected["group_by"]]

    def summary(values):
        present = [value for value in values if value is not None]
        return len(values), len(present), sum(present)

    assert summary(values) == (expected["rows"], expected["count"], D(expected["sum"]))
    assert {
        group: summary([v for v, label in zip(values, labels, strict=True) if label == group])
        for group in set(labels)
    } == {name: (g["rows"], g["count"], D(g["sum"])) for name, g in expected["groups"].items()}
    text = io.StringIO(content.decode(expected["encoding"]), newline="")
    header, *rows = list(csv.reader(text, delimiter=expected["delimiter"]))[
        expected["title_rows"] :
    ]
    for at, clear in enumerate(header):
        if clear not in ("", expected["column"]):
            assert list(map(str, table[clear])) == [row[at] for row in rows]
