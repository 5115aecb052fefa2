"""Samples files as people save them, and as they get them wrong."""

import csv
import io
import json
import random
from datetime import UTC, date, datetime, timedelta

import pytest

from nerfconsole.config import Home
from tests.runner.running import watch
from tests.workbooks import workbook

HEADER = ["model", "time", "item", "correct", "output_tokens", "latency_ms"]


def rows(days=16, drop_from=99):
    luck = random.Random(1)
    return [
        [
            *("Modèle", date(2026, 3, 5) + timedelta(days=day), f"q{item}"),
            int(luck.random() < (0.3 if day >= drop_from else 0.7)),
            *(1000 + 7 * item, 250.5),
        ]
        for day in range(days)
        for item in range(40)
    ]


def as_csv(table, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *table])
    return text.getvalue()


def respelt(column, spell):
    return [[spell(v) if n == column else v for n, v in enumerate(row)] for row in rows()]


def as_jsonl(table):
    lines = (json.dumps(dict(zip(HEADER, row, strict=True)), default=str) for row in table)
    return "\n".join(lines)


SPELLINGS = {
    "semicolons and decimal commas": as_csv(respelt(5, lambda _: "250,5"), delimiter=";"),
    "tabs": as_csv(rows(), delimiter="\t"),
    "a byte-order mark": "\ufeff" + as_csv(rows()),
    "a title": "My model, as measured\n\n" + as_csv(rows()),
    "blank rows": as_csv(rows()).replace("\r\n", "\n,,,,,\n\n"),
    "header case": as_csv(
        rows(), [" Model", "TIME", "Item", "Correct", "Output Tokens", "latency-ms"]
    ),
    "TRUE": as_csv(respelt(3, lambda right: "TRUE" if right else "False")),
    "WAHR": as_csv(respelt(3, lambda right: "WAHR" if right else "FALSCH")),
    "VRAI": as_csv(respelt(3, lambda right: "VRAI" if right else "FAUX")),
    "VERDADERO": as_csv(respelt(3, lambda right: "VERDADERO" if right else "FALSO")),
    "short years": as_csv(respelt(1, lambda day: f"{day:%d/%m/%y}")),
    "day first": as_csv(respelt(1, lambda day: f"{day:%d.%m.%Y}")),
    "month first": as_csv(respelt(1, lambda day: f"{day:%m/%d/%Y} 12:00 AM")),
    "month names": as_csv(respelt(1, lambda day: f"{day:%b} {day.day}, {day.year}")),
    "thousands": as_csv(respelt(4, lambda count: f"{count:,}")),
    "any order": as_csv(random.Random(2).sample(rows(), len(rows()))),
    "JSON Lines": as_jsonl(rows()),
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="samples"):
        path = tmp_path / f"{name}.{'jsonl' if text.startswith('{') else 'csv'}"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_gives_the_same_history(spelling, file, ask, monkeypatch, tmp_path):
    ask("import", file(as_csv(rows()), "clean"))
    clean = ask("history")
    assert ask("import", file(SPELLINGS[spelling]))[0]["samples"] == 0
    monkeypatch.setenv("NERFCONSOLE_HOME", str(tmp_path / "other"))
    ask("import", file(SPELLINGS[spelling]))
    assert len(clean) == 16 and ask("history") == clean
    assert Home.find().path.name == "other"


GOOD = "model,time,item,correct\nm,2026-03-01,a,1\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model,time,item,correct\nm,01/02/2026,a,1\n", "row 2: time '01/02/2026' could be day-"),
        ("model,time,correct\nm,2026-03-01,1\n", "row 1: no column is named `item`"),
        ("model,time,item\nm,2026-03-01,a\n", "no column is named `outcome` or `correct`"),
        (GOOD + "m,2026-03-01,b,maybe\n", "row 3: correct 'maybe'"),
        (GOOD + "m,yesterday,b,1\n", "row 3: time 'yesterday'"),
        (GOOD + "m,2026-03-01,,1\n", "row 3: its item is empty"),
        (GOOD + 'm,2026-03-01,"b,1\n', "row 3: a quoted cell is not closed"),
        ("time,item,correct\n2026-03-01,a,1\n", "names no model"),
        ("model,item,correct\nm,a,1\n", "has no time"),
        ('{"item": "a", "correct": 1}\n{"item": \n', "row 2: this is not valid JSON"),
        (GOOD + "m,26/03/04,b,1\n", "day-first (2004-03-26) or year-first (2026-03-04)"),
        (GOOD + "m,2962-03-01,b,1\n", "row 3: its time, 2962-03-01, is in the future"),
        (
            GOOD + "m,13/03/2026,a,1\n" + "m,01/03/2026,b,1\n" * 600 + "m,03/14/2026,a,1\n",
            "row 3 has '13/03/2026', which is day-first, but row 604 has '03/14/2026'",
        ),
        ("model,time,item,reply,target\nm,2026-03-01,a,4,#N/A\n", "row 2: the target '#N/A' looks"),
        ("", "holds no samples"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_and_nothing_is_imported(text, words, file, nerf, ask):
    path = file(text)
    result = nerf("import", path)
    assert result.exit_code == 2
    assert path.name in result.stderr and words in result.stderr
    assert ask("status") == []


def test_each_run_gets_its_verdict_as_it_stood(file, ask, nerf, monkeypatch, tmp_path):
    table = rows(drop_from=10)
    ask("import", file(as_csv(table)))
    whole = ask("history")
    states = [run["verdict"] for run in whole]
    assert states[:2] == ["baseline"] * 2 and "degraded" not in states[:11]
    assert states[-3:] == ["degraded"] * 3
    assert nerf("status", "--check").exit_code == 3

    monkeypatch.setenv("NERFCONSOLE_HOME", str(tmp_path / "day-by-day"))
    for day in range(16):
        ask("import", file(as_csv(table[: 40 * day + 40])))
    assert ask("history") == whole

    monkeypatch.setenv("NERFCONSOLE_HOME", str(tmp_path / "backwards"))
    for part in (table[320:], table[:320]):
        ask("import", file(as_csv(part)))
    assert ask("history") == whole


def test_date_ranges_compare_as_exploratory(file, ask, nerf):
    ask("import", file(as_csv(rows(drop_from=10))))
    sides = "Modèle@..2026-03-14", "Modèle@2026-03-15.."
    result = ask("compare", *sides)
    assert (result["verdict"], result["exploratory"]) == ("degraded", True)
    assert result["delta"] == pytest.approx(-0.4, abs=0.08)
    assert nerf("compare", *sides, "--check").exit_code == 3
    assert nerf("compare", *reversed(sides), "--check").exit_code == 0


def test_a_column_that_is_not_read_is_named(file, nerf):
    header = [name.replace("output_", "") for name in HEADER]
    assert "not read: 'tokens'" in nerf("import", file(as_csv(rows(), header))).stderr
    assert "not read" not in nerf("import", file(as_csv(rows()))).stderr


def test_history_under_a_watched_name_reports_its_own_verdict(file, nerf, store, server):
    name = watch(store, server, 4).name
    nerf("run")
    said = nerf("import", file(as_csv(rows(drop_from=10))), "--model", name)
    assert "Verdict: degraded." in said.stdout and "a series of their own" in said.stderr


def test_a_workbook_is_imported_and_compared_like_its_csv(file, ask, tmp_path):
    table = rows(drop_from=10)
    book = workbook(tmp_path, Results=[["As measured"], HEADER, *table])
    assert ask("import", book)[0]["runs"] == 16
    text = file(as_csv(table))
    assert ask("import", text)[0]["samples"] == 0
    from_book, from_text = (
        ask("compare", f"{p}@..2026-03-14", f"{p}@2026-03-15..") for p in (book, text)
    )
    assert from_book["delta"] == from_text["delta"] < -0.3


def test_options_say_what_a_file_cannot(ask, tmp_path):
    (path := tmp_path / "a.csv").write_text("model;Tag;Nr;correct\nModèle;26/03/04;1;1\n", "cp1252")
    columns = "--column", "time=Tag", "--column", "item=Nr"
    ask("import", path, "--encoding", "cp1252", "--dates", "year-first", *columns)
    assert [(run["model"], run["started_at"][:10]) for run in ask("history")] == [
        ("Modèle", "2026-03-04")
    ]


def stamped(run_gap, row_gap, repeats=1):
    first = datetime(2026, 3, 1, 23, 59, tzinfo=UTC)
    return [
        ["m", first + run * run_gap + row * row_gap, f"q{row // repeats}", 1, 9, 9]
        for run in range(3)
        for row in range(6 * repeats)
    ]


@pytest.mark.parametrize(
    "table",
    [
        stamped(timedelta(days=1), timedelta(seconds=20)),
        stamped(timedelta(minutes=10), timedelta(seconds=3)),
        stamped(timedelta(days=1), timedelta(minutes=4), repeats=2),
    ],
)
def test_rows_with_times_of_their_own_are_grouped_into_runs(table, file, nerf, ask):
    assert "grouped into 3 runs" in nerf("import", file(as_csv(table))).stderr
    assert [run["outcomes"]["correct"] for run in ask("history")] == [len(table) // 3] * 3
    assert ask("import", file(as_csv(table[::-1])))[0]["samples"] == 0


def test_whole_runs_seconds_apart_stay_apart(file, ask):
    table = stamped(timedelta(seconds=5), timedelta())
    assert ask("import", file(as_csv(table)))[0]["runs"] == 3


FIRST = "model,run,time,item,correct\nm,a,2026-03-01 10:00:05.25,q1,1\nm,b,2026-03-02 10:00:05,q1,1"


@pytest.mark.parametrize(
    ("again", "new"),
    [
        (FIRST.replace(".25", ""), 0),
        (FIRST.replace("run,", "").replace("a,", "").replace("b,", ""), 0),
        (FIRST + "\nm,a,2026-03-01 09:59:00,q2,0", 1),
        (FIRST + "\nm,a,2026-03-01 10:00:06,q1,0", 1),
    ],
    ids=["no microseconds", "no run column", "an earlier row", "a repeat"],
)
def test_a_run_is_known_again_in_a_file_that_was_saved_otherwise(again, new, file, ask):
    ask("import", file(FIRST))
    for samples in (new, 0):
        [added] = ask("import", file(again))
        assert (added["runs"], added["samples"], added["differing"]) == (0, samples, 0)


def test_runs_that_a_file_divides_otherwise_are_refused(file, ask, nerf):
    ask("import", file("model,run,time,item,correct\nm,a,2026-03-01,q1,1\nm,b,2026-03-01,q1,0"))
    assert "divides differently" in nerf("import", file(GOOD)).stderr
