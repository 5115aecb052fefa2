"""Asking a prompt, asking again, keeping it, and walking through a comparison, all by keys."""

import itertools
import re
import sys
import threading
from asyncio import to_thread
from contextlib import asynccontextmanager, nullcontext

import pytest
from msgspec.structs import replace
from textual.events import Paste

from nerfconsole.asking.inquiry import earlier_prompts
from nerfconsole.console.widgets.prompt_box import PromptBox
from nerfconsole.panels.library import load_panel
from nerfconsole.store.panels import name_panel, panel_names
from tests.console.driving import console
from tests.runner.running import HOSTILE, fall, number_in, panel_of, right, watch
from tests.servers import Answer, Server

pytestmark = pytest.mark.slow

FREE = {"price_input": 0, "price_output": 0}
SECRET = "Use AKIAIOSFODNN7EXAMPLE"


@pytest.fixture
def other(store, server):
    """Beside m, which watches the panel sums3."""
    name_panel(store, replace(panel_of(3), private=True))
    store.home.save_model(server.model(panel="sums3", **FREE))
    with Server(lambda _: "ANSWER: 5") as second:
        store.home.save_model(second.model(name="other", **FREE))
        yield second


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


@asynccontextmanager
async def asking(home, both=False):
    async with console(home) as ui:
        await ui.press(">", until="Type or paste")
        if both:
            await ui.press("ctrl+l", "down", "space", until="✓ other")
            await ui.press("enter", until="─ other ─")
        yield ui


def written(ui):
    return ui.app.screen.query_one(PromptBox).prompt


async def send(ui, prompt, until):
    ui.burst(*prompt, "enter")
    await ui.sees(until)


async def idle(ui):
    await ui.waits(lambda: not ui.app.screen.busy)


def marked(pane):
    text = pane.label.text
    return [text.plain[s.start : s.end] for s in text.spans if "reverse" in str(s.style)]


async def test_replies_stand_side_by_side_and_more_are_counted(other, server, home, ask):
    answers = itertools.cycle(["ANSWER: 5", "ANSWER: 5", "ANSWER: 6"])
    other.respond = lambda _: next(answers)
    async with asking(home, both=True) as ui:
        await send(ui, "Repeat 4", "ANSWER: 4")
        await idle(ui)
        await ui.waits(lambda: re.search("ANSWER: 4.*ANSWER: 5", ui.text))
        assert re.search(r"answered · \d tokens · [\d.]+ s", ui.words)
        await ui.press("ctrl+r", until="4 × 5")
        await ui.sees("6 × 4")
        assert "2 × 6" in ui.words
    assert (server.count, other.count, ask("history")) == (6, 6, [])


@pytest.mark.parametrize("back", ["escape", "f2"])
async def test_a_stuck_model_holds_up_no_other_and_escape_stops_it(other, server, home, gate, back):
    with home.config_file.open("a") as config:
        config.write(f'\n[keys]\nback = "{back}"\n')
    other.respond = lambda _: gate.wait(60) and "late"
    server.respond = lambda _: Answer("first " + "word " * 2000, pace=0.05)
    async with asking(home, both=True) as ui:
        await send(ui, "Count.", "first word")
        assert "arriving" in ui.words and "1 to come" in ui.words
        await ui.press(back, until="Stopped.")
        assert written(ui) == "Count." and "to come" not in ui.words
        server.respond = other.respond = lambda _: "at once"
        await ui.press("enter")
        await ui.waits(lambda: ui.words.count("at once") == 2)
        await idle(ui)
        await ui.press(back, until="Models")


async def test_a_failing_model_says_why_and_hostile_text_stays_text(other, server, home):
    other.respond = lambda _: Answer("No such key.", status=401)
    server.respond = lambda _: HOSTILE
    async with asking(home, both=True) as ui:
        ui.app.post_message(Paste("one\r[b]two\x1b[2J"))
        await ui.sees("[b]two�[2J")
        await ui.press("enter", until="401")
        await ui.sees("[bold red]x")
        assert "\x1b" not in ui.text
    assert server.requests[0].question == "one\n[b]two\x1b[2J"


async def test_earlier_prompts_come_back_and_a_draft_is_never_lost(other, home, nerf):
    for prompt in ("Repeat 1", "Repeat 2"):
        await to_thread(nerf, "ask", prompt, "--model=m")
    async with asking(home) as ui:
        await ui.settles()
        await ui.press(*"q?", "ctrl+j", "r")
        seen = []
        for key in ("up", "up", "up", "down", "down"):
            await ui.press(key)
            await ui.pilot.pause()
            seen.append(written(ui))
        assert seen == ["q?\nr", "Repeat 2", "Repeat 1", "Repeat 2", "q?\nr"]
        await ui.press("escape", until="Models")
        await ui.press(">", until="Prompt")
        assert written(ui) == "q?\nr"


async def test_typing_at_once_after_the_key_runs_no_command(other, server, home):
    async with console(home) as ui:
        ui.burst(">", *"quite true? Repeat 7", "enter")
        await ui.sees("ANSWER: 7")
    assert [request.question for request in server.requests] == ["quite true? Repeat 7"]


@pytest.mark.parametrize(("code", "prompt"), [(0, "draft and more"), (1, "draft")])
async def test_the_editor_gets_the_draft(other, home, tmp_path, monkeypatch, code, prompt):
    (script := tmp_path / "editor.py").write_text(
        "import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n"
        f"file.write_text(file.read_text().strip() + ' and more')\nsys.exit({code})"
    )
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{script}"')
    async with asking(home) as ui:
        monkeypatch.setattr(ui.app, "suspend", nullcontext)
        await ui.press(*"draft", "ctrl+g", until="Set $EDITOR" if code else "and more")
        assert written(ui) == prompt


async def test_bad_input_is_named_and_stays_in_the_box(other, server, home):
    async with asking(home) as ui:
        await ui.press("enter", until="The prompt is empty")
        ui.app.post_message(Paste(long := "word " * 80_001))
        await ui.sees("400,005 characters")
        await ui.press("enter", until="Shorten it")
        await ui.press("ctrl+l", until="Models to ask")
        await ui.type("nobody", "enter", until="'nobody'")
        await ui.press("escape", until="Shorten it")
        assert written(ui) == long
    assert server.count == 0


async def test_a_secret_is_stored_only_with_agreement(other, server, store):
    server.respond = lambda _: "Noted."
    async with asking(store.home) as ui:
        await send(ui, SECRET, "a key or password")
        await ui.press("escape")
        await ui.waits(lambda: "A secret?" not in ui.words)
        await idle(ui)
        await ui.press("ctrl+s", until="Keep this prompt")
        await ui.press("enter", until="keep it all the same")
        await ui.press("escape", until="Keep this prompt")
        await ui.press("escape", until="› ask")
        assert (written(ui), server.count) == (SECRET, 0)
        assert store.value("SELECT count(*) FROM items") == 3
        await ui.press("enter", until="send and store it all the same")
        await ui.press("enter", until="Noted.")
    assert earlier_prompts(store) == [SECRET]


async def test_what_is_dear_waits_for_enter(store, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-the-test")
    watch(store, server, 3, "openai", price_input=0, price_output=400, max_tokens=100)
    async with asking(store.home) as ui:
        await send(ui, "Repeat 4", "ANSWER: 4")  # four cents at most
        await idle(ui)
        assert "$0.0008" in ui.words
        await ui.press("ctrl+r", until="enter send")
        assert "5 requests" in ui.words and "$0.20" in ui.words
        await ui.press("escape", until="ctrl+r 5 more")
        assert server.count == 1
        await ui.press("ctrl+r", until="enter send")
        await ui.press("enter", until="Asked 6 times")


async def test_keeping_offers_the_answer_and_shows_the_grades(other, store):
    async with asking(store.home, both=True) as ui:
        await send(ui, "Repeat 4", "ANSWER: 4")
        await idle(ui)
        await ui.press("ctrl+s", until="m ✓ 1 correct other × 1 wrong")
        assert "Panel sums3 It is watched on m." in ui.words
        await ui.press("down", until="m × 1 wrong other ✓ 1 correct")
        await ui.press("down", "enter", until="✕ The phrase is empty")
        await ui.type("answer", until="m ✓ 1 correct other ✓ 1 correct")
        await ui.press("down", until="m ✓ 1 answered")
        await ui.press("up", until="Key answer")
        await ui.press("up", "up", "tab")
        await ui.type("standard", "enter", until="built in")
        await ui.press("ctrl+l", until="Your panels")
        await ui.press("enter", until="Panel sums3")
        await ui.press("enter", until="✓ Kept in sums3 (4 items)")
    kept = load_panel(store, "sums3").items[-1]
    assert (kept.question, kept.target, list(panel_names(store))) == ("Repeat 4", "4", ["sums3"])


async def test_an_empty_console_asks_a_typed_model_and_makes_a_panel(server, store):
    async with asking(store.home) as ui:
        await send(ui, "Repeat 4", "Models to ask")
        await ui.type(f"llamacpp/m,base-url={server.url}", "enter", until="ANSWER: 4")
        await idle(ui)
        await ui.press("ctrl+s", until="No model watches it yet")
        await ui.press("enter", until="Kept in kept (1 item)")
    assert load_panel(store, "kept").private


@pytest.fixture
def fallen(store, server):
    return fall(store, server, size=8, temperature=0.3, **FREE)


async def test_a_stored_request_is_sent_again_and_the_difference_marked(fallen, server, home):
    earlier, server.respond = list(server.requests), lambda _: "ANSWER: 99"
    async with console(home) as ui:
        await ui.press("v", until="Before: run")
        await ui.press(">", until="Read as 99")
        await idle(ui)
        assert "Then: run 10" in ui.words and server.count == len(earlier) + 1
        assert server.requests[-1].body in [request.body for request in earlier]
        assert list(map(marked, ui.app.screen.query("ReplyPane"))) == [["-1"], ["99"]]
        await ui.press("ctrl+r", until="Asked 6 times, 0 correct")
        await idle(ui)
        await ui.press("escape", until="Before: run")


async def test_a_comparison_decides_shows_its_replies_and_is_exported(
    other, server, store, tmp_path
):
    store.home.save_model(other.model(name="other", panel="sums3"))
    other.respond = lambda request: right(request) if number_in(request) == 0 else "ANSWER: 77"
    async with console(store.home) as ui:
        await ui.press("c", until="other 0 runs")
        await ui.press("enter", until="Nothing has been spent")
        await ui.press("enter", until="v replies")
        decision = ui.app.screen._result.comparisons[0].decision
        assert ui.words.index(decision) < ui.words.index("A other")
        await ui.press("v", until="1 of 2")
        first = ui.words
        assert "0% right in A, 100% in B" in first and marked(ui.app.screen.query_one("#a")) == [
            "77"
        ]
        await ui.press("n", until="2 of 2")
        assert ("Repeat 1" in first) != ("Repeat 1" in ui.words)
        for name, keys in (("shy.md", []), ("full.md", ["ctrl+o"])):
            await ui.press("e", until="are left out")
            await ui.type(name, *keys, "enter", until=str(tmp_path / name))
    shy, full = ((tmp_path / name).read_text("utf-8") for name in ("shy.md", "full.md"))
    assert "Repeat 1" not in shy and "ANSWER: 77" not in shy
    assert "Repeat 1" in full and "ANSWER: 77" in full
