"""The `confident` grader: an answer, and the chance that the model gives it of being right."""

import re

from msgspec.structs import replace

from nerfconsole.graders import number, reading, sequence
from nerfconsole.records import Grade, Item, Outcome, Reply

STATED = "confidence:stated"

_CONFIDENCE = re.compile(
    r"\bconfidence(?: level)?(?: is)?[\s*:=~]{1,8}(?:about )?"
    r"(?P<after>\d{1,3}(?:\.\d{1,9})?)(?!\d) ?(?P<percent>\\?%|percent)?"
    r"|(?<![\d.])(?P<before>\d{1,3}(?:\.\d{1,9})?) ?% (?:confiden\w{1,2}|sure|certain)",
    re.IGNORECASE,
)


def grade(item: Item, reply: Reply) -> Grade:
    text = reply.text[-reading.SPAN :]
    statements = list(_CONFIDENCE.finditer(text))
    if not statements:
        return reading.UNPARSED
    last = statements[-1]
    chance = float(last["after"] or last["before"])
    is_fraction = last["after"] and not last["percent"] and "." in last["after"] and chance <= 1
    chance /= 1 if is_fraction else 100
    read = sequence.grade if "," in item.target else number.grade
    found = read(item, replace(reply, text=_CONFIDENCE.sub("\n", text).strip()))
    if chance > 1 or found.outcome is Outcome.UNPARSED:
        return reading.UNPARSED
    return replace(found, features={STATED: chance})
