"""Keeps a spreadsheet from running a cell as a formula, in a way that can be undone."""

import re

# Text that already starts with apostrophes gets one more, so that taking one off is always right.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def neutralised(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
