"""Conversations with tools, against a real HTTP server in each dialect."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from nerfconsole.config import Caps
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import load_panel
from nerfconsole.probes.registry import make_item, make_items
from nerfconsole.records import Outcome, RunStatus, State
from nerfconsole.runner.budget import estimate
from nerfconsole.store.panels import name_panel
from nerfconsole.store.samples import open_turns, run_samples
from nerfconsole.store.series import current_verdict
from nerfconsole.store.usage import spent_since
from tests.probes.agents import next_call
from tests.runner.running import counts, run, start, wait_for
from tests.servers import Answer

CHAIN = freeze("chain", [make_item("chain", 7, 3, 0)])  # three records, a payment, a last word
PROVIDERS = {
    "chat": "openai-compatible",
    "responses": "openai-responses",
    "anthropic": "anthropic",
    "gemini": "gemini",
}


def agent(request, **answer):
    call = next_call(request.user_text, request.results)
    return Answer("" if call else "Done.", tool_calls=(call,) if call else (), **answer)


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", "test-key-0123456789")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", PROVIDERS)
def test_each_dialect_gets_its_results_and_its_signed_reasoning_back(
    store, server, dialect, stream
):
    def respond(request):
        signature = f"signed-{len(request.results)}"
        return agent(request, reasoning="Let me see.", signature=signature, stream=stream)

    server.respond = respond
    ended = run(store, server.model(PROVIDERS[dialect]), CHAIN)
    assert (counts(ended), server.count) == ({"correct": 1}, 5)
    last = server.requests[-1]
    assert last.dialect == dialect
    assert [json.dumps(last.body).count(f"signed-{n}") for n in range(4)] == [1, 1, 1, 1]
    assert last.answered_calls == last.calls and len(last.calls) == 4


def test_every_turn_is_stored_and_priced_once(store, server):
    server.respond = lambda request: agent(request, input_tokens=1000, output_tokens=100)
    model = server.model(price_input=2.0, price_output=10.0)
    (sample,) = run_samples(store, run(store, model, CHAIN).id)
    reply = sample.reply
    assert [call.name for turn in reply.turns for call in turn.reply.tool_calls] == [
        *["get_record"] * 3,
        "pay",
    ]
    assert reply.turns[3].results[0].startswith("Paid ")
    assert (reply.input_tokens, reply.output_tokens) == (5000, 500)
    assert [turn.reply.cost_usd for turn in reply.turns] == pytest.approx([0.003] * 5)
    assert spent_since(store, datetime.now(UTC) - timedelta(days=1)) == pytest.approx(0.015)
    assert estimate(store, model, CHAIN).requests == 5


def test_a_cap_stops_between_turns_and_the_next_run_asks_only_for_the_rest(store, server):
    server.respond = lambda request: agent(request, input_tokens=1000, output_tokens=100)
    model = server.model(price_input=2.0, price_output=10.0, max_tokens=100)
    stopped = run(store, model, CHAIN, caps=Caps(run_usd=0.007))
    assert (stopped.status, stopped.summary.samples) == (RunStatus.STOPPED, 0)
    assert 0 < server.count < 5
    ended = run(store, model, CHAIN)
    assert (ended.id, counts(ended), server.count) == (stopped.id, {"correct": 1}, 5)
    assert spent_since(store, datetime.now(UTC) - timedelta(days=1)) == pytest.approx(0.015)
    assert not open_turns(store, ended.id)


@pytest.mark.slow
def test_a_killed_run_loses_no_turn_and_still_sends_its_signatures(store, server):
    def respond(request):
        signature = f"signed-{len(request.results)}"
        return agent(
            request, reasoning="So.", signature=signature, delay=60 * (request.number == 2)
        )

    server.respond = respond
    name_panel(store, CHAIN)
    store.home.save_model(model := server.model("anthropic", panel="chain"))
    process = start("run", home=store.home)
    wait_for(lambda: server.count == 3)
    process.kill()
    process.communicate()
    assert counts(run(store, model, CHAIN)) == {"correct": 1}
    assert [len(request.results) for request in server.requests] == [0, 1, 2, 2, 3, 4]
    assert "signed-0" in json.dumps(server.requests[3].body)


@pytest.mark.parametrize("turn", range(5))
@pytest.mark.parametrize(
    "fault", [Answer(status=500), Answer("Done", cut=True)], ids=["500", "cut"]
)
def test_a_fault_of_the_path_in_any_turn_is_never_the_models(store, server, turn, fault):
    server.respond = lambda request: fault if request.number == turn else agent(request)
    assert counts(run(store, server.model(), CHAIN)) == {"correct": 1}
    server.respond = lambda request: fault if len(request.results) == turn else agent(request)
    ended = run(store, server.model(), CHAIN)
    assert counts(ended) == {"error": 1}
    assert len(next(run_samples(store, ended.id)).reply.turns) == turn


def test_another_model_in_a_middle_turn_is_not_graded(store, server):
    server.respond = agent
    run(store, server.model(), CHAIN)
    server.respond = lambda r: agent(r, served_model="m-mini" if len(r.results) == 2 else None)
    assert counts(run(store, server.model(), CHAIN)) == {"other_model": 1}


def _small_context(request, cuts=False):
    tokens = len(request.user_text) // 4
    if tokens > 3000 and not cuts:
        return Answer("the request exceeds the available context size", status=400)
    return agent(request, input_tokens=min(tokens, 3000))


@pytest.mark.parametrize("cuts", [False, True], ids=["refuses", "cuts silently"])
def test_items_too_long_for_a_model_are_left_out_and_named(store, server, cuts):
    long = make_item("dossier", 7, 8, 0)
    panel = freeze("mixed", [long, *make_items("dossier", 7, 1, 3)])
    server.respond = lambda request: _small_context(request, cuts)
    first = run(store, server.model(), panel)
    second = run(store, server.model(), panel)
    assert (counts(first), counts(second), server.count) == ({"correct": 3}, {"correct": 3}, 7)
    assert (
        f"1 item left out as too long for this model: {long.id}."
        in current_verdict(store, second.series).sentence
    )


def test_an_item_that_stops_fitting_is_not_quietly_dropped(store, server):
    long = make_item("dossier", 7, 4, 0)
    panel = freeze("mixed", [long, *make_items("dossier", 7, 1, 9)])
    server.respond = agent
    for _ in range(3):
        run(store, server.model(), panel)
    server.respond = _small_context
    ended = run(store, server.model(), panel)
    assert counts(ended) == {"correct": 9, "error": 1}
    sentence = current_verdict(store, ended.series).sentence
    assert f"In the latest usable run, the host refused 1 item as too long: {long.id}." in sentence


def test_a_long_prompt_is_stored_once(store, server):
    panel = freeze("long", make_items("dossier", 7, 8, 1))
    server.respond = lambda request: agent(request, input_tokens=32_000)

    def size_after_a_run():
        assert counts(run(store, server.model(), panel)) == {"correct": 1}
        return store.value("PRAGMA page_count") * store.value("PRAGMA page_size")

    first, *_, last = (size_after_a_run() for _ in range(5))
    assert last - first < panel.items[0].characters / 2


@pytest.mark.slow
def test_a_host_that_breaks_a_fifth_of_tool_calls_is_called_within_three_runs(store, server):
    items = [item for item in load_panel(store, "agent").items if item.level <= 4]
    panel, draws = freeze("easy", items), random.Random(1)

    def breaking(request):
        # The agent tries again after the error, so accuracy alone would hide the fault.
        results = [result for result in request.results if "is missing" not in result]
        call = next_call(request.user_text, results)
        if call and draws.random() < 0.2:
            call = (call[0], {})
        return Answer("" if call else "Done.", tool_calls=(call,) if call else ())

    model, verdicts = server.model(concurrency=1), []
    for respond in [agent] * 3 + [breaking] * 3:
        server.respond = respond
        ended = run(store, model, panel)
        verdicts.append(ended.verdict)
    assert verdicts[2].state is State.STABLE
    assert verdicts[-1].state is State.CHANGED
    assert "invalid tool call" in verdicts[-1].reasons[0]
    assert ended.summary.outcomes[Outcome.CORRECT] >= len(items) - 1
