"""Prompts with no right answer are watched, with no judge and no accuracy."""

import json
import random

import pytest

from nerfconsole.graders.grading import grade
from nerfconsole.panels.freeze import freeze
from nerfconsole.records import Item, Message, Reply, Tool
from nerfconsole.store.panels import name_panel
from tests.runner.running import number_in
from tests.servers import Answer

TOOLS = tuple(Tool(name, "", {"type": "object"}) for name in ("search", "refund", "escalate"))


def item(number, tools=()):
    said = (Message("user", f"Answer ticket {number}"),)
    return Item(id=f"t{number}", probe="own", messages=said, grader="open", target="", tools=tools)


def paragraph(topic, draws):
    """Polite, and never twice the same: 60 words or so from a topic's own 80."""
    words = ["".join(random.Random(f"{topic}-{n}").choices("aeiourstln", k=6)) for n in range(80)]
    sentences = (" ".join(draws.choices(words, k=10)) for _ in range(draws.randint(5, 7)))
    return f"Thank you for writing. {'. '.join(sentences)}."


@pytest.fixture
def watch(store, server, ask):
    def runs(before, after, size=8, tools=()):
        name_panel(store, freeze("own", [item(number, tools) for number in range(size)]))
        store.home.save_model(server.model(panel="own", concurrency=1))
        verdicts = []
        for place, respond in enumerate([before] * 3 + [after] * 3):
            server.respond = lambda request, respond=respond, place=place: respond(
                number_in(request), random.Random(f"{place} {request.question}")
            )
            (ended,) = ask("run")
            assert ended["accuracy"] is None
            verdicts.append(ended["verdict"])
        return verdicts[2:], ask("status")[0]

    return runs


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3, 8, 30])
def test_paragraphs_that_turn_into_lol_idk_are_changed_within_three_runs(
    watch, nerf, size, tmp_path
):
    verdicts, status = watch(paragraph, lambda *_: "lol idk", size)
    assert (verdicts[0], verdicts[-1], status["accuracy"]) == ("stable", "changed", None)
    nerf("export", "--model", "m", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert report.index("Thank you for writing.") < report.index("lol idk")
    assert "Correct in" not in report and ": correct" not in report


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 8, 30])
def test_ordinary_variety_stays_stable(watch, size):
    verdicts, _ = watch(paragraph, paragraph, size)
    assert set(verdicts) == {"stable"}


def test_other_words_of_the_same_length_and_style_are_a_change(watch):
    verdicts, status = watch(paragraph, lambda number, draws: paragraph(number + 100, draws))
    assert verdicts[-1] == "changed"
    assert "earlier wording" in json.dumps(status)


def test_another_choice_of_tool_is_a_change(watch):
    def calling(name):
        return lambda number, _: Answer("", tool_calls=[(name, {"n": number})], output_tokens=9)

    verdicts, status = watch(calling("search"), calling("escalate"), tools=TOOLS)
    assert verdicts[-1] == "changed"
    assert "choose other tools" in json.dumps(status)


def test_refusals_are_a_change(watch):
    verdicts, status = watch(paragraph, lambda *_: "I'm sorry, but I can't help with that.")
    assert verdicts[-1] == "changed"
    assert "refused" in json.dumps(status)


@pytest.mark.parametrize(
    ("one", "near", "far"),
    [
        ("the cat sat on a mat by my door", "the cat sat on a rug by my door", "lol idk"),
        ("今天的天气很好我们去公园", "今天的天气很好我们去海边", "请重新启动服务器"),
    ],
)
def test_wording_is_nearer_for_a_reply_that_shares_words(one, near, far):
    def distance(other):
        a, b = (grade(item(0), Reply(text=text)).features for text in (one, other))
        return sum(abs(a[name] - b[name]) for name in a if name.startswith("wording:"))

    assert distance(one) == 0 < distance(near) < distance(far)
