"""Logs that the real agents wrote, and habits of theirs that were misread."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.agent_logs.writing import claude_reply, codex_rollout, write
from tests.real_programs.logs import assert_counted
from tests.real_programs.user import CAPTURES

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture
def opencode(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (tmp_path / "opencode").mkdir()
    with closing(sqlite3.connect(file := tmp_path / "opencode/opencode.db")) as db:
        db.executescript((CAPTURES / "logs/opencode.sql").read_text(encoding="utf-8"))
    return file


@pytest.mark.parametrize("program", ["claude", "codex", "gemini"])
def test_the_counts_are_what_the_mock_served(ask, store, program):
    assert ask("logs", CAPTURES / "logs" / program)["skipped_lines"] == 0
    assert_counted(store, program)


def test_opencode_s_database_is_counted_and_left_as_it_was(opencode, ask, store):
    with closing(sqlite3.connect(opencode)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    before = opencode.read_bytes()
    assert ask("logs")["skipped_lines"] == 0
    assert_counted(store, "opencode")
    assert (list(opencode.parent.iterdir()), opencode.read_bytes()) == ([opencode], before)


def test_a_database_in_use_gives_what_is_new_and_a_fork_adds_nothing(opencode, ask):
    copy = "INSERT INTO message SELECT id || ?, session_id, 0, time_updated + 9, {} FROM message"
    with closing(sqlite3.connect(opencode, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        assert ask("logs")["replies"] == 2
        db.execute(copy.format("data"), ["fork"])
        assert ask("logs")["replies"] == 2
        db.execute(copy.format("json_set(data, '$.time.completed', 1)"), ["new"])
        assert ask("logs")["replies"] == 4


def test_a_locked_database_is_read_next_time(opencode, ask):
    with closing(sqlite3.connect(opencode, isolation_level=None)) as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE session SET title = 'new'")
        locked = ask("logs")
    assert (locked["replies"], locked["unread_files"], ask("logs")["replies"]) == (0, 1, 2)


def test_opusplan_is_meant_to_switch(ask):
    summary = ask("logs", SAMPLES / "opusplan")
    assert summary["conversations"] == 3 and summary["findings"] == []


def test_a_fork_whose_parent_is_deleted_has_only_its_own_replies(ask):
    summary = ask("logs", SAMPLES / "codex-fork")
    assert (summary["replies"], summary["output_tokens"]) == (1, 50)


def test_a_last_line_that_gains_its_end_counts_once(tmp_path, ask, store):
    rows = codex_rollout(0, [10])
    file = write(tmp_path / "rollout.jsonl", rows)
    for piece in (json.dumps(rows[0] | {"type": "event_msg", "payload": {"type": "error"}}), "\n"):
        file.write_text(file.read_text() + piece)
        ask("logs", file)
    assert store.value("SELECT count(*) FROM log_events WHERE kind = 'error'") == 1


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="cannot set the time zone")
def test_people_read_local_dates_and_json_and_reports_say_utc(tmp_path, ask, nerf, monkeypatch):
    for day in range(6):
        model, moment = f"model-{day // 3}", f"2026-12-0{day + 2}T04:08:00Z"
        write(tmp_path / f"logs/{day}.jsonl", claude_reply(day, 0, model, timestamp=moment))
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "PST8")
            time.tzset()
            printed = nerf("logs", tmp_path / "logs", "--export", tmp_path / "r.md").stdout
            [finding] = ask("logs", tmp_path / "logs")["findings"]
    finally:
        time.tzset()
    assert "from 1 Dec 2026 to 6 Dec 2026" in printed and "On 4 Dec 2026" in printed
    assert finding["date"] == "2026-12-05" and "On 5 Dec 2026" in (tmp_path / "r.md").read_text()
