"""Times as people write them. One with no zone is in UTC, so a file means the same everywhere."""

import re
from collections.abc import Callable, Set
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

DATE_ORDERS = frozenset({"day-first", "month-first", "year-first"})

_FIRST_YEAR = 2020
_NUMERIC = re.compile(r"(?<![\d./:-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[.年] ?(\d{1,2}) ?[.月] ?(\d{1,2})[日.]?")
_EPOCH = re.compile(r"(\d{9,10})(\.\d+)?|(\d{10})(\d{3}|\d{6}|\d{9})(\.0*)?")
_SPREADSHEET_DAYS = re.compile(r"[45]\d{4}([.,]\d+)?")  # 2009 to 2064
_SPREADSHEET_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ZONE_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC)\s*(?=[+-]\d)")  # dateutil would flip its sign
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
_LONGEST = 100
_NOT_A_TIME = "is not a date or time. Write it as 2026-01-31 or 2026-01-31T14:00:00Z."


def parse_time(value: object, orders: Callable[[], Set[str]] = lambda: DATE_ORDERS) -> datetime:
    """Reads a time, or raises ValueError. `orders` is asked only about a date like 01/02/2026."""
    if len(text := str(value)) > _LONGEST:
        raise ValueError(_NOT_A_TIME)
    try:
        time = _parsed(" ".join(text.split()), orders)
        time = time.replace(tzinfo=time.tzinfo or UTC)
        if 1970 < time.year < 3000:
            return time.astimezone(UTC)
    except (ArithmeticError, parser.ParserError):
        pass
    raise ValueError(_NOT_A_TIME)


def possible_orders(value: object) -> Set[str]:
    """The orders of day, month and year that fit a date; all of them, if none does."""
    numeric = _NUMERIC.search(value) if isinstance(value, str) else None
    days = _readings(numeric) if numeric else {}
    # 15/03/26 is not from 2015, when there was no model to watch, and 31/03/26 is yet to come.
    if (
        "year-first" in days
        and not _FIRST_YEAR <= days["year-first"].year <= datetime.now(UTC).year
    ):
        del days["year-first"]
    return days.keys() or DATE_ORDERS


def _parsed(text: str, orders: Callable[[], Set[str]]) -> datetime:
    if epoch := _EPOCH.fullmatch(text):
        seconds = f"{epoch[3]}.{epoch[4]}" if epoch[3] else text
        return datetime.fromtimestamp(float(seconds), UTC)
    if _SPREADSHEET_DAYS.fullmatch(text):
        return _SPREADSHEET_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if text[4:5] == "-" or (len(text) >= 8 and text[8:9] in ("", "T")):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    text = _YEAR_FIRST.sub(r"\1-\2-\3 ", _ZONE_BEFORE_OFFSET.sub(" ", text))
    if numeric := _NUMERIC.search(text):
        text = text.replace(numeric[0], _day(numeric, orders()).isoformat())
    elif not re.search(r"\d{4}|[A-Za-z]{3}", text) or text.isdecimal():
        raise ValueError(_NOT_A_TIME)
    # Under two defaults, a missing year, month or day shows as a difference.
    time, other = (
        parser.parse(text, default=default.replace(tzinfo=None), tzinfos=_zone)
        for default in _DEFAULTS
    )
    if time.replace(tzinfo=None) != other.replace(tzinfo=None):
        raise ValueError(_NOT_A_TIME)
    return time


def _readings(numeric: re.Match[str]) -> dict[str, date]:
    """The day that it means in each order that can make one of it."""
    first, second, third = int(numeric[1]), int(numeric[3]), int(numeric[4])
    year = third if len(numeric[4]) == 4 else 2000 + third
    parts = {"day-first": (year, second, first), "month-first": (year, first, second)}
    if len(numeric[1]) == len(numeric[4]) == 2:
        parts["year-first"] = (2000 + first, second, third)
    days = {}
    for order, (year, month, day) in parts.items():
        with suppress(ValueError):
            days[order] = date(year, month, day)
    return days


def _day(numeric: re.Match[str], orders: Set[str]) -> date:
    if not (readings := _readings(numeric)):
        raise ValueError(_NOT_A_TIME)
    if len(orders) > 1:
        orders = orders & possible_orders(numeric[0]) or orders
    fitting = {order: day for order, day in readings.items() if order in orders}
    if not fitting:
        raise ValueError(f"is not {' or '.join(sorted(orders))}. Correct it, or change --dates.")
    if len(set(fitting.values())) > 1:
        raise ValueError(
            f"could be {' or '.join(f'{order} ({day})' for order, day in fitting.items())}.\n"
            f"Pass {' or '.join(f'--dates {order}' for order in fitting)}."
        )
    return fitting.popitem()[1]


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is None and name:
        raise ValueError(f"names the zone {name}, which is not unique. Write it as in +01:00.")
    if offset and abs(offset) >= 86_400:
        raise ValueError(_NOT_A_TIME)
    return offset
