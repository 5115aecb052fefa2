"""The `json` and `tool` graders: a value equal to the target, whatever its layout."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply

_MAX_FALSE_STARTS = 50
_MAX_DEPTH = 200
_DECODER = json.JSONDecoder(parse_int=Decimal, parse_float=Decimal)
_OPENER = re.compile(r'\{\s{0,200}["}]|\[')
_FENCED = re.compile(r"```(?:json)?\n", re.IGNORECASE)
_UNREADABLE = (ValueError, ArithmeticError, RecursionError)


def grade_json(item: Item, reply: Reply) -> Grade:
    targets = [value for text in (item.target, *item.alternatives) for value in _whole(text)]
    if not targets:
        return extraction.UNPARSED
    final = _final_value(reply.text, type(targets[0]))
    if final is None:
        return extraction.UNPARSED
    value, spelling = final
    return extraction.graded(any(_same(value, target) for target in targets), spelling)


def grade_tool(item: Item, reply: Reply) -> Grade:
    """Compares the calls with the target: one {"name", "arguments"}, or a list in any order."""
    made = [
        {"name": call.name, "arguments": value}
        for call in reply.tool_calls
        for value in _whole(call.arguments or "{}")
    ]
    if not made:
        return extraction.UNPARSED
    targets = (value for text in (item.target, *item.alternatives) for value in _whole(text))
    right = len(made) == len(reply.tool_calls) and any(
        _same_calls(made, target if isinstance(target, list) else [target]) for target in targets
    )
    calls = (f"{call.name}({call.arguments})" for call in reply.tool_calls)
    return extraction.graded(right, ", ".join(calls))


def _same_calls(made: Sequence[object], wanted: Sequence[object]) -> bool:
    return len(made) == len(wanted) and all(
        sum(_same(call, other) for other in made) == sum(_same(call, other) for other in wanted)
        for call in wanted
    )


def check(target: str) -> None:
    values = _whole(target)
    if not values:
        raise ValueError("the target is not valid JSON")
    if not _same(values[0], values[0]):
        raise ValueError(f"the target holds NaN, or is nested over {_MAX_DEPTH} deep")


def is_container(text: str) -> bool:
    return any(isinstance(value, dict | list) and _same(value, value) for value in _whole(text))


def _whole(text: str) -> list[object]:
    try:
        return [_DECODER.decode(text)]
    except _UNREADABLE:
        return []


def _final_value(text: str, kind: type) -> tuple[object, str] | None:
    """The whole reply, else its last fenced value, else the last value of the target's kind."""
    fenced = [part.partition("\n```")[0] for part in _FENCED.split(text)[1:][-4:]]
    for spelling in (text, *reversed(fenced)):
        for value in _whole(spelling):
            return value, spelling
    if kind in (dict, list):
        return _last_embedded(text, kind)
    values = extraction.stated(text, _spelled, _spelled)
    return values[0] if values else None


def _spelled(span: str) -> list[tuple[object, str]]:
    return [(value, span) for value in _whole(span.rstrip("."))]


def _last_embedded(text: str, kind: type) -> tuple[object, str] | None:
    final, position, false_starts = None, 0, 0
    while false_starts < _MAX_FALSE_STARTS and (opener := _OPENER.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, opener.start())
        except json.JSONDecodeError as error:
            # Going on from the mistake keeps the sound parts of a broken value from counting.
            position, false_starts = max(error.pos, opener.start() + 1), false_starts + 1
        except _UNREADABLE:
            break
        else:
            if isinstance(value, kind):
                final = value, text[opener.start() : position]
    return final


def _same(value: object, target: object, depth: int = 0) -> bool:
    """Unlike ==, this tells true from 1."""
    if type(value) is not type(target) or depth > _MAX_DEPTH:
        return False
    if isinstance(value, dict) and isinstance(target, dict):
        return value.keys() == target.keys() and all(
            _same(value[key], target[key], depth + 1) for key in target
        )
    if isinstance(value, list) and isinstance(target, list):
        return len(value) == len(target) and all(
            _same(one, other, depth + 1) for one, other in zip(value, target, strict=True)
        )
    return value == target
