"""What real servers, gateways and keyrings were seen to do."""

import json
import threading

import keyring
import pytest
from msgspec.structs import replace

from nerfconsole.providers import keys
from nerfconsole.providers.base import Fault
from nerfconsole.providers.dialects import vendors
from nerfconsole.providers.presets import PRESETS
from nerfconsole.providers.prices import cost
from nerfconsole.records import Ending, FaultKind, Message, Model
from nerfconsole.store.series import get_series, set_adaptations
from nerfconsole.store.upgrades import old_form
from tests.providers.asking import WEATHER, ask, item
from tests.runner.running import counts, panel_of, right, run
from tests.servers import Answer, closed_port_url
from tests.servers.server import encoded_event


@pytest.fixture
def model(server):
    return lambda *provider, **settings: server.model(*provider, key_env="TEST_KEY", **settings)


def streaming(*deltas):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    events += [{"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}, "[DONE]"]
    return lambda _: Answer(body=b"".join(map(encoded_event, events)))


@pytest.mark.parametrize("marks", [{"id": "same", "index": 0}, {"index": 0}, {"id": "same"}])
@pytest.mark.parametrize("repeats_name", [True, False])
async def test_parallel_calls_that_look_alike_stay_apart(server, model, marks, repeats_name):
    named = {"name": "weather"}
    again = named if repeats_name and "index" in marks else {}
    functions = [
        function
        for city in ("Oslo", "Lima")
        for function in (
            named | {"arguments": ""},
            again | {"arguments": '{"at":'},
            again | {"arguments": json.dumps({"city": city}) + "}"},
        )
    ]
    server.respond = streaming(*({"tool_calls": [marks | {"function": f}]} for f in functions))
    calls = (await ask(model(), item(tools=(WEATHER,)))).as_message().tool_calls
    assert [(c.name, json.loads(c.arguments)["at"]["city"]) for c in calls] == [
        ("weather", "Oslo"),
        ("weather", "Lima"),
    ]
    assert calls[0].id != calls[1].id


async def test_litellm_s_thinking_blocks_go_back(server, model):
    pieces = [{"thinking": "Hm,"}, {"thinking": " well."}, {"thinking": "", "signature": "S"}]
    call = {"index": 0, "id": "c", "function": {"name": "weather", "arguments": "{}"}}
    server.respond = streaming(
        *({"thinking_blocks": [{"type": "thinking", "index": 0} | piece]} for piece in pieces),
        {"tool_calls": [call]},
    )
    said = (await ask(model(), item(tools=(WEATHER,)))).as_message()
    await ask(model(), item(messages=(Message("user", "?"), said), tools=(WEATHER,)))
    assert server.requests[1].body["messages"][1]["thinking_blocks"] == [
        {"type": "thinking", "thinking": "Hm, well.", "signature": "S"}
    ]


async def test_litellm_s_alias_is_resolved_and_its_cache_is_passed_by(server, model):
    def respond(request):
        hit = {} if request.body.get("cache") == {"no-cache": True} else {"x-litellm-cache-key": 1}
        return Answer(headers={"x-litellm-model-name": "openai/small"} | hit)

    server.respond = respond
    reply = await ask(model())
    assert (reply.ending, reply.served_model) == (Ending.ANSWER, "small")
    assert (await ask(model(), form=old_form({}, {}))).served_model == "m"


async def test_a_spent_quota_behind_litellm_stops_the_run(server, model):
    upstream = {"code": "429", "provider_specific_fields": {"code": "insufficient_quota"}}
    server.respond = lambda _: Answer("litellm.RateLimitError", status=429, error=upstream)
    with pytest.raises(Fault) as raised:
        await ask(model())
    assert raised.value.kind is FaultKind.FATAL


async def test_a_prompt_that_fills_ollama_s_context_was_cut(server, model):
    server.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 512}]}
    server.respond = lambda _: Answer(input_tokens=511)
    assert (await ask(model("ollama"))).text == "ok"
    server.respond = lambda _: Answer(input_tokens=512)
    with pytest.raises(Fault, match=r"too long.* Ollama cut it to its context of 512") as raised:
        await ask(model("ollama"))
    assert raised.value.kind is FaultKind.TOO_LONG


@pytest.mark.parametrize("owner", ["llamacpp", "another program"])
async def test_llama_cpp_is_found_on_its_other_port(server, monkeypatch, owner):
    monkeypatch.setitem(
        PRESETS, "llamacpp", replace(PRESETS["llamacpp"], base_url=closed_port_url())
    )
    monkeypatch.setattr(vendors, "_OTHER_LLAMA_URL", server.url)
    server.key, server.pages["/v1/models"] = None, {"data": [{"id": "m", "owned_by": owner}]}
    asking = ask(server.model("llamacpp", base_url=None, key_env="TEST_KEY"))
    if owner == "llamacpp":
        assert (await asking).text == "ok"
    else:
        with pytest.raises(Fault, match="Cannot connect"):
            await asking
        assert [request.key for request in server.lookups] == [None]


def test_anthropic_s_effort_switches_thinking_on_in_a_new_series_alone(store, server, model):
    server.respond, watched = right, model("anthropic", effort="high")
    first = run(store, watched, panel_of(1))
    set_adaptations(store, first.series, old_form(get_series(store, first.series).settings, {}))
    assert run(store, watched, panel_of(1)).series == first.series
    assert [r.body.get("thinking") for r in server.requests] == [{"type": "adaptive"}, None]


def test_a_model_with_an_effort_and_no_adaptive_thinking(store, server, model):
    refusal = Answer("adaptive thinking is not supported on this model", status=400)
    server.respond = lambda request: refusal if "thinking" in request.body else right(request)
    assert counts(run(store, model("anthropic", effort="high"), panel_of(2))) == {"correct": 2}
    assert server.requests[-1].body["output_config"] == {"effort": "high"}


async def test_cache_writes_are_priced(server, model):
    counted = {"input_tokens": 10_000, "cached_tokens": 4000, "output_tokens": 100}
    server.respond = lambda _: Answer(cache_writes=(2000, 3000), **counted)
    opus = model("anthropic", model_id="claude-opus-4-7")
    millionths = 1000 * 5 + 4000 * 0.5 + 2000 * 6.25 + 3000 * 10 + 100 * 25
    assert cost(opus, await ask(opus)) == pytest.approx(millionths / 1e6)


def test_a_locked_keyring_has_a_deadline_and_is_named(monkeypatch):
    unlocked = threading.Event()
    monkeypatch.setattr(keyring.get_keyring(), "get_password", lambda *_: unlocked.wait() and None)
    monkeypatch.setattr(keys, "KEYRING_SECONDS", dict.fromkeys(keys.KEYRING_SECONDS, 0.05))
    monkeypatch.setattr(keys, "_unanswered", [])
    try:
        with pytest.raises(Fault, match="the keyring is locked"):
            keys.required_key(Model(name="m", provider="openai", model_id="m"))
    finally:
        unlocked.set()
