"""What every HTTP provider must do, whichever dialect it speaks."""

import json
from contextlib import aclosing

import msgspec
import pytest

from nerfconsole.providers.base import Fault
from nerfconsole.providers.presets import PRESETS
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Ending, FaultKind, ToolCall
from tests.providers.asking import HTTP, KEY, WEATHER, ask, item
from tests.servers import Answer, closed_port_url


@pytest.fixture(params=HTTP)
def model(request, server):
    return server.model(request.param, key_env="TEST_KEY")


async def fault_of(model):
    with pytest.raises(Fault) as raised:
        await ask(model)
    return raised.value


async def test_a_reply_means_the_same_everywhere(server, model):
    text = "42 é日本\u2028🙂"
    for stream in (True, False):
        server.respond = lambda _, stream=stream: Answer(
            text,
            reasoning="six sevens",
            input_tokens=100,
            cached_tokens=60,
            output_tokens=50,
            reasoning_tokens=30,
            served_model="m-2026-01-01",
            headers={"x-request-id": "req_7"},
            stream=stream,
        )
        reply = await ask(model)
        assert (reply.ending, reply.text, reply.reasoning) == (Ending.ANSWER, text, "six sevens")
        assert (reply.input_tokens, reply.cached_tokens) == (100, 60)
        assert (reply.output_tokens, reply.reasoning_tokens) == (50, 30)
        assert (reply.served_model, reply.request_id) == ("m-2026-01-01", "req_7")
        assert reply.latency_ms > 0
    assert server.requests[0].question == "What is 6 times 7?"
    assert KEY not in server.requests[0].path


async def test_endings_are_told_apart(server, model):
    for sent, ending in [
        ("truncated", Ending.TRUNCATED),
        ("refused", Ending.REFUSED),
        ("never_heard_of", Ending.FAILED),
    ]:
        server.respond = lambda _, sent=sent: Answer("4", ending=sent)
        assert (await ask(model)).ending is ending


async def test_absent_counts_are_unknown_and_unfamiliar_fields_are_kept(server, model):
    server.respond = lambda _: Answer("42", usage=False, extra={"service_tier": "flex"})
    reply = await ask(model)
    assert (reply.input_tokens, reply.output_tokens) == (None, None)
    assert json.loads(reply.raw)["service_tier"] == "flex"


async def test_tool_calls_and_logprobs(server, model):
    server.respond = lambda _: Answer("", tool_calls=(("weather", {"city": "Oslo"}),))
    [call] = (await ask(model, item(tools=(WEATHER,)))).tool_calls
    assert ToolCall(call.name, json.loads(call.arguments)) == ToolCall("weather", {"city": "Oslo"})
    assert "weather" in json.dumps(server.requests[0].body)

    served = PRESETS[model.provider].logprobs
    server.respond = lambda _: Answer("A", logprobs={"A": -0.25, "B": -2.0} if served else None)
    reply = await ask(model, item(logprobs=True))
    assert reply.logprobs == ({"A": -0.25, "B": -2.0} if served else None)
    assert ("logprobs" in json.dumps(server.requests[1].body)) == served


async def test_each_fault_has_its_kind(server, model):
    for answer, kind in [
        (Answer("42 and more words", cut=True), FaultKind.PASSING),
        (Answer("42", cut=True, stream=False), FaultKind.PASSING),
        (Answer("overloaded", stream_error=True), FaultKind.PASSING),
        (Answer("oops", status=500), FaultKind.PASSING),
        (Answer(status=502, body=b"<html><title>Bad gateway</title>"), FaultKind.PASSING),
        (Answer("oops", status=500, headers={"x-should-retry": "false"}), FaultKind.ITEM),
        (Answer("slow down", status=429), FaultKind.RATE_LIMIT),
        (Answer("no", status=429, error={"code": "insufficient_quota"}), FaultKind.FATAL),
        (Answer("prompt is too long", status=400), FaultKind.TOO_LONG),
        (Answer("The model `m` does not exist", status=404), FaultKind.FATAL),
        (Answer(status=302, headers={"Location": server.url}, body=b""), FaultKind.FATAL),
        (Answer(body=b"<html>a sign-in page</html>"), FaultKind.UNREACHABLE),
    ]:
        server.respond, before = lambda _, answer=answer: answer, server.count
        assert (await fault_of(model)).kind is kind, answer
        assert server.count == before + 1


async def test_a_wrong_key_is_fatal_and_never_repeated_back(server, model):
    server.key = "another"
    fault = await fault_of(model)
    assert fault.kind is FaultKind.FATAL
    assert "did not accept the key" in str(fault)
    assert "TEST_KEY" in str(fault)
    assert KEY[-10:] not in str(fault)


async def test_a_server_that_is_down(model):
    url = closed_port_url()
    fault = await fault_of(msgspec.structs.replace(model, base_url=url))
    assert fault.kind is FaultKind.UNREACHABLE
    assert url in str(fault)


async def test_a_trickle_does_not_extend_the_deadline(server, model):
    server.respond = lambda _: Answer("word " * 2000, pace=0.01)
    fault = await fault_of(msgspec.structs.replace(model, timeout=0.05))
    assert fault.kind is FaultKind.PASSING
    assert "within 0.05 s" in str(fault)


async def test_models_are_listed(server, model, home):
    server.models = ["b", "a"]
    async with aclosing(open_provider(model, home)) as provider:
        assert await provider.list_models() == ["a", "b"]
