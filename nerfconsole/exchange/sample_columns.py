"""Reads the columns of a samples table. A cell that cannot be read is named with its row."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence, Set
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, TypeVar

import msgspec

from nerfconsole.exchange.incoming import ReadOptions, folded
from nerfconsole.records import SAMPLE_FIELDS
from nerfconsole.store.format import as_json
from nerfconsole.tables.delimited import restored
from nerfconsole.tables.number_formats import Shown
from nerfconsole.tables.numbers import parse_number, plain_numbers, shows_decimal_mark
from nerfconsole.tables.objects import parse_json
from nerfconsole.tables.source import Batch, Source, quoted
from nerfconsole.tables.times import DATE_ORDERS, parse_time, possible_orders
from nerfconsole.text import printable

COUNTS = tuple(name for name, kind in SAMPLE_FIELDS.items() if kind in (int, int | None))
MEASURES = tuple(name for name, kind in SAMPLE_FIELDS.items() if kind == float | None)
MAX_NAME_CHARACTERS = 1_000

_Value = TypeVar("_Value")
_remembered = lru_cache(maxsize=20_000, typed=True)
_orders_of = _remembered(possible_orders)


class ColumnParsers:
    """The parsers for one table. `reread` gives its batches again, to decide a spelling."""

    def __init__(
        self, source: Source, options: ReadOptions, reread: Callable[[], Iterable[Batch]]
    ) -> None:
        self._source, self._options, self._reread = source, options, reread
        self._separator: str | None = None
        self._proven_mark = cache(self._find_decimal_mark)
        self._date_orders = cache(self._find_date_orders)
        self.time = _remembered(self._time)
        self.count = _remembered(self._count)

    def read(self, batch: Batch, column: str, parse: Callable[[Any], _Value]) -> list[_Value]:
        self._separator = batch.separator
        if column not in batch.columns:
            return [parse(None)] * len(batch.rows)
        try:
            return list(map(parse, batch.columns[column]))
        except (ValueError, TypeError):
            return [self.read_cell(batch, column, place, parse) for place in range(len(batch.rows))]

    def read_cell(
        self, batch: Batch, column: str, place: int, parse: Callable[[Any], _Value]
    ) -> _Value:
        value = batch.columns[column][place] if column in batch.columns else None
        try:
            return parse(value)
        except (ValueError, TypeError) as error:
            nested = isinstance(error, TypeError)  # a list or an object cannot be remembered
            cause = "is not a single value. Write one." if nested else str(error)
            raise self._source.mistake(
                f"{column} {quoted(value)} {cause}", batch.rows[place]
            ) from None

    def measures(self, batch: Batch, column: str) -> Sequence[float | None]:
        self._separator = batch.separator
        plain = batch.separator and plain_numbers(
            batch.columns[column], lambda: self._measure_mark(".") == "."
        )
        return plain or self.read(batch, column, lambda n: parse_number(n, self._measure_mark))

    def _count(self, value: object) -> int | None:
        number = parse_number(value, self._count_mark)
        if number is not None and not number.is_integer():
            raise ValueError("is not a whole number. Correct it, or leave the cell empty.")
        return None if number is None else int(number)

    def _time(self, value: object) -> datetime | None:
        return parse_time(value, self._date_orders) if name(value) else None

    def _find_date_orders(self) -> Set[str]:
        """Those that fit every date in the file."""
        if self._options.dates:
            return {self._options.dates}
        orders: Set[str] = DATE_ORDERS
        witness = ""  # the row that last narrowed them
        for batch in self._reread():
            for row, value in zip(batch.rows, batch.columns.get("time", ()), strict=False):
                if not isinstance(value, str) or orders <= (fitting := _orders_of(value)):
                    continue
                described = (
                    f"row {row} has {quoted(value)}, which is {' or '.join(sorted(fitting))}"
                )
                if orders.isdisjoint(fitting):
                    raise self._source.mistake(
                        f"{witness}, but {described}.\nWrite every date the same way."
                    )
                orders, witness = orders & fitting, described
        return orders

    def _measure_mark(self, seen: str) -> str | None:
        if self._options.decimal:
            return "." if self._options.decimal == "point" else ","
        usual = "." if seen == "." and self._separator != ";" else None
        return self._proven_mark() or usual

    def _count_mark(self, seen: str) -> str | None:
        """No count has a fraction, so 1,234 holds a thousands mark."""
        return self._measure_mark(seen) or ("." if seen == "," else ",")

    def _find_decimal_mark(self) -> str | None:
        """What the first rows that prove anything prove, unless they disagree."""
        for batch in self._reread():
            values = (cell for name in COUNTS + MEASURES for cell in batch.columns.get(name, ()))
            if proven := shows_decimal_mark({cell for cell in values if isinstance(cell, str)}):
                return proven.pop() if len(proven) == 1 else None
        return None


@_remembered
def name(value: object) -> str:
    """An id or a name, the same however it was padded or its accents were encoded."""
    spelt = "" if value is None else str(value)
    if len(spelt) > MAX_NAME_CHARACTERS:
        raise ValueError(f"is over {MAX_NAME_CHARACTERS:,} characters. Use a shorter one.")
    spelt = printable(unicodedata.normalize("NFC", spelt.strip()))
    whole = spelt.removesuffix(".0")  # a column with a gap comes out of pandas as floats
    return whole if whole.isdecimal() else spelt


def text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Shown):
        return value.text
    return msgspec.json.encode(value, enc_hook=str).decode()


def spreadsheet_text(value: str | None) -> str | None:
    return restored(value) if value else None


def keyword(meanings: dict[str, _Value], wanted: str) -> Callable[[object], _Value | None]:
    @_remembered
    def parse(value: object) -> _Value | None:
        word = folded(name(value)).replace(" ", "_").replace("-", "_")
        if word and word not in meanings:
            raise ValueError(f"is not understood. Write {wanted}.")
        return meanings.get(word)

    return parse


def json_of(kind: Any, example: str) -> Callable[[object], str | None]:
    """A nested value, or JSON text for one, as the store spells it."""

    def parse(value: object) -> str | None:
        if value is None or value == "":
            return None
        try:
            nested = parse_json(value) if isinstance(value, str) else value
            return as_json(msgspec.convert(nested, kind))
        except ValueError:
            raise ValueError(f"is not JSON such as {example}. Correct it.") from None

    return parse
