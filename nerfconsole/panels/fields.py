"""What one cell of a question file holds, read alike whether it was saved as text or as JSON.

A target gets one spelling, so that a panel's hash does not depend on who saved the file.
Every function raises ValueError with the cause as a phrase.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from nerfconsole.graders.structure import is_container
from nerfconsole.panels.choices import MAX_CHOICES
from nerfconsole.tables.cells import Shown
from nerfconsole.tables.objects import parse_json
from nerfconsole.tables.source import quoted

_MAX_LITERAL = 200_000  # characters of a Python list; the compiler needs far more memory than JSON
_STRING = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# pandas and numpy write a list into a CSV cell as Python does, numpy without the commas.
_STRING_LIST = re.compile(rf"\[\s*+(?:{_STRING}\s*+,?\s*+)++\]")
MAX_TARGETS = 100
_NUMBER = re.compile(
    r"[-+−]?(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
)
_COMMA_NUMBER = re.compile(r"[-+−]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?")
_WORKED_ANSWER = re.compile(r"####[ \t]*([^#\n]{1,100})\Z")


def is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell == [] or cell != cell  # NaN is pandas' empty cell


def text_of(cell: Any, what: str) -> str:
    """A cell as text, with uniform line endings, outer spaces and accents."""
    if is_empty(cell):
        return ""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).replace("\r\n", "\n").replace("\r", "\n").strip()
    if isinstance(cell, bool):
        return json.dumps(cell)
    if isinstance(cell, Shown):
        return cell.text
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, int | Decimal):
        return str(cell)
    raise ValueError(f"{what} must be text or a number, not {quoted(cell)}")


def unpacked(cell: Any) -> Any:
    """The list or object that a text cell spells out, or else the cell itself."""
    if not isinstance(cell, str):
        return cell
    text = text_of(cell, "")
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return cell
    with suppress(ValueError):
        return parse_json(text)
    if len(text) > _MAX_LITERAL or not text.startswith("["):
        return cell
    if _STRING_LIST.fullmatch(text):
        text = f"[{','.join(re.findall(_STRING, text))}]"
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
    ):
        return parse_json(json.dumps(ast.literal_eval(text)))
    return cell


def options_of(cell: Any) -> list[str]:
    listed = [] if is_empty(cell) else unpacked(cell)
    if isinstance(listed, str):
        listed = _split_options(text_of(listed, ""))
    if not isinstance(listed, list):
        raise ValueError('the choices must be a list, such as ["red", "blue"]')
    if len(listed) > MAX_CHOICES:
        raise ValueError(f"there are more than {MAX_CHOICES} choices")
    return [text_of(option, "a choice") for option in listed]


def _split_options(text: str) -> list[str]:
    separator = next((mark for mark in "\n|;," if mark in text), None)
    if separator is None or text[0] == "[" or (separator == "," and re.search(r"\d,\d{3}", text)):
        raise ValueError('the choices cannot be told apart; write them as ["red", "blue"]')
    return [option for option in text.split(separator, MAX_CHOICES + 1) if option.strip()]


def targets_of(
    cell: Any, grader: str | None, *, lists_alternatives: bool, has_lists: bool
) -> tuple[str, ...]:
    """A cell's right answers: each of a list of texts, or else one text or JSON value.

    Where the file's format `has_lists` of its own, a text that spells a list is one answer.
    """
    if isinstance(cell, Shown) and not lists_alternatives:  # a reply may give either
        return cell.text, text_of(float(cell), "the target")
    value = unpacked(cell)
    if has_lists and isinstance(cell, str) and isinstance(value, list) and grader is None:
        return (_target(value if is_container(cell.strip()) else cell, grader),)
    listed = value if isinstance(value, list) else []
    texts = grader != "json" and all(isinstance(answer, str) for answer in listed)
    if not listed or not (lists_alternatives or texts):
        return (_target(value if grader in (None, "json") else cell, grader),)
    if len(listed) > MAX_TARGETS:
        raise ValueError(f"there are more than {MAX_TARGETS} right answers")
    return tuple(dict.fromkeys(_target(answer, grader) for answer in listed))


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
    """A target's usual spelling: `033` and `33.0` are `33`, and `TRUE` is `true`."""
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


def depends_on_decimal_mark(target: str) -> bool:
    return not target.lstrip("-+−").isdecimal() and bool(_COMMA_NUMBER.fullmatch(target))


def decimal_marks(targets: Iterable[str]) -> set[str]:
    """The marks that some target proves: 2,5 can only have a decimal comma, but 2,500 either."""
    fits = {(bool(_COMMA_NUMBER.fullmatch(t)), bool(_NUMBER.fullmatch(t))) for t in targets}
    return {"," if comma else "." for comma, point in fits if comma != point}
