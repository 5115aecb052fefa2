"""Reads JSON from a server that may send anything: a value of the wrong type is an absent one."""

import json
import math
import re
from typing import Any

import msgspec

from nerfconsole.records import Message, Tool, ToolCall

Json = dict[str, Any]

_MOST_TOKENS = 10**9
_OBJECT_START = re.compile(rb"^(?:\[ERROR\] *)?\{", re.MULTILINE)
_TOOL_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)

_decode = msgspec.json.Decoder().decode


def parse(data: bytes) -> Any:
    """The value, or None when the bytes are not JSON."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # Servers do send -Infinity, half a surrogate pair and half a UTF-8 character.
            return json.loads(data.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def last_object(printed: bytes) -> Json:
    """The JSON object that ends a program's output, whatever notices came before it."""
    if isinstance(whole := parse(printed), list):  # with `verbose` set, claude prints every message
        return table(whole[-1]) if whole else {}
    starts = [match.end() - 1 for match in _OBJECT_START.finditer(printed)][-5:]
    end = printed.rfind(b"}") + 1
    return table(whole) or next(filter(None, (table(parse(printed[at:end])) for at in starts)), {})


def table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def first(value: object) -> Json:
    return table(value[0]) if isinstance(value, list) and value else {}


def string(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        result = float(value)
    except (ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: object) -> int | None:
    result = number(value)
    return int(result) if result is not None and 0 <= result <= _MOST_TOKENS else None


def total(*counts: int | None) -> int | None:
    """The sum of the known counts, or None when none is known."""
    known = [entry for entry in counts if entry is not None]
    return sum(known) if known else None


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def present(**fields: Any) -> Json:
    """The fields that have a value: only what is configured gets sent."""
    return {name: value for name, value in fields.items() if value is not None}


def as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return ""


def declared(tool: Tool, schema_field: str = "parameters") -> Json:
    """A tool as every dialect declares it. They differ in what they call its schema."""
    return {"name": tool.name, "description": tool.description, schema_field: tool.parameters}


def sendable(call: ToolCall) -> tuple[str, Json]:
    """A call's name and arguments, to send back. Servers refuse a history with a botched call."""
    name = call.name if _TOOL_NAME.fullmatch(call.name) else "invalid_call"
    try:
        return name, table(_decode(call.arguments))
    except (msgspec.DecodeError, RecursionError):
        return name, {}


def native(turn: Message) -> Any:
    return parse(turn.native.encode()) if turn.native else None


def first_token(logprobs: Json) -> list[tuple[object, object]]:
    """The likeliest first tokens, from logprobs in either of OpenAI's forms."""
    if token := first(logprobs.get("content")):
        likeliest = tables(token.get("top_logprobs")) or [token]
        return [(entry.get("token"), entry.get("logprob")) for entry in likeliest]
    older = logprobs.get("top_logprobs")  # the Completions form, which Together keeps
    return list((table(older) or first(older)).items())


def merged(fields: Json, extra: Json) -> Json:
    """`fields` with `extra` laid over them, table by table."""
    result = fields | extra
    for name, value in extra.items():
        if isinstance(value, dict) and isinstance(fields.get(name), dict):
            result[name] = merged(fields[name], value)
    return result
