"""Reads and writes the FROM..TO that chooses a stretch of runs."""

from collections.abc import Set
from datetime import datetime, timedelta
from typing import NamedTuple

from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.tables.source import quoted
from nerfconsole.tables.times import DATE_ORDERS, parse_time, possible_orders


class DateRange(NamedTuple):
    """A stretch of time that includes both its ends. Either may be open."""

    first: datetime | None
    last: datetime | None

    def holds(self, time: datetime | None) -> bool:
        return time is not None and (self.first or time) <= time <= (self.last or time)


def parse_date_range(text: str, options: ReadOptions) -> DateRange:
    """Reads FROM..TO. A date with no time stands for its whole day, in UTC."""
    ends = text.split("..", 1)
    orders = (
        {options.dates} if options.dates else possible_orders(ends[0]) & possible_orders(ends[-1])
    )
    first, last = (_end(end, orders or DATE_ORDERS) for end in (ends[0], ends[-1]))
    if last and ":" not in ends[-1]:
        last += timedelta(days=1, microseconds=-1)
    if first and last and first > last:
        raise InputError(f"The range {quoted(text)} ends before it begins. Write it as FROM..TO.")
    return DateRange(first, last)


def _end(text: str, orders: Set[str]) -> datetime | None:
    try:
        return parse_time(text, lambda: orders) if text.strip() else None
    except ValueError as error:
        raise InputError(f"{quoted(text)} {error}") from None


def span(times: list[datetime]) -> str:
    first, last = f"{min(times):%Y-%m-%d}", f"{max(times):%Y-%m-%d}"
    return f"on {first}" if first == last else f"from {first} to {last}"
