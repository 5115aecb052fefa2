"""A user's file or a member of an archive, and the limits within which its rows are read."""

import io
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct

from nerfconsole.errors import InputError
from nerfconsole.text import one_line

_Record = TypeVar("_Record")
_ENCODINGS = "Say how it was saved, as in --encoding windows-1252."
MAX_ROW_CHARACTERS = 64_000_000
MAX_ROW_VALUES = 2_000_000
MAX_BLANK_ROWS = 1_100_000  # in a row; a spreadsheet has just over a million
HEAD_ROWS = 50  # in which the header is looked for
HEAD_CHARACTERS = 4_000_000  # from which a file's kind and columns are told
MAX_COLUMNS = 2_000


class TableOptions(Struct, frozen=True, kw_only=True):
    """What a table cannot say for itself."""

    encoding: str | None = None
    column: tuple[str, ...] = ()  # each is NAME=HEADER
    sheet: str | None = None


class Source:
    def __init__(
        self,
        name: str,
        size: int,
        open_bytes: Callable[[], io.BufferedReader],
        options: TableOptions | None = None,
    ) -> None:
        self.options = options or TableOptions()
        self.name = name
        self.size = size
        self.open_bytes = open_bytes
        self.suffix = PurePath(name).suffix.lower()

    @classmethod
    def of(cls, path: Path, options: TableOptions | None = None) -> Self:
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. Check the path.")
        return cls(str(path), path.stat().st_size, lambda: path.open("rb"), options)

    def mistake(self, cause: str, row: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if row is None else f', row {row}'}: {cause}")

    def record(
        self, value: object, kind: type[_Record], told: str, row: int | None = None
    ) -> _Record:
        """A parsed value as a record. `told` is the message for a misfit, with {} for its cause."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self.mistake(told.format(one_line(str(error))), row) from None

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with self.open_bytes() as raw:
            encoding = self.options.encoding or json.detect_encoding(raw.peek(4))
            try:
                stream = io.TextIOWrapper(raw, encoding=encoding, newline="")
            except LookupError:
                raise InputError(f"{quoted(encoding)} is not an encoding. {_ENCODINGS}") from None
            try:
                yield stream
            except UnicodeError:
                named = self.options.encoding or "UTF-8"
                raise self.mistake(f"this is not {named} text.\n{_ENCODINGS}") from None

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


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: Any  # a table's, by column; in a file of JSON, whatever value the row is
    position: int = 0  # about how many characters have been read
    separator: str | None = None  # a CSV file's


@lru_cache(maxsize=4096)
def column_name(title: str) -> str:
    """A header's usual spelling: `Output Tokens ` and `outputTokens` are both `output_tokens`.

    Two leading underscores stay: they tell promptfoo's own columns from a test's variables.
    """
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", title[:200]))
    name = "_".join(re.findall(r"[^\W_]+", words.casefold()))
    return f"__{name}" if words.lstrip().startswith("__") else name


def check_width(source: Source, columns: int, row: int) -> None:
    if columns > MAX_COLUMNS:
        raise source.mistake(f"a table may have {MAX_COLUMNS:,} columns. Remove some.", row)


def check_header(source: Source, names: list[str], known: Collection[str], row: int) -> None:
    check_width(source, len(names), row)
    for name in known:
        if names.count(name) > 1:
            raise source.mistake(f"two columns are named {quoted(name)}. Remove one.", row)
