"""The one reader of users' tables: CSV, Excel, JSON, JSON Lines and Parquet.

Column names are normalised by `column_name`. `known` lists the names that the caller looks for,
which is how the header is told from a title above it; other columns are passed on too.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from nerfconsole.errors import InputError
from nerfconsole.tables.delimited import delimited_batches
from nerfconsole.tables.objects import json_batches
from nerfconsole.tables.parquet import parquet_batches
from nerfconsole.tables.source import Batch, Source, column_name, quoted, some_of
from nerfconsole.tables.workbook import workbook_batches

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited_batches),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_batches),
    ".xlsx": workbook_batches,
    ".parquet": parquet_batches,
}
TABLE_SUFFIXES = frozenset(_READERS)


def read_batches(source: Source, known: Collection[str]) -> Iterator[Batch]:
    """Every row that is not blank, by column. Raises InputError, naming the file and the row."""
    if source.suffix not in _READERS:
        raise source.mistake(
            "this kind of file cannot be read.\n"
            "Save it as CSV, .xlsx, JSON, JSON Lines or Parquet, with that suffix."
        )
    yield from renamed(source, known, lambda names: _READERS[source.suffix](source, names))


def read_rows(source: Source, known: Collection[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for batch in read_batches(source, known):
        for place, row in enumerate(batch.rows):
            yield row, {name: column[place] for name, column in batch.columns.items()}


def renamed(
    source: Source, known: Collection[str], read: Callable[[Collection[str]], Iterator[Batch]]
) -> Iterator[Batch]:
    """The batches that `read` gives, with the columns that --column names under those names."""
    headers = _headers(source, known)
    for number, batch in enumerate(read({*known, *headers.values()})):
        if number == 0 and (absent := set(headers.values()) - batch.columns.keys()):
            raise source.mistake(
                f"--column names {some_of(sorted(absent))}, but it has {some_of(batch.columns)}."
            )
        empty = [None] * len(batch.rows)
        named = {name: batch.columns.get(header, empty) for name, header in headers.items()}
        others = {name: v for name, v in batch.columns.items() if name not in headers.values()}
        yield batch._replace(columns=others | named)


def _headers(source: Source, known: Collection[str]) -> dict[str, str]:
    """The file's own header for each column that --column names."""
    headers = {}
    for pair in source.options.column:
        name, _, header = map(column_name, pair.partition("="))
        if not header or name not in known:
            raise InputError(
                f"--column {quoted(pair)} is not NAME=HEADER, where NAME is a column that is read."
                "\nFor example, --column target=Solution reads the targets from Solution."
            )
        headers[name] = header
    return headers
