"""Column names, and the batches in which every kind of table is read."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

BATCH_ROWS = 500
BATCH_CHARACTERS = 4_000_000
MAX_COLUMNS = 2_000


class Batch(NamedTuple):
    """Some rows of a table, by column."""

    rows: Sequence[int]  # their numbers, as a spreadsheet or an editor shows them
    columns: dict[str, Sequence[Any]]
    position: int  # about how many bytes of the file have been read
    separator: str | None = None  # a CSV file's; every cell is then a string


@lru_cache(maxsize=4096)
def column_name(title: str) -> str:
    """`Output Tokens `, `outputTokens` and `output-tokens` are all `output_tokens`."""
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", title[:200]))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))
