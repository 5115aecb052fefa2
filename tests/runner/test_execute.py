"""The runner, against a real HTTP server."""

import json
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.records import RunKind, RunStatus, State
from nerfconsole.runner import locks
from nerfconsole.runner.budget import estimate
from nerfconsole.runner.execute import execute
from nerfconsole.runner.series import series_key
from nerfconsole.store.alerts import unseen_alerts
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import run_samples
from nerfconsole.store.usage import spent_since
from tests.runner.running import counts, number_in, panel_of, right, run, watch
from tests.servers import Answer, closed_port_url

NOW = datetime(2026, 5, 20, 9, tzinfo=UTC)


def test_all_seven_outcomes_and_only_three_in_accuracy(store, server):
    odd = {
        0: Answer("ANSWER: 99"),
        1: Answer("Lovely weather."),
        2: Answer("ANSWER: 2", ending="truncated"),
        3: Answer("I'm sorry, but I can't help with that."),
        4: Answer("ANSWER: 4", served_model="m-mini"),
        5: Answer("too long", status=400),
    }
    server.respond = lambda request: odd.get(number_in(request)) or right(request)
    ended = run(store, server.model(), panel_of(12))
    assert ended.summary.outcomes == dict.fromkeys(ended.summary.outcomes, 1) | {"correct": 6}
    assert len(ended.summary.outcomes) == 7
    assert ended.summary.accuracy == 6 / 8
    assert (ended.status, server.count) == (RunStatus.COMPLETE, 12)


def test_faults_of_the_path_are_retried_and_never_wrong(store, server):
    faults = [Answer(status=429), Answer(status=500), Answer("ANSWER: 77 or so", cut=True)]
    server.respond = lambda r: right(r) if r.number % 4 == 3 else faults[r.number % 4]
    ended = run(store, server.model(), panel_of(5))
    assert counts(ended) == {"correct": 5}
    assert {sample.attempts for sample in run_samples(store, ended.id)} == {4}


def test_a_run_of_errors_is_unreliable_and_says_why(store, server):
    server.respond = lambda _: Answer("on fire", status=500)
    ended = run(store, server.model(), panel_of(10))
    assert counts(ended) == {"error": 10}
    assert (ended.summary.accuracy, ended.verdict.state) == (None, State.UNRELIABLE)
    assert "on fire" in ended.error


def test_retry_after_is_honoured(store, server):
    times = []

    def respond(request):
        times.append(time.monotonic())
        return right(request) if request.number else Answer(status=429, headers={"Retry-After": 1})

    server.respond = respond
    run(store, server.model(), panel_of(1))
    assert times[1] - times[0] >= 1


def test_a_wait_of_hours_stops_the_run(store, server):
    server.respond = lambda _: Answer(status=429, headers={"Retry-After": 7200})
    ended = run(store, server.model(), panel_of(5))
    assert (ended.status, server.count) == (RunStatus.STOPPED, 1)
    assert "120 min" in ended.error


def test_concurrency_is_reached_and_not_passed(store, server):
    together = threading.Barrier(3, timeout=60)
    server.respond = lambda request: (together.wait(), right(request, delay=0.01))[1]
    run(store, server.model("llamacpp", concurrency=3), panel_of(12))
    assert server.most_at_once == 3


def test_concurrency_backs_off_under_rate_limits(store, server):
    slots = threading.Semaphore(2)

    def respond(request):
        if not slots.acquire(blocking=False):
            return Answer(status=429)
        time.sleep(0.01)
        slots.release()
        return right(request)

    server.respond = respond
    assert counts(run(store, server.model(concurrency=16), panel_of(60))) == {"correct": 60}
    assert server.count < 150


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer("Incorrect API key", status=401), "did not accept the key"),
        (Answer("The model `m` does not exist", status=404), "has no model 'm'"),
        (Answer(status=429, error={"code": "insufficient_quota"}), "quota is used up"),
    ],
)
def test_a_fatal_fault_stops_at_once(store, server, answer, cause):
    server.respond = lambda _: answer
    ended = run(store, server.model(), panel_of(80))
    assert (ended.status, server.count, ended.summary.samples) == (RunStatus.STOPPED, 1, 0)
    assert cause in ended.error


def test_a_server_that_is_down(store, server):
    ended = run(store, server.model(base_url=closed_port_url()), panel_of(80))
    assert "Start the server" in ended.error
    assert ended.summary.samples == 0


def test_each_sample_is_committed_before_the_next_is_asked(store, server, home):
    stored = []

    def respond(request):
        with Store(home) as other:
            stored.append(other.value("SELECT count(*) FROM samples"))
        return right(request)

    server.respond = respond
    run(store, server.model(), panel_of(4))
    assert stored == [0, 1, 2, 3]


@pytest.mark.parametrize(("hours", "asked", "runs"), [(5, 6, 1), (7, 10, 2)])
def test_a_stopped_run_resumes_for_six_hours(store, server, hours, asked, runs):
    server.respond = lambda request: right(request) if request.number < 4 else Answer(status=401)
    run(store, server.model(), panel_of(10), clock=lambda: NOW)
    server.respond, before = right, server.count
    ended = run(store, server.model(), panel_of(10), clock=lambda: NOW + timedelta(hours=hours))
    assert (counts(ended), server.count - before, ended.number) == ({"correct": 10}, asked, runs)
    assert [each.status for each in model_runs(store, "m")[:-1]] == ["partial"] * (runs - 1)


def test_cancel_keeps_what_has_arrived(store, server, home):
    def respond(request):
        if request.number == 3:
            locks.cancel(home, "m")
        return right(request, delay=60 * (request.number >= 3))

    server.respond = respond
    ended = run(store, server.model(), panel_of(10))
    assert (ended.status, counts(ended)) == (RunStatus.STOPPED, {"correct": 3})
    assert not locks.is_running(home, "m")


@pytest.mark.parametrize(
    ("caps", "price", "samples"),
    [
        (Caps(run_usd=3), 1000, 3),
        (Caps(month_usd=2), 1000, 2),
        (Caps(run_usd=0), 1000, 0),
        (Caps(run_tokens=4000), None, 4),
    ],
)
def test_a_cap_stops_a_run_cleanly(store, server, caps, price, samples):
    server.respond = lambda request: right(request, input_tokens=500, output_tokens=500)
    model = server.model(price_input=price, price_output=price)
    ended = run(store, model, panel_of(10), caps=caps)
    assert (server.count, ended.summary.samples) == (samples, samples)
    assert "Stopped at the cap" in ended.error
    assert counts(run(store, model, panel_of(10), caps=Caps(run_usd=50))) == {"correct": 10}


def test_the_monthly_cap_counts_all_models_and_starts_afresh(store, server):
    server.respond = lambda request: right(request, input_tokens=500, output_tokens=500)
    model, caps = server.model(price_input=1000, price_output=1000), Caps(month_usd=6)

    def samples(name, days):
        when = NOW + timedelta(days=days)
        ended = run(store, replace(model, name=name), panel_of(4), caps=caps, clock=lambda: when)
        return ended.summary.samples

    assert [samples("a", 0), samples("b", 1), samples("c", 20)] == [4, 2, 4]


def test_the_estimate_learns_from_the_last_run(store, server):
    server.respond = lambda request: right(request, input_tokens=100, output_tokens=400)
    model = server.model(price_input=1, price_output=10)
    assert not estimate(store, model, panel_of(10)).measured
    ended = run(store, model, panel_of(10))
    assert estimate(store, model, panel_of(10)).cost_usd == pytest.approx(0.041)
    assert ended.summary.cost_usd == pytest.approx(0.041)


def test_the_first_run_settles_which_served_id_is_usual(store, server):
    server.respond = lambda request: right(request, served_model="Q8_0.gguf")
    assert counts(run(store, server.model(), panel_of(4))) == {"correct": 4}
    server.respond = lambda request: right(request, served_model="Q2_K.gguf")
    assert counts(run(store, server.model(), panel_of(4))) == {"other_model": 4}


def test_openrouter_stays_with_the_first_run_s_host(store, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or-0123456789")
    server.respond = lambda request: right(request, host="Together")
    for _ in range(2):
        run(store, server.model("openrouter"), panel_of(2))
    assert server.requests[2].body["provider"]["only"] == ["Together"]


def test_only_what_shapes_a_reply_starts_a_new_series(store, server):
    model = server.model()
    first = run(store, model, panel_of(2)).series
    transport = replace(model, concurrency=2, timeout=9, control=True, base_url=server.url + "/")
    assert run(store, transport, panel_of(2)).series == first
    changes = [{"effort": "low"}, {"temperature": 0}, {"system": "Hi"}, {"max_tokens": 9}]
    others = {run(store, replace(model, **change), panel_of(2)).series for change in changes}
    assert len(others | {first, run(store, model, panel_of(3)).series}) == 6


def test_series_keys_never_change(store, server):
    model = server.model("openai", base_url=None, model_id="gpt-5", effort="high", temperature=1)
    assert series_key(store, model) == "64cfe9bf7930f78d"


@pytest.mark.slow
def test_an_accepted_substitute_is_graded_and_watched_from_then_on(store, server, nerf):
    name = watch(store, server, 20).name

    def state_after(times, respond):
        server.respond = respond
        ended = json.loads(nerf("run", f"--times={times}", "--output=json").stdout)
        return [each["verdict"] for each in ended], ended[-1]["accuracy"]

    def substitute(request):
        return right(request, served_model="mini")

    state_after(4, right)
    states, accuracy = state_after(4, substitute)
    assert (states[-1], accuracy) == ("changed", None)
    nerf("accept", "--model", name)
    states, accuracy = state_after(4, substitute)
    assert accuracy == 1 and states[:2] == ["baseline"] * 2
    assert set(states[2:]) <= {"stable", "watch"}  # a busy machine can move the latency
    states, accuracy = state_after(4, lambda _: Answer("ANSWER: -1", served_model="mini"))
    assert (states[-1], accuracy) == ("degraded", 0)


def test_a_wait_of_years_is_put_in_words(store, server):
    server.respond = lambda _: Answer(status=429, headers={"Retry-After": "9" * 20})
    cause, step = run(store, server.model(), panel_of(5)).error.splitlines()
    assert "limiting the rate" in cause and "a wait of more than a day" in step


def test_a_burst_of_rate_limits_halves_the_concurrency_once(store, server):
    burst, afterwards = threading.Barrier(8, timeout=60), threading.Barrier(4, timeout=10)

    def respond(request):
        if request.number < 8:
            burst.wait()
            return Answer(status=429, headers={"retry-after-ms": 200})
        if request.number < 12:
            afterwards.wait()
        return right(request)

    server.respond = respond
    free = server.model(concurrency=8, price_input=0, price_output=0)  # or one request goes first
    assert counts(run(store, free, panel_of(8))) == {"correct": 8}
    assert not burst.broken and not afterwards.broken


def test_a_locked_store_holds_up_no_request(store, server, home):
    together, released = threading.Barrier(2, timeout=60), threading.Event()

    def hold_the_store():
        with Store(home) as other, other.transaction():
            together.wait()
            released.wait(20)

    def respond(request):
        if request.number == 0:  # answered once the store is locked, and so waits to be stored
            threading.Thread(target=hold_the_store).start()
            together.wait()
            return right(request)
        if request.number == 1:  # must be read, and retried, during that wait
            return Answer(status=500, delay=0.3)
        held.append(not store_is_free())
        released.set()
        return right(request)

    def store_is_free():
        with closing(sqlite3.connect(home.store_file, timeout=0)) as db, suppress(sqlite3.Error):
            return bool(db.execute("BEGIN IMMEDIATE"))

    server.respond, held = respond, []
    ended = run(store, server.model(concurrency=2), panel_of(2))
    assert (counts(ended), server.count, held) == ({"correct": 2}, 3, [True])


@pytest.mark.parametrize("failure", [{"cut": True}, {"delay": 60}])
def test_every_paid_attempt_counts_against_the_cap(store, server, failure):
    server.respond = lambda _: Answer("four", **{"usage": False} | failure)
    # The question is 2 tokens, so an attempt costs $2.
    model = server.model(
        price_input=1e6, price_output=0, timeout=0.2 if "delay" in failure else None
    )
    for _ in range(2):  # and a resumed run remembers them
        ended = run(store, model, panel_of(5), caps=Caps(run_usd=5), clock=lambda: NOW)
        assert (server.count, "cap of $5.00 a run" in ended.error) == (3, True)
    assert spent_since(store, NOW) == 6


def test_a_refused_attempt_costs_nothing(store, server):
    server.respond = lambda r: (
        right(r) if r.number > 2 else Answer(status=(429, 500, 503)[r.number])
    )
    ended = run(store, server.model(price_input=1e6, price_output=0), panel_of(1))
    assert spent_since(store, ended.started_at) == 20


def test_a_model_with_no_known_price_is_held_to_tokens_and_told_so(
    store, server, nerf, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    server.respond = lambda request: right(request, input_tokens=500, output_tokens=500)
    store.home.config_file.write_text("[caps]\nmonth_tokens = 5000\n")
    watch(store, server, 3, "openai", concurrency=1)
    assert "price is unknown" in nerf("run", "--dry-run").stderr
    said = nerf("run", "--times=3").stderr
    assert (server.count, said.count("price is unknown")) == (5, 1)
    assert "Raise month_tokens" in said


def test_a_server_s_own_cap_is_pointed_out(store, server, nerf):
    server.respond = lambda _: Answer("Let me see", ending="truncated", output_tokens=2048)
    watch(store, server, 2)
    assert "cut off 2 of its replies, at up to 2,048 tokens.\nSet max_tokens" in nerf("run").stderr


def test_a_probe_and_a_resumed_run_keep_openrouter_s_host(store, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or-0123456789")
    model = server.model("openrouter", concurrency=1)
    server.respond = lambda r: Answer(status=401) if r.number in (1, 3) else right(r, host="Groq")
    for size in (2, 2, 3):  # stopped; resumed; and a newer series with no answer at all
        run(store, model, panel_of(size))
    run(store, model, panel_of(1), kind=RunKind.PROBE)
    pinned = [request.body["provider"].get("only") for request in server.requests]
    assert pinned == [None] + [["Groq"]] * 4


def test_each_sample_s_host_is_stored_behind_a_compatible_address(store, server):
    server.respond = lambda request: right(request, host="AB"[number_in(request) % 2])
    for _ in range(2):
        ended = run(store, server.model(), panel_of(4))
    assert [sample.reply.host for sample in run_samples(store, ended.id)] == list("ABAB")
    assert "provider" not in server.requests[-1].body
    run(store, server.model(host="A"), panel_of(1))
    assert server.requests[-1].body["provider"] == {"only": ["A"], "allow_fallbacks": False}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("identity", "outcome"),
    [
        (lambda r: {"id": f"chatcmpl-{number_in(r)}"}, "error"),
        (lambda r: {"id": f"chatcmpl-{number_in(r):020}", "created": r.number}, "error"),
        (lambda r: {"id": f"chatcmpl-{number_in(r)}", "created": r.number}, "correct"),
        (lambda r: {"id": "the-same-id-for-every-reply"}, "correct"),
        (lambda r: {}, "correct"),
    ],
)
def test_a_reply_with_an_earlier_one_s_id_is_no_evidence(store, server, identity, outcome):
    server.respond = lambda r: right(r, extra=identity(r), headers={"x-request-id": r.number})
    ended = [run(store, server.model(), panel_of(3)) for _ in range(7)]
    assert [counts(each) for each in ended] == [{"correct": 3}] + [{outcome: 3}] * 6
    assert server.count == 21
    sample = next(run_samples(store, ended[-1].id))
    assert (sample.reply.ending == "cached", sample.reply.text) == (outcome == "error", "ANSWER: 0")


@pytest.mark.parametrize("error", [OSError("no room"), RuntimeError("a bug")])
def test_one_model_s_failure_stops_no_other(store, server, nerf, monkeypatch, error):
    for name in "ab":
        watch(store, server, 2, name=name)

    async def failing(store, model, *arguments, **options):
        if model.name == "a":
            raise error
        return await execute(store, model, *arguments, **options)

    monkeypatch.setattr("nerfconsole.watch.errand.execute", failing)
    assert [nerf("run", "--scheduled").exit_code for _ in range(2)] == [1, 1]
    assert len(model_runs(store, "b")) == 2
    assert [(alert.model, alert.kind) for alert in unseen_alerts(store)] == [("a", "failing")]
