"""Every way that a body can end, in every dialect: only a finished reply is graded."""

import json

import pytest

from nerfconsole.graders.grading import grade
from nerfconsole.providers.base import Fault
from nerfconsole.records import Ending, FaultKind, Outcome
from tests.providers.asking import DIALECTS, WEATHER, ask, item
from tests.servers import Answer, dialects
from tests.servers.server import encoded_event

DONE = b"data: [DONE]\n\n"
ERRORS = {
    "an error object": b'data: {"object":"error","message":"engine died","code":500}\n\n',
    "an error field": b'data: {"error":{"message":"engine died"}}\n\n',
    "a typed error": b'data: {"type":"error","message":"engine died"}\n\n',
    "an error event": b'event: error\ndata: {"message":"engine died"}\n\n',
    "an error event in words": b"event:error\ndata: engine died\n\n",
    "an error line": b'error: {"message":"engine died","code":500}\n\n',
    "bare JSON": b'{\n "error": {"message": "engine died"}\n}\n',
}


@pytest.fixture(params=DIALECTS)
def model(request, server):
    return server.model(request.param, key_env="TEST_KEY")


def stream(server, edit, text="It is 4 or 42", **answer):
    """Sends a proper reply's events, after `edit` has had its way with them."""

    def respond(request):
        events = dialects.reply(request, Answer(text, **answer))[1]
        return Answer(body=b"".join(edit([encoded_event(event) for event in events])))

    server.respond = respond


async def fault_of(model):
    with pytest.raises(Fault) as raised:
        await ask(model)
    return raised.value


@pytest.mark.parametrize("tail", [b"", DONE])
@pytest.mark.parametrize("error", ERRORS)
async def test_an_error_after_some_text_is_retried_and_billed(server, model, error, tail):
    stream(server, lambda events: [*events[:4], ERRORS[error], tail])
    fault = await fault_of(model)
    assert (fault.kind, fault.partial.text[:5]) == (FaultKind.PASSING, "It is")
    assert "engine died" in str(fault)


@pytest.mark.parametrize("tail", [b"", DONE, b'data: {"type":"message_stop"}\n\n'])
async def test_text_with_no_stop_reason_and_no_usage_is_cut(server, model, tail):
    stream(server, lambda events: [*events[:4], tail])
    fault = await fault_of(model)
    assert (fault.kind, "cut off" in str(fault)) == (FaultKind.PASSING, True)


@pytest.mark.parametrize("streamed", [True, False])
async def test_an_empty_reply_that_used_no_tokens_is_retried(server, model, streamed):
    server.respond = lambda _: Answer("", input_tokens=0, output_tokens=0, stream=streamed)
    assert (await fault_of(model)).kind is FaultKind.PASSING
    server.respond = lambda _: Answer("", input_tokens=9, output_tokens=1, stream=streamed)
    assert grade(item(), await ask(model)).outcome is Outcome.UNPARSED


async def test_counts_of_zero_beside_text_are_unknown(server, model):
    server.respond = lambda _: Answer("42", input_tokens=0, output_tokens=0)
    reply = await ask(model)
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("42", None, None)


async def test_a_stop_reason_and_a_clean_end_need_no_marker(server, model):
    stream(server, lambda events: [e for e in events if e != DONE and b"message_stop" not in e])
    reply = await ask(model)
    assert (reply.ending, reply.text, reply.output_tokens) == (Ending.ANSWER, "It is 4 or 42", 5)


@pytest.mark.parametrize("streamed", [True, False])
async def test_a_chat_server_that_never_gives_a_stop_reason(server, streamed):
    server.respond = lambda _: Answer("42", ending=None, usage=streamed, stream=streamed)
    assert (await ask(server.model(key_env="TEST_KEY"))).ending is Ending.ANSWER


async def test_an_error_that_follows_the_cap_is_a_truncation_with_its_usage(server):
    error = {
        "error": {"code": 400, "message": "Token limit reached"},
        "choices": [{"delta": {"content": ""}, "finish_reason": None}],
        "usage": {"prompt_tokens": 43, "completion_tokens": 10, "cost": 0.01},
    }
    stream(server, lambda events: [*events[:-2], encoded_event(error), DONE], ending="truncated")
    reply = await ask(server.model("openrouter", key_env="TEST_KEY"))
    assert (reply.ending, reply.output_tokens, reply.cost_usd) == (Ending.TRUNCATED, 10, 0.01)


BAD_CALL = {"code": "tool_use_failed", "failed_generation": "<function=weather{city}"}


@pytest.mark.parametrize(
    ("provider", "answer"),
    [
        ("groq", Answer("Failed to call a function", status=400, error=BAD_CALL)),
        ("groq", Answer("Failed", status=400, error=BAD_CALL, stream_error=True)),
        ("gemini", Answer("", ending="MALFORMED_FUNCTION_CALL")),
    ],
)
async def test_a_call_that_the_server_rejects_is_the_model_s_mistake(server, provider, answer):
    server.respond = lambda _: answer
    target = json.dumps({"name": "weather", "arguments": {"city": "Oslo"}})
    asked = item(grader="tool", target=target, tools=(WEATHER,))
    reply = await ask(server.model(provider, key_env="TEST_KEY"), asked)
    assert grade(asked, reply).outcome is Outcome.WRONG


async def test_a_proxy_s_page_is_not_a_wrong_key(server, model):
    server.respond = lambda _: Answer(status=403, body=b"<html><title>Access denied</title>")
    fault = await fault_of(model)
    assert fault.kind is FaultKind.FATAL
    assert "Something between here and" in str(fault) and "Access denied" in str(fault)
    assert "key" not in str(fault)


@pytest.mark.parametrize(
    ("header", "value", "cached"),
    [
        ("cf-aig-cache-status", "HIT", True),
        ("x-portkey-cache-status", "SEMANTIC HIT", True),
        ("x-cache", "TCP_HIT", True),
        ("x-litellm-cache-key", "6b86d8cb", True),
        ("x-cache-hit", "true", True),
        ("x-cache-hit", "false", False),
        ("helicone-cache", "MISS", False),
        ("cf-cache-status", "DYNAMIC", False),
        ("x-prompt-cache", "hit", False),
    ],
)
async def test_a_cache_s_header(server, model, header, value, cached):
    server.respond = lambda _: Answer("42", headers={header: value})
    reply = await ask(model)
    assert (reply.ending is Ending.CACHED, reply.text) == (cached, "42")


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"num_cached_tokens": 30}, (30, 12, None)),
        ({"cached_tokens": 30}, (30, 12, None)),
        ({"total_tokens": 109}, (None, 74, 62)),
        ({"total_tokens": 77, "cached_tokens": 30}, (30, 12, None)),
    ],
)
async def test_counts_in_other_vendors_words(server, usage, counts):
    sent = {"usage": {"prompt_tokens": 35, "completion_tokens": 12} | usage}
    server.respond = lambda _: Answer("42", usage=False, extra=sent)
    reply = await ask(server.model(key_env="TEST_KEY"))
    assert (reply.cached_tokens, reply.output_tokens, reply.reasoning_tokens) == counts
