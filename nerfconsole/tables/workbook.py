"""Excel workbooks, through python-calamine. A cell keeps its type, so numbers need no guessing."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from nerfconsole.tables.archive import Archive, open_archive
from nerfconsole.tables.cells import Shown
from nerfconsole.tables.objects import numbered, object_rows
from nerfconsole.tables.source import (
    HEAD_ROWS,
    Row,
    Source,
    check_header,
    column_name,
    quoted,
    some_of,
)

MAX_CELLS = 20_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]{0,99}?\br="([A-Z]{1,3})(\d{1,9})"[^>]{0,99}(?<!/)>')
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits
_BUILT_IN = {
    "1": "0", "2": "0.00", "3": "0", "4": "0.00", "7": "0.00", "8": "0.00", "9": "0%",
    "10": "0.00%", "12": "# ?/?", "13": "# ??/??", "37": "0", "38": "0", "39": "0.00",
    "40": "0.00", "43": "0.00", "44": "0.00",
}  # fmt: skip
_DECORATION = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].')


class _Sheet(NamedTuple):
    known_columns: int
    name: str
    header_row: int
    columns: list[str]


def workbook_rows(source: Source, known: Collection[str]) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    _check_size(source)
    try:
        with source.open_bytes() as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(source, workbook, known)
        rows = _rows(workbook, sheet.name)
        with open_archive(Path(source.name)) as archive:
            formats = _cell_formats(archive, sheet.name)
    except (CalamineError, ParseError, StopIteration):
        raise source.mistake("this is not a readable workbook. Save it again as .xlsx.") from None
    for name, code in formats.items():
        if place := re.fullmatch(r"([A-Z]+)(\d+)", name):
            with suppress(IndexError):  # the cell holds an error, or a formula with no value
                row, column = rows[int(place[2]) - 1], _column_number(place[1].encode()) - 1
                if type(number := _value(row[column])) in (int, float):
                    row[column] = _shown(number, code)
    check_header(source, sheet.columns, known, sheet.header_row)
    table = numbered(_fields(sheet.columns, row) for row in rows)
    return object_rows(source, islice(table, sheet.header_row, None), known)


def _check_size(source: Source) -> None:
    """calamine fills in the whole rectangle, and aborts the process if memory runs out."""
    with open_archive(Path(source.name)) as archive:
        for name in (name for name in archive.names if "worksheets/" in name):
            width, height, text = 0, 0, b""
            with archive.member(name).open_bytes() as stream:
                while block := stream.read(1 << 20):
                    text = text[-300:] + block
                    cells = _FILLED_CELL.findall(text)
                    width = max([width, *map(_column_number, {letters for letters, _ in cells})])
                    height = max([height, *(int(row) for _, row in cells)])
            if width * height > MAX_CELLS:
                raise source.mistake(
                    f"a sheet spans {width:,} columns by {height:,} rows, over {MAX_CELLS:,} cells."
                    "\nRemove any stray cell far from the table, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _rows(workbook: Any, name: str, most: int | None = None) -> list[list[Any]]:
    sheet = workbook.get_sheet_by_name(name)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=most)
    return rows


def _choose_sheet(source: Source, workbook: Any, known: Collection[str]) -> _Sheet:
    """The one whose header names the most known columns, unless --sheet says."""
    names, wanted = workbook.sheet_names, source.options.sheet
    chosen = [name for name in names if not wanted or name.casefold() == wanted.casefold()]
    if not chosen:
        raise source.mistake(f"no sheet is named {quoted(wanted)}. Its sheets: {some_of(names)}.")
    sheets = [_with_header(name, _rows(workbook, name, HEAD_ROWS), known) for name in chosen]
    best = max(sheets, key=lambda sheet: (sheet.known_columns, sheet.header_row > 0))
    # Two known columns make a table, and reading only one of two tables would lose rows silently.
    if len(tables := [sheet.name for sheet in sheets if sheet.known_columns > 1]) > 1:
        raise source.mistake(f"several sheets hold a table: {some_of(tables)}.\nPass --sheet NAME.")
    return best


def _with_header(name: str, head: list[list[Any]], known: Collection[str]) -> _Sheet:
    candidates = [
        _Sheet(len(set(columns) & set(known)), name, number, columns)
        for number, row in enumerate(head, 1)
        if any(columns := [column_name(str(_value(cell) or "")) for cell in row])
    ]
    return max(candidates, key=lambda sheet: sheet.known_columns, default=_Sheet(0, name, 0, []))


def _fields(columns: list[str], row: list[Any]) -> dict[str, Any]:
    return {name: _value(cell) for name, cell in zip(columns, row, strict=False) if name}


def _value(cell: Any) -> Any:
    """As the spreadsheet shows it: 0.1 + 0.2 is 0.3, and a number that lost digits looks so."""
    if isinstance(cell, str):
        return cell if cell.strip() else None
    if type(cell) is not float:
        return cell
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:.14E}"
    return int(cell) if cell.is_integer() else float(f"{cell:.15g}")


def _shown(value: float, code: str) -> float:
    """A number under a format such as 0.0%, without currency signs and grouping."""
    code = _DECORATION.sub("", code).partition(";")[0]
    if fraction := re.search(r"\?/(\?{1,6})", code):
        text = str(Fraction(value).limit_denominator(10 ** len(fraction[1]) - 1))
    elif (
        digits := re.search(r"[0#](?:\.([0#]{0,10}))?%?[ )]*$", code)
    ) and "E" not in code.upper():
        sign = "%" if "%" in code else ""
        exact = Decimal(repr(value)) * (100 if sign else 1)
        text = f"{exact.quantize(Decimal(10) ** -len(digits[1] or ''), ROUND_HALF_UP):f}{sign}"
        if not sign and Decimal(text) == exact:
            return value
    else:
        return value
    return Shown(value, text)


def _cell_formats(archive: Archive, sheet: str) -> dict[str, str]:
    """Each cell's number format, which calamine does not tell, by a name such as B2."""
    own = {f.get("numFmtId"): f.get("formatCode") for f in _all(archive, "styles.xml", "numFmt")}
    codes = {
        str(style): own.get(number) or _BUILT_IN.get(number or "")
        for styles in _all(archive, "styles.xml", "cellXfs")
        for style, number in enumerate(entry.get("numFmtId") for entry in styles)
    }
    if not any(re.search(r"[0?]", code or "") for code in codes.values()):
        return {}
    link = next(
        value
        for entry in _all(archive, "workbook.xml", "sheet")
        for key, value in entry.items()
        if entry.get("name") == sheet and key.endswith("}id")
    )
    links = _all(archive, "_rels/workbook.xml.rels", "Relationship")
    member = next(entry.get("Target", "") for entry in links if entry.get("Id") == link)
    return {
        cell.get("r", ""): code
        for row in _all(archive, member.removeprefix("/xl/"), "row")
        for cell in row
        if len(cell) and (code := codes.get(cell.get("s", "0")))
    }


def _all(archive: Archive, member: str, tag: str) -> Iterator[Element]:
    if f"xl/{member}" in archive.names:
        with archive.member(f"xl/{member}").open_bytes() as stream:
            for _, element in iterparse(stream):
                if element.tag.endswith(f"}}{tag}"):
                    yield element
                    element.clear()
