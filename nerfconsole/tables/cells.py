"""Numbers as people write them (1,234.5 or 1 234,5), and what a spreadsheet does to a cell."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from typing import Self

from nerfconsole.tables.source import quoted

# How spreadsheets in other languages write TRUE and FALSE.
BOOLEANS = dict.fromkeys(
    ("WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR", "SANT", "PRAWDA", "ИСТИНА"), True
) | dict.fromkeys(("FALSCH", "FAUX", "FALSO", "ONWAAR", "FALSKT", "FAŁSZ", "ЛОЖЬ"), False)

_MONTH = "(?:Jan|Feb|Mar|Mrz|Mär|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
_SIGNS = {
    "an error": re.compile(
        r"#(?:N/[AD]|NV|NB|DIV/0!|ERROR!|[¡¿]?[A-ZÜ]{3,10}[!?]|#{3,})|Err:5\d\d"
    ),
    "a long number, cut short": re.compile(r"-?\d(?:[.,]\d+)?E\+[1-9]\d"),
    "something such as 1/2, turned into a date": re.compile(
        rf"\d\d?(?:-|\. ){_MONTH}|{_MONTH}-\d\d"
    ),
}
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


def check_undamaged(cell: object, what: str) -> None:
    """Refuses a cell that looks damaged. Raises ValueError with the cause."""
    if isinstance(cell, date | time | timedelta):
        raise ValueError(
            f"{what} is stored as the date or time {cell}, which may not be what was typed;"
            " format the column as text and type it again"
        )
    for meaning, pattern in _SIGNS.items():
        if isinstance(cell, str) and pattern.fullmatch(cell.strip()):
            raise ValueError(
                f"{what} {quoted(cell)} looks like a spreadsheet's damage ({meaning}); type it"
                " again as text or, if it is meant, name its grader in a `grader` column"
            )


class Shown(float):
    """A number whose cell shows other digits than it holds."""

    text: str

    def __new__(cls, value: float, text: str) -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number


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
