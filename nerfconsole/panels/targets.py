"""Gives each target one spelling, so that a panel's hash does not depend on who saved the file."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from nerfconsole.panels.fields import text_of, unpacked

MAX_TARGETS = 100

_NUMBER = re.compile(
    r"[-+−]?(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
)
_COMMA_NUMBER = re.compile(r"[-+−]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?")
_WORKED_ANSWER = re.compile(r"####[ \t]*([^#\n]{1,100})\Z")


def targets_of(cell: Any, grader: str | None, *, lists_alternatives: bool) -> tuple[str, ...]:
    """A list of texts is that many right answers. Any other list or object is one JSON answer."""
    value = unpacked(cell)
    listed = value if isinstance(value, list) else []
    texts = grader != "json" and all(isinstance(one, str) for one in listed)
    if not listed or not (lists_alternatives or texts):
        return (_target(value if grader in (None, "json") else cell, grader),)
    if len(listed) > MAX_TARGETS:
        raise ValueError(f"there are more than {MAX_TARGETS} right answers")
    return tuple(dict.fromkeys(_target(one, grader) for one in listed))


def _target(value: Any, grader: str | None) -> str:
    if isinstance(value, list | dict):
        try:
            return json.dumps(value, ensure_ascii=False, sort_keys=True)
        except TypeError:
            raise ValueError("the target holds a value that JSON cannot spell") from None
    text = text_of(value, "the target")
    worked = _WORKED_ANSWER.search(text[-120:]) if grader in (None, "number") else None
    return one_spelling(worked[1].strip(), "number") if worked else text


def one_spelling(target: str, grader: str) -> str:
    """`033`, `33.0` and `33` are one number. A spreadsheet writes `true` as `TRUE`."""
    if grader == "choice":
        return target.strip("().").upper()
    if grader in ("exact", "json") and target.lower() in ("true", "false"):
        return target.lower()
    if grader != "number" or not _NUMBER.fullmatch(target):
        return target
    plain = format(Decimal(target.replace(",", "").replace("−", "-")), "zf")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def with_decimal_point(target: str) -> str:
    """`1.234,5` as `1234.5`. Anything but such a number comes back as it is."""
    return target.replace(".", "").replace(",", ".") if _COMMA_NUMBER.fullmatch(target) else target


def shows_decimal_comma(targets: Iterable[str]) -> bool:
    """Whether some target can only have a decimal comma, and none can only have a point."""
    readings = {(bool(_COMMA_NUMBER.fullmatch(t)), bool(_NUMBER.fullmatch(t))) for t in targets}
    return (True, False) in readings and (False, True) not in readings


def depends_on_decimal_mark(target: str) -> bool:
    return not target.lstrip("-+−").isdecimal() and bool(_COMMA_NUMBER.fullmatch(target))
