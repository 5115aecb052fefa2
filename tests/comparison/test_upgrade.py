"""The line that decides an upgrade, prompts with no key, and the page for a pull request."""

import json
import random

import numpy as np
import pytest

import nerfconsole
from nerfconsole.comparison.comparison import compare
from nerfconsole.panels.growth import Key, keep_prompt
from tests.comparison.sides import side, simulated_writers
from tests.runner.running import HOSTILE, number_in, right, watch
from tests.servers import Server


def priced(outcomes, usd, ms):
    return side(
        outcomes, amounts={"cost_usd": [usd] * len(outcomes), "latency_ms": [ms] * len(outcomes)}
    )


@pytest.mark.parametrize(
    ("a", "b", "line"),
    [
        (
            [1] * 100,
            [1] * 100,
            "B is no more than 3 points worse, at 38% of the cost and in 3.0 times the time.",
        ),
        ([1] * 100, [0] * 30 + [1] * 70, "B is 30 points worse, at 38%"),
        ([0] * 30 + [1] * 70, [1] * 100, "B is 30 points better, at 38%"),
        ([1] * 10, [1] * 10, "Undecided: B may be up to 28 points worse, at 38%"),
    ],
)
def test_one_line_gives_quality_cost_and_speed(a, b, line):
    assert compare(priced(a, 0.01, 100), priced(b, 0.0038, 300)).decision.startswith(line)


def test_the_prompts_that_it_asks_for_do_decide():
    few = compare(priced([1] * 10, 0.01, 1), priced([1] * 10, 0.02, 1))
    assert few.cost_to_decide == pytest.approx(0.03 * few.items_to_decide)
    assert f"{few.items_to_decide} more prompts would decide it, for about $" in few.decision
    enough = priced([1] * (10 + few.items_to_decide), 0.01, 1)
    assert compare(enough, enough).decision.startswith("B is no more than")


def test_prompts_with_no_key_are_different_and_never_worse():
    chance = np.random.default_rng(0)
    equal = compare(*simulated_writers(chance, 10, 3))
    other = compare(*simulated_writers(chance, 10, 3, own_words=0.6))
    few = compare(*simulated_writers(chance, 2, 1, own_words=0.6))
    assert [r.verdict for r in (equal, other, few)] == ["stable", "changed", "unreliable"]
    assert other.keyless.differences == ("other words",)
    assert "worse" not in other.decision + other.sentence
    assert few.decision.startswith("Undecided")


def test_prompts_with_no_key_are_asked_three_times_within_the_estimate(server, store, tmp_path):
    for number in range(6):
        keep_prompt(store, "mine", f"Write about {number}", Key())
    chance = random.Random(0)
    words = {
        "a": ["red", "green", "blue", "pink", "grey"],
        "b": ["cat", "dog", "cow", "hen", "pig"],
    }
    server.respond = lambda request: " ".join(chance.choices(words[request.model], k=8))
    sides, flags = (
        ("openai-compatible/a", "openai-compatible/b"),
        {"base_url": server.url, "panel": "mine"},
    )
    planned = sum(cost.requests for cost in nerfconsole.compare(*sides, dry_run=True, **flags))
    result = nerfconsole.compare(*sides, export=tmp_path / "pr.md", include_private=True, **flags)
    assert server.count == planned == 36
    assert result.decision.startswith("B's replies are different")
    assert "Write about" in (tmp_path / "pr.md").read_text("utf-8")


@pytest.mark.parametrize("from_file", [False, True])
def test_an_export_shows_the_replies_that_differ(server, store, nerf, tmp_path, from_file):
    watch(store, server, 20)
    with Server(lambda r: right(r) if number_in(r) > 7 else f"{HOSTILE} ANSWER: -1") as other:
        nerf("run")
        nerf("export", tmp_path / "m.csv")
        first = tmp_path / "m.csv" if from_file else "m"
        flags = (
            "compare",
            first,
            f"openai-compatible/b,base-url={other.url}/tenant",
            "--panel=sums20",
        )
        printed = nerf(*flags, "--export", tmp_path / "pr.html")
        assert nerf(*flags, "--export", tmp_path / "pr.html").exit_code == 2
        asked = other.count
        assert nerf(*flags, "--export", tmp_path / "pr.txt").exit_code == 2
        assert other.count == asked
        data = json.loads(
            nerf(
                *flags, "--output=json", "--export", tmp_path / "all.md", "--include-private"
            ).stdout
        )
    assert printed.stdout.splitlines()[-1].startswith("B is 40 points worse")
    assert data["decision"].startswith("B is 40 points worse")
    page = (tmp_path / "pr.html").read_text("utf-8")
    assert "B is 40 points worse" in page and "<script>alert" not in page and "tenant" not in page
    # A file's prompts may be the user's own.
    assert ("Repeat 3" in page) is not from_file
    assert all(
        text in (tmp_path / "all.md").read_text("utf-8") for text in ("ANSWER: 3", "ANSWER: -1")
    )
