"""The `rules` grader. The target is JSON: a number of lines, and [line, rule, value] triples."""

import json
import re
from collections.abc import Callable
from typing import Any

from nerfconsole.graders import reading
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


def grade(item: Item, reply: Reply) -> Grade:
    count, rules = json.loads(item.target)
    lines = [line for line in reply.text.split("\n") if line.strip() and line[:3] != "```"]
    if not lines:
        return reading.UNPARSED
    if len(lines) != count:
        return reading.graded(False, f"lines: {len(lines)}, not {count}")
    words = [_WORD.findall(line.casefold()) for line in lines]
    for line, rule, value in rules:
        if not _HOLDS[rule](words[line - 1], value):
            return reading.graded(False, f"line {line} breaks '{rule} {value}'")
    return reading.graded(True, "every rule kept")
