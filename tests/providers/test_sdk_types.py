"""The vendors' own SDKs check both what we send and what the test server answers."""

from functools import cache

import pytest
from anthropic import types as anthropic
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as genai
from openai.types import chat, responses
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import BaseModel, ConfigDict, TypeAdapter

from tests.providers.asking import DIALECTS
from tests.providers.test_requests import GOLDEN
from tests.servers import Answer, Request, dialects


class GeminiRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    contents: list[genai.Content]
    systemInstruction: genai.Content | None = None  # noqa: N815
    generationConfig: genai.GenerationConfig | None = None  # noqa: N815
    tools: list[genai.Tool] | None = None
    toolConfig: genai.ToolConfig | None = None  # noqa: N815


# The request, the whole reply, and one event of a stream.
TYPES = {
    "openai": (CompletionCreateParamsStreaming, chat.ChatCompletion, chat.ChatCompletionChunk),
    "openai-responses": (
        ResponseCreateParamsStreaming,
        responses.Response,
        responses.ResponseStreamEvent,
    ),
    "anthropic": (MessageCreateParamsStreaming, anthropic.Message, anthropic.RawMessageStreamEvent),
    "gemini": (GeminiRequest, genai.GenerateContentResponse, genai.GenerateContentResponse),
}
adapter = cache(TypeAdapter)


def understood(value):
    """The SDKs check a list only as it is read, and drop the keys that they do not know."""
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_unset=True, mode="json")
    if isinstance(value, dict):
        return {name: understood(each) for name, each in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    return [understood(each) for each in value]


@pytest.mark.parametrize("provider", DIALECTS)
def test_our_requests(provider):
    checker = adapter(TYPES[provider][0])
    for request in GOLDEN[provider]:
        body = request["body"]
        assert understood(checker.validate_python(body)) == body
    with pytest.raises(ValueError, match="validation error"):
        checker.validate_python({"messages": 1})


@pytest.mark.slow
@pytest.mark.parametrize("provider", DIALECTS)
@pytest.mark.parametrize("ending", ["answer", "truncated", "refused"])
def test_the_test_server_s_replies(provider, ending):
    sent = GOLDEN[provider][0]
    answer = Answer(
        "It is 42.",
        ending=ending,
        reasoning="Six sevens.",
        tool_calls=(("weather", {"city": "Oslo"}),),
        logprobs={"It": -0.1},
    )
    whole, events = dialects.reply(Request(0, "POST", sent["path"], {}, sent["body"]), answer)
    _, reply_type, event_type = TYPES[provider]
    assert "42." in str(adapter(reply_type).validate_python(whole))
    checked = [adapter(event_type).validate_python(each) for each in events if each != "[DONE]"]
    assert "42." in str(checked)
