"""One row of a question file, in any of the layouts that docs/panels.md lists."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from msgspec import Struct

from nerfconsole.graders.grading import USER_GRADERS
from nerfconsole.panels.choices import TargetForm, right_letters, shuffled
from nerfconsole.panels.fields import is_empty, messages_of, options_of, targets_of, text_of
from nerfconsole.records import Message
from nerfconsole.tables.damage import check_undamaged
from nerfconsole.tables.source import quoted

MAX_QUESTION_CHARACTERS = 4_000_000
MAX_TARGET_CHARACTERS = 100_000
MAX_NAME_CHARACTERS = 200
DEFAULT_PROBE = "questions"

# When a file has several of one kind, the earliest here is read.
QUESTION_COLUMNS = ("question", "input", "problem", "prompt", "messages")
TARGET_COLUMNS = (
    "target", "ideal", "correct_answer", "answer", "expected", "answer_index", "expected_answer",
    "expected_output", "expected_result", "right_answer", "ground_truth", "gold",
)  # fmt: skip
_CHOICE_COLUMNS = ("choices", "options")
_ID_COLUMNS = ("id", "question_id", "record_id")
_INCORRECT_COLUMNS = ("incorrect_answer_1", "incorrect_answer_2", "incorrect_answer_3")
_OPTION_COLUMNS = [list(ascii_lowercase)] + [
    [f"{word}{gap}{label}" for label in labels]
    for word in ("option", "choice")
    for gap in ("_", "")
    for labels in (ascii_lowercase, range(1, 27))
]
KNOWN_COLUMNS = frozenset(
    (*QUESTION_COLUMNS, *TARGET_COLUMNS, *_CHOICE_COLUMNS, *_ID_COLUMNS, *_INCORRECT_COLUMNS)
) | {"probe", "grader"}

_ASSERTION = re.compile(
    r"(?P<kind>(?:not-)?(?:is-[a-z-]+|i?contains-[a-z]+|(?:i?contains|equals|regex|starts-with|fn"
    r"|javascript|eval|python|file|grade|[a-z]+-(?:rubric|eval|relevance|recall|faithfulness)"
    r"|model-graded-[a-z]+|factuality|similar|levenshtein|rouge-n|bleu|latency|cost|perplexity"
    r"|webhook|classifier|moderation)(?=[(:])))(?:\([\d.]+\))?(?::|$)"
)
_ASSERTION_GRADERS = {
    "equals": None,
    "contains": "contains",
    "icontains": "contains",
    "regex": "regex",
}

Fields = Mapping[str, Any]


class QuestionRow(Struct, frozen=True, kw_only=True):
    """A row before the whole file has shown what its target means."""

    row: int
    id: str | None
    probe: str
    messages: tuple[Message, ...]
    options: tuple[str, ...]
    targets: tuple[str, ...]
    grader: str | None
    form: TargetForm | None  # when the row's own columns say what its target is
    withheld: bool

    @property
    def is_choice(self) -> bool:
        return bool(self.options) and self.grader in (None, "choice")

    @property
    def characters(self) -> int:
        texts = (*(message.content for message in self.messages), *self.options, *self.targets)
        return sum(map(len, texts))


def first_column(fields: Fields, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in fields), None)


def read_row(row: int, fields: Fields, *, question: str, target: str) -> QuestionRow:
    """`question` and `target` name the columns to read. Raises ValueError with the cause."""
    for what, column in (("question", question), ("target", target)):
        if is_empty(fields.get(column)):
            raise ValueError(f"the {what} is missing")
    messages, grader = messages_of(fields[question]), _grader(fields)
    if target == "expected" and isinstance(fields[target], str) and not grader:
        grader, expected = _assertion(fields[target])
        fields = {**fields, target: expected}
    gpqa = target == "correct_answer" and _INCORRECT_COLUMNS[0] in fields
    if gpqa:
        targets: tuple[str, ...] = (text_of(fields[target], "the target"),)
        incorrect = (text_of(fields.get(name), "a choice") for name in _INCORRECT_COLUMNS)
        options = shuffled(messages[-1].content, [*targets, *filter(None, incorrect)])
        form: TargetForm | None = TargetForm.TEXT
    else:
        options = _options(fields)
        several = target == "ideal" or bool(options)
        targets = targets_of(fields[target], grader, lists_alternatives=several)
        targets, form = _with_index(fields, targets, options)
    entry = QuestionRow(
        row=row,
        id=_name(fields.get(first_column(fields, _ID_COLUMNS) or "id"), "the id"),
        probe=_name(fields.get("probe"), "the probe") or DEFAULT_PROBE,
        messages=messages,
        options=options,
        targets=targets,
        grader=grader,
        form=form,
        withheld=gpqa or not is_empty(fields.get("canary_string")),
    )
    _check(entry)
    return entry


def _grader(fields: Fields) -> str | None:
    grader = text_of(fields.get("grader"), "the grader").lower()
    if grader and grader not in USER_GRADERS:
        raise ValueError(f"{quoted(grader)} is not a grader; use {', '.join(USER_GRADERS)}")
    return grader or None


def _assertion(cell: str) -> tuple[str | None, str]:
    """The grader and target of promptfoo's `__expected`, such as `icontains: 30 days`."""
    if not (match := _ASSERTION.match(cell.strip())):
        return None, cell
    if match["kind"] not in _ASSERTION_GRADERS:
        raise ValueError(
            f"promptfoo's assertion {quoted(match['kind'])} has no grader here;"
            f" use {', '.join(_ASSERTION_GRADERS)}"
        )
    return _ASSERTION_GRADERS[match["kind"]], cell.strip()[match.end() :].strip()


def check_row_undamaged(fields: Fields, columns: Sequence[str]) -> None:
    """A row that names its grader is taken at its word."""
    for what, column in zip(("the question", "the target"), columns, strict=True):
        cell = fields.get(column)
        if not isinstance(cell, str) or is_empty(fields.get("grader")):
            check_undamaged(cell, what)


def _name(cell: Any, what: str) -> str | None:
    name = text_of(cell, what)
    if len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise ValueError(f"{what} must be one line of at most {MAX_NAME_CHARACTERS} characters")
    return name or None


def _options(fields: Fields) -> tuple[str, ...]:
    if column := first_column(fields, _CHOICE_COLUMNS):
        return tuple(options_of(fields[column]))
    options = [text_of(fields[name], "a choice") for name in _option_columns(fields)]
    while options and not options[-1]:
        options.pop()
    return tuple(options)


def _option_columns(fields: Fields) -> list[str]:
    """A column for each option. A lone `a` and `b` are more likely operands."""
    for names in _OPTION_COLUMNS:
        present = list(takewhile(fields.__contains__, names))
        if len(present) > 1 and present != ["a", "b"]:
            return present
    return []


def unread_columns(fields: Fields) -> list[str]:
    read = {*KNOWN_COLUMNS, *_option_columns(fields)}
    return [name for name in fields if name not in read]


def _with_index(
    fields: Fields, targets: tuple[str, ...], options: tuple[str, ...]
) -> tuple[tuple[str, ...], TargetForm | None]:
    """MMLU-Pro gives each answer twice, and its index leaves no doubt."""
    index = text_of(fields.get("answer_index"), "answer_index")
    if not index or not options:
        return targets, None
    meant = right_letters([index], options, TargetForm.INDEX)
    if meant and all(right_letters(targets, options, form) != meant for form in TargetForm):
        raise ValueError(f"the answer {quoted(targets[0])} and answer_index {index} disagree")
    return (index,), TargetForm.INDEX


def _check(entry: QuestionRow) -> None:
    if not all(entry.targets):
        raise ValueError("one of the right answers is empty")
    if max(map(len, entry.targets)) > MAX_TARGET_CHARACTERS:
        raise ValueError(f"the target is over {MAX_TARGET_CHARACTERS:,} characters")
    if entry.characters > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"the question is over {MAX_QUESTION_CHARACTERS:,} characters")
    if len(entry.options) == 1:
        raise ValueError("there is only one choice")
    if not all(entry.options):
        raise ValueError("one of the choices is empty")
