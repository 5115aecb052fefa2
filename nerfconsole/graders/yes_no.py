"""How the `exact` grader reads a reply when the target is yes, no, true or false."""

import re

from nerfconsole.graders import reading
from nerfconsole.records import Grade

WORDS = {"yes": True, "true": True, "no": False, "false": False}

_WORD = r"(yes|no|true|false)"
# Followed by a word, "no" is seldom an answer: "no divisors", "no doubt".
_ENDS = r"(?![\w'’-]| (?!(?:or|it|because|since|and|but|I|the|this|that)\b)\w)"
_LEADING = re.compile(rf"\W{{0,6}}{_WORD}{_ENDS}(?:\W{{0,3}}(?:or|and|/)\W{{0,3}}{_WORD}\b)?", re.I)
_SET_OFF = re.compile(rf"(?:\[|\*\*){_WORD}[.!]?(?:\]|\*\*)", re.I)
_BOTH = re.compile(rf"\b{_WORD}\W{{0,4}}(?:or|and|/)\W{{0,4}}{_WORD}\b", re.I)
_CLOSING = re.compile(rf"(?:\b(?:is|it's|so|say|therefore)|[,:]) \W?{_WORD}(?:\W{{0,3}}$|,)", re.I)


def grade(targets: set[str], text: str) -> Grade:
    found = reading.stated(text, _leading, _alone) or _in_prose(text)
    if len({WORDS.get(word.casefold()) for word in found}) != 1:
        return reading.UNPARSED
    word = found[0].casefold()
    return reading.graded(WORDS.get(word) in {WORDS[target] for target in targets}, word)


def _leading(span: str) -> list[str]:
    found = _LEADING.match(span)
    return [word for word in found.groups() if word] if found else []


def _alone(span: str) -> list[str]:
    return _leading(span) if len(span.split()) == 1 else []


def _in_prose(text: str) -> list[str]:
    tail = _BOTH.sub("", text[-reading.SPAN :])
    if set_off := _SET_OFF.findall(tail):
        return set_off[-1:]
    parts = reading.sentences(reading.plain(tail))
    closing = parts[-1] if parts else ""
    if alone := _alone(closing):
        before = _alone(parts[-2]) if len(parts) == 2 else []
        return before + alone
    opening = _leading(reading.plain(reading.first_line(text)))
    return opening or _leading(closing) or _CLOSING.findall(closing)
