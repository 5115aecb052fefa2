"""A reply while it is being read, and the one place where it is made safe to store."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from nerfconsole.providers.base import Fault
from nerfconsole.providers.redaction import redact
from nerfconsole.providers.wire import Json, as_json, number, string
from nerfconsole.records import Ending, FaultKind, Reply, ToolCall
from nerfconsole.text import storable

MAX_BODY_BYTES = 16_000_000  # one JSON body, one event, or all that a CLI prints
MAX_STREAM_BYTES = 128_000_000  # a stream spends some 300 bytes on each token
_MAX_CHARACTERS = 4_000_000
_MAX_NAME = 300
_MAX_RAW_FIELD = 16_000
_MAX_RAW = 64_000
_MAX_LOGPROBS = 20


def too_large() -> Fault:
    step = "Set max_tokens to keep replies shorter."
    return Fault(FaultKind.ITEM, f"The reply is over the size limit. {step}")


@dataclass
class Call:
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    id: object = None


@dataclass
class ReplyBuilder:
    """Its counts are read with `wire.count`. The fields typed `object` are as the server sent."""

    ending: Ending = Ending.ANSWER
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: dict[Any, Call] = field(default_factory=dict)
    stop_reason: str | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_writes: tuple[int, int] = (0, 0)
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    served_model: object = None
    host: object = None
    fingerprint: object = None
    request_id: object = None
    logprobs: list[tuple[object, object]] = field(default_factory=list)
    cost_usd: object = None
    raw: Json = field(default_factory=dict)
    native: object = None  # kept only with calls, since nothing else is answered

    def set_thinking_aside(self) -> None:
        """A server with no reasoning parser leaves `<think>…</think>` at the start of the text."""
        text = "".join(self.text)
        if "think>" not in text:
            return
        opened = text.lstrip().startswith("<think>")
        thought, closed, answer = text.partition("</think>")
        # Some templates put the opening tag in the prompt. One in mid-text is only a quotation.
        if opened or (closed and "<think>" not in thought):
            self.reasoning.append(thought.strip().removeprefix("<think>").strip())
            self.text = [answer.lstrip()]
            self.logprobs = []
            if not closed and self.ending is Ending.ANSWER:
                self.ending = Ending.TRUNCATED

    def so_far(self) -> Reply:
        return Reply(text=_joined(self.text), reasoning=_joined(self.reasoning) or None)

    def build(self, latency_ms: float, first_token_ms: float | None = None) -> Reply:
        calls = self.calls.values()
        pieces = (self.text, self.reasoning, *([call.name, *call.arguments] for call in calls))
        if sum(sum(map(len, entry)) for entry in pieces) > _MAX_CHARACTERS:
            raise too_large()
        cost, ids = number(self.cost_usd), [_name(call.id) for call in calls]
        return Reply(
            ending=self.ending,
            text=_joined(self.text),
            reasoning=_joined(self.reasoning) or None,
            tool_calls=tuple(
                # An id that two calls share could not tell their results apart.
                ToolCall(_safe(c.name), _joined(c.arguments), None if own in ids[:at] else own)
                for at, (c, own) in enumerate(zip(calls, ids, strict=True))
            ),
            stop_reason=_name(self.stop_reason),
            input_tokens=self.input_tokens,
            cached_tokens=self.cached_tokens,
            cache_writes=self.cache_writes,
            output_tokens=self.output_tokens,
            reasoning_tokens=self.reasoning_tokens,
            first_token_ms=first_token_ms,
            latency_ms=latency_ms,
            served_model=_name(_without_folder(self.served_model)),
            host=_name(self.host),
            fingerprint=_name(self.fingerprint),
            request_id=_name(self.request_id),
            logprobs=self._likeliest() or None,
            cost_usd=cost if cost is not None and cost >= 0 else None,
            raw=self._raw_json(),
            native=_joined([as_json(self.native)]) if calls and self.native else None,
        )

    def _likeliest(self) -> dict[str, float]:
        logprobs: dict[str, float] = {}
        for token, logprob in self.logprobs[:_MAX_LOGPROBS]:
            if isinstance(token, str) and (value := number(logprob)) is not None:
                logprobs.setdefault(_safe(token[:_MAX_NAME]), value)
        return logprobs

    def _raw_json(self) -> str:
        fields = self.raw
        if "model" in fields:
            fields = fields | {"model": _without_folder(fields["model"])}
        with suppress(UnicodeEncodeError, RecursionError):
            text = msgspec.json.encode(fields).decode()
            if len(text) <= _MAX_RAW_FIELD and _safe(text) == text:
                return text
        # The rare reply that is huge, deep, ill-formed or holds a key.
        kept, room = {}, _MAX_RAW
        for name, value in fields.items():
            text = as_json(value)
            fits = 0 < len(text) <= min(room, _MAX_RAW_FIELD)
            kept[_safe(name[:_MAX_NAME])] = _safe_value(value) if fits else "(too large to keep)"
            room -= len(name) + (len(text) if fits else 0) + 25
            if room <= 0:
                break
        return msgspec.json.encode(kept).decode()


def _safe_value(value: Any, depth: int = 20) -> Any:
    if depth == 0:
        return "(too deep to keep)"
    if isinstance(value, dict):
        return {_safe(name): _safe_value(entry, depth - 1) for name, entry in value.items()}
    if isinstance(value, list):
        return [_safe_value(entry, depth - 1) for entry in value]
    return _safe(value) if isinstance(value, str) else value


def _safe(text: str) -> str:
    return redact(storable(text), spare_words=True)


def _joined(pieces: list[str]) -> str:
    text = "".join(pieces)
    if not text.isascii():  # the halves of a surrogate pair can arrive in two events
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return _safe(text) if text else text


def _name(value: object) -> str | None:
    name = string(value)
    return _safe(name[: _MAX_NAME * 10])[:_MAX_NAME] if name else None


def _without_folder(model: object) -> object:
    """llama.cpp names a model by the path of its file, which can give away a home folder."""
    if isinstance(model, str) and model.lower().endswith(".gguf"):
        return re.split(r"[/\\]", model)[-1]
    return model
