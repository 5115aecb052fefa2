"""One prompt, of several models at once."""

import asyncio
import itertools
import json
import threading

import pytest

import nerfconsole
from nerfconsole.asking.inquiry import earlier_prompts, inquire, inquire_again
from nerfconsole.errors import InputError
from nerfconsole.panels.library import load_panel
from nerfconsole.runner.locks import model_lock
from nerfconsole.store.samples import run_samples
from tests.runner.running import HOSTILE, panel_of, run, watch
from tests.servers import Answer, Server


@pytest.fixture
def two(server, home):
    with Server(lambda _: "It is 5.") as other:
        home.save_model(server.model(price_input=1, price_output=1))
        home.save_model(other.model(name="other"))
        yield other


def test_each_model_answers_and_no_watch_gains_a_run(two, ask, store):
    replies = ask("ask", "Repeat 4", "--model=m", "--model=other", "--target=4")
    assert [(r["model"], r["reply"], r["outcome"]) for r in replies] == [
        ("m", "ANSWER: 4", "correct"),
        ("other", "It is 5.", "wrong"),
    ]
    assert replies[0]["cost_usd"] > 0 and replies[0]["output_tokens"] and replies[0]["latency_ms"]
    assert ask("history") == []
    assert nerfconsole.ask("Repeat 6", "m")[0].outcome == "answered"
    assert earlier_prompts(store) == ["Repeat 6", "Repeat 4"]


def test_answers_are_counted(two, server, nerf):
    replies = itertools.cycle(["Paris", "paris.", "Lyon"])
    server.respond = lambda _: next(replies)
    printed = nerf("ask", "-", "--model=m", "--times=6", input="\ufeffCapital?\r\n").stdout
    assert server.requests[0].question == "Capital?"
    assert [line.lower().split() for line in printed.splitlines()[-2:]] == [
        ["4", "×", "paris"],
        ["2", "×", "lyon"],
    ]


def test_text_streams_past_a_stuck_model_and_cancelling_ends_it(two, server, store):
    release, seen = threading.Event(), []
    two.respond = lambda _: release.wait(30) and "late"
    server.respond = lambda _: Answer("one two three", pace=0.02)
    inquiry = inquire(store, "Count.", ["m", "other"])
    quick, stuck = inquiry.columns

    async def until_one_is_done():
        task = asyncio.create_task(inquiry.ask(store))
        while not (quick.samples or task.done()):
            if quick.arriving:
                seen.append(quick.arriving().text)
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(until_one_is_done())
    assert "one two three".startswith(seen[0]) and len(seen[0]) < len(seen[-1])
    assert (quick.samples[0].reply.text, stuck.samples, stuck.waiting) == ("one two three", [], 0)
    release.set()
    asyncio.run(inquiry.ask(store, 2))
    assert (len(quick.samples), len(stuck.samples)) == (3, 2)


def test_a_failing_or_busy_model_spoils_no_other(two, server, nerf, home):
    two.respond = lambda _: Answer("No such key.", status=401)
    server.respond = lambda _: HOSTILE
    printed = nerf("ask", "Hello", "--model=m", "--model=other")
    assert (printed.exit_code, "[bold red]x" in printed.stdout) == (1, True)
    assert "\x1b" not in printed.output and "other: " in printed.stderr
    with model_lock(home, "other"), pytest.raises(nerfconsole.NerfError, match="already") as failed:
        nerfconsole.ask("Hello", ["other", "m"])
    assert [answer.outcome for answer in failed.value.result] == ["error", "answered"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "empty"),
        (["x" * 400_001], "Shorten"),
        (["Hi", "--model=nobody"], "nobody"),
        (["Hi", "--keep=Standard"], "built in"),
        (["Hi", "--target="], "empty"),
        (["Use AKIAIOSFODNN7EXAMPLE", "--keep=mine"], "--include-private"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_neither_sent_nor_stored(two, server, nerf, store, arguments, cause):
    printed = nerf("ask", "--model=m", *arguments)
    assert (printed.exit_code, cause in printed.stderr) == (2, True), printed.stderr
    assert (server.count, store.value("SELECT count(*) FROM items")) == (0, 0)


def test_a_kept_prompt_outlasts_forget_and_an_asked_one_does_not(two, nerf, store):
    nerf("ask", "Repeat 1", "--model=m", "--target=1", "--keep=mine")
    nerf("ask", "Repeat 2", "--model=m")
    assert nerf("rename", "m", "n").exit_code == 0
    assert earlier_prompts(store) == ["Repeat 2", "Repeat 1"]
    assert nerf("forget", "n", "--yes").exit_code == 0
    assert store.rows("SELECT question FROM items") == [("Repeat 1",)]
    assert [item.target for item in load_panel(store, "mine").items] == ["1"]


def test_a_stored_request_is_sent_again_as_it_was(server, store, home, ask):
    model = watch(store, server, 1, temperature=0.3, system="Be brief.")
    ended = run(store, model, panel_of(1))
    before = ask("history")
    home.save_model(server.model(panel=model.panel, effort="high"))
    server.respond = lambda _: "ANSWER: 9"
    inquiry = inquire_again(store, ended, next(run_samples(store, ended.id)))
    asyncio.run(inquiry.ask(store))
    assert json.dumps(server.requests[0].body) == json.dumps(server.requests[1].body)
    then, now = inquiry.answers()
    assert (then.outcome, now.outcome, ask("history")) == ("correct", "wrong", before)


def test_an_imported_address_is_never_asked(server, store, home):
    ended = run(store, watch(store, server, 1), panel_of(1))
    home.remove_model("m")
    store.write("UPDATE series SET imported = 1")
    with pytest.raises(InputError, match="imported"):
        inquire_again(store, ended, next(run_samples(store, ended.id)))
