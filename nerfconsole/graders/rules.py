"""The `rules` and `varied` graders: free text that must keep to the question's instructions."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply

_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")

_HOLDS: dict[str, Callable[[list[str], Any], bool]] = {
    "first": lambda words, word: words[:1] == [word],
    "last": lambda words, word: words[-1:] == [word],
    "has": lambda words, word: word in words,
    "words": lambda words, count: len(words) == count,
    "without": lambda words, letter: letter not in "".join(words),
    "letters": lambda words, count: sum(map(str.isalpha, "".join(words))) == count,
}
_ENTRY = re.compile(r"^[ *]{0,8}\d{1,5}[.):][ *](.*)", re.MULTILINE)
_LETTERS = re.compile(r"[^\W\d_]+\d*")
_FEWEST_WORDS = 5
_PHRASE = 4  # words
_MOST_REUSED = 0.3  # the share of phrases that may have come before


def check_rules(target: str) -> None:
    count, rules = msgspec.json.decode(target, type=tuple[int, list[tuple[int, str, str | int]]])
    for line, rule, value in rules:
        takes = int if rule in ("words", "letters") else str
        if not (1 <= line <= count and rule in _HOLDS and isinstance(value, takes)):
            raise ValueError(f"line {line} cannot have the rule '{rule} {value}'")


def check_varied(target: str) -> None:
    msgspec.json.decode(target, type=tuple[int, str])


def grade_rules(item: Item, reply: Reply) -> Grade:
    """Checks a reply line by line. The target is JSON: a count, and [line, rule, value] triples."""
    count, rules = json.loads(item.target)
    lines = [line for line in reply.text.split("\n") if line.strip() and line[:3] != "```"]
    if not lines:
        return extraction.UNPARSED
    if len(lines) != count:
        return extraction.graded(False, f"lines: {len(lines)}, not {count}")
    words = [_WORD.findall(line.casefold()) for line in lines]
    for line, rule, value in rules:
        if not _HOLDS[rule](words[line - 1], value):
            return extraction.graded(False, f"line {line} breaks '{rule} {value}'")
    return extraction.graded(True, "every rule kept")


def grade_varied(item: Item, reply: Reply) -> Grade:
    """Checks that sentences differ. The target is JSON: how many, and a word for each to use."""
    count, topic = json.loads(item.target)
    entries = [tuple(_LETTERS.findall(entry.casefold())) for entry in _ENTRY.findall(reply.text)]
    if not entries:
        return extraction.UNPARSED
    fault = _fault(entries, count, topic)
    return extraction.graded(fault is None, fault or f"{count} different sentences")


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
