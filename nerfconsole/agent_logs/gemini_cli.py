"""Gemini CLI's chats. Their format is undocumented, so every field is optional."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nerfconsole.agent_logs.reader import Count, Found, LogFormat, hashed, plain_name
from nerfconsole.store.agent_logs import LogEvent
from nerfconsole.store.format import stamp

_AGENT = "Gemini CLI"


class _Tokens(Struct):
    input: Count = 0
    cached: Count = 0
    output: Count = 0  # without the thoughts
    thoughts: Count = 0


class _ChatRow(Struct, rename="camel"):
    session_id: str | None = None  # in the header, as is the next
    kind: str | None = None
    id: str | None = None  # a message is written again whenever it grows
    type: str | None = None
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    model: str | None = None
    tokens: _Tokens | None = None


_decode = msgspec.json.Decoder(_ChatRow).decode


def _read(line: bytes, state: dict[str, Any]) -> Found:
    row = _decode(line)
    if row.session_id:
        state.update(conversation=hashed(row.session_id), subagent=row.kind == "subagent")
    if row.type != "error" and not (row.type == "gemini" and row.tokens):
        return ()
    if row.timestamp is None or "conversation" not in state:
        raise ValueError("a reply with no time or conversation")
    key = hashed(_AGENT, row.id or row.timestamp)
    place = _AGENT, state["conversation"], stamp(row.timestamp), state["subagent"]
    if (tokens := row.tokens) is None:
        return [LogEvent(key, "error", *place)]
    reply = LogEvent(
        key,
        "reply",
        *place,
        model=plain_name(row.model),
        input_tokens=tokens.input or None,
        cached_tokens=tokens.cached,
        output_tokens=tokens.output + tokens.thoughts,
        thinking_tokens=tokens.thoughts,
        thinking_size=tokens.thoughts,
    )
    return [reply]


FORMAT = LogFormat(
    agent=_AGENT,
    variable="GEMINI_CLI_HOME",
    home="",
    inside=".gemini/tmp",
    provider="gemini-cli",
    vendor="gemini",
    claims=lambda row: "sessionId" in row and "type" not in row,
    read=_read,
)
