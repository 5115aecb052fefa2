"""JSON that fits a schema. Each level adds values, nesting and awkward characters."""

import json
from collections.abc import Iterator
from typing import Any

from nerfconsole.probes.probe import ADJECTIVES, NOUNS, Draw, Probe, question
from nerfconsole.records import Item

_AWKWARD = (
    '{} "{}"',
    "{}\\{}",
    "{}\n{}",
    "{}\t{}",
    '{}\\"{}',
    "{}\\n{}",
    "{}é \\\\{}\\",
    '{{"{}": "{}\\t"}}',
)
_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}


def _leaf(draw: Draw, level: int) -> object:
    kind = draw.between(0, min(level, 7))
    if kind == 0:
        return draw.between(2, 999)
    if kind == 1:
        return draw.pick(NOUNS)
    if kind == 3:  # only the schema tells these apart
        return draw.pick((True, False, None, "true", "null", str(draw.between(2, 999))))
    return draw.pick(_AWKWARD[:level]).format(draw.pick(ADJECTIVES), draw.pick(NOUNS))


def _value(draw: Draw, level: int, leaves: int, *, top: bool = False) -> object:
    if leaves == 1:
        return _leaf(draw, level)
    shares = [1] * min(leaves, draw.between(2, 3))
    for _ in range(leaves - len(shares)):
        shares[draw.between(0, len(shares) - 1)] += 1
    parts = [_value(draw, level, share) for share in shares]
    if top or draw.between(0, 2):
        return dict(zip(draw.some(NOUNS, len(parts)), parts, strict=True))
    return parts


def _schema(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema(v) for key, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [_schema(part) for part in value]}
    return {"type": _TYPES[type(value)]}


def _lines(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _lines(part, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for place, part in enumerate(value):
            yield from _lines(part, f"{path}[{place}]")
    else:
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"{path} is «{text}»".replace("\n", "⏎").replace("\t", "⇥")


def _make(draw: Draw, level: int, _form: int) -> Item:
    value = _value(draw, level, 2 * level, top=True)
    lines = "\n".join(draw.shuffled(_lines(value)))
    legend = " ⏎ stands for a line break and ⇥ for a tab; every other character is itself."
    prompt = (
        f"Write one JSON object that fits this schema:\n"
        f"{json.dumps(_schema(value), separators=(',', ':'))}\n\n"
        f"Its values are between « and » below.{legend if level > 1 else ''}\n{lines}\n\n"
        "Reply with the JSON object only."
    )
    return question(prompt, "json", json.dumps(value, ensure_ascii=False))


JSON = Probe(name="json", asks="output that fits a nested schema, with escapes", make=_make)
