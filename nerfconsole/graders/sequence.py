"""`sequence` reads numbers or names in order, and `confident` a stated confidence as well."""

import re
from functools import partial

from msgspec.structs import replace

from nerfconsole.graders import extraction, number
from nerfconsole.records import Grade, Item, Outcome, Reply

_NUMBER = re.compile(r"(?<![\w.])[-−]?\d{1,200}\b")
_NAME = re.compile(r"[^\W\d_]{1,40}\d{0,4}")
_BULLET = re.compile(r"^ {0,8}(?:[-*•]|\d{1,3}[.)]) ")
_ASIDE = re.compile(r"\([^()]{0,200}\)")
STATED = "confidence:stated"
_CONFIDENCE = re.compile(
    r"\bconfidence(?: level)?(?: is)?[\s*:=~]{1,8}(?:about )?"
    r"(?P<after>\d{1,3}(?:\.\d{1,9})?)(?!\d) ?(?P<percent>\\?%|percent)?"
    r"|(?<![\d.])(?P<before>\d{1,3}(?:\.\d{1,9})?) ?% (?:confiden\w{1,2}|sure|certain)",
    re.IGNORECASE,
)


def grade_sequence(item: Item, reply: Reply) -> Grade:
    target = item.target.casefold().split(", ")
    # A name is any word that the target holds: the question is their order.
    names = None if target[0].lstrip("-").isdecimal() else frozenset(target)
    text = _join_lists(reply.text)
    read = partial(_entries, names)
    full = partial(_full, names, len(target))
    entries = extraction.stated(text, read, full) or _in_prose(text, full)
    if not entries:
        return extraction.UNPARSED
    return extraction.graded(entries == target, ", ".join(entries))


def _entries(names: frozenset[str] | None, span: str) -> list[str]:
    for text in (_ASIDE.sub("", span), span):
        if names is None:
            entries = [str(int(number.replace("−", "-"))) for number in _NUMBER.findall(text)]
        else:
            entries = [word for word in _NAME.findall(text.casefold()) if word in names]
        if entries:
            return entries
    return []


def _full(names: frozenset[str] | None, count: int, span: str) -> list[str]:
    for part in (span, re.split(r"[:=]", span)[-1]):
        if len(entries := _entries(names, part)) == count:
            return entries
    return []


def _in_prose(text: str, full: partial[list[str]]) -> list[str]:
    parts = extraction.sentences(extraction.plain(text[-extraction.SPAN :]))
    return next(filter(None, map(full, [*parts[:-3:-1], extraction.first_line(text)])), [])


def _join_lists(text: str) -> str:
    """Puts a closing list, with one entry to a line, on one line."""
    lines = text[-extraction.SPAN :].split("\n")
    entries: list[str] = []
    while lines and _BULLET.match(lines[-1]) and "answer" not in lines[-1].lower():
        entries.append(_BULLET.sub("", lines.pop()).rstrip("."))
    return "\n".join([*lines, ", ".join(reversed(entries))]) if entries else text


def grade_confident(item: Item, reply: Reply) -> Grade:
    text = reply.text[-extraction.SPAN :]
    statements = list(_CONFIDENCE.finditer(text))
    if not statements:
        return extraction.UNPARSED
    last = statements[-1]
    chance = float(last["after"] or last["before"])
    is_fraction = last["after"] and not last["percent"] and "." in last["after"] and chance <= 1
    chance /= 1 if is_fraction else 100
    read = grade_sequence if "," in item.target else number.grade
    result = read(item, replace(reply, text=_CONFIDENCE.sub("\n", text).strip()))
    if chance > 1 or result.outcome is Outcome.UNPARSED:
        return extraction.UNPARSED
    return replace(result, features={STATED: chance})
