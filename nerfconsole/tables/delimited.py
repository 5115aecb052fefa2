"""Reads CSV as people save it: any usual separator, a title above the header, blank rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from nerfconsole.tables.source import (
    HEAD_ROWS,
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    MAX_ROW_VALUES,
    Row,
    Source,
    check_header,
    column_name,
)

_SEPARATORS = ",;\t|"
_BLANK = ("", "```")  # a table that was copied from a chat ends with its fence
_HEAD_CHARACTERS = 200_000
# Text that already starts with apostrophes gets one more, so that taking one off is always right.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")


class _Header(NamedTuple):
    row: int
    line: int  # the line on which it ends
    separator: str
    padded: bool  # a space follows each separator
    names: list[str]


class _Lines:
    """Feeds the csv module, which by itself would read a row of any size."""

    def __init__(self, source: Source, stream: io.TextIOWrapper, header: _Header) -> None:
        self._source, self._stream, self._separator = source, stream, header.separator
        self.row = header.row  # the last whole row
        self.row_start = self.characters = 0

    def __iter__(self) -> Iterator[str]:
        separators = 0
        while line := self._stream.readline(MAX_ROW_CHARACTERS + 1):
            self.characters += len(line)
            if (size := self.characters - self.row_start) > MAX_ROW_VALUES:
                separators += line.count(self._separator)
                if size > MAX_ROW_CHARACTERS or separators > MAX_ROW_VALUES:
                    raise self._source.too_long(self.row + 1)
            else:
                separators = 0
            yield line


def delimited_rows(source: Source, known: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with source.text() as stream:
        header = _find_header(source, stream.read(_HEAD_CHARACTERS), known)
    if header is None:
        return
    with source.text() as stream:
        for _ in range(header.line):
            stream.readline(_HEAD_CHARACTERS)
        lines = _Lines(source, stream, header)
        try:
            yield from _rows(source, lines, header)
        except csv.Error:
            raise source.mistake(
                "a quoted cell is not closed properly, or the file was cut short.\n"
                'Inside quotes, write a quote twice ("").',
                lines.row + 1,
            ) from None


def has_header(source: Source, known: Collection[str]) -> bool:
    with source.text() as stream:
        header = _find_header(source, head := stream.read(_HEAD_CHARACTERS), known)
    if header is None:
        return False
    # A line of prose may have one such word between its commas.
    named = set(header.names) & set(known)
    return len(named) > 1 or (bool(named) and header.row == 1 and not head.startswith("#"))


def _rows(source: Source, lines: _Lines, header: _Header) -> Iterator[Row]:
    names, separator, last_filled = header.names, header.separator, 0
    for values in csv.reader(
        lines, delimiter=separator, skipinitialspace=header.padded, strict=True
    ):
        lines.row += 1
        lines.row_start = lines.characters
        if len(values) != len(names) or values[0].strip() in _BLANK:
            if "".join(values).strip() in _BLANK:
                source.check_gap(last_filled, lines.row)
                continue
            if "".join(values[len(names) :]).strip():
                raise source.mistake(
                    f"it has more cells than the header's {len(names)}.\n"
                    f"Put quotes around any cell that holds {separator!r}.",
                    lines.row,
                )
            values += [""] * (len(names) - len(values))
        cells, last_filled = dict(zip(names, values, strict=False)), lines.row
        cells.pop("", None)
        yield Row(lines.row, cells, lines.characters, separator)


def _find_header(source: Source, head: str, known: Collection[str]) -> _Header | None:
    """The first row that names the most known columns, under whichever separator."""
    candidates = [
        candidate for separator in _SEPARATORS for candidate in _candidates(head, separator)
    ]
    if not candidates:
        return None
    header = max(
        candidates,
        key=lambda candidate: (
            len(set(candidate.names) & set(known)),
            -candidate.row,
            len(candidate.names),
        ),
    )
    check_header(source, header.names, known, header.row)
    return header


def _candidates(head: str, separator: str) -> Iterator[_Header]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
    with suppress(csv.Error):
        for row, values in enumerate(islice(reader, HEAD_ROWS), 1):
            if "".join(values).strip():
                padded = any(cell.startswith(" ") for cell in values[1:])
                names = [column_name(cell) for cell in values[: MAX_COLUMNS + 1]]
                yield _Header(row, reader.line_num, separator, padded, names)


def neutralised(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
