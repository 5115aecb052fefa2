"""YAML from users' files, as the values that JSON has, within limits."""

import json
import re
from typing import Any

import yaml

from nerfconsole.tables.objects import MAX_DEPTH, TOO_DEEP, parse_json
from nerfconsole.tables.source import Source, quoted
from nerfconsole.text import one_line

MAX_YAML_BYTES = 16_000_000
# These two count each alias as all that it stands for.
MAX_YAML_VALUES = 500_000
MAX_YAML_CHARACTERS = 100_000_000

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "map", "seq"))}


class _Yaml12Loader(yaml.CSafeLoader):
    """PyYAML follows YAML 1.1, in which `No` is false and `12:30` is 750. Here they stay text."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for _name, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(?:0|[1-9][0-9]{0,99})",
    "float": r"-?[0-9]{0,99}\.[0-9]{1,99}",
    "merge": "<<",
}.items():
    _Yaml12Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), None)


def yaml_document(source: Source) -> Any:
    if source.size > MAX_YAML_BYTES:
        raise source.mistake(f"a YAML file may hold {MAX_YAML_BYTES // 10**6} MB. Split it.")
    with source.text() as stream:
        text = stream.read()
    try:
        return parse_yaml(text)
    except ValueError as error:
        raise source.mistake(f"{error}. Correct it and try again.") from None


def parse_yaml(text: str) -> Any:
    """Reads YAML within limits. Raises ValueError with the cause."""
    try:
        _check_shape(text)
        return parse_json(json.dumps(yaml.load(text, _Yaml12Loader)))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"this is not valid YAML ({one_line(str(error.problem))}{line})") from None
    except (yaml.YAMLError, KeyError, IndexError, RecursionError) as error:
        raise ValueError(f"this is not valid YAML ({one_line(str(error), 80)})") from None


def _check_shape(text: str) -> None:
    """Counts from the parser's events, so that nothing too large or too deep is ever built."""
    values = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, _Yaml12Loader):
        if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS:
            raise ValueError(f"the tag {quoted(tag)} is not read, since only plain data is")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            anchors[anchor] = values - values_before, characters - characters_before
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias {quoted(event.anchor)} names no earlier value")
            values += anchors[event.anchor][0]
            characters += anchors[event.anchor][1]
        if len(opened) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        if values > MAX_YAML_VALUES or characters > MAX_YAML_CHARACTERS:
            raise ValueError(
                f"YAML may hold {MAX_YAML_VALUES:,} values and {MAX_YAML_CHARACTERS:,} characters,"
                " with its aliases written out"
            )
