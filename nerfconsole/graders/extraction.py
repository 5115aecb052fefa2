"""Finds where a reply gives its final answer. No function here looks at the target.

Every repetition in these patterns is bounded, so that time is linear in the reply's length.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

from nerfconsole.records import Grade, Item, Outcome
from nerfconsole.text import storable

_Answer = TypeVar("_Answer")

SPAN = 4000  # the longest answer that is read, and how far from either end unmarked prose is
_TAIL = 300
_MARKERS_TRIED = 12
_ANSWER_KEPT = 200

_THOUGHT_TAGS = ("think", "thinking", "reasoning")
_MARKER = re.compile(
    r"""(?=[a\#\\<cfnosw mi])(?:
      (?P<box>\\(?:boxed|fbox)\s?\{)
    | <answer> | ^\#\#\#\#[ ](?=[-−$]?[\d.,/]{1,40}\s{0,4}$)
    | \banswer(?:[ ](?:to|for)[ ]  # a quoted question is stepped over, since it has its own "is"
        (?>["“][^\n"”]{1,200}["”] | '[^\n']{1,200}\?' | [^\n:]){1,80}? )?[*_"'}]{0,3}[ ]{0,2}
      (?: [:：=] | [-–—][ ]
        | (?:is|was|(?:should|would|must|will)[ ]be)\b(?![ *]{1,3}not\b)[*]{0,2}:? )
    | \bfinal[ ]answer[*]{0,2}$
    | \b(?:correct|right|best)[ ](?:option|choice)[ ]?(?::|is\b(?![ ]not\b):?)
    | (?P<fix>\b(?:wait|actually|sorry|oops|correction|mistake|no,|on[ ]second[ ]thoughts?)
      (?: [^\n]{0,80}?\b(?:it['’]s|it[ ]is|should[ ]be|I[ ]meant?|make[ ]that)\b
        | [,:](?![ ]no\b) ))
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_OPENING = re.compile(r"(?:[\s*:]|```[a-z]{0,12}\n|\$\$|\\\[){0,40}")
_BRACE = re.compile(r"[{}]")
_SENTENCE_END = re.compile(r"(?<=[.!?。])[*_\"”]{0,2}\s|\n")
_TYPESETTING = re.compile(
    r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|boxed|fbox)\s?\{([^{}]{0,4000})\}"
    r"|\\[()\[\]]|\\(?:left|right|displaystyle)\b|</?(?:answer|b|strong)>|\*\*|__|`"
)
_GIVES_UP = re.compile(
    r"\b(?:(?:can ?not|can['’]t|unable to|impossible to|not possible to|no way to|hard to"
    r"|difficult to) (?:be )?(?:\w{1,12}ly )?(?:determin|decid|choos|pick|tell|say|know|solv"
    r"|calculat|comput|answer|(?:give|provide) (?:you )?(?:an?|the) (?:\w{1,12} )?answer)"
    r"|(?:not enough|insufficient|(?:I|we|I['’]d)(?: would)? need more)"
    r" (?:information|context|data)"
    r"|(?:unsure|not sure|unclear) which|none of (?:the|these) (?:options|choices))",
    re.IGNORECASE,
)
_RALLIES = re.compile(r"\b(?:but|though|however|still|guess|go with|closest)\b", re.IGNORECASE)
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")


def spoken(item: Item, text: str) -> str:
    """A reply without its private thoughts, and without any echo of the question."""
    if "<" in text:
        for tag in _THOUGHT_TAGS:
            text = text.rpartition(f"</{tag}>")[2].partition(f"<{tag}>")[0]
    question = item.question.strip()
    # Assertions are made of the whole reply, as promptfoo makes them.
    if " " in question and question not in item.target and item.grader != "assert":
        text = text.replace(question, "")
    return text.replace("\r\n", "\n").strip()


def plain(text: str) -> str:
    """Without Markdown emphasis and LaTeX wrappers."""
    for _ in range(2):  # \boxed{\text{B}}
        text, changes = _TYPESETTING.subn(lambda match: match[1] or "", text)
        if not changes:
            break
    return text.strip()


def sentences(text: str) -> list[str]:
    return [part for part in map(str.strip, _SENTENCE_END.split(text)) if part]


def first_line(text: str) -> str:
    return text[:SPAN].partition("\n")[0]


def bold_spans(text: str) -> list[str]:
    return _BOLD.findall(text[-SPAN:])


def stated(
    text: str,
    read: Callable[[str], list[_Answer]],
    read_alone: Callable[[str], list[_Answer]],
) -> list[_Answer]:
    """What the last marker that is followed by an answer says: one answer, several or none.

    `read` finds answers in the rest of the marker's line. A correction ("wait, it's 13") is easy
    to mistake for more working, so it counts only when `read_alone` finds nothing but an answer.
    """
    for marker in _markers(text):
        span = _span(text, marker)
        if not marker["fix"]:
            answers = read(span)
        elif span and _is_last_word(text, marker):
            answers = read_alone(sentences(span)[0])
        else:
            continue
        if answers:
            return answers
    return []


def states_answer(text: str) -> bool:
    return any(not marker["fix"] and _span(text, marker) for marker in _markers(text))


def gives_up(text: str) -> bool:
    """Whether the reply ends by saying that it has no answer, whatever it weighed on the way."""
    for sentence in sentences(text[-_TAIL:])[-1:]:
        if admission := _GIVES_UP.search(sentence):
            return not _RALLIES.search(sentence, admission.end())
    return False


def graded(right: bool, answer: str, features: dict[str, float] | None = None) -> Grade:
    outcome = Outcome.CORRECT if right else Outcome.WRONG
    return Grade(outcome, storable(answer[:_ANSWER_KEPT]), features)


UNPARSED = Grade(Outcome.UNPARSED)


def _markers(text: str) -> Iterator[re.Match[str]]:
    """Last first. Most replies end with their answer, which spares reading the rest."""
    cut = text.rfind("\n", 0, max(0, len(text) - _TAIL)) + 1
    for start, end in ((cut, len(text)), (0, cut)):
        yield from reversed(deque(_MARKER.finditer(text, start, end), _MARKERS_TRIED))


def _is_last_word(text: str, marker: re.Match[str]) -> bool:
    return len(text) - marker.end() < _TAIL


def _span(text: str, marker: re.Match[str]) -> str:
    rest = text[marker.end() : marker.end() + SPAN]
    if marker["box"]:
        depth = 1
        for brace in _BRACE.finditer(rest):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return plain(rest[: brace.start()])
    opening = _OPENING.match(rest)
    return plain(first_line(rest[opening.end() if opening else 0 :]).partition("</answer>")[0])
