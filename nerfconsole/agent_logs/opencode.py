"""opencode's database. Its format is undocumented, so every field is optional."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from nerfconsole.agent_logs.reader import Count, Found, LogFormat, hashed, plain_name
from nerfconsole.store.agent_logs import LogEvent
from nerfconsole.store.format import stamp

_AGENT = "opencode"
_QUERY = """
SELECT message.time_updated,
    '[' || json_quote(coalesce(parent_id, session_id)) || ',' || json_quote(version) || ','
    || iif(parent_id IS NULL, 'false', 'true') || ',' || data || ']'
FROM message LEFT JOIN session ON session.id = session_id
WHERE message.time_updated >= ? AND typeof(message.time_updated) = 'integer'
"""


class _Cache(Struct, frozen=True):
    read: Count = 0
    write: Count = 0


class _Tokens(Struct, frozen=True):
    input: Count = 0  # without the cache's
    output: Count = 0  # without the reasoning
    reasoning: Count = 0
    cache: _Cache = _Cache()


class _Times(Struct, frozen=True):
    created: Count = 0
    completed: Count | None = None


class _Error(Struct):
    name: str = ""


class _Message(Struct):
    role: str
    time: _Times = _Times()
    model_id: str | None = field(default=None, name="modelID")  # the one asked for
    variant: str | None = None
    tokens: _Tokens = _Tokens()
    error: _Error | None = None


_decode = msgspec.json.Decoder(tuple[str, str | None, bool, _Message]).decode


def _read(line: bytes, _state: dict[str, Any]) -> Found:
    session, version, subagent, message = _decode(line)
    tokens, times = message.tokens, message.time
    time = stamp(datetime.fromtimestamp(times.created / 1000, UTC))
    if message.role != "assistant":  # the user chooses the model of each message
        return [LogEvent(hashed(_AGENT, times.created), "command", _AGENT, hashed(session), time)]
    if times.completed is None:
        return ()
    key = hashed(_AGENT, times, message.model_id)  # a fork copies messages, under new ids
    place = _AGENT, hashed(session), time, subagent
    if not (tokens.output or tokens.reasoning):
        failed = message.error and message.error.name != "MessageAbortedError"
        return [LogEvent(key, "error", *place)] if failed else ()
    reply = LogEvent(
        key,
        "reply",
        *place,
        model=plain_name(message.model_id),
        effort=plain_name(message.variant),
        client=plain_name(version),
        input_tokens=tokens.input + tokens.cache.read + tokens.cache.write or None,
        cached_tokens=tokens.cache.read,
        output_tokens=tokens.output + tokens.reasoning,
        thinking_tokens=tokens.reasoning,
        thinking_size=tokens.reasoning,
    )
    return [reply]


FORMAT = LogFormat(
    agent=_AGENT,
    variable="XDG_DATA_HOME",
    home=".local/share",
    inside="opencode/opencode.db",
    claims=lambda row: False,
    read=_read,
    query=_QUERY,
)
