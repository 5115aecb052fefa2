"""Parquet, through pyarrow where it is installed."""

from collections.abc import Collection, Iterator
from typing import Any

from nerfconsole.tables.objects import object_rows
from nerfconsole.tables.source import MAX_ROW_CHARACTERS, Row, Source

MAX_ROW_GROUP_BYTES = 1_000_000_000
MAX_ROWS = 50_000_000

_ROWS_AT_ONCE = 32  # few, since a value that is stored once may unpack into every row


def parquet_rows(source: Source, known: Collection[str]) -> Iterator[Row]:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise source.mistake(
            "reading Parquet needs pyarrow. Run `pip install pyarrow`, or save the file as CSV."
        ) from None
    try:
        with source.open_bytes() as stream:
            file = ParquetFile(stream)
            _check_size(source, file.metadata)
            yield from object_rows(source, _rows(source, file), known)
    except (pyarrow.ArrowException, OSError, ValueError, ArithmeticError):
        raise source.mistake("this is not a readable Parquet file. Save it again.") from None


def _check_size(source: Source, metadata: Any) -> None:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    if metadata.num_rows > MAX_ROWS or any(g.total_byte_size > MAX_ROW_GROUP_BYTES for g in groups):
        raise source.mistake(
            f"a Parquet file may hold {MAX_ROWS:,} rows, in groups of 1 GB. Split it."
        )


def _rows(source: Source, file: Any) -> Iterator[Row]:
    row = unpacked = 0
    for part in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
        if part.nbytes > MAX_ROW_CHARACTERS:
            raise source.too_long(row + 1)
        unpacked += part.nbytes
        for value in part.to_pylist():
            row += 1
            yield Row(row, value, unpacked)
