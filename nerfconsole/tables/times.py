"""Times as people write them. One with no zone is in UTC, so a file means the same everywhere."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

_NUMERIC = re.compile(r"(?<![\d./:-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[.年] ?(\d{1,2}) ?[.月] ?(\d{1,2})[日.]?")
_EPOCH = re.compile(r"(\d{9,10})(\.\d+)?|(\d{10})(\d{3}|\d{6}|\d{9})(\.0*)?")
_SPREADSHEET_DAYS = re.compile(r"[45]\d{4}([.,]\d+)?")  # 2009 to 2064
_SPREADSHEET_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_ZONE_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC)\s*(?=[+-]\d)")  # dateutil would flip its sign
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
_LONGEST = 100
_NOT_A_TIME = "is not a date or time. Write it as 2026-01-31 or 2026-01-31T14:00:00Z."


def parse_time(value: object, day_first: Callable[[], bool | None] = lambda: None) -> datetime:
    """`day_first` is asked only about a date such as 01/02/2026. Raises ValueError."""
    if len(text := str(value)) > _LONGEST:
        raise ValueError(_NOT_A_TIME)
    try:
        time = _parsed(" ".join(text.split()), day_first)
        time = time.replace(tzinfo=time.tzinfo or UTC)
        if 1970 < time.year < 3000:
            return time.astimezone(UTC)
    except (ArithmeticError, parser.ParserError):
        pass
    raise ValueError(_NOT_A_TIME)


def shows_day_first(values: Iterable[object]) -> set[bool]:
    """The orders that these values prove: True for 31/01/2026, False for 01/31/2026."""
    dates = filter(None, (_NUMERIC.search(value) for value in values if isinstance(value, str)))
    return {int(date[1]) > 12 for date in dates if (int(date[1]) > 12) != (int(date[3]) > 12)}


def _parsed(text: str, day_first: Callable[[], bool | None]) -> datetime:
    if epoch := _EPOCH.fullmatch(text):
        seconds = f"{epoch[3]}.{epoch[4]}" if epoch[3] else text
        return datetime.fromtimestamp(float(seconds), UTC)
    if _SPREADSHEET_DAYS.fullmatch(text):
        return _SPREADSHEET_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    if text[4:5] == "-" or (len(text) >= 8 and text[8:9] in ("", "T")):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    text = _YEAR_FIRST.sub(r"\1-\2-\3 ", _ZONE_BEFORE_OFFSET.sub(" ", text))
    if date := _NUMERIC.search(text):
        text = text.replace(date[0], _year_first(date, day_first))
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


def _year_first(date: re.Match[str], day_first: Callable[[], bool | None]) -> str:
    first, second, year = int(date[1]), int(date[3]), date[4]
    if len(year) == 2 and date[2] == "-":
        raise ValueError("could begin or end with its year. Write the year in full.")
    year = f"20{year}" if len(year) == 2 else year
    order = first == second or day_first()
    if order is None:
        raise ValueError(
            "could be day-first or month-first.\nPass --dates day-first or --dates month-first."
        )
    day, month = (first, second) if order else (second, first)
    if month > 12 >= day:
        raise ValueError(
            f"is not {'day' if order else 'month'}-first, unlike the other dates or --dates.\n"
            "Write every date the same way."
        )
    return f"{year}-{month:02}-{day:02}" if month <= 12 else "?"


def _zone(name: str | None, offset: int | None) -> int | None:
    if offset is None and name:
        raise ValueError(f"names the zone {name}, which is not unique. Write it as in +01:00.")
    if offset and abs(offset) >= 86_400:
        raise ValueError(_NOT_A_TIME)
    return offset
