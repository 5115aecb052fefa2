import json
import random
from datetime import UTC, datetime

import numpy as np
import pytest
from pytest import approx

import nerfconsole
from nerfconsole.comparison.ranking import rank
from nerfconsole.store.panels import name_panel
from tests.benchmarks.compare_rates import ranking_rates
from tests.comparison.sides import side
from tests.providers.asking import KEY
from tests.runner.running import number_in, panel_of, right, run, watch
from tests.servers import Answer

ENDPOINTS = "/v1/models/lab/m/endpoints"


def test_each_measure_has_its_own_leader():
    def host(label, wrong, tokens, cost, ms):
        amounts = {"cost_usd": [cost] * 60, "latency_ms": ms * np.linspace(0.9, 1.1, 60)}
        outcomes = [0] * wrong + [1] * (60 - wrong)
        return side(outcomes, tokens=[tokens] * 60, amounts=amounts, label=label)

    result = rank(
        [
            host("x", 30, 100, 0.001, 900),
            host("y", 0, 400, 0.004, 800),
            host("z", 31, 200, 0.01, 50),
        ]
    )
    assert result.sentence == (
        "y is the most accurate. x uses the fewest tokens and costs least for a correct answer."
        " z is the fastest."
    )
    y, x, _ = result.standings
    assert (x.accuracy.rank, x.accuracy.best_rank, x.accuracy.worst_rank) == (2, 2, 3)
    assert (x.cost_per_correct.value, y.cost_per_correct.value) == approx((0.002, 0.004))
    # Wilson's interval for 30 of 60, at 1 - 0.05 / 3.
    assert (x.accuracy.low, x.accuracy.high) == approx((0.3524, 0.6476), abs=1e-4)


def test_more_sides_need_more_evidence():
    good, worse = side([1] * 40), side([0] * 6 + [1] * 34)  # p = 1/64
    assert rank([good, worse, good]).comparisons[0].verdict == "degraded"
    among_five = rank([good, worse, good, good, good]).comparisons[0]
    assert (among_five.verdict, among_five.alpha) == ("watch", 0.0125)


@pytest.mark.slow
def test_hosts_that_are_alike_are_rarely_set_apart():
    assert max(ranking_rates(5, cases=40).values()) <= 0.1
    assert ranking_rates(5, cases=10, drop=0.35)["accuracy"] >= 0.9


def test_a_side_that_lacks_a_measure_is_not_ranked_on_it_and_no_leader_is_named():
    counted = [side([1, 0] * 10, tokens=[n] * 20, label=str(n)) for n in (100, 300)]
    result = rank([*counted, side([1, 0] * 10, label="silent")])
    assert [s.output_tokens and s.output_tokens.rank for s in result.standings] == [1, 2, None]
    assert result.sentence == "These items cannot tell the 3 sides apart on accuracy."


def test_three_periods_share_no_run(store, server, ask):
    for day in range(1, 7):
        began = datetime(2026, 3, day, tzinfo=UTC)
        run(store, server.model(), panel_of(6), clock=lambda began=began: began)
    first, second = ask("compare", "m@..2026-03-02", "m@2026-03-03..2026-03-04", "m")
    runs = [own["origin"]["run_ids"] for own in (first["a"], first["b"], second["b"])]
    assert runs == [[1, 2], [3, 4], [5, 6]]


@pytest.fixture
def router(store, server, nerf, monkeypatch):
    """OpenRouter with four hosts: one sound, one weak, one deaf to effort and one down."""
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    name_panel(store, panel_of(24))
    pricing = {"prompt": "0", "completion": "0.000002"}
    tags = ("down", "sound", "weak/fp4", "deaf")
    server.pages[ENDPOINTS] = {
        "data": {"endpoints": [{"tag": t, "pricing": pricing} for t in tags]}
    }

    def respond(request):
        [host] = request.body["provider"].get("only") or [("deaf", "sound")[request.number > 0]]
        if host == "down":
            return Answer("No endpoints found for lab/m.", status=404)
        high = request.body.get("reasoning") == {"effort": "high"} and host != "deaf"
        thought = round((900 if high else 300) * random.Random(request.number).uniform(0.9, 1.1))
        answer = right(request, host=host, reasoning_tokens=thought, output_tokens=thought + 5)
        if host == "weak/fp4" and number_in(request) % 3:
            answer.text = "ANSWER: -1"
        return answer

    server.respond = respond
    return lambda *args: nerf("compare", *args, "--base-url", server.url, "--panel=sums24")


def test_every_host_of_a_model(router, server):
    costs = json.loads(
        router("openrouter/lab/m", "--all-hosts", "--dry-run", "--output=json").stdout
    )
    assert [(cost["requests"], cost["cost_usd"]) for cost in costs] == [(24, approx(0.048))] * 4
    assert server.count == 0
    printed = router("openrouter/lab/m", "--all-hosts", "--check", "--output=json")
    weak, deaf = json.loads(printed.stdout)
    assert (printed.exit_code, weak["verdict"], deaf["verdict"]) == (3, "degraded", "stable")
    assert weak["a"]["origin"]["label"] == "openrouter/lab/m via sound"
    assert weak["b"]["standing"]["accuracy"]["best_rank"] == 3
    assert "Left out, openrouter/lab/m via down" in printed.stderr


def test_the_host_that_ignores_effort_is_named(router):
    sides = (f"openrouter/lab/m,effort={effort}" for effort in ("low", "high"))
    lines = router(*sides, "--all-hosts").stdout.splitlines()
    [ignoring] = [line for line in lines if "this host ignores effort" in line]
    assert "via deaf" in ignoring
    assert sum("This host heeds effort" in line for line in lines) == 2


def test_two_efforts_meet_one_host_and_keep_the_json_of_a_pair(router):
    printed = router(
        *["openrouter/lab/m"] * 2, "--effort-a=low", "--effort-b=high", "--output=json"
    )
    result = json.loads(printed.stdout)
    assert "this host ignores effort" in result["sentence"] and "standing" not in result["a"]


def test_a_watched_model_is_asked_at_other_efforts_outside_its_history(store, server, ask):
    watch(store, server, 6, system="Be brief.")
    sides = (f"m,effort={effort}" for effort in ("low", "medium", "high"))
    assert len(ask("compare", *sides, "--panel=sums6")) == 2 and ask("history") == []
    sent = {(r.body["reasoning_effort"], r.body["messages"][0]["content"]) for r in server.requests}
    assert sent == {("low", "Be brief."), ("medium", "Be brief."), ("high", "Be brief.")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["openrouter/lab/m"], "two sides or more"),
        (["openrouter/lab/m,efort=low", "openrouter/lab/m"], "no setting 'efort'"),
        (["openrouter/lab/m,effort=hard", "openrouter/lab/m"], "no effort 'hard'"),
        (["openai-compatible/m", "--all-hosts"], "needs a side such as openrouter/"),
        (["openrouter/lab/other", "--all-hosts"], "lists no host for lab/other"),
    ],
)
def test_a_mistake_is_named_before_anything_is_asked(router, server, arguments, cause):
    printed = router(*arguments)
    assert (printed.exit_code, cause in printed.stderr, server.count) == (2, True, 0)


async def test_every_host_from_python_inside_a_running_loop(router, server):
    pairs = nerfconsole.compare(
        "openrouter/lab/m", all_hosts=True, base_url=server.url, panel="sums24"
    )
    assert [pair.verdict for pair in pairs] == ["degraded", "stable"]
