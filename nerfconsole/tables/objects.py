"""JSON and JSON Lines from users' files, within limits."""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec

from nerfconsole.tables.source import (
    BATCH_CHARACTERS,
    BATCH_ROWS,
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    MAX_ROW_VALUES,
    Batch,
    Source,
    column_name,
    quoted,
)
from nerfconsole.text import storable

MAX_DOCUMENT_BYTES = 128_000_000
MAX_DOCUMENT_VALUES = 4_000_000

_Numbered = tuple[int, Any, int]  # a row's number, its value, and the position after it
MAX_DEPTH = 100
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"
_decode = msgspec.json.Decoder().decode


def json_batches(source: Source, known: Collection[str]) -> Iterator[Batch]:
    """One object a line or one document, whichever the content is."""
    rows = json_lines(source) if has_lines(source) else _document_rows(source, known)
    return object_batches(source, rows, known)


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
        raise source.mistake(f"{json_cause(error)}. Correct it and try again.") from None


def has_lines(source: Source) -> bool:
    with source.text() as stream:
        lines = stream.read(BATCH_CHARACTERS).strip().replace("\r", "\n").split("\n", 1)
    first = lines[0].strip()
    if first.startswith("["):  # a chat on each line is a list on each
        return len(lines) > 1 and first.endswith("]") and lines[1].lstrip().startswith(("[", "{"))
    if first == "{":
        return False
    return source.suffix != ".json" or (len(lines) > 1 and first.endswith("}"))


def json_lines(source: Source, *, keep_going: bool = False) -> Iterator[_Numbered]:
    """With `keep_going`, a line that is not JSON comes as a ValueError with the cause."""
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
                cause = json_cause(error, one_row=True)
                if not keep_going:
                    raise source.mistake(f"{cause}. Correct or remove the row.", row) from None
                value = ValueError(cause)
            yield row, value, position


def _document_rows(source: Source, known: Collection[str]) -> Iterator[_Numbered]:
    rows = rows_in(source, json_document(source), known)
    for row, value in enumerate(rows, 1):
        yield row, value, source.size * row // len(rows)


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


def object_batches(
    source: Source, rows: Iterable[_Numbered], known: Collection[str]
) -> Iterator[Batch]:
    numbers: list[int] = []
    objects: list[dict[str, Any]] = []
    last_filled, full = 0, BATCH_CHARACTERS
    for row, value, position in rows:
        if not isinstance(value, dict):
            raise source.mistake('a row must be an object, such as {"name": "value"}.', row)
        if not any(cell not in (None, "") for cell in value.values()):
            source.check_gap(last_filled, row)
            continue
        last_filled = row
        numbers.append(row)
        objects.append(value)
        if len(objects) == BATCH_ROWS or position > full:
            yield Batch(numbers, _columns(source, numbers, objects, known), position)
            numbers, objects, full = [], [], position + BATCH_CHARACTERS
    if objects:
        yield Batch(numbers, _columns(source, numbers, objects, known), source.size)


def _columns(
    source: Source, numbers: list[int], objects: list[dict[str, Any]], known: Collection[str]
) -> dict[str, Any]:
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > MAX_COLUMNS:
        raise source.mistake(f"a table may have {MAX_COLUMNS:,} columns. Remove some.", numbers[0])
    columns: dict[str, list[Any]] = {}
    for key in keys:
        values = [fields.get(key) for fields in objects]
        merged = columns.setdefault(name := column_name(key), values)
        if merged is values:
            continue
        for place, cell in enumerate(values):  # rows may spell one key in different ways
            if merged[place] is None:
                merged[place] = cell
            elif cell not in (None, merged[place]) and name in known:
                raise source.mistake(f"two keys mean {quoted(name)}. Remove one.", numbers[place])
    return columns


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
