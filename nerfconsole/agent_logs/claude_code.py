"""Claude Code's transcripts. Their format is undocumented, so every field is optional."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from nerfconsole.agent_logs.reader import Count, Found, LogFormat, hashed, plain_name
from nerfconsole.store.agent_logs import LogEvent
from nerfconsole.store.format import stamp

_AGENT = "Claude Code"
_COUNTS_OUTPUT_SINCE = (2, 1, 97)  # before this, output_tokens is a placeholder
_COMMAND = b"<command-name>"
_PLAN_TOOLS = ("EnterPlanMode", "ExitPlanMode")
_BAD_CALL = b"<tool_use_error>InputValidationError"


class _Details(Struct):
    thinking_tokens: Count | None = None


class _Writes(Struct):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class _MessageUsage(Struct):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Writes | None = None
    output_tokens: Count | None = None
    output_tokens_details: _Details | None = None


class _Block(Struct):
    type: str = ""
    name: str | None = None
    signature: str | None = None
    is_error: bool | None = None


class _Said(Struct):
    id: str | None = None
    model: str | None = None
    usage: _MessageUsage | None = None
    content: list[_Block] | str | None = None

    @property
    def blocks(self) -> list[_Block]:
        return self.content if isinstance(self.content, list) else []


class _Progress(Struct):
    message: Raw = Raw()


class _TranscriptRow(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    session_id: str | None = None
    timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    version: str | None = None
    effort: Any = None
    permission_mode: Any = None
    is_sidechain: bool | None = None
    is_api_error_message: bool | None = None
    message: _Said | str | None = None
    data: _Progress | None = None


_decode = msgspec.json.Decoder(_TranscriptRow).decode


def _read(line: bytes, state: dict[str, Any]) -> Found:
    row = _decode(line)
    if row.type == "progress" and row.data and b'"assistant"' in line:
        row = _nested(row, row.data.message)
    event, switch = _event_of(row, line), _switch_of_mode(row, state)
    return [own for own in (switch, event) if own]


def _switch_of_mode(row: _TranscriptRow, state: dict[str, Any]) -> LogEvent | None:
    """Entering or leaving plan mode counts as a command, since `opusplan` then changes model."""
    plans = row.permission_mode == "plan"
    if row.permission_mode and plans != state.get("plans", False):
        state["plans"], state["switched"] = plans, True
    if row.type != "assistant" or row.is_sidechain or not isinstance(row.message, _Said):
        return None
    if any(block.name in _PLAN_TOOLS for block in row.message.blocks):
        state["switched"] = True
    elif row.timestamp and state.pop("switched", False):
        return _event(row, row.timestamp, "command", row.uuid)
    return None


def _event_of(row: _TranscriptRow, line: bytes) -> LogEvent | None:
    if row.timestamp is None or row.session_id is None:
        if row.type == "assistant":
            raise ValueError("a reply with no time or conversation")
        return None
    said = row.message if isinstance(row.message, _Said) else _Said()
    if row.type == "assistant" and said.model != "<synthetic>":
        return _reply(row, said, row.timestamp)
    is_error = row.is_api_error_message or row.subtype == "api_error"
    # A tool's result may quote either mark, from a file that it read.
    results = [block for block in said.blocks if block.type == "tool_result"]
    if is_error or (any(result.is_error for result in results) and _BAD_CALL in line):
        return _event(row, row.timestamp, "error", row.uuid)
    if row.type in ("user", "system") and not results and _COMMAND in line:
        return _event(row, row.timestamp, "command", row.uuid)
    return None


def _nested(progress: _TranscriptRow, message: Raw) -> _TranscriptRow:
    """A row of progress may hold a subagent's reply."""
    try:
        inner = _decode(message)
    except msgspec.DecodeError:
        return progress
    inner.session_id, inner.version = progress.session_id, progress.version
    inner.timestamp, inner.is_sidechain = inner.timestamp or progress.timestamp, True
    return inner


def _event(
    row: _TranscriptRow, time: datetime, kind: Any, name: str | None, **rest: Any
) -> LogEvent:
    key = hashed(kind, name or (row.session_id, time))
    conversation = _conversation(row.session_id)
    return LogEvent(key, kind, _AGENT, conversation, stamp(time), bool(row.is_sidechain), **rest)


def _reply(row: _TranscriptRow, said: _Said, time: datetime) -> LogEvent:
    usage, blocks = said.usage or _MessageUsage(), said.blocks
    cached = usage.cache_read_input_tokens
    prompt = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0) + (cached or 0)
    # The text of thinking may be empty, but its signature grows with it.
    thinking = [len(block.signature or " ") for block in blocks if block.type.endswith("thinking")]
    details, writes = usage.output_tokens_details, usage.cache_creation or _Writes()
    return _event(
        row,
        time,
        "reply",
        said.id or row.uuid,
        model=plain_name(said.model),
        effort=plain_name(row.effort) if isinstance(row.effort, str) else None,
        client=plain_name(row.version),
        input_tokens=prompt or None,
        cached_tokens=cached,
        output_tokens=usage.output_tokens if _counts_output(row.version) else None,
        thinking_tokens=details.thinking_tokens if details else None,
        thinking_size=sum(thinking),
        minutes_cache_tokens=writes.ephemeral_5m_input_tokens,
        hour_cache_tokens=writes.ephemeral_1h_input_tokens,
    )


_conversation = lru_cache(maxsize=64)(hashed)


@lru_cache(maxsize=64)
def _counts_output(version: str | None) -> bool:
    numbers = tuple(map(int, re.findall(r"\d{1,9}", version or "")[:3]))
    return not numbers or numbers >= _COUNTS_OUTPUT_SINCE


FORMAT = LogFormat(
    agent=_AGENT,
    variable="CLAUDE_CONFIG_DIR",
    home=".claude",
    folders=("projects",),
    provider="claude-cli",
    vendor="anthropic",
    claims=lambda row: "sessionId" in row and "type" in row,
    read=_read,
)
