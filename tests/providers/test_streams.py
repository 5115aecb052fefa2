"""The parsers, wherever a stream is split, cut or garbled."""

import json
import re
from contextlib import suppress
from http.client import HTTPResponse
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nerfconsole.providers import reply_builder
from nerfconsole.providers.base import Fault
from nerfconsole.providers.complaints import Complaint
from nerfconsole.providers.dialects.anthropic import MessagesReader
from nerfconsole.providers.dialects.chat import ChatReader
from nerfconsole.providers.dialects.gemini import GeminiReader
from nerfconsole.providers.dialects.responses import ResponsesReader
from nerfconsole.providers.http.reader import NotAReplyError
from nerfconsole.records import Ending, FaultKind, Model
from tests.providers.asking import ask, request
from tests.servers import Answer, Request, dialects
from tests.servers.server import encoded_event

READERS = {
    "/chat/completions": ChatReader,
    "/responses": ResponsesReader,
    "/messages": MessagesReader,
    "/models/m:streamGenerateContent": GeminiReader,
}
MODEL = Model(name="m", provider="openai", model_id="m")
TEXT = "é 日本\u2028\x85 🙂\r\ndata: [DONE]"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def events_of(route, text=TEXT):
    answer = Answer(text, reasoning="hm", tool_calls=(("f", {"a": 1}),), logprobs={"é": -1.0})
    return dialects.reply(Request(0, "POST", route, {}, {"model": "m"}), answer)[1]


def read(route, *chunks):
    reader = READERS[route](request(MODEL))
    for chunk in chunks:
        reader.feed(chunk)
    return reader.finish().build(0)


@pytest.mark.slow
@pytest.mark.parametrize("route", READERS)
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_every_chunk_boundary_gives_the_same_reply(route, newline):
    stream = (b": ping\n\n" + b"".join(map(encoded_event, events_of(route)))).replace(
        b"\n", newline
    )
    whole = read(route, stream)
    assert whole.text == TEXT
    assert all(read(route, stream[:at], stream[at:]) == whole for at in range(len(stream)))
    assert read(route, *(bytes([byte]) for byte in stream)) == whole


@pytest.mark.parametrize("route", READERS)
def test_a_stream_cut_anywhere_before_its_stop_reason_is_never_an_answer(route):
    stream = b"".join(map(encoded_event, events_of(route))).rstrip()
    reason = re.search(rb'_reason":"tool|"STOP"|"completed","output', stream).end()
    for at in range(reason):
        with pytest.raises((Fault, NotAReplyError)):
            read(route, stream[:at])


@given(st.sampled_from(list(READERS)), st.text(), st.lists(st.integers(0, 3000), max_size=8))
def test_any_text_arrives_whole(route, text, cuts):
    stream = b"".join(map(encoded_event, events_of(route, text)))
    edges = [0, *sorted(cuts), len(stream) + 3000]
    assert read(route, *map(stream.__getitem__, map(slice, edges, edges[1:]))).text == text


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@pytest.mark.slow
@pytest.mark.parametrize("route", READERS)
@given(data=st.data())
def test_a_value_of_any_type_in_any_field_raises_nothing_unexpected(route, data):
    events = json.loads(json.dumps(events_of(route, "a b")))
    places = list(_places(events))
    for _ in range(4):
        parent, key = data.draw(st.sampled_from(places))
        parent[key] = data.draw(JSON)
    with suppress(Fault, Complaint, NotAReplyError):
        reply = read(route, b"".join(f"data: {json.dumps(e)}\n\n".encode() for e in events))
        assert isinstance(json.loads(reply.raw), dict)


@pytest.mark.parametrize(
    ("sent", "text", "ending"),
    [
        ("<think>7?</think>\n42", "42", Ending.ANSWER),
        ("7?</think>42", "42", Ending.ANSWER),
        ("<think>it is 7", "", Ending.TRUNCATED),
    ],
)
async def test_thinking_in_the_text_is_set_aside(server, sent, text, ending):
    server.respond = lambda _: sent
    reply = await ask(server.model(key_env="TEST_KEY"))
    assert (reply.text, reply.ending) == (text, ending)
    assert "7" in reply.reasoning


async def test_a_reply_past_the_size_limit_is_its_item_s_error(server):
    server.respond = lambda _: Answer(body=b"data: " + b"x" * (reply_builder.MAX_BODY_BYTES + 1))
    with pytest.raises(Fault, match="size limit") as raised:
        await ask(server.model(key_env="TEST_KEY"))
    assert raised.value.kind is FaultKind.ITEM


def captured(name):
    wire = (Path(__file__).with_name("captures") / f"{name}.http").read_bytes()
    response = HTTPResponse(SimpleNamespace(makefile=lambda _: BytesIO(wire)))
    response.begin()
    return Answer(status=response.status, body=response.read())


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("chat-plain", "llamacpp"),
        ("chat-stream-usage", "llamacpp"),
        ("messages-plain", "anthropic"),
        ("messages-stream", "anthropic"),
        ("responses-plain", "openai-responses"),
        ("responses-stream", "openai-responses"),
    ],
)
async def test_what_llama_cpp_really_sent(server, name, provider):
    server.respond = lambda _: captured(name)
    reply = await ask(server.model(provider, key_env="TEST_KEY"))
    assert (reply.ending, reply.served_model) == (Ending.ANSWER, "smollm2-135m")
    assert reply.text == "The capital of France is Paris."
    assert (reply.input_tokens, reply.output_tokens) == (42, 8)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("error-400-context-overflow", FaultKind.TOO_LONG),
        ("error-401-wrong-key", FaultKind.FATAL),
        ("error-503-loading", FaultKind.PASSING),
    ],
)
async def test_llama_cpp_s_real_errors(server, name, kind):
    server.respond = lambda _: captured(name)
    with pytest.raises(Fault) as raised:
        await ask(server.model("llamacpp", key_env="TEST_KEY"))
    assert raised.value.kind is kind


def test_a_truncated_response_that_says_completed_is_betrayed_by_its_count():
    body = captured("responses-truncated-says-completed").body
    reader = ResponsesReader(
        request(replace(MODEL, max_tokens=json.loads(body)["usage"]["output_tokens"]))
    )
    reader.feed(body)
    assert reader.finish().ending is Ending.TRUNCATED
