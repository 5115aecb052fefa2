"""A user's file or a member of an archive, and the batches of rows in which it is read."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, Self

from nerfconsole.errors import InputError
from nerfconsole.text import one_line

MAX_ROW_CHARACTERS = 64_000_000
MAX_ROW_VALUES = 2_000_000
MAX_BLANK_ROWS = 1_100_000  # in a row; a spreadsheet has just over a million
BATCH_ROWS = 500
BATCH_CHARACTERS = 4_000_000
MAX_COLUMNS = 2_000


class Source:
    def __init__(self, name: str, size: int, open_bytes: Callable[[], IO[bytes]]) -> None:
        self.name = name
        self.size = size
        self.open_bytes = open_bytes
        self.suffix = PurePath(name).suffix.lower()

    @classmethod
    def of(cls, path: Path) -> Self:
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Check the path.")
        return cls(str(path), path.stat().st_size, lambda: path.open("rb"))

    def mistake(self, cause: str, row: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if row is None else f', row {row}'}: {cause}")

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with io.TextIOWrapper(self.open_bytes(), encoding="utf-8-sig", newline="") as stream:
                yield stream
        except UnicodeDecodeError:
            raise self.mistake(
                "this is not UTF-8 text.\n"
                'Save it as UTF-8 (in a spreadsheet, as "CSV UTF-8") and try again.'
            ) from None

    def check_gap(self, last_filled: int, row: int) -> None:
        if row - last_filled > MAX_BLANK_ROWS:
            raise self.mistake(f"over {MAX_BLANK_ROWS:,} rows are blank. Remove them.", row)

    def too_long(self, row: int) -> InputError:
        return self.mistake(
            f"a row may hold {MAX_ROW_CHARACTERS:,} characters and {MAX_ROW_VALUES:,} values,"
            " and this one has more. Shorten it.",
            row,
        )


def quoted(value: object) -> str:
    """A value from a file, as a message shows it."""
    return f"'{one_line(str(value), 60)}'"


def some_of(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, islice(names, 12)))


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
