"""Tells what kind of file `panel add` was given, and hands it to that kind's reader."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nerfconsole.panels.chats import is_chat, messages_of
from nerfconsole.panels.choices import TargetForm
from nerfconsole.panels.layouts import (
    KNOWN_COLUMNS,
    QUESTION_COLUMNS,
    TARGET_COLUMNS,
)
from nerfconsole.panels.own_items import Questions, gathered_rows, own_item
from nerfconsole.panels.prompt_lists import prompts_in
from nerfconsole.panels.promptfoo import is_config, is_test, read_config
from nerfconsole.panels.questions import table_questions
from nerfconsole.panels.request_logs import LOG_COLUMNS, is_logged, read_log
from nerfconsole.records import Item
from nerfconsole.tables.delimited import has_header
from nerfconsole.tables.objects import (
    has_lines,
    json_document,
    json_lines,
    numbered,
    rows_in,
)
from nerfconsole.tables.source import HEAD_ROWS, Row, Source, TableOptions, column_name
from nerfconsole.tables.tables import TABLE_SUFFIXES, read_table
from nerfconsole.tables.yaml_files import yaml_document
from nerfconsole.text import counted

_JSON = (".json", ".jsonl", ".ndjson")
_YAML = (".yaml", ".yml")


def read_questions(
    path: Path,
    *,
    options: TableOptions | None = None,
    form: TargetForm | None = None,
    decimal_comma: bool | None = None,
    sample: int | None = None,
    all_open: bool = False,
) -> Questions:
    """Reads any file that `panel add` takes into items.

    `form` and `decimal_comma` decide what a table leaves in doubt. `all_open` drops the targets.
    """
    source = Source.of(path, options)
    questions = _read(source, sample, form=form, decimal_comma=decimal_comma, all_open=all_open)
    items = questions.items
    if all_open:
        items = tuple(replace(item, grader="open", target="", alternatives=()) for item in items)
    notes = list(questions.notes)
    if opened := sum(item.open_ended for item in items):
        notes.append(
            f"With no right answer, and so out of accuracy: {counted(opened, 'prompt')}. Replies"
            " are watched for length, refusals, style, wording and choice of tool."
        )
    return Questions(items, tuple(notes))


def _read(source: Source, sample: int | None, **options: Any) -> Questions:
    if source.suffix not in (*TABLE_SUFFIXES, *_YAML, ".md"):
        raise source.mistake(
            "this kind of file cannot be read.\n"
            "Save it as CSV, .xlsx, JSON, JSON Lines, YAML, Parquet, .txt or .md, with that suffix."
        )
    rows: Iterator[Row]
    is_table = source.suffix not in (*_YAML, *_JSON)
    if source.suffix in _JSON and has_lines(source):
        rows = json_lines(source, keep_going=True)
    elif not is_table:
        document = yaml_document(source) if source.suffix in _YAML else json_document(source)
        if is_config(document):
            return read_config(source, document, sample)
        rows = numbered(_listed(source, document))
    elif source.suffix == ".md" or (
        source.suffix == ".txt" and not (source.options.column or has_header(source, KNOWN_COLUMNS))
    ):
        return _read_prompts(source, numbered(prompts_in(source)), sample)
    else:
        rows = read_table(source, {*KNOWN_COLUMNS, *LOG_COLUMNS}).rows
    head = list(islice(rows, HEAD_ROWS))
    values = [row.cells for row in head if not isinstance(row.cells, ValueError)]
    rows = chain(head, rows)
    if values and all(isinstance(row, str) for row in values):
        return _read_prompts(source, rows, sample)
    if any(map(is_test, values)):
        return read_config(source, {"tests": [row.cells for row in rows]}, sample)
    if not source.options.column and _is_log(values):
        return read_log(source, rows, sample)
    table = read_table(source, KNOWN_COLUMNS, None if is_table else rows)
    return table_questions(source, table, sample=sample, **options)


def _is_log(rows: list[Any]) -> bool:
    """Where any row has a target of its own, they are all questions."""
    names = {column_name(key) for row in rows if isinstance(row, dict) for key in row}
    return names.isdisjoint(TARGET_COLUMNS) and any(map(is_logged, rows))


def _listed(source: Source, document: Any) -> list[Any]:
    if isinstance(document, dict) and isinstance(steps := document.get("observations"), list):
        return steps  # of a Langfuse trace
    if is_chat(document) or (isinstance(document, dict) and is_logged(document)):
        return [document]
    if isinstance(document, dict) and len(document) == 1:
        [(name, value)] = document.items()
        if isinstance(value, list) and column_name(name) not in QUESTION_COLUMNS:
            return value
    return rows_in(source, document or [], KNOWN_COLUMNS)


def _read_prompts(source: Source, rows: Iterable[Row], sample: int | None) -> Questions:
    def item(prompt: Any) -> Item | None:
        messages = messages_of(prompt)
        return own_item(messages) if messages[-1].content else None

    return gathered_rows(source, rows, item, sample)
