"""The one reader of users' tables: CSV, JSON, JSON Lines and Parquet, in bounded memory.

Column names are normalised by `column_name`. `known` lists the names that the caller looks for,
which is how the header is told from a title above it; other columns are passed on too.
"""

from collections.abc import Collection, Iterator

from nerfconsole.tables.delimited import delimited_batches
from nerfconsole.tables.objects import json_batches
from nerfconsole.tables.parquet import parquet_batches
from nerfconsole.tables.source import Batch, Source

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited_batches),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), json_batches),
    ".parquet": parquet_batches,
}
TABLE_SUFFIXES = frozenset(_READERS)


def read_batches(source: Source, known: Collection[str]) -> Iterator[Batch]:
    """Every row that is not blank, by column. Raises InputError, naming the file and the row."""
    if source.suffix not in _READERS:
        raise source.mistake(
            "this kind of file cannot be read.\n"
            "Save it as CSV, JSON, JSON Lines or Parquet, with that suffix."
        )
    return _READERS[source.suffix](source, known)
