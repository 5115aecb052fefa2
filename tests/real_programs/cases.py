"""What each CLI is served, and what nerfconsole must make of what the CLI then prints."""

from dataclasses import dataclass, field

import pytest

from nerfconsole.providers.base import Fault
from nerfconsole.records import Ending, FaultKind, Model
from tests.providers.asking import ask
from tests.servers import Answer

MODELS = {"claude": "claude-opus-4-7", "codex": "gpt-6-sol", "gemini": "gemini-3.1-pro-preview"}


@dataclass
class Case:
    answers: list  # in turn; the last is repeated
    expected: object  # an Ending or a FaultKind
    says: str = ""  # the reply's text, or a part of the fault's message
    settings: dict = field(default_factory=dict)
    served: str | None = None


def model(program, **settings):
    fields = {"name": "m", "provider": f"{program}-cli", "model_id": MODELS[program]}
    return Model(**fields | {"timeout": 90} | settings)


async def verify(name):
    case = CASES[name]
    asking = ask(model(name.partition("-")[0], **case.settings))
    if isinstance(case.expected, FaultKind):
        with pytest.raises(Fault, match=case.says or None) as raised:
            await asking
        assert raised.value.kind is case.expected
        return
    reply = await asking
    assert reply.ending is case.expected
    assert not case.says or reply.text == case.says
    assert not case.served or reply.served_model == case.served
    if case.answers == [PLAIN]:
        assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (100, 60, 50)


def _refusal(status, text, **error):
    return [Answer(text, status=status, error=error)]


def _gemini_quota(period, *details):
    kind = "type.googleapis.com/google.rpc."
    failure = {"@type": f"{kind}QuotaFailure", "violations": [{"quotaId": f"RequestsPer{period}"}]}
    wait = [{"@type": f"{kind}RetryInfo", "retryDelay": delay} for delay in details]
    said = "You exceeded your current quota. Quota exceeded for metric: requests, limit: 5"
    return _refusal(429, said, details=[failure, *wait])


PLAIN = Answer("42", input_tokens=100, cached_tokens=60, output_tokens=50)
_CAPPED, _BLOCKED = Answer("4", ending="truncated"), Answer("No", ending="refused")
_UNFINISHED = Answer(body=b'data: {"candidates":[{"content":{"parts":[{"text":"4"}]}}]}\n\n')
_CONFIGURED = {"hermetic": False}
_SPENT = {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
}
_FLAGGED = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
_HAIKU, _SONNET = "claude-haiku-4-5", "claude-sonnet-4-6"

# fmt: off
CASES = {
    "claude-plain": Case([PLAIN], Ending.ANSWER, "42", {"effort": "high"}, MODELS["claude"]),
    "claude-substitute": Case([Answer(served_model=_HAIKU)], Ending.OTHER_MODEL, served=_HAIKU),
    "claude-opusplan": Case([PLAIN], Ending.ANSWER, "42", {"model_id": "opusplan"}),
    "claude-cap": Case([_CAPPED, Answer("2")], Ending.TRUNCATED, "4"),
    "claude-cap-configured": Case([_CAPPED, Answer("2")], Ending.ANSWER, "42", _CONFIGURED),
    "claude-cap-for-ever": Case([_CAPPED], Ending.TRUNCATED, "4", _CONFIGURED),
    "claude-refusal": Case([_BLOCKED], Ending.REFUSED),
    "claude-busy": Case(_refusal(429, "Slow down."), FaultKind.RATE_LIMIT),
    "claude-spent": Case([Answer(status=429, headers=_SPENT)], FaultKind.FATAL, "quota"),
    "claude-no-effort": Case(
        [PLAIN], FaultKind.FATAL, "with no effort", {"model_id": _HAIKU, "effort": "high"}),
    "claude-lower-effort": Case(
        [PLAIN], FaultKind.FATAL, "with high effort", {"model_id": _SONNET, "effort": "xhigh"}),
    "codex-plain": Case([PLAIN], Ending.ANSWER, "42"),
    "codex-substitute": Case(
        [Answer(headers={"openai-model": "gpt-5.5"})], Ending.OTHER_MODEL, served="gpt-5.5"),
    "codex-cap": Case([_CAPPED], Ending.TRUNCATED),
    "codex-refusal": Case([_BLOCKED], Ending.REFUSED),
    "codex-flagged": Case(_refusal(400, _FLAGGED), FaultKind.ITEM, "flagged"),
    "codex-unknown-model": Case(
        _refusal(400, "The requested model 'x' does not exist.", code="model_not_found"),
        FaultKind.FATAL, "has no model"),
    "codex-refused-effort": Case(
        _refusal(400, "Unsupported value: 'low'.", code="unsupported_value",
                 param="reasoning.effort"),
        FaultKind.FATAL, "rejected the setting effort", {"effort": "low"}),
    "codex-busy": Case(_refusal(429, "Slow down."), FaultKind.RATE_LIMIT),
    "codex-spent": Case(_refusal(429, "", type="usage_limit_reached"), FaultKind.FATAL, "quota"),
    "gemini-plain": Case([PLAIN], Ending.ANSWER, "42"),
    "gemini-cap": Case([_CAPPED], Ending.TRUNCATED, "4"),
    "gemini-cap-in-thought": Case([Answer("", ending="truncated")], Ending.TRUNCATED),
    "gemini-refusal": Case([_BLOCKED], Ending.REFUSED),
    "gemini-unfinished": Case([_UNFINISHED], FaultKind.PASSING),
    "gemini-joined": Case([_UNFINISHED, PLAIN], FaultKind.PASSING, "joined", _CONFIGURED),
    "gemini-cut": Case([Answer("4", cut=True)], FaultKind.PASSING),
    "gemini-retried": Case([Answer(status=503), PLAIN], Ending.ANSWER, "42", _CONFIGURED),
    "gemini-flagged": Case(_refusal(400, "Request contains a bad argument."), FaultKind.ITEM),
    "gemini-unknown-model": Case(
        _refusal(404, "models/x is not found for API version v1beta"),
        FaultKind.FATAL, "has no model"),
    "gemini-busy": Case(_gemini_quota("Minute", "1s"), FaultKind.RATE_LIMIT),
    "gemini-spent": Case(_gemini_quota("Day"), FaultKind.FATAL, "quota"),
}
# fmt: on
