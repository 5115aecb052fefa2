"""A watch on a budget, through the real runner, with nothing but the schedule running."""

import asyncio
import itertools
import random
import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from nerfconsole.panels.growth import Key, keep_prompt
from nerfconsole.records import ALARMS, RunKind
from nerfconsole.store.panels import name_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import watched_series
from nerfconsole.watch.batch import RunBatch
from nerfconsole.watch.budgets import spent_of_budget
from tests.runner.running import number_in, panel_of, run, watch
from tests.servers import Answer

BEGAN = datetime(2026, 3, 1, 12, tzinfo=UTC)
PRICES = {"price_input": 5, "price_output": 25}


class Host:
    """78 items of the simulated world's lengths and chances, behind a real server."""

    def __init__(self, store, server, seed=0, budget=5, size=78, **settings):
        self.store, self.server, self.seed, self.asked = store, server, seed, Counter()
        draw = random.Random(seed)
        self.lengths = [draw.lognormvariate(6.4, 0.9) for _ in range(200)]
        self.chances = [draw.betavariate(2.2, 1.5) for _ in range(200)]
        self.day, self.tokens, self.skill, self.taste = 0, 1.0, 1.0, "7"
        self.model = watch(store, server, size, budget=budget, concurrency=1, **PRICES | settings)
        server.respond = self.respond

    def respond(self, request):
        # A run asks in a random order, so each reply has a generator of its own.
        self.asked[request.question] += 1
        draw = random.Random(f"{self.seed} {request.question} {self.asked[request.question]}")
        if "Reply with that alone" in request.question:
            return Answer(draw.choice([self.taste] * 4 + ["1"]), output_tokens=3)
        number = number_in(request)
        tokens = round(self.tokens * self.lengths[number] * draw.lognormvariate(0, 0.5))
        cap = request.body.get("max_tokens") or tokens + 1
        answer = number if draw.random() < self.skill * self.chances[number] else -1
        ending = "truncated" if tokens >= cap else "answer"
        return Answer(f"ANSWER: {answer}", ending, input_tokens=220, output_tokens=min(tokens, cap))

    @property
    def now(self):
        return BEGAN + timedelta(days=self.day)

    def days(self, count=1):
        """Each day's last verdict."""
        verdicts = []
        for _ in range(count):
            ticks = (self.now + timedelta(seconds=n / 100) for n in itertools.count())
            self.batch = RunBatch(
                self.store, self.store.home.config(), (), scheduled=True, clock=ticks.__next__
            )
            asyncio.run(self.batch.run(1, lambda _: None))
            verdicts += [run.verdict for run in self.batch.runs[-1:]]
            self.day += 1
        return verdicts

    def spent(self):
        return spent_of_budget(self.store, self.model, self.now - timedelta(days=1))


@pytest.mark.slow
def test_a_cut_in_effort_is_provisional_the_same_day_and_stands_the_next(store, server):
    host = Host(store, server)
    assert [verdict.state for verdict in host.days(21)][2:].count("stable") >= 16
    host.tokens = 0.38
    assert [verdict.label for verdict in host.days(2)] == ["changed (provisional)", "changed"]
    assert [run.label for run in model_runs(store, "m")[-4:]] == [
        "pulse",
        "reserve",
        "reserve",
        "pulse",
    ]
    host.days(8)
    assert host.spent() <= 5 and len(watched_series(store, "m")) == 1


@pytest.mark.slow
def test_another_model_is_called_when_accuracy_and_tokens_hold(store, server):
    host = Host(store, server)
    host.days(10)
    host.taste = "42"
    verdict = host.days(4)[-1]
    assert (verdict.state, verdict.cause) == ("changed", "another model under the same name")


@pytest.mark.slow
def test_no_month_goes_over_when_replies_grow_dearer(store, server):
    host = Host(store, server, budget=2)
    host.days(10)
    host.tokens = 6
    host.days(21)
    assert 1.5 < host.spent() <= 2


def test_a_laptop_that_slept_asks_one_pulse_on_waking(store, server):
    host = Host(store, server)
    host.days(3)
    host.day, before = host.day + 7, host.spent()
    host.days()
    assert host.spent() - before < 2 * 5 / 31
    host.day, asked = host.day - 1, server.count
    assert host.days() == [] and server.count == asked and not host.batch.failures


@pytest.mark.slow
def test_what_chose_the_pulse_is_no_part_of_its_baseline(store, server):
    host = Host(store, server, budget=None)
    host.chances = [0.08] * 78  # an item that is chosen for a lucky hit then seems to fall
    host.days(8)
    store.home.save_model(replace(host.model, budget=5))
    verdicts = host.days(6)
    assert not model_runs(store, "m", RunKind.PROBE) and verdicts[-1].baseline[0][0] == 5
    assert not {verdict.state for verdict in verdicts} & ALARMS


def test_a_whole_run_among_pulses_moves_no_sparkline(store, server):
    host = Host(store, server)
    host.chances = [1.0 * (length < 600) for length in host.lengths]
    host.days(6)
    whole = run(store, host.model, panel_of(78), clock=lambda: host.now)
    usual = model_runs(store, "m")[-2]
    assert whole.verdict.state == "stable" and whole.summary.accuracy < usual.accuracy - 0.2
    assert whole.accuracy == pytest.approx(usual.accuracy, abs=0.02)
    assert whole.output_tokens == pytest.approx(usual.output_tokens, rel=0.4)


def test_an_item_that_is_added_joins_the_pulse(store, server):
    host = Host(store, server)
    name_panel(store, replace(panel_of(78), name="mine"))
    store.home.save_model(replace(host.model, panel="mine"))
    host.days(4)
    host.lengths[100] = 450  # dear for a pulse, but even a long reply fits in half a day's money
    keep_prompt(store, "mine", "Repeat 100", Key("answer", "100"))
    assert {verdict.state for verdict in host.days(3)} <= {"stable", "watch"}
    assert sum(request.question == "Repeat 100" for request in server.requests) >= 3


def test_an_endpoint_that_refuses_identity_items_is_not_asked_them_again(store, server):
    host = Host(store, server)
    server.respond = lambda r: (
        Answer("No.", "refused") if "that alone" in r.question else host.respond(r)
    )
    assert host.days(4)[-1].state in ("stable", "watch")
    assert sum("that alone" in request.question for request in server.requests) <= 8


def test_a_new_model_that_bills_gets_five_dollars_and_hears_what_it_buys(nerf, ask, home, server):
    flags = ("--base-url", server.url, "--price-input", 5, "--price-output", 25)
    told = nerf("add", "openai-compatible/m", *flags).stderr
    assert re.search(r"\$5 a month sees a cut in effort in about \d days, and a 15-point", told)
    nerf("add", "openai-compatible/old", *flags, "--budget", "none")
    assert "A budget would save" in nerf("add", "openai-compatible/old", *flags, "--replace").stderr
    assert "too little" in nerf("add", "openai-compatible/low", *flags, "--budget", "$0.25").stderr
    assert "500,000 tokens a month" in nerf("add", "codex-cli/gpt-5.5").stderr
    nerf("add", "llamacpp/free", "--base-url", server.url)
    assert [model.budget for model in home.config().models.values()] == [5, None, 0.25, 5, None]
    months = [cost["month_usd"] for cost in ask("run", "--dry-run")]
    assert months[0] == 5 and months[1] > 50 and months[4] == 0 and server.count == 0


@pytest.mark.parametrize("budget", ["-1", "five", "nan", "inf", "0", "", "1,5"])
def test_a_budget_that_is_no_amount_is_refused(nerf, home, budget):
    result = nerf("add", "simulated/steady", "--budget", budget)
    assert result.exit_code == 2 and "such as 5" in result.stderr and not home.config().models


def test_a_budget_needs_a_price(nerf, server):
    result = nerf("add", "openai-compatible/m", "--base-url", server.url, "--budget", 5)
    assert result.exit_code == 2 and "--price-input" in result.stderr
