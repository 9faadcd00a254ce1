"""query, on clear text that stands for truth values, numbers or dates."""

import datetime
import random

import pandas as pd
import pytest

pytestmark = pytest.mark.once


@pytest.fixture
def ask(run):
    """Row i has n = 2^i, so that a sum tells which rows were taken."""

    def ask(texts, sql, status=0):
        pd.DataFrame({"c": texts, "n": [2**i for i in range(len(texts))]}).to_parquet("t.parquet")
        sql = sql if sql.startswith("SELECT") else f"SELECT SUM(n) FROM t WHERE {sql}"
        output = run(f'query t.parquet "{sql}"', status)
        assert not status or "column 'c'" in output.err
        return " ".join(output.out.splitlines()[1:]), output.err

    return ask


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        ("c = true", "5"),
        ("c", "5"),
        ("NOT c", "2"),
        ("c IS TRUE", "5"),
        ("c IS NOT TRUE", "10"),
        ("c <> 0", "5"),
        ("c IN (FALSE)", "2"),
        ("SELECT SUM(CASE WHEN c THEN n END), SUM(IIF(c, 0, n)), SUM(c) FROM t", "5,10,2"),
        ("SELECT SUM(CASE c WHEN TRUE THEN n END) FROM t", "5"),
    ],
)
def test_truth_values(ask, sql, answer):
    for texts in ["true", "false", "TRUE", ""], ["Yes", "No", " yes", None]:
        assert ask(texts, sql) == (answer, "")
    ask(["true", "maybe"], sql, 1)


def test_truth_values_as_text(ask):
    texts = ["TRUE", "FALSE"]
    for sql in "c = 'TRUE'", "LOWER(c) = 'true'", "c LIKE 't%'":
        assert ask(texts, sql) == ("1", "")
    for sql in "c = 'true'", "c = '1'", "c AND c = 'TRUE'", "c AND c LIKE 'T%'":
        ask(texts, sql, 1)


@pytest.mark.parametrize(
    "sql",
    [
        "TRIM(c) > 2",
        "2 < LOWER(c)",
        "REPLACE(c, ' ', '') BETWEEN 2 AND 20",
        "SUBSTR(c, 1, 1) IN (1, 2)",
        "c || '' = 10",
        "TRIM(c) > '2'",
        "SELECT TRIM(c) AS v FROM t WHERE v > 2",
        "SELECT MAX(TRIM(c)) FROM t",
        "SELECT n FROM t ORDER BY TRIM(c) LIMIT 1",
    ],
)
def test_the_text_of_a_function_is_not_compared_as_a_number(ask, sql):
    assert "CAST" in ask(["1", "0.5", "10"], sql, 1)[1]


def test_a_cast_makes_numbers_of_a_functions_text(ask):
    assert ask(["1", "0.5", "10"], "CAST(TRIM(c) AS REAL) > 2") == ("4", "")
    assert ask(["a", None], "COALESCE(TRIM(c), 0) = 'a'")[0] == "1"


@pytest.mark.parametrize(
    "form",
    ["%-d %b %Y", "%B %-d, %Y", "%d-%b-%Y", "%d.%m.%Y", "%-m/%-d/%Y %-I:%M %p", "%Y/%-m/%-d", "%F"],
)
def test_dates_in_one_form_are_read(ask, form):
    rng, first, cut = random.Random(form), datetime.date(2023, 1, 31), datetime.date(2024, 6, 1)
    days = [first, *(first + datetime.timedelta(rng.randrange(900)) for _ in range(30))]
    texts = [*(day.strftime(form) for day in days), ""]
    for sql, test in {
        f"c < '{cut}'": lambda day: day < cut,
        f"TRIM(c) >= DATE '{cut}'": lambda day: day >= cut,
        "STRFTIME('%Y', c) = '2024'": lambda day: day.year == 2024,
    }.items():
        assert ask(texts, sql) == (str(sum(2**i for i, d in enumerate(days) if test(d))), "")
    assert ask(texts, "SELECT MAX(c) FROM t")[0].startswith(str(max(days)))


@pytest.mark.parametrize(
    "texts",
    [
        ["03/01/2020", "02/02/2020"],
        ["9 Apr 24", "1 Dec 24"],
        ["9. März 2024", "1. Dezember 2024"],
        ["Apr 2024", "Dec 2024"],
        ["31 Feb 2024", "1 Dec 2024"],
        ["2024-01-05", "2024-01-06", "1 Dec 2024"],
    ],
)
def test_other_dates_are_refused(ask, texts):
    for sql in "c >= '2024-06-01'", "c = '2024-12-01'", "DATE(c) IS NULL", "SELECT MIN(c) FROM t":
        ask(texts, sql, 1)
    ask(texts, "SELECT n FROM t ORDER BY c LIMIT 1", 1)
    assert "warning: column 'c'" in ask(texts, "SELECT n FROM t ORDER BY c")[1]
    assert ask(texts, "SELECT * FROM t ORDER BY 2 LIMIT 1")[0] == f"{texts[0]},1"


def test_dates_that_are_used_as_text_stay_text(ask):
    texts = ["9 Apr 2024", "1 Dec 2024"]
    assert ask(texts, "c = '1 Dec 2024'") == ask(texts, "c LIKE '%Dec%'") == ("2", "")
    assert ask(texts, "c = '2024-12-01'") == ("2", "")
    assert ask(["2024/04/09", "2024/12/01"], "c > '2024/06/01'") == ("2", "")
    assert ask(["2024-04-09", "n/a"], "c > '2024-01-01' AND c <> 'n/a'")[0] == "1"
    for sql in "c > '1 Jun 2024'", "c > '2024-06-01' AND c LIKE '%Dec%'":
        ask(texts, sql, 1)


@pytest.mark.parametrize(
    ("texts", "sql"),
    [
        (["2024-04-09", "2024-12-01"], "c > '06/01/2024'"),
        (["2024-04-09", "2024-12-01"], "STRFTIME('%Y', c) = 2024"),
        (["2024-04-09", "n/a"], "c > '2024-06-01'"),
        (["2024-04-09T08:00"], "c > '2024-04-09 09:00'"),
        (["Q1 2024", "Q3 2024"], "c > '2024-06-01'"),
        (["9:30", "10:15"], "c > '10:00'"),
        ([20240409, 20241201], "c > '2024-06-01'"),
        ([datetime.date(2024, 4, 9)], "c > '06/01/2024'"),
        ([True, False], "c = 'true'"),
    ],
)
def test_comparisons_of_unlike_forms_are_refused(ask, texts, sql):
    ask(texts, sql, 1)
