"""Tables whose rows are objects: JSON and JSON Lines."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from nerfconsole.tables.columns import BATCH_CHARACTERS, BATCH_ROWS, MAX_COLUMNS, Batch, column_name
from nerfconsole.tables.json_text import json_cause, most_values, parse_json
from nerfconsole.tables.source import MAX_ROW_CHARACTERS, MAX_ROW_VALUES, Source, quoted

MAX_DOCUMENT_BYTES = 128_000_000
MAX_DOCUMENT_VALUES = 4_000_000

_Numbered = tuple[int, Any, int]  # a row's number, its value, and the position after it


def json_batches(source: Source, known: Collection[str]) -> Iterator[Batch]:
    """One object a line or one document, whichever the content is."""
    rows = json_lines(source) if _has_lines(source) else _document_rows(source, known)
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


def _has_lines(source: Source) -> bool:
    with source.text() as stream:
        lines = stream.read(BATCH_CHARACTERS).strip().replace("\r", "\n").split("\n", 1)
    first = lines[0].strip()
    if first.startswith("[") or first == "{":
        return False
    return source.suffix != ".json" or (len(lines) > 1 and first.endswith("}"))


def json_lines(source: Source) -> Iterator[_Numbered]:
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
                raise source.mistake(f"{cause}. Correct or remove the row.", row) from None
            yield row, value, position


def _document_rows(source: Source, known: Collection[str]) -> Iterator[_Numbered]:
    rows = json_document(source)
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
    for row, value in enumerate(rows, 1):
        yield row, value, source.size * row // len(rows)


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
        cells = [fields.get(key) for fields in objects]
        merged = columns.setdefault(name := column_name(key), cells)
        if merged is cells:
            continue
        for place, cell in enumerate(cells):  # rows may spell one key in different ways
            if merged[place] is None:
                merged[place] = cell
            elif cell not in (None, merged[place]) and name in known:
                raise source.mistake(f"two keys mean {quoted(name)}. Remove one.", numbers[place])
    return columns
