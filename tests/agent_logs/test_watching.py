"""The agreement, and what follows from it: rows, alerts, the status line and the report."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from nerfconsole.agent_logs.records import agent_rows
from nerfconsole.store.series import model_names
from tests.agent_logs.writing import claude_reply, write
from tests.real_programs.user import CAPTURES
from tests.runner.running import fall, start
from tests.servers import Server

STATUS = (CAPTURES / "logs/status-line.json").read_text(encoding="utf-8")


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))

    def converse(days, **reply):
        for day in days:
            rows = [row for turn in range(5) for row in claude_reply(day, turn, **reply)]
            write(tmp_path / f"claude/projects/secret-project/{day}.jsonl", rows)

    return converse


@pytest.fixture
def webhook(home):
    with Server() as server:
        (home.folder() / "config.toml").write_text(f'[alerts]\nwebhook = "{server.url}"')
        yield server


def test_a_change_reaches_the_row_one_alert_and_the_status_line(
    work, nerf, store, webhook, tmp_path
):
    work(range(12))
    nerf("logs", "--watch")
    assert (nerf("statusline").stdout, webhook.count) == ("", 0)
    shutil.rmtree(tmp_path / "claude")  # as the client does, after 30 days
    for days in (range(12, 20), range(20, 22), ()):
        work(days, signature=0, version="2.1.250")
        assert nerf("run", "--scheduled").exit_code == 0
    [row], [alert] = agent_rows(store), webhook.requests
    assert (row.warnings, len(row.timeline.days)) == (["thinks less"], 22)
    assert alert.body["text"].startswith("Claude Code: thinks less. Since 13 Mar 2026")
    assert nerf("statusline").stdout == "⚑ Claude Code: thinks less\n"
    assert model_names(store) == []


def test_nothing_is_read_without_the_agreement(work, nerf, store):
    work(range(3))
    nerf("run", "--scheduled")
    assert store.value("SELECT count(*) FROM log_events") == 0
    nerf("logs", "--watch")
    nerf("logs", "--no-watch")
    work(range(3, 6))
    nerf("run", "--scheduled")
    assert (store.value("SELECT count(*) FROM log_events"), agent_rows(store)) == (15, [])


def test_an_old_finding_raises_no_alarm(work, nerf, webhook):
    work(range(12))
    work([*range(12, 20), 60], signature=0)
    assert "thinks in 0%" in nerf("logs", "--watch").stdout
    assert (nerf("statusline").stdout, webhook.count) == ("", 0)


def test_claude_code_s_input_gives_its_window_and_no_path(work, nerf, ask, store, home):
    work(range(1))
    ask("logs")
    smaller = json.loads(STATUS)
    smaller["context_window"]["context_window_size"] = 200_000
    for status in (STATUS, STATUS, json.dumps(smaller)):
        nerf("statusline", input=status)
    [finding] = ask("logs")["findings"]
    assert "fell from 1,000,000 to 200,000" in finding["text"]
    assert store.rows("SELECT minutes, value FROM log_readings WHERE kind = 'quota'") == [(300, 23)]
    stored = b"".join(path.read_bytes() for path in home.path.glob("nerfconsole.db*"))
    assert b"secret" not in stored and smaller["session_id"].encode() not in stored


@pytest.mark.slow
def test_a_watched_model_in_trouble_is_named_even_while_the_store_is_busy(
    store, server, nerf, home
):
    fall(store, server, name="$(m)")
    with closing(sqlite3.connect(home.store_file)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with start("statusline", stdin=subprocess.PIPE, encoding="utf-8") as left_open:
            left_open.stdin.write(STATUS)
            left_open.stdin.flush()
            assert (left_open.wait(60), left_open.stdout.read()) == (0, "⚑ ?(m) degraded\n")
    nerf("remove", "$(m)")
    assert nerf("statusline").stdout == ""


@pytest.mark.parametrize("content", [None, b"no database" * 99])
@pytest.mark.parametrize(
    "given",
    [
        b"",
        b"\xff{",
        b"[1]",
        b"[" * 9999,
        b'{"model": {"id": 1}, "context_window": {"context_window_size": 1}}',
        b'{"rate_limits": {"five_hour": {"used_percentage": NaN, "resets_at": 1e999}}}',
    ],
    ids=range(6),
)
def test_the_status_line_never_fails_and_makes_no_store(nerf, home, given, content):
    if content:
        (home.folder() / home.store_file.name).write_bytes(content)
    result = nerf("statusline", input=given)
    assert (result.exit_code, result.output, home.path.exists()) == (0, "", bool(content))


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_the_report_is_short_and_holds_nothing_private(work, nerf, tmp_path, name):
    for step in range(5):
        settings = {"version": f"2.1.24{step}", "effort": f"e{step}", "model": f"/secret/m{step}"}
        work(range(step * 4, step * 4 + 4), **settings)
    report = tmp_path / name
    assert nerf("logs", "--export", report).exit_code == 0
    text = report.read_text(encoding="utf-8")
    assert "2.1.244" in text and "17 Mar 2026" in text and "100 replies" in text
    assert not [word for word in ("secret", "private reply", tmp_path.name) if word in text]
    assert name.endswith(".html") or len(text.partition("<details>")[0].splitlines()) <= 30
    assert nerf("logs", "--export", report).exit_code == 2
