"""One row of a question file, in any of the layouts that docs/panels.md lists."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from msgspec import Struct

from nerfconsole.graders.grading import USER_GRADERS
from nerfconsole.panels.choices import Reading, right_letters, shuffled
from nerfconsole.panels.fields import is_empty, messages_of, options_of, text_of
from nerfconsole.panels.targets import targets_of
from nerfconsole.records import Message
from nerfconsole.tables.source import quoted

MAX_QUESTION_CHARACTERS = 4_000_000
MAX_TARGET_CHARACTERS = 100_000
MAX_NAME_CHARACTERS = 200
DEFAULT_PROBE = "questions"

# When a file has several of one kind, the earliest here is read.
QUESTION_COLUMNS = ("question", "input", "problem", "prompt", "messages")
TARGET_COLUMNS = ("target", "ideal", "correct_answer", "answer", "expected", "answer_index")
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

Cells = Mapping[str, Any]


class Draft(Struct, frozen=True, kw_only=True):
    """A row before the whole file has settled what its target means."""

    row: int
    id: str | None
    probe: str
    messages: tuple[Message, ...]
    options: tuple[str, ...]
    targets: tuple[str, ...]
    grader: str | None
    reading: Reading | None  # when the row's own columns say what its target is
    withheld: bool

    @property
    def is_choice(self) -> bool:
        return bool(self.options) and self.grader in (None, "choice")

    @property
    def characters(self) -> int:
        texts = (*(message.content for message in self.messages), *self.options, *self.targets)
        return sum(map(len, texts))


def first_column(cells: Cells, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in cells), None)


def read_draft(row: int, cells: Cells, *, question: str, target: str) -> Draft:
    """`question` and `target` name the columns to read. Raises ValueError with the cause."""
    for what, column in (("question", question), ("target", target)):
        if is_empty(cells.get(column)):
            raise ValueError(f"the {what} is missing")
    messages, grader = messages_of(cells[question]), _grader(cells)
    gpqa = target == "correct_answer" and _INCORRECT_COLUMNS[0] in cells
    if gpqa:
        targets: tuple[str, ...] = (text_of(cells[target], "the target"),)
        incorrect = (text_of(cells.get(name), "a choice") for name in _INCORRECT_COLUMNS)
        options = shuffled(messages[-1].content, [*targets, *filter(None, incorrect)])
        reading: Reading | None = Reading.TEXT
    else:
        options = _options(cells)
        several = target == "ideal" or bool(options)
        targets = targets_of(cells[target], grader, lists_alternatives=several)
        targets, reading = _with_index(cells, targets, options)
    draft = Draft(
        row=row,
        id=_name(cells.get(first_column(cells, _ID_COLUMNS) or "id"), "the id"),
        probe=_name(cells.get("probe"), "the probe") or DEFAULT_PROBE,
        messages=messages,
        options=options,
        targets=targets,
        grader=grader,
        reading=reading,
        withheld=gpqa or not is_empty(cells.get("canary_string")),
    )
    _check(draft)
    return draft


def _grader(cells: Cells) -> str | None:
    grader = text_of(cells.get("grader"), "the grader").lower()
    if grader and grader not in USER_GRADERS:
        raise ValueError(f"{quoted(grader)} is not a grader; use {', '.join(USER_GRADERS)}")
    return grader or None


def _name(cell: Any, what: str) -> str | None:
    name = text_of(cell, what)
    if len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise ValueError(f"{what} must be one line of at most {MAX_NAME_CHARACTERS} characters")
    return name or None


def _options(cells: Cells) -> tuple[str, ...]:
    if column := first_column(cells, _CHOICE_COLUMNS):
        return tuple(options_of(cells[column]))
    options = [text_of(cells[name], "a choice") for name in _option_columns(cells)]
    while options and not options[-1]:
        options.pop()
    return tuple(options)


def _option_columns(cells: Cells) -> list[str]:
    """A column for each option. A lone `a` and `b` are more likely operands."""
    for names in _OPTION_COLUMNS:
        found = list(takewhile(cells.__contains__, names))
        if len(found) > 1 and found != ["a", "b"]:
            return found
    return []


def unread_columns(cells: Cells) -> list[str]:
    read = {*KNOWN_COLUMNS, *_option_columns(cells)}
    return [name for name in cells if name not in read]


def _with_index(
    cells: Cells, targets: tuple[str, ...], options: tuple[str, ...]
) -> tuple[tuple[str, ...], Reading | None]:
    """MMLU-Pro gives each answer twice, and its index leaves no doubt."""
    index = text_of(cells.get("answer_index"), "answer_index")
    if not index or not options:
        return targets, None
    meant = right_letters([index], options, Reading.INDEX)
    if meant and all(right_letters(targets, options, reading) != meant for reading in Reading):
        raise ValueError(f"the answer {quoted(targets[0])} and answer_index {index} disagree")
    return (index,), Reading.INDEX


def _check(draft: Draft) -> None:
    if not all(draft.targets):
        raise ValueError("one of the right answers is empty")
    if max(map(len, draft.targets)) > MAX_TARGET_CHARACTERS:
        raise ValueError(f"the target is over {MAX_TARGET_CHARACTERS:,} characters")
    if draft.characters > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"the question is over {MAX_QUESTION_CHARACTERS:,} characters")
    if len(draft.options) == 1:
        raise ValueError("there is only one choice")
    if not all(draft.options):
        raise ValueError("one of the choices is empty")
