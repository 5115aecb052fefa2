"""Gives a reply its outcome. docs/probes.md says how each grader reads."""

import json
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from nerfconsole.graders import (
    assertions,
    choice,
    conversation,
    exact,
    extraction,
    habits,
    number,
    patterns,
    refusals,
    rules,
    sequence,
    structure,
)
from nerfconsole.records import Ending, Grade, Item, Outcome, Reply

# Raise this whenever a stored reply could get another grade: each series is then regraded.
GRADER_VERSION = 3

USER_GRADERS = ("number", "choice", "exact", "contains", "regex", "json")

_GRADERS: dict[str, Callable[[Item, Reply], Grade]] = {
    "number": number.grade,
    "choice": choice.grade,
    "exact": exact.grade,
    "contains": patterns.grade_contains,
    "regex": patterns.grade_regex,
    "json": structure.grade_json,
    "assert": assertions.grade_assertions,
    "sequence": sequence.grade_sequence,
    "rules": rules.grade_rules,
    "tool": structure.grade_tool,
    "end_state": conversation.grade_end_state,
    "confident": sequence.grade_confident,
    "varied": rules.grade_varied,
    "style": habits.grade_style,
    "open": habits.grade_open,
    "pick": habits.grade_pick,
    "free_pick": habits.grade_free_pick,
    "any": habits.grade_any,
}
_TARGET_CHECKS: dict[str, Callable[[str], None]] = {
    "number": number.check,
    "regex": patterns.check_regex,
    "json": structure.check,
    "tool": structure.check,
    "assert": assertions.check_target,
    "end_state": conversation.check_end_state,
    "rules": rules.check_rules,
    "varied": rules.check_varied,
}
# With these, a refusal may be the very reply that the user wants.
_LITERAL = ("exact", "contains", "regex", "json", "assert")
_TAKE_ANY_TEXT = {*_LITERAL, "rules", "style", "open", "any", "free_pick"} - {"json"}
_UNREAD = {
    Ending.FAILED: Grade(Outcome.ERROR),
    Ending.CACHED: Grade(Outcome.ERROR),
    Ending.OTHER_MODEL: Grade(Outcome.OTHER_MODEL),
    Ending.REFUSED: Grade(Outcome.REFUSED),
}


def grade(item: Item, reply: Reply) -> Grade:
    """A reply's outcome. It never raises, and takes time in proportion to the reply's length."""
    if reply.ending in _UNREAD:
        return _UNREAD[reply.ending]
    result = _read(item, reply)
    # A single reply that the cap cut short says nothing of its call.
    if item.tools and (reply.turns or result.outcome is not Outcome.TRUNCATED):
        features = conversation.tool_features(item, reply)
        return replace(result, features=(result.features or {}) | features)
    return result


def _read(item: Item, reply: Reply) -> Grade:
    text = extraction.spoken(item, reply.text)
    if reply.ending is Ending.TRUNCATED and not (item.max_tokens and (text or reply.logprobs)):
        return Grade(Outcome.TRUNCATED)
    if item.grader not in _GRADERS:
        return extraction.UNPARSED
    result = _GRADERS[item.grader](item, replace(reply, text=text))
    if result.outcome is Outcome.CORRECT and item.grader in _LITERAL:
        return result
    if item.workspace:  # "I cannot reach your files" is a failure at the task
        return result
    has_answer = result.outcome is not Outcome.UNPARSED
    if refusals.refuses(text, has_answer=has_answer):
        return _UNREAD[Ending.REFUSED]
    # "It is not ethical to..." may be the reason for an answer, so any answer outweighs it.
    mere_text = item.grader in _TAKE_ANY_TEXT and result.answer not in exact.YES_NO
    if (mere_text or not has_answer) and refusals.objects(text):
        return _UNREAD[Ending.REFUSED]
    return result


def check_item(item: Item) -> None:
    """Checks that an item's grader can use its target. Raises ValueError with the cause."""
    if item.grader not in _GRADERS:
        raise ValueError(f"'{item.grader}' is not a grader; use {', '.join(USER_GRADERS)}")
    for target in (item.target, *item.alternatives):
        if item.grader in USER_GRADERS and not target.strip():
            raise ValueError("the target is empty")
        if item.grader == "choice":
            choice.check(target, item.choices)
        elif item.grader in _TARGET_CHECKS:
            _TARGET_CHECKS[item.grader](target)


def pick_grader(target: str) -> str:
    """The grader for a question that names none. `exact` also reads yes, no, true and false."""
    target = target.strip()
    if len(bare := target.strip("()")) == 1 and "A" <= bare <= "J":
        return "choice"
    if number.is_number(target):
        return "number"
    return "json" if structure.is_container(target) else "exact"


def target_text(item: Item) -> str:
    """The target as people read it. A bundle's may be malformed."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if item.grader == "assert":
            return "; ".join(map(str, assertions.assertions_in(item.target)))
        if item.grader == "tool":
            calls = json.loads(item.target)
            return ", ".join(
                f"{call['name']}({json.dumps(call['arguments'], ensure_ascii=False)})"
                for call in (calls if isinstance(calls, list) else [calls])
            )
    return item.target
