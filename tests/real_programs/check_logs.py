"""The logs that the real agents write, and Claude Code's status line."""

import json
import os
import pty
import select
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from nerfconsole.agent_logs.records import agent_rows
from nerfconsole.config import Home
from nerfconsole.store.connection import Store
from tests.real_programs.logs import SERVED, assert_counted
from tests.real_programs.user import CAPTURES, CAPTURING, portable, write
from tests.runner.running import wait_for
from tests.servers import Answer, Server

COMMANDS = {
    "claude": ("claude -p --model claude-opus-4-7", "--continue"),
    "codex": ("codex exec --skip-git-repo-check -m gpt-6-sol", "resume --last"),
    "gemini": ("gemini --skip-trust -m gemini-3.1-pro-preview", "--resume latest"),
    "opencode": ("opencode run --pure -m mock/m --title t", "--continue"),
}


@pytest.fixture(autouse=True)
def project(mock, monkeypatch):
    (folder := Path.home() / "secret-project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PWD", str(folder))
    options = {"baseURL": mock.url, "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    settings = {"autoupdate": False, "share": "disabled", "provider": {"mock": provider}}
    write(Path.home() / ".config/opencode/opencode.json", settings)
    for name in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS"):
        monkeypatch.setenv(f"OPENCODE_DISABLE_{name}", "1")
    monkeypatch.setenv("npm_config_offline", "true")


def say(program, more=""):
    command = shlex.split(f"{COMMANDS[program][0]} {more}")
    subprocess.run(command, input=b"A secret question.", capture_output=True, timeout=120)


def without_prose(value):
    """Long strings are the vendor's own prompts."""
    if isinstance(value, dict):
        return {name: without_prose(inner) for name, inner in value.items() if name != "tools"}
    if isinstance(value, list):
        return [without_prose(inner) for inner in value[:4]]
    return "…" if isinstance(value, str) and len(value) > 80 else value


def capture(program):
    if program == "opencode":
        with closing(sqlite3.connect(Path.home() / "data/opencode/opencode.db")) as db:
            tables = ('INTO "message"', 'INTO "session"', "TABLE `message`", "TABLE `session`")
            rows = [row for row in db.iterdump() if any(name in row[:30] for name in tables)]
        write(CAPTURES / "logs/opencode.sql", portable("\n".join(rows)) + "\n")
        return
    pattern = {"claude": "projects/*/*", "codex": "sessions/**/*", "gemini": "tmp/*/chats/*"}
    for number, file in enumerate(sorted(Path.home().glob(f".{program}/{pattern[program]}.jsonl"))):
        rows = (without_prose(json.loads(line)) for line in file.read_text().splitlines())
        text = "".join(json.dumps(row) + "\n" for row in rows)
        write(CAPTURES / f"logs/{program}/{number}.jsonl", portable(text))


@pytest.mark.parametrize("program", COMMANDS)
def test_our_counts_are_what_the_mock_served(mock, ask, program):
    for answer, more in zip(SERVED, ("", *[COMMANDS[program][1]] * 2), strict=True):
        mock.respond = lambda _, answer=answer: answer
        say(program, more)
    ask("logs")
    with Store(Home.find()) as store:
        assert_counted(store, program)
    if CAPTURING:
        capture(program)


def claude_s_screen(until):
    ours, theirs = pty.openpty()
    ends, screen = dict.fromkeys(("stdin", "stdout", "stderr"), theirs), bytearray()

    def shows():
        if select.select([ours], [], [], 0.1)[0]:
            screen.extend(os.read(ours, 65_536))
        return until(screen)

    command = ["claude", "--model", "claude-opus-4-7", "Hello."]
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **ends) as claude:
        try:
            wait_for(shows, 40)
        finally:
            claude.terminate()


def test_a_change_reaches_the_row_an_alert_the_status_line_and_a_report(mock, nerf, tmp_path):
    home, inputs, resets = Home.find(), tmp_path / "inputs", int(time.time()) + 999
    settings = json.loads((file := Path.home() / ".claude/settings.json").read_text())
    command = f"tee {inputs} | {sys.executable} -m nerfconsole statusline"
    write(file, settings | {"statusLine": {"type": "command", "command": command}})
    trusted = {str(Path.cwd()): {"hasTrustDialogAccepted": True}}
    write(file.with_name(".claude.json"), {"hasCompletedOnboarding": True, "projects": trusted})
    limits = {"status": "allowed", "5h-utilization": 0.23, "5h-reset": resets}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}

    def converse(cache_writes):
        answer = Answer(input_tokens=9000, cache_writes=cache_writes, headers=headers)
        mock.respond = lambda _: answer
        for _ in range(4):
            say("claude")
        assert nerf("run", "--scheduled").exit_code == 0  # as the scheduler would

    with Server() as webhook:
        write(home.config_file, f'[alerts]\nwebhook = "{webhook.url}"')
        assert nerf("logs", "--watch").exit_code == 0
        converse((0, 8000))
        assert (nerf("statusline").stdout, webhook.count) == ("", 0)
        converse((8000, 0))
        claude_s_screen(lambda screen: b"shorter" in screen and b"five_hour" in inputs.read_bytes())
        nerf("run", "--scheduled")
    [alert] = webhook.requests
    assert "from an hour to five minutes" in alert.body["text"]
    with Store(home) as store:
        assert [row.warnings for row in agent_rows(store)] == [["shorter cache life"]]
        kept = {("context", 1_000_000), ("quota", 23)}
        wait_for(lambda: set(store.rows("SELECT kind, value FROM log_readings")) == kept, 10)
    nerf("logs", "--export", report := tmp_path / "report.md")
    assert "five minutes" in report.read_text() and "secret" not in report.read_text()
    if CAPTURING:
        write(CAPTURES / "logs/status-line.json", portable(inputs.read_text()))
