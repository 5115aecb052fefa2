"""Findings, and what looks like them."""

from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from nerfconsole.records import Item, Message, Outcome
from nerfconsole.store.series import set_listed
from nerfconsole.verdicts.stray_text import stray_excerpt
from tests.verdicts.stored import Watched

SIX_HOURS = timedelta(hours=6)


def with_replies(samples, change):
    return [replace(s, reply=replace(s.reply, **change(n, s.reply))) for n, s in enumerate(samples)]


def reasoning(watched, count):
    """A run in which `count` gives each reply's reasoning, from its place and its usual."""

    def change(place, reply):
        tokens = count(place, reply.output_tokens)
        return {"reasoning_tokens": tokens, "output_tokens": tokens + 5 + place}

    return with_replies(watched.samples(), change)


def clipped(place, tokens):
    return 516 if place % 7 == 0 else tokens


def test_a_pile_up_is_found_in_the_first_run_with_its_count_and_its_replies(store, ask):
    watched = Watched(store)
    [finding] = watched.add(reasoning(watched, clipped)).judge().findings
    assert "12 of 78 replies stopped reasoning at exactly 516 tokens" in finding.text
    assert all(run == 1 and int(item[4:]) % 7 == 0 for run, item in finding.proof)
    set_listed(store, "m", True)
    [status] = ask("status")
    assert [(f["kind"], f["text"]) for f in status["findings"]] == [("pile_up", finding.text)]


def test_a_pile_up_that_begins_is_an_alarm_that_names_the_count(store):
    watched = Watched(store)
    for day in range(17):
        watched.add(reasoning(watched, clipped if day >= 14 else lambda _, tokens: tokens))
    assert watched.verdicts()[-1].state == "changed"
    assert "The count is 516 tokens." in watched.verdicts()[-1].sentence


@pytest.mark.parametrize(
    "count",
    [
        lambda place, tokens: 0,
        lambda place, tokens: 12 if place % 2 else tokens,
        lambda place, tokens: 64 * (tokens // 64),
        lambda place, tokens: 100 * (tokens // 100) + 7,
        lambda place, tokens: 700 if place == 0 else tokens,
    ],
    ids=["zero", "short", "blocks of 64", "another grid", "one item that repeats itself"],
)
def test_counts_that_are_shared_for_a_plain_reason_are_no_finding(store, count):
    watched = Watched(store)
    for _ in range(8):
        assert not watched.add(reasoning(watched, count)).judge().findings


@pytest.mark.parametrize("outcome", [Outcome.TRUNCATED, Outcome.WRONG])
def test_the_users_own_cap_is_no_finding(store, outcome):
    watched = Watched(store)
    capped = with_replies(
        watched.samples(), lambda _, r: {"output_tokens": min(r.output_tokens, 900)}
    )
    watched.add(
        [replace(s, outcome=outcome) if s.reply.output_tokens == 900 else s for s in capped]
    )
    assert not watched.judge().findings


def test_the_users_own_thinking_budget_is_no_finding(store):
    watched = Watched(store)
    store.write("""UPDATE series SET settings = '{"effort": "1024"}'""")
    assert not watched.add(reasoning(watched, lambda _, n: min(n, 1024))).judge().findings


@pytest.mark.parametrize(
    ("reply", "question", "is_stray"),
    [
        ("The sum is สวัสดี 12.", "Add them.", True),
        ("So we 需要 twelve apples.", "How many?", True),
        ("ANSWER: 12 да", "How many?", True),
        ("Tokyo is 東京, or とうきょう.", "What is 大阪?", False),
        ("That is नमस्ते in most of the north.", "Say hello in Hindi.", False),
        ("Let α = π/2 and μ ≈ ℵ₀, so Σ → ∞.", "Solve it.", False),
        ("Café, Straße, Việt Nam, 𝐱², 5 µm, nº 1 🎉 ¯\\_(ツ)_/¯", "Say hello.", False),
        ("Ответ на этот вопрос равен двенадцати, потому что это так.", "How many?", False),
    ],
)
def test_what_counts_as_stray_text(reply, question, is_stray):
    item = Item(id="i", probe="p", messages=(Message("user", question),), grader="any", target="")
    assert (stray_excerpt(reply, item) is not None) == is_stray


def test_a_target_in_another_script_calls_for_it():
    item = Item(id="i", probe="p", messages=(), grader="exact", target="Москва")
    assert stray_excerpt("The capital is called Москва.", item) is None


def test_stray_text_is_quoted_and_becomes_an_alarm(store):
    watched = Watched(store)
    for day in range(18):
        hit = (day, day + 30, day + 50) if day >= 14 else ()
        texts = ["It is สวัสดี twelve." if n in hit else "It is twelve — I think." for n in range(78)]
        watched.add(with_replies(watched.samples(), lambda n, _, texts=texts: {"text": texts[n]}))
    verdict = watched.judge()
    assert verdict.state == "changed" and "stray characters" in verdict.sentence
    [finding] = verdict.findings
    assert (
        "12 of 546 replies" in finding.text and "“It is สวัสดี twelve.” (item017)" in finding.sentence
    )


def test_items_that_always_answer_in_another_script_are_no_finding(store):
    watched = Watched(store)
    for _ in range(3):
        texts = ["The city is 東京."] * 5 + ["It is twelve."] * 73
        watched.add(with_replies(watched.samples(), lambda n, _, texts=texts: {"text": texts[n]}))
    assert not watched.judge().findings


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [({"tokens": 0.75}, "fewer tokens"), ({"skill": 0.6}, "accuracy is down")],
)
def test_an_effect_of_the_hour_names_its_hours(store, behaviour, words):
    watched = Watched(store)
    for _ in range(8):
        watched.run(after=SIX_HOURS).run(after=SIX_HOURS, **behaviour).run(2, after=SIX_HOURS)
    [finding] = watched.judge().findings
    assert finding.kind == "time_of_day" and finding.proof[0][0] == 30
    assert "between 15:00 and 16:00 UTC" in finding.text and words in finding.text


def test_a_step_within_a_day_is_no_effect_of_the_hour_and_what_could_hide_is_said(store):
    verdict = Watched(store).run(30, after=SIX_HOURS).run(14, after=SIX_HOURS, tokens=0.4).judge()
    assert (
        not verdict.findings and "No effect of the hour is proven; one of up to" in verdict.sentence
    )
    assert "hour" not in Watched(store, "daily").run(12).judge().sentence


def test_steady_items_whose_usual_lengths_coincide_are_no_pile(store):
    watched = Watched(store, items=16, chance=1)
    for last in [354] * 6 + [351] * 4:
        watched.lengths = np.array([*range(300, 340, 7), *range(366, 408, 7), 351, 351, 351, last])
        watched.run(noise=0)
    assert set(watched.states()[2:]) == {"stable"}
