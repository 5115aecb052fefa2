"""Reads JSON and JSON Lines from users' files, within limits."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from nerfconsole.tables.source import (
    HEAD_CHARACTERS,
    MAX_ROW_CHARACTERS,
    MAX_ROW_VALUES,
    Row,
    Source,
    check_width,
    column_name,
    quoted,
)
from nerfconsole.text import storable

MAX_DOCUMENT_BYTES = 128_000_000
MAX_DOCUMENT_VALUES = 4_000_000

MAX_DEPTH = 100
TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_decode = msgspec.json.Decoder().decode


def json_rows(source: Source, known: Collection[str]) -> Iterator[Row]:
    """One object a line or one document, whichever the content is."""
    if has_lines(source):
        return object_rows(source, json_lines(source), known)
    return object_rows(source, numbered(rows_in(source, json_document(source), known)), known)


def numbered(values: Iterable[Any]) -> Iterator[Row]:
    return (Row(number, value) for number, value in enumerate(values, 1))


def json_document(source: Source) -> Any:
    too_large = source.mistake(
        f"a JSON document may hold {MAX_DOCUMENT_BYTES // 10**6} MB and"
        f" {MAX_DOCUMENT_VALUES:,} values. Save it as JSON Lines, which may be any size."
    )
    if source.size > MAX_DOCUMENT_BYTES:
        raise too_large
    with source.text() as stream:
        text = stream.read()
    if most_values(text) > MAX_DOCUMENT_VALUES:
        raise too_large
    try:
        return parse_json(text) if text.strip() else []
    except ValueError as error:
        raise source.mistake(f"{error}. Correct it and try again.") from None


def has_lines(source: Source) -> bool:
    with source.text() as stream:
        lines = stream.read(HEAD_CHARACTERS).strip().replace("\r", "\n").split("\n", 1)
    first = lines[0].strip()
    if first.startswith("["):  # a chat on each line is a list on each
        return len(lines) > 1 and first.endswith("]") and lines[1].lstrip().startswith(("[", "{"))
    if first == "{":
        return False
    return source.suffix != ".json" or (len(lines) > 1 and first.endswith("}"))


def json_lines(source: Source, *, keep_going: bool = False) -> Iterator[Row]:
    """Each line's value. With `keep_going`, one that is not JSON comes as a ValueError."""
    row = position = last_filled = 0
    with source.text() as stream:
        while line := stream.readline(MAX_ROW_CHARACTERS + 1):
            row += 1
            position += len(line)
            if len(line) > MAX_ROW_VALUES and (
                len(line) > MAX_ROW_CHARACTERS or most_values(line) > MAX_ROW_VALUES
            ):
                raise source.too_long(row)
            if line.isspace():
                source.check_gap(last_filled, row)
                continue
            last_filled = row
            try:
                value = parse_json(line.rstrip())
            except ValueError as error:
                if not keep_going:
                    raise source.mistake(f"{error}. Correct or remove the row.", row) from None
                value = error
            yield Row(row, value, position)


def rows_in(source: Source, rows: Any, known: Collection[str]) -> list[Any]:
    if isinstance(rows, dict):
        # A wrapper such as {"data": [...]}, unless the object is itself the only row.
        lists = [
            value
            for key, value in rows.items()
            if isinstance(value, list) and value and isinstance(value[0], dict)
            if column_name(key) not in known
        ]
        rows = lists[0] if len(lists) == 1 else [rows]
    if not isinstance(rows, list):
        raise source.mistake("this is not a list of rows. Write one JSON object for each row.")
    return rows


def object_rows(source: Source, rows: Iterable[Row], known: Collection[str]) -> Iterator[Row]:
    """The rows that are not blank, with their keys as names of columns."""
    last_filled = 0
    for number, fields, position, _ in rows:
        if isinstance(fields, ValueError):
            raise source.mistake(f"{fields}. Correct or remove the row.", number)
        if not isinstance(fields, dict):
            raise source.mistake('a row must be an object, such as {"name": "value"}.', number)
        check_width(source, len(fields), number)
        if not any(cell not in (None, "") for cell in fields.values()):
            source.check_gap(last_filled, number)
            continue
        cells, last_filled = {column_name(key): cell for key, cell in fields.items()}, number
        for key, cell in fields.items() if len(cells) < len(fields) else ():  # a key spelt twice
            if cells[name := column_name(key)] is None:
                cells[name] = cell
            elif cell not in (None, cells[name]) and name in known:
                raise source.mistake(f"two keys mean {quoted(name)}. Remove one.", number)
        yield Row(number, cells, position)


def parse_json(text: str) -> Any:
    """Reads JSON within limits, or raises ValueError. NaN and infinities become None."""
    try:
        try:
            value = _decode(text)
        except msgspec.DecodeError:
            # The slower parser takes NaN and lone surrogates, and says where a mistake is.
            return _cleaned(json.loads(text, parse_constant=lambda _: None), MAX_DEPTH)
        may_be_deep = len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH
        return _cleaned(value, MAX_DEPTH) if may_be_deep else value
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        place = f"{error.msg.removesuffix(' at')} at {line}column {error.colno}"
        raise ValueError(f"this is not valid JSON ({place})") from None
    except ValueError:
        raise ValueError("a number has too many digits") from None


def most_values(text: str) -> int:
    """An upper bound on how many values parsing would make, found without parsing."""
    return text.count(",") + text.count("[") + text.count("{") + 1


def _cleaned(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return storable(value)
    if not isinstance(value, dict | list):
        return value
    if not depth:
        raise RecursionError
    if isinstance(value, list):
        return [_cleaned(inner, depth - 1) for inner in value]
    return {storable(key): _cleaned(inner, depth - 1) for key, inner in value.items()}
