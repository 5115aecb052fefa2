"""Stores and configs that releases wrote. Every later release must open them whole."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from nerfconsole.agent_logs.findings import summarise
from nerfconsole.config import Home
from nerfconsole.exchange.manifest import BundledSeries, upgraded
from nerfconsole.exchange.pipeline import import_path
from nerfconsole.records import ALARMS, Adaptations, Stop, Verdict
from nerfconsole.runner.series import starts_new_series
from nerfconsole.store.agent_logs import log_events
from nerfconsole.store.connection import Store
from nerfconsole.store.format import FORMAT_VERSION
from nerfconsole.store.runs import series_runs, unfinished_runs
from nerfconsole.store.samples import open_turns
from nerfconsole.store.series import get_series, watched_series
from nerfconsole.store.tallies import follow_up_tallies, item_tallies
from nerfconsole.verdicts.judge import judge_series
from nerfconsole.verdicts.signals import RULE

RELEASED = Path(__file__).parent / "released"
FORMATS = sorted(path.name for path in RELEASED.iterdir())


@pytest.fixture(params=FORMATS)
def released(request, home):
    """`store.zip` holds the store; `export.zip` and `history.json` hold the model `watched`."""
    return unpack(request.param, home)


def unpack(name, home):
    folder = RELEASED / name
    with zipfile.ZipFile(folder / "store.zip") as archive:
        archive.extractall(home.folder())
    shutil.copy(folder / "config.toml", home.config_file)
    return folder


def contents(path, like=None):
    """Each table's columns and rows; with `like`, only the tables and columns that it has."""
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        found = {}
        for table in like or [name for (name,) in tables if not name.startswith("_")]:
            rows = db.execute(f"SELECT {', '.join(like[table][0]) if like else '*'} FROM {table}")
            found[table] = [column[0] for column in rows.description], rows.fetchall()
        return found


def assert_holds(runs, released):
    expected = json.loads((released / "history.json").read_text())
    assert [{key: run[key] for key in expected[0]} for run in runs] == expected


def test_every_format_has_a_fixture():
    assert [f"format-{number}" for number in range(1, FORMAT_VERSION + 1)] == FORMATS


def test_every_row_survives_opening(released, home, ask):
    before = contents(home.store_file)
    assert all(rows for table, (_, rows) in before.items() if table != "renames")
    assert_holds(ask("history", "--model", "watched"), released)
    assert [status["model"] for status in ask("status")][:-1] == list(home.config().models)
    after = contents(home.store_file, like=before)
    for table in ("runs", "series"):
        for old, new in zip(column_from(before, table), column_from(after, table), strict=True):
            if old and released.name >= "format-3":
                assert new == old
            elif old:  # a sentence then, and a record now
                old, new = json.loads(old), msgspec.json.decode(new, type=Verdict)
                assert (new.state, new.sentence) == (old["state"], old["sentence"])
                assert new.reasons == old.get("reasons", []) and 0 < len(new.headline) <= 80
                assert [e.change for e in new.effects] == [
                    e["change"] for e in old.get("effects", ())
                ]
                assert bool(new.changes) == (new.state in ALARMS)
    if "adaptations" in before["series"][0]:
        forms = (column_from(tables, "series", "adaptations") for tables in (before, after))
        for old, new in zip(*forms, strict=True):
            learnt = {k: v for k, v in json.loads(old or "{}").items() if k != "revised"}
            assert learnt.items() <= json.loads(new or "{}").items()
    assert after == before


def column_from(tables, table, column="verdict"):
    """Takes that column out of the rows."""
    columns, rows = tables[table]
    at = columns.index(column)
    tables[table] = columns[:at] + columns[at + 1 :], [row[:at] + row[at + 1 :] for row in rows]
    return [row[at] for row in rows]


KILLED_MIGRATION = """
import os, sqlite3, sys
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
connect, left = sqlite3.connect, int(sys.argv[1])
def step(sql):
    global left
    left -= sql.split()[0] in ("BEGIN", "COMMIT", "RELEASE", "ALTER", "PRAGMA") or "machine" in sql
    if left < 0:
        os._exit(9)
def traced(*args, **options):
    db = connect(*args, **options)
    db.set_trace_callback(step)
    return db
sqlite3.connect = sqlite3.dbapi2.connect = traced
Store(Home.find())
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS[:-1])
def test_a_kill_at_any_point_of_a_migration_loses_nothing(name, home, tmp_path):
    unpack(name, home)
    home.machine()
    whole = Home(shutil.copytree(home.path, tmp_path / "whole"))
    Store(whole).close()
    for steps in range(0, 400, 4):
        killed = Home(shutil.copytree(home.path, tmp_path / str(steps)))
        environment = os.environ | {"NERFCONSOLE_HOME": str(killed.path)}
        done = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, str(steps)], env=environment)
        Store(killed).close()
        assert contents(killed.store_file) == contents(whole.store_file)
        if done.returncode == 0:
            break
    assert steps > 8 and done.returncode == 0


def test_once_opened_it_has_the_schema_of_a_new_store(released, home, tmp_path):
    """This fails if a released migration is edited."""
    with Store(home) as old, Store(Home(tmp_path / "new")) as new:
        schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
        assert old.rows(schema) == new.rows(schema)


def test_its_series_go_on(released, home):
    with Store(home) as store:
        assert not [m for m in home.config().models.values() if starts_new_series(store, m)]
    assert home.config().caps.run_usd == 5


def test_its_export_imports_with_the_same_verdicts(released, tmp_path, ask, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(tmp_path / "elsewhere"))
    ask("import", released / "export.zip")
    assert not Home.find().config_file.exists()
    assert_holds(ask("history"), released)


def test_a_series_of_the_first_release_moves_to_the_new_rule_and_keeps_its_past(home, ask):
    folder = unpack("format-1", home)
    ask("run", "--model", "watched")
    *earlier, _ = ask("history", "--model", "watched")
    assert_holds(earlier, folder)
    with Store(home) as store:
        [series] = watched_series(store, "watched")
        judge_series(store, series.id)
        runs = series_runs(store, series.id)
    assert series.rule["version"] == RULE.version
    assert [run.verdict.method for run in runs] == [1] * len(earlier) + [RULE.version]
    assert [run.verdict.state for run in runs[:-1]] == [run["verdict"] for run in earlier]


def test_the_logs_and_an_open_conversation_of_the_second_format_can_be_read(home):
    unpack("format-2", home)
    with Store(home) as store:
        [stopped] = unfinished_runs(store, "control.1")
        turns = [turn for turns in open_turns(store, stopped.id).values() for turn in turns]
        assert [len(turn.reply.tool_calls) for turn in turns] == [1, 1]
        [(source,)] = store.rows("SELECT DISTINCT source FROM log_events")
        assert summarise(log_events(store, [source])).replies == 6


@pytest.mark.parametrize("name", FORMATS[1:])
def test_a_run_that_a_cap_stopped_says_so_as_data(name, home):
    unpack(name, home)
    with Store(home) as store:
        [stopped] = unfinished_runs(store, "control.1")
    assert stopped.stopped_by is Stop.RUN_TOKENS


@pytest.mark.parametrize(
    ("provider", "more", "stored", "kept"),
    [
        ("claude-cli", {"effort": "low"}, {}, {"isolation": "flags", "no_effort_check": True}),
        ("codex-cli", {}, {}, {"isolation": "folder"}),
        ("gemini-cli", {"hermetic": False}, {}, {}),
        ("anthropic", {"effort": "high"}, {"least_cap": 16}, {"no_adaptive_thinking": True}),
        ("anthropic", {"effort": "2048"}, {}, {}),
        (
            "codex-cli",
            {},
            {"legacy": True},
            {"isolation": "flags", "no_inferred_reasoning": True, "open_items_in_accuracy": True},
        ),
    ],
)
def test_what_the_second_format_implied_of_a_series_is_stored(home, provider, more, stored, kept):
    unpack("format-2", home)
    with closing(sqlite3.connect(home.store_file)) as db, db:
        values = json.dumps({"provider": provider, **more}), json.dumps(stored)
        db.execute("UPDATE series SET settings = ?, adaptations = ? WHERE id = 1", values)
    with Store(home) as store:
        form = msgspec.to_builtins(get_series(store, 1).adaptations)
    learnt = {name: value for name, value in stored.items() if name != "legacy"}
    assert form == learnt | kept | {"no_thinking_blocks": True, "no_alias_lookup": True}


def test_a_series_that_the_third_format_began_is_asked_as_a_new_one_is(home):
    unpack("format-3", home)
    with closing(sqlite3.connect(home.store_file)) as db, db:
        db.execute("""UPDATE series SET adaptations = '{"revised":true,"least_cap":16}'""")
    with Store(home) as store:
        assert get_series(store, 1).adaptations == Adaptations(least_cap=16)


def test_an_old_export_brings_the_form_that_its_store_has(released, home, tmp_path):
    with Store(home) as store, Store(Home(tmp_path / "elsewhere")) as other:
        import_path(other, released / "export.zip")
        [ours], [theirs] = (watched_series(own, "watched") for own in (store, other))
    assert theirs.adaptations == ours.adaptations


def test_a_follow_up_of_the_second_format_becomes_the_tallies_of_its_run(home):
    unpack("format-2", home)
    with closing(sqlite3.connect(home.store_file)) as db, db:
        (_, uid), (again, _), *_ = db.execute("SELECT id, uid FROM runs WHERE series = 1")
        db.execute("UPDATE runs SET kind = 'follow_up', label = ? WHERE id = ?", (uid, again))
    with Store(home) as store:
        assert follow_up_tallies(store, 1) == {uid: item_tallies(store, [again])}


def test_an_old_series_with_no_run_still_brings_its_corrected_keys():
    with zipfile.ZipFile(RELEASED / "format-2" / "export.zip") as archive:
        [name] = [name for name in archive.namelist() if name.endswith("manifest.json")]
        written = json.loads(archive.read(name))["series"][0]
    written |= {"runs": [], "corrections": {"item": "7"}}
    series = upgraded(msgspec.convert(written, BundledSeries), written)
    assert list(series.decided["correction"]) == ["item"]
