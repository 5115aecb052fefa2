"""The three answers that need no baseline, by keys alone from an empty folder."""

import os
import re
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from nerfconsole.records import Model
from nerfconsole.store.agent_logs import agreement
from nerfconsole.store.panels import name_panel
from nerfconsole.watch.discovery import SERVERS_VARIABLE
from tests.agent_logs.writing import claude_reply, codex_rollout, write
from tests.console.driving import console
from tests.diagnosis.hosts import Host
from tests.providers.asking import KEY
from tests.runner.running import HOSTILE, number_in, panel_of, right, watch
from tests.servers import Answer, closed_port_url

pytestmark = pytest.mark.slow


async def describe(ui, url, model="m"):
    await ui.sees("its provider")
    await ui.type("openai-c", "enter", until="Base URL")
    await ui.type(url, "enter")
    await ui.waits(lambda: ui.app.focused.id == "model_id")
    await ui.type(model, "enter")


async def test_a_broken_host_is_named_with_its_evidence_and_a_report(home, server, tmp_path):
    server.respond = Host("context", "hidden_prompt")
    async with console(home) as ui:
        await ui.press("i")
        await describe(ui, server.url)
        await ui.sees("Nothing has been sent")
        assert server.count == 0
        await ui.press("enter", until="context and hidden_prompt failed")
        assert "✕ fail context" in ui.words and "Request 1" in ui.words and ui.selected == "context"
        await ui.press("down", until="─ hidden_prompt ─")
        await ui.press("e", until="A report for the vendor")
        await ui.press("enter", until=str(tmp_path))
    [report] = tmp_path.glob("*checks*.md")
    assert "hidden_prompt" in report.read_text("utf-8").replace("\\", "")
    assert home.config().models == {}


async def test_a_sound_host_is_cleared_and_then_watched(home, server):
    server.respond = Host()
    async with console(home) as ui:
        await ui.press("i")
        await describe(ui, server.url)
        await ui.sees("Nothing has been sent")
        await ui.press("enter", until="No fault")
        asked = server.count
        await ui.press("w", until="m is watched")
        await ui.sees("cannot see what happened before its first run")
    assert home.config().model("m").base_url == server.url and server.count == asked


async def test_a_host_that_is_down_is_accused_of_nothing(home, monkeypatch):
    monkeypatch.setattr("nerfconsole.runner.retries.FIRST_WAIT", 0.0001)
    async with console(home) as ui:
        await ui.press("i")
        await describe(ui, closed_port_url())
        await ui.sees("Nothing has been sent")
        await ui.press("enter", until="r tries again")
        assert "127.0.0.1" in ui.words and "fail " not in ui.words


async def test_leaving_the_checks_asks_first_and_stops_them(store, server):
    gate, host = threading.Event(), Host()
    server.respond = lambda request: (request.number < 2 or gate.wait(60)) and host(request)
    watch(store, server, 4, concurrency=1)
    async with console(store.home) as ui:
        await ui.press("i", until="Nothing has been sent")
        await ui.press("enter")
        await ui.waits(lambda: server.count == 3)
        await ui.press("escape", until="Stop and leave?")
        await ui.press("enter", until="Models 1")
    gate.set()
    assert server.count == 3


async def test_a_reply_in_the_evidence_stays_text(store, server):
    host = Host("hidden_prompt")
    server.respond = lambda request: Answer(**vars(host(request)) | {"text": HOSTILE})
    watch(store, server, 4)
    async with console(store.home, (200, 60)) as ui:
        await ui.press("i", until="Nothing has been sent")
        await ui.press("enter", until="[bold red]x[/]")
        assert "\x1b" not in ui.text


def plant_logs(folder):
    """From day 12, a new client and no thinking."""
    for day in range(24):
        late = {"version": "2.1.250", "signature": 0} if day >= 12 else {}
        replies = (claude_reply(day, turn, effort="high", **late) for turn in range(8))
        write(folder / "projects/p" / f"{day}.jsonl", [row for rows in replies for row in rows])


async def test_a_change_in_the_logs_is_dated_and_one_key_watches_that_model(home):
    plant_logs(Path(os.environ["CLAUDE_CONFIG_DIR"]))
    async with console(home, (100, 36)) as ui:
        await ui.press("l", until="Coding agents on the main screen?")
        await ui.press("down", "enter", until="Since 13 Mar 2026, claude-opus-4-6 at high effort")
        [marks] = [line for line in ui.text.splitlines() if line.startswith("│ Changes")]
        await ui.press(*["left"] * 11, until="13 Mar · client 2.1.240 → 2.1.250")
        [axis] = [line for line in ui.text.splitlines() if "▲" in line]
        assert marks.index("C", 3) == axis.index("▲") and "0% (top 100%)" in ui.words
        await ui.press("left", until="100% (top 100%)")
        await ui.press("w", until="is watched")
        await ui.sees("Models 1")
        await ui.press("l", until="watch this model")
        await ui.press("w", until="Models 1")
    [model] = home.config().models.values()
    assert (model.provider, model.model_id, model.effort) == (
        "claude-cli",
        "claude-opus-4-6",
        "high",
    )


async def test_missing_logs_say_where_and_another_folder_can_be_read(home, tmp_path):
    plant_logs(tmp_path / "old")
    write(tmp_path / "old/sessions/rollout-1.jsonl", codex_rollout(30, [100, 200]))
    async with console(home, (200, 40)) as ui:
        await ui.press("l", until="o reads another folder")
        assert os.environ["CLAUDE_CONFIG_DIR"] in ui.words
        await ui.press("o", until="Read logs")
        await ui.type("old", "enter", until="now gpt-5.5 at high effort")
        await ui.press("tab", until="now claude-opus-4-6")


async def test_three_hosts_are_ranked_after_their_cost_is_shown(store, server):
    name_panel(store, panel_of(24))
    server.respond = lambda request: (
        "ANSWER: -1" if request.model == "weak" and number_in(request) % 3 else right(request)
    )
    async with console(store.home, (120, 40)) as ui:
        await ui.press("c", until="A: reference")
        await ui.press("enter")
        await describe(ui, server.url, "good")
        await ui.sees("A: reference openai-compatible/good,base-url=")
        for name in ("weak", "also"):
            await ui.type(f"openai-compatible/{name},base-url={server.url}", "down")
        await ui.press("down")
        await ui.type("sums24", "enter", until="In all: 72 requests")
        assert server.count == 0
        await ui.press("enter", until="openai-compatible/weak is behind")
        assert "openai-compatible/weak ▼ degraded" in ui.words and server.count == 72
        assert "openai-compatible/also ● stable" in ui.words


async def test_every_host_of_a_watched_model(store, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    hosts = [{"tag": tag} for tag in ("north", "south", "west")]
    server.pages["/v1/models/m/endpoints"] = {"data": {"endpoints": hosts}}
    watch(store, server, 6, "openrouter", effort="high", price_input=1.0, price_output=1.0)
    async with console(store.home, (120, 40)) as ui:
        await ui.press("c", until="Every host")
        await ui.press("enter", until="In all: 18 requests")
        await ui.press("enter", until="cannot tell the 3 sides apart")
    sent = {(r.body["provider"]["only"][0], r.body["reasoning"]["effort"]) for r in server.requests}
    assert sent == {("north", "high"), ("south", "high"), ("west", "high")}


async def test_a_wrong_side_is_named_and_can_be_changed(demo):
    async with console(demo) as ui:
        await ui.press("c", until="Rank all")
        await ui.press("pagedown", "enter", until="A: reference")
        await ui.type("sim-tersee", "enter", until="c changes the sides")
        assert "sim-tersee" in ui.words
        await ui.press("c", until="A: reference")
        await ui.press("down", "end", "backspace", "enter", until="paired items")


async def test_what_is_on_the_machine_is_offered_and_needs_no_typing(
    home, server, monkeypatch, tmp_path
):
    monkeypatch.setenv(
        SERVERS_VARIABLE, f"{urlsplit(server.url).port},{urlsplit(closed_port_url()).port}"
    )
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    (program := tmp_path / "bin/codex").parent.mkdir()
    program.touch(mode=0o755)
    async with console(home, (100, 30)) as ui:
        await ui.press("a", until="openai-compatible/m ● running on port")
        assert "anthropic ● key in ANTHROPIC_API_KEY" in ui.words and KEY not in ui.words
        assert "codex-cli ● codex is installed" in ui.words and "claude is inst" not in ui.words
        await ui.press("enter", until="Model m ")
        assert "Base URL" not in ui.words
        await ui.press("enter", "enter", until="Check how it is served")
        await ui.press("escape", until="No runs yet")
    assert home.config().model("m").base_url == server.url and server.count == 0


async def test_a_model_with_no_runs_is_priced_on_its_own_panel(store, server):
    for name in "ab":
        watch(store, server, 6, name=name)
    async with console(store.home) as ui:
        await ui.press("c", until="0 runs")
        await ui.press("enter", until="on the sums6 panel")
        assert "In all: 12 requests" in ui.words


async def test_an_agent_gets_a_row_once_the_user_agrees_and_one_key_watches_it(store):
    plant_logs(Path(os.environ["CLAUDE_CONFIG_DIR"]))
    async with console(store.home, (120, 36)) as ui:
        assert agreement(store) is None and store.value("SELECT count(*) FROM log_files") == 0
        await ui.press("l", until="Only counts are kept")
        await ui.press("enter", until="Findings")
        await ui.press("escape", until="Claude Code ⚑ thinks less new")
        assert "never that answers got worse" in ui.words and "Thinking" in ui.words
        await ui.press("enter", until="Findings")
        await ui.press("escape", until="Models")
        await ui.waits(lambda: "less new" not in ui.words)
        await ui.press("w", until="is watched")
    [model] = store.home.config().models.values()
    assert (model.provider, model.budget) == ("claude-cli", 5)


async def test_a_model_that_bills_gets_a_budget_and_is_told_what_it_buys(home, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    async with console(home, (100, 30)) as ui:
        await ui.press("a", until="its provider")
        await ui.type("openai", "enter", until="Budget")
        await ui.type("gpt-5", "ctrl+o", until="$5 a month sees")
        ui.app.screen.query_one("#base_url").fill(server.url)
        await ui.press("enter")
        await ui.type("-3", "enter", until="'-3' is not a budget")
        await ui.press("backspace", "backspace", "8", "enter", until="Schedule a daily pulse")
        assert re.search(r"served \d+ requests · \$[\d.]+ · ~\d+ (s|min)", ui.words)
        await ui.press("escape", until="$0 of $8 in")
        await ui.sees("$8 a month sees")
    assert home.config().model("gpt-5").budget == 8 and server.count == 0


async def test_one_key_tells_a_smaller_model_from_the_one_it_claims_to_be(store, monkeypatch):
    monkeypatch.setattr("nerfconsole.providers.simulated._SECONDS_PER_REPLY", 0)
    for name in ("small", "steady"):
        store.home.save_model(Model(name=name, provider="simulated", model_id=name))
    async with console(store.home) as ui:
        await ui.press("=", until="Its own past")
        await ui.press("down", "enter", until="Nothing has been sent")
        await ui.press("enter", until="✕ fail same_model")
