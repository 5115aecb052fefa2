"""What a spreadsheet does to a cell that it takes for a formula, a number or a date."""

import re
from datetime import date, time, timedelta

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
