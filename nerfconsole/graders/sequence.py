"""The `sequence` grader: several numbers, or several names, in the target's order."""

import re
from functools import partial

from nerfconsole.graders import reading
from nerfconsole.records import Grade, Item, Reply

_NUMBER = re.compile(r"(?<![\w.])[-−]?\d{1,200}\b")
_NAME = re.compile(r"[^\W\d_]{1,40}\d{0,4}")
_BULLET = re.compile(r"^ {0,8}(?:[-*•]|\d{1,3}[.)]) ")
_ASIDE = re.compile(r"\([^()]{0,200}\)")


def grade(item: Item, reply: Reply) -> Grade:
    target = item.target.casefold().split(", ")
    # A name is any word that the target holds: the question is their order.
    names = None if target[0].lstrip("-").isdecimal() else frozenset(target)
    text = _join_lists(reply.text)
    read = partial(_entries, names)
    full = partial(_full, names, len(target))
    found = reading.stated(text, read, full) or _in_prose(text, full)
    if not found:
        return reading.UNPARSED
    return reading.graded(found == target, ", ".join(found))


def _entries(names: frozenset[str] | None, span: str) -> list[str]:
    for text in (_ASIDE.sub("", span), span):
        if names is None:
            found = [str(int(number.replace("−", "-"))) for number in _NUMBER.findall(text)]
        else:
            found = [word for word in _NAME.findall(text.casefold()) if word in names]
        if found:
            return found
    return []


def _full(names: frozenset[str] | None, count: int, span: str) -> list[str]:
    for part in (span, re.split(r"[:=]", span)[-1]):
        if len(found := _entries(names, part)) == count:
            return found
    return []


def _in_prose(text: str, full: partial[list[str]]) -> list[str]:
    parts = reading.sentences(reading.plain(text[-reading.SPAN :]))
    return next(filter(None, map(full, [*parts[:-3:-1], reading.first_line(text)])), [])


def _join_lists(text: str) -> str:
    """Puts a closing list, with one entry to a line, on one line."""
    lines = text[-reading.SPAN :].split("\n")
    entries: list[str] = []
    while lines and _BULLET.match(lines[-1]) and "answer" not in lines[-1].lower():
        entries.append(_BULLET.sub("", lines.pop()).rstrip("."))
    return "\n".join([*lines, ", ".join(reversed(entries))]) if entries else text
