"""Counts and measures as people write them: 1,234.5, 1.234,5 or 1 234,5."""

import re
import unicodedata
from collections.abc import Callable, Iterable

_LARGEST = 10**12
_LONGEST = 100
_NOT_A_NUMBER = "is not a number of zero or more. Write it alone, or leave the cell empty."
_UNKNOWN = frozenset({"", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null", "\\n"})
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SPELLINGS = {
    mark: re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}})"
        rf"(?:[{mark}](\d*))?(e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def parse_number(value: object, decimal_mark: Callable[[str], str | None]) -> float | None:
    """Reads a number of zero or more, or raises ValueError.

    `decimal_mark` is asked only about a value such as 1,234, and is given its mark.
    """
    if value is None or value == "":
        return None
    if isinstance(value, str):
        number = _from_text(value, decimal_mark)
    elif isinstance(value, bool) or not hasattr(value, "__float__"):
        raise ValueError(_NOT_A_NUMBER)
    else:
        number = value if isinstance(value, int) else float(value)
    if number is None or number != number:
        return None
    if not 0 <= number <= _LARGEST:
        raise ValueError(f"is not between 0 and {_LARGEST:,}. Correct it, or leave the cell empty.")
    return float(number)


def shows_decimal_mark(values: Iterable[object]) -> set[str]:
    """The decimal marks that these values prove: 12,5 and 1.234.567 both prove a comma."""
    texts = (_tidied(value) for value in values if isinstance(value, str))
    fitting = ([mark for mark, form in _SPELLINGS.items() if form.fullmatch(t)] for t in texts)
    return {marks[0] for marks in fitting if len(marks) == 1}


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_LONGEST]).strip().lower()


def _from_text(text: str, decimal_mark: Callable[[str], str | None]) -> float | None:
    if len(text) > _LONGEST:
        raise ValueError(_NOT_A_NUMBER)
    units, _, fraction = text.partition(".")
    if len(fraction) != 3 and (units + fraction).isdecimal():
        return float(text)
    if (text := _tidied(text)) in _UNKNOWN:
        return None
    marks = ".,"
    if either := _EITHER_WAY.fullmatch(text):
        if (proven := decimal_mark(either[1])) is None:
            raise ValueError(
                "could hold a decimal mark or a thousands mark.\n"
                "Pass --decimal point or --decimal comma."
            )
        marks = proven
    for mark in marks:
        if (parts := _SPELLINGS[mark].fullmatch(text)) and (parts[1] or parts[2]):
            digits = re.sub(r"\D", "", parts[1])
            return float(f"{digits}.{parts[2] or 0}{parts[3] or ''}")
    raise ValueError(_NOT_A_NUMBER)
