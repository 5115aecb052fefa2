"""The one reader of users' tables: CSV, Excel, JSON, JSON Lines and Parquet."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from nerfconsole.errors import InputError
from nerfconsole.tables.delimited import delimited_rows
from nerfconsole.tables.objects import json_rows, object_rows
from nerfconsole.tables.parquet import parquet_rows
from nerfconsole.tables.source import HEAD_CHARACTERS, Row, Source, column_name, quoted, some_of
from nerfconsole.tables.workbook import workbook_rows

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited_rows),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_rows),
    ".xlsx": workbook_rows,
    ".parquet": parquet_rows,
}
TABLE_SUFFIXES = frozenset(_READERS)
_FIRST_ROWS = 500


class Table(NamedTuple):
    columns: list[str]  # those that the first rows have, as `column_name` spells them
    separator: str | None  # a CSV file's; every cell is then a string
    first_rows: list[Row]
    rows: Iterator[Row]  # all that are not blank, from the first, once


def read_table(
    source: Source, known: Collection[str], values: Iterable[Row] | None = None
) -> Table:
    """Opens a user's table. Raises InputError, naming the file and the row.

    `known` lists the columns that the caller looks for, which tells the header from a title above
    it. `values` are the file's rows, where the caller has parsed them already.
    """
    if values is None and source.suffix not in _READERS:
        raise source.mistake(
            "this kind of file cannot be read.\n"
            "Save it as CSV, .xlsx, JSON, JSON Lines or Parquet, with that suffix."
        )
    names = _names_by_header(source, known)
    known = {*known, *names}
    rows = object_rows(source, values, known) if values else _READERS[source.suffix](source, known)
    first: list[Row] = []
    for row in rows:
        first.append(row)
        if len(first) == _FIRST_ROWS or row.position > HEAD_CHARACTERS:
            break
    if first and names:
        if absent := names.keys() - _columns(first):
            has = some_of(_columns(first))
            raise source.mistake(f"--column names {some_of(sorted(absent))}, but it has {has}.")
        first, rows = [_renamed(row, names) for row in first], (_renamed(r, names) for r in rows)
    return Table(_columns(first), first[0].separator if first else None, first, chain(first, rows))


def _columns(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.cells))


def _renamed(row: Row, names: dict[str, str]) -> Row:
    named = {name: row.cells.get(header) for header, name in names.items()}
    return row._replace(cells={k: v for k, v in row.cells.items() if k not in names} | named)


def _names_by_header(source: Source, known: Collection[str]) -> dict[str, str]:
    names = {}
    for pair in source.options.column:
        name, _, header = map(column_name, pair.partition("="))
        if not header or name not in known:
            raise InputError(
                f"--column {quoted(pair)} is not NAME=HEADER, where NAME is a column that is read."
                "\nFor example, --column target=Solution reads the targets from Solution."
            )
        names[header] = name
    return names
