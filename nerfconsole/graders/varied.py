"""The `varied` grader. The target is JSON: a number of sentences, and a word for each to use."""

import json
import re

from nerfconsole.graders import reading
from nerfconsole.records import Grade, Item, Reply

_ENTRY = re.compile(r"^[ *]{0,8}\d{1,5}[.):][ *](.*)", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+\d*")
_FEWEST_WORDS = 5
_PHRASE = 4  # words
_MOST_REUSED = 0.3  # the share of phrases that may have come before


def grade(item: Item, reply: Reply) -> Grade:
    count, topic = json.loads(item.target)
    entries = [tuple(_WORD.findall(entry.casefold())) for entry in _ENTRY.findall(reply.text)]
    if not entries:
        return reading.UNPARSED
    fault = _fault(entries, count, topic)
    return reading.graded(fault is None, fault or f"{count} different sentences")


def _fault(entries: list[tuple[str, ...]], count: int, topic: str) -> str | None:
    if len(set(entries)) < len(entries):
        return "a sentence is repeated"
    if len(entries) != count:
        return f"sentences: {len(entries)}, not {count}"
    for place, words in enumerate(entries, 1):
        if len(words) < _FEWEST_WORDS or topic not in " ".join(words):
            return f"sentence {place} is too short, or lacks '{topic}'"
    phrases = [w[at : at + _PHRASE] for w in entries for at in range(len(w) - _PHRASE + 1)]
    reused = 1 - len(set(phrases)) / len(phrases)
    return f"{reused:.0%} of its phrases are reused" if reused > _MOST_REUSED else None
