"""The one place where text from models, servers and files is made safe to store and show."""

import datetime
import re
from collections.abc import Sequence

_NAMED = 5
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

# Control characters but tab and newline, line separators, bidi overrides and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def storable(text: str) -> str:
    """Spell out lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def printable(text: str, limit: int | None = None) -> str:
    """Spell out whatever could steer a terminal, and cut the text at `limit` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    return printable(" ".join(text[: limit * 8].split()), limit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(fraction: float | None, digits: int = 0) -> str:
    return "–" if fraction is None else f"{fraction:.{digits}%}"


def signed(value: float, spec: str = ".1f") -> str:
    """A number with its sign, and a true minus."""
    return format(value, f"+z{spec}").replace("-", "−")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def whole(number: float | None) -> str:
    return "–" if number is None else f"{number:,.0f}"


def some(names: Sequence[str]) -> str:
    rest = len(names) - _NAMED
    listed = ", ".join(one_line(name, 60) for name in names[:_NAMED])
    return f"{listed} and {rest:,} more" if rest > 0 else listed


def date(time: datetime.date) -> str:
    """In UTC and in English, whatever the machine's settings: the sentence travels."""
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}"


def short_date(time: datetime.date) -> str:
    return f"{time.day} {_MONTHS[time.month - 1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)
