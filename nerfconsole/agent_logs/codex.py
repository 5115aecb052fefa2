"""Codex's rollouts. Their format is undocumented, so every field is optional."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nerfconsole.agent_logs.reader import Count, Found, LogFormat, hashed, plain_name
from nerfconsole.store.agent_logs import LogEvent, Reading
from nerfconsole.store.format import stamp

_AGENT = "Codex"
_ERRORS = ("error", "stream_error")
_REPLAY_GAP = 1.0  # seconds. A replay is written at once, and a model takes longer to answer
_BAD_CALL = b'"failed to parse function arguments'


class _TokenUsage(Struct, frozen=True):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count | None = None


class _Info(Struct):
    total_token_usage: _TokenUsage | None = None
    last_token_usage: _TokenUsage | None = None
    model_context_window: Count | None = None


class _Limit(Struct):
    used_percent: float | None = None
    window_minutes: Count | None = None
    resets_at: Count | str | None = None


class _Limits(Struct):
    limit_id: str | None = None
    plan_type: str | None = None
    primary: _Limit | None = None
    secondary: _Limit | None = None


class _Payload(Struct):
    type: str | None = None
    id: Any = None
    forked_from_id: str | None = None
    cli_version: str | None = None
    source: Any = None
    model: str | None = None
    effort: str | None = None
    reasoning_effort: str | None = None
    info: _Info | None = None
    rate_limits: _Limits | None = None
    history_base: Any = None
    error: Any = None


class _RolloutRow(Struct):
    timestamp: Annotated[datetime, Meta(tz=True)]
    type: str
    payload: _Payload


_decode = msgspec.json.Decoder(_RolloutRow).decode


def _read(line: bytes, state: dict[str, Any]) -> Found:
    row = _decode(line)
    before = state.pop("replaying", None)
    if before and row.timestamp.timestamp() - before < _REPLAY_GAP:
        state["replaying"] = row.timestamp.timestamp()
    event = _event_of(row, line, state)
    if "replaying" in state:  # its parent's work, with the wrong time
        return ()
    readings = _readings(row, state) if row.payload.type == "token_count" else ()
    return [event, *readings] if event else [*readings]


def _event_of(row: _RolloutRow, line: bytes, state: dict[str, Any]) -> LogEvent | None:
    payload = row.payload
    if row.type == "session_meta":
        _begin(row, state)
    elif row.type == "turn_context":
        before, state["model"] = state.get("model"), plain_name(payload.model)
        state["effort"] = plain_name(payload.effort or payload.reasoning_effort)
        if before not in (None, state["model"]):  # this is the model that the user chose
            return _event(row, state, "command", state.get("total"))
    elif payload.type == "token_count" and payload.info:
        return _reply(row, payload.info, state)
    elif _is_error(payload, line):
        state["errors"] = state.get("errors", 0) + 1
        return _event(row, state, "error", (state.get("total"), state["errors"]))
    return None


def _is_error(payload: _Payload, line: bytes) -> bool:
    if payload.type == "task_complete":
        return bool(payload.error)
    return payload.type in _ERRORS or (payload.type == "function_call_output" and _BAD_CALL in line)


def _readings(row: _RolloutRow, state: dict[str, Any]) -> Iterator[Reading]:
    """Those that differ from the last."""
    info, limits = row.payload.info or _Info(), row.payload.rate_limits or _Limits()
    model, size, time = state.get("model"), info.model_context_window, stamp(row.timestamp)
    if model and size and [model, size] != state.get("window"):
        state["window"] = [model, size]
        yield Reading(_AGENT, "context", model, 0, state.get("conversation", 0), size, time)
    plan = f"{plain_name(limits.limit_id) or 'codex'} {plain_name(limits.plan_type) or ''}"
    for name, limit in (("primary", limits.primary), ("secondary", limits.secondary)):
        if limit and isinstance(limit.resets_at, int) and limit.used_percent is not None:
            seen = [limit.used_percent, limit.resets_at // 600]
            if limit.window_minutes and seen != state.get(name):
                state[name], period = seen, (limit.window_minutes, limit.resets_at)
                yield Reading(_AGENT, "quota", plan, *period, limit.used_percent, time)


def _begin(row: _RolloutRow, state: dict[str, Any]) -> None:
    """A fork begins with its own header. It then replays its ancestors, or else points to them."""
    meta = row.payload
    if meta.forked_from_id and not meta.history_base and "total" not in state:
        state["replaying"] = row.timestamp.timestamp()
    if "conversation" not in state:
        state["conversation"], state["client"] = hashed(meta.id), plain_name(meta.cli_version)
        state["subagent"] = isinstance(meta.source, dict) and "subagent" in meta.source
    if "total" not in state:
        state["ancestor"] = hashed(meta.forked_from_id or meta.id)


def _reply(row: _RolloutRow, info: _Info, state: dict[str, Any]) -> LogEvent | None:
    last, total = info.last_token_usage, info.total_token_usage
    if total is None:
        raise ValueError("a count with no running total")
    before, state["total"] = state.get("total"), list(msgspec.structs.astuple(total))
    if before == state["total"]:  # about half of the events repeat the one before
        return None
    # The running total also covers an event that was lost. A fork's begins with its parent's.
    is_fork = state.get("ancestor") != state.get("conversation")
    output = total.output_tokens - (before[2] if before else 0)
    if last and (output < 0 or (before is None and is_fork)):
        output = last.output_tokens
    if output <= 0:  # the total also moves when a conversation is compacted
        return None
    last = last or _TokenUsage()
    return _event(
        row,
        state,
        "reply",
        state["total"],
        input_tokens=last.input_tokens or None,
        cached_tokens=last.cached_input_tokens,
        output_tokens=output,
        thinking_tokens=last.reasoning_output_tokens,
        thinking_size=last.reasoning_output_tokens,
    )


def _event(
    row: _RolloutRow, state: dict[str, Any], kind: Any, place: object, **counts: Any
) -> LogEvent:
    """A fork repeats its ancestor's running totals, so the two give a replayed event one key."""
    conversation = state.setdefault("conversation", hashed(row.timestamp))
    key = hashed(kind, state.setdefault("ancestor", conversation), place)
    counts |= {name: state.get(name) for name in ("model", "effort", "client")}
    subagent = state.get("subagent", False)
    return LogEvent(key, kind, _AGENT, conversation, stamp(row.timestamp), subagent, **counts)


FORMAT = LogFormat(
    agent=_AGENT,
    variable="CODEX_HOME",
    home=".codex",
    folders=("sessions", "archived_sessions"),
    provider="codex-cli",
    vendor="openai",
    claims=lambda row: "payload" in row and "type" in row,
    read=_read,
)
