"""What one glance tells, a live run, the proof, and what is copied."""

import asyncio
import os
import re
import subprocess
import sys
import threading
from datetime import timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text
from textual.events import Resize
from textual.geometry import Size

from nerfconsole.alerts.events import raise_alerts
from nerfconsole.console.measures import Scale, TimeAxis, Track
from nerfconsole.console.samples import mark_differences
from nerfconsole.console.screens.checks import ChecksScreen
from nerfconsole.console.screens.compare import CompareScreen
from nerfconsole.console.screens.details import DetailsScreen
from nerfconsole.console.screens.logs import LogsScreen
from nerfconsole.console.screens.models import ModelsScreen
from nerfconsole.console.screens.replies import RepliesScreen
from nerfconsole.console.screens.scores import ScoresScreen
from nerfconsole.console.widgets.chart import round_levels
from nerfconsole.panels.freeze import freeze
from nerfconsole.runner.locks import cancel
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from tests.console.driving import console
from tests.console.scenes import NOW, scene
from tests.runner.running import HOSTILE, fall, panel_of, right, run, start, watch
from tests.servers import Answer

pytestmark = pytest.mark.slow

KEY = "sk-secret-0123456789abcdef"


async def fallen(store, server, **settings):
    def fall_in_a_thread():
        with Store(store.home, durable=False) as own:
            return fall(own, server, **settings)

    return await asyncio.to_thread(fall_in_a_thread)


async def test_the_main_screen_says_which_model_since_when_and_by_how_much(store, server):
    watch(store, server, 4, name="fine")
    await fallen(store, server)
    began = model_runs(store, "m")[5].started_at
    async with console(store.home) as ui:
        assert ui.selected == "m" and "▼ 1 degraded" in ui.words
        assert f"Less accurate since {began.day} {began:%b}" in ui.words
        assert "Accuracy 100% 0% −100" in ui.words
        await ui.sees("before ✓")


async def test_news_is_marked_until_it_is_looked_at(store, server):
    await fallen(store, server, size=8)
    raise_alerts(store, store.home.config(), model_runs(store, "m")[-1])
    async with console(store.home) as ui:
        assert "▼ degraded new" in ui.words
        await ui.press("enter", until="1 Charts")
        await ui.press("escape", until="Models")
        await ui.waits(lambda: "degraded new" not in ui.words)


async def test_a_run_from_another_terminal_is_followed_reply_by_reply(store, server):
    gate = threading.Semaphore(2)
    server.respond = lambda request: gate.acquire(timeout=120) and Answer(f"{HOSTILE}\nANSWER: -1")
    watch(store, server, 5, concurrency=1, price_input=1000.0, price_output=1000.0)
    async with console(store.home, (120, 30)) as ui:
        with start("run", home=store.home) as process:
            await ui.sees("2/5")
            gate.release()
            await ui.sees("3/5")
            assert ui.words.count("× Repeat") == 3 and " left $" in ui.words
            await ui.press("tab", "tab", "down")
            chosen = ui.selected
            gate.release()
            await ui.sees("4/5")
            assert ui.selected == chosen
            await ui.press("enter", until="[bold red]x[/]")
            gate.release()
            await asyncio.to_thread(process.communicate)


async def test_a_paused_run_keeps_the_last_verdict(store, server):
    model = await fallen(store, server, size=8, concurrency=1)
    asked = server.count

    def respond(request):
        if server.count == asked + 3:
            cancel(store.home, "m")
            gate.wait(60)
        return right(request)

    gate, server.respond = threading.Event(), respond
    await asyncio.to_thread(run_in, store.home, model)
    gate.set()
    async with console(store.home) as ui:
        assert "▼ degraded" in ui.words and "is paused at 2 of 8" in ui.words
        assert "unreliable" not in ui.words


def run_in(home, model):
    with Store(home) as store:
        run(store, model, panel_of(8))


async def test_a_model_with_no_price_is_told_the_cap_that_holds(store, server):
    watch(store, server, 5)
    async with console(store.home) as ui:
        await ui.press("r", until="enter run")
        assert "held to 2,000,000 tokens a run" in ui.words and "stops at $" not in ui.words


async def test_the_runs_tab_has_counts_that_add_up_to_its_figure(demo):
    async with scene("runs", demo, (80, 24)) as ui:
        rows = re.findall(r"(\d+) +(\d+) +(\d+)% +(\d+) ", ui.text)
    assert len(rows) > 10
    for good, wrong, score, unscored in (map(int, row) for row in rows):
        assert round(100 * good / (good + wrong)) == score and good + wrong + unscored == 80


async def test_only_what_the_later_runs_show_is_called_confirmed(demo):
    async with scene("evidence", demo, (200, 60)) as ui:
        confirmed = ui.text.partition("Confirmed by the runs")[2].partition("Held fixed")[0]
    lows = re.findall(r"95%: (\S+?)%? to", confirmed)
    assert lows and not any(low.startswith("−") or float(low) == 0 for low in lows)


async def test_a_comparison_reads_the_same_in_the_shell_and_the_console(demo, nerf, monkeypatch):
    monkeypatch.setenv("NERFCONSOLE_HOME", str(demo.path))
    printed = await asyncio.to_thread(nerf, "compare", "sim-steady", "sim-nerfed")
    async with console(demo, (200, 90)) as ui:
        await ui.press("c", until="Rank all")
        await ui.press("pagedown", "enter", until="A: reference")
        await ui.type("sim-steady", "enter", until="paired items")
        await ui.press("s", until="A sim-steady")
        details, decision = " ".join(printed.stdout.split()).split(" Decision ")
        assert f"{decision} {details}" in ui.words


async def test_the_proof_is_a_right_reply_beside_a_wrong_one_and_copies_hold_no_key(
    store, server, monkeypatch
):
    monkeypatch.setenv("MY_KEY", KEY)
    await fallen(store, server, wrong=f"{HOSTILE} {KEY}\nANSWER: -1", size=8, key_env="MY_KEY")
    async with console(store.home, (120, 30)) as ui:
        await ui.press("v", until="Before: run 5")
        for _ in range(7):
            [line] = [line for line in ui.text.splitlines() if "✓ correct" in line]
            assert line.index("✓ correct") < line.index("× wrong")
            await ui.press("n")
            await ui.settles()
        await ui.press("y", until="Copied the reply")
        copied = ui.app.clipboard
        assert "[bold red]x[/]" in copied and "\x1b" not in copied and KEY not in copied
        await ui.press("Y", until="Copied the line")
        assert ui.app.clipboard.startswith("curl ") and "$MY_KEY" in ui.app.clipboard
        assert KEY not in ui.app.clipboard


async def test_own_prompts_leave_only_when_they_are_asked_for(store, server, tmp_path):
    await fallen(store, server, panel=freeze("mine", panel_of(8).items, private=True))
    async with console(store.home) as ui:
        await ui.press("y", until="Copied the report")
        assert "Less accurate" in ui.app.clipboard and "Repeat " not in ui.app.clipboard
        await ui.press("e", until="settings are left out")
        await ui.press("ctrl+o", until="settings are included")
        await ui.type("own.md", "enter", until=str(tmp_path))
    assert "Repeat " in (tmp_path / "own.md").read_text("utf-8")


async def test_every_table_can_be_filtered_and_a_pane_zoomed(demo):
    async with scene("items", demo, (100, 30)) as ui:
        await ui.type("/python program", "enter", until=" of 80 /python program")
        assert "ran a race" not in ui.text
        await ui.press("escape", until="ran a race")
        await ui.press("escape", "tab", "z", until="usually")
        await ui.waits(lambda: "Activity" not in ui.text)
        await ui.press("z", until="Activity")


async def test_a_terminal_with_no_braille_gets_none(demo, monkeypatch):
    monkeypatch.setenv("TERM", "linux")
    async with scene("charts", demo, (80, 24)) as ui:
        assert "•" in ui.text and not re.search("[\u2800-\u28ff]", ui.text)


async def test_the_palette_installs_the_schedule(store, server, tmp_path, monkeypatch):
    (crontab := tmp_path / "bin/crontab").parent.mkdir()
    crontab.write_text(f'#!/bin/sh\n[ "$1" = -l ] || /bin/cat > {tmp_path}/table\n')
    crontab.chmod(0o755)
    watch(store, server, 4)
    async with console(store.home) as ui:
        assert "no schedule" in ui.words
        await ui.type(":schedule daily", until="Schedule daily runs")
        await ui.waits(lambda: "Run this model" not in ui.text)
        await ui.press("enter", until="At what time")
        await ui.type("07:30", "enter", until="Daily at 07:30")
        await ui.press("enter", until="next 07:30")
    assert "30 7 * * *" in (tmp_path / "table").read_text()


async def test_resizes_that_pile_up_do_not_freeze_the_screen(demo):
    async with console(demo) as ui:
        for size in (Size(100, 30), Size(90, 28), ui.app.size):
            ui.app.screen.post_message(Resize(size, size))
        await ui.press("j", until="simulated/terse")


def test_sparklines_end_at_today_on_one_axis():
    def days_ago(*days):
        return [(NOW - timedelta(days=day), 1.0) for day in days]

    old, young = (Track(points, Scale(1, 1)) for points in (days_ago(7, 6, 2), days_ago(2, 0)))
    axis = TimeAxis.over([time for time, _ in old.points + young.points], NOW, 9)
    assert [t.sparkline(axis, "").plain for t in (old, young)] == [" ▄▄   ▄  ", "      ▄ ▄"]


@given(st.floats(0, 1e5), st.floats(0.01, 1e5), st.integers(3, 60))
def test_a_chart_holds_its_figures_and_has_round_ticks(low, width, rows):
    levels = round_levels(low, low + width, rows)
    assert (
        len(levels) == rows and levels[-1][0] <= low + 1e-4 and levels[0][0] >= low + width - 1e-4
    )
    ticks = [value for value, is_tick in levels if is_tick]
    assert ticks and all(
        f"{a - b:.3e}"[:5] in ("1.000", "2.000", "5.000") for a, b in pairwise(ticks)
    )


def test_the_words_that_differ_are_marked():
    texts = Text("So it is 12.\nANSWER: 12"), Text("So it is 14.\nANSWER: 14")
    mark_differences(*texts)
    assert [[t.plain[s.start : s.end] for s in t.spans] for t in texts] == [["12"] * 2, ["14"] * 2]


def test_every_command_has_its_method():
    screens = (
        ModelsScreen,
        DetailsScreen,
        RepliesScreen,
        CompareScreen,
        ChecksScreen,
        LogsScreen,
        ScoresScreen,
    )
    for screen in screens:
        actions = {command.action.partition("(")[0] for command in screen.OFFERS}
        assert [a for a in actions if "." not in a and not hasattr(screen, f"action_{a}")] == []


def test_the_first_paint_loads_nothing_heavy(demo):
    script = (
        "import sys; from nerfconsole.console.app import ConsoleApp, Home;"
        "assert ConsoleApp(Home.find()).board.statuses;"
        "assert not {'numpy', 'scipy', 'httpx', 'sqlite_utils'} & set(sys.modules)"
    )
    environment = {**os.environ, "NERFCONSOLE_HOME": str(demo.path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
