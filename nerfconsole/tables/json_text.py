"""JSON from users' files, within limits."""

import json
from typing import Any

import msgspec

from nerfconsole.text import storable

MAX_DEPTH = 100

_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_decode = msgspec.json.Decoder().decode


def parse_json(text: str) -> Any:
    """Raises ValueError. NaN and infinities, which Python's tools write, become None."""
    try:
        try:
            value = _decode(text)
        except msgspec.DecodeError:
            # The slower parser takes NaN and lone surrogates, and says where a mistake is.
            loose = json.loads(text, parse_constant=lambda _: None)
            return _cleaned(loose, MAX_DEPTH)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    may_be_deep = len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH
    return _cleaned(value, MAX_DEPTH) if may_be_deep else value


def most_values(text: str) -> int:
    """An upper bound on how many values parsing would make, found without parsing."""
    return text.count(",") + text.count("[") + text.count("{") + 1


def json_cause(error: ValueError, *, one_row: bool = False) -> str:
    if isinstance(error, json.JSONDecodeError):
        line = "" if one_row else f"line {error.lineno}, "
        problem = error.msg.removesuffix(" at")
        return f"this is not valid JSON ({problem} at {line}column {error.colno})"
    return _TOO_DEEP if str(error) == _TOO_DEEP else "a number has too many digits"


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if not isinstance(value, dict | list):
        return value
    if not depth:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [_cleaned(inner, depth - 1) for inner in value]
    return {storable(key): _cleaned(inner, depth - 1) for key, inner in value.items()}
