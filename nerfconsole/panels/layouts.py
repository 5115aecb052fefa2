"""One row of a question file, in any of the layouts that docs/panels.md lists."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from msgspec import Struct

from nerfconsole.graders.grading import USER_GRADERS
from nerfconsole.panels.chats import as_list, call_target, joined_text, messages_of, tools_of
from nerfconsole.panels.choices import TargetForm, right_letters, shuffled
from nerfconsole.panels.expectations import (
    as_target,
    cell_assertions,
    checkable_assertions,
    expected_cells,
    expected_columns,
    spelled_assertion,
)
from nerfconsole.panels.fields import is_empty, options_of, targets_of, text_of, unpacked
from nerfconsole.panels.own_items import DEFAULT_PROBE, MAX_QUESTION_CHARACTERS
from nerfconsole.records import Message, Tool
from nerfconsole.tables.cells import check_undamaged
from nerfconsole.tables.source import quoted

MAX_TARGET_CHARACTERS = 100_000
MAX_NAME_CHARACTERS = 200

# When a file has several of one kind, the earliest here is read.
QUESTION_COLUMNS = ("question", "input", "problem", "prompt", "messages")
TARGET_COLUMNS = (
    "target", "ideal", "correct_answer", "answer", "expected", "answer_index", "expected_answer",
    "expected_output", "expected_result", "right_answer", "ground_truth", "gold", "__expected",
    "__expected1",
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
) | {"probe", "grader", "tools", "system_prompt"}
_GRADERS = (*USER_GRADERS, "tool", "open")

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
    tools: tuple[Tool, ...]
    unchecked: tuple[str, ...]  # why each of promptfoo's assertions that is left out is so

    @property
    def is_choice(self) -> bool:
        return bool(self.options) and self.grader in (None, "choice")

    @property
    def characters(self) -> int:
        texts = (*(message.content for message in self.messages), *self.options, *self.targets)
        return sum(map(len, texts))


def first_column(fields: Fields, names: Sequence[str]) -> str | None:
    return next((name for name in names if name in fields), None)


def read_row(
    row: int, fields: Fields, *, question: str, target: str | None, has_lists: bool
) -> QuestionRow:
    """Reads one row, from the columns `question` and `target`. Raises ValueError with the cause."""
    if is_empty(fields.get(question)):
        raise ValueError("the question is missing")
    messages, tools, grader = _messages(fields, question), _tools(fields), _grader(fields)
    gpqa = target == "correct_answer" and _INCORRECT_COLUMNS[0] in fields
    if target == "expected" and spelled_assertion(str(fields.get(target)).strip()):
        fields, target = {**fields, "__expected": fields[target]}, "__expected"
    cells, unchecked = expected_cells(fields), list[str]()
    options: tuple[str, ...] = ()
    form: TargetForm | None = None
    if target is None or grader == "open":
        grader, options, targets = "open", _options(fields), tuple[str, ...]()
    elif expected_columns([target]) and not grader and not _is_plain(cells, fields[target]):
        assertions, unchecked = checkable_assertions(cell_assertions(cells))
        grader, targets = ("assert", (as_target(assertions),)) if assertions else ("open", ())
    elif is_empty(fields.get(target)):
        raise ValueError("the target is missing; if there is none, write `open` as its grader")
    elif grader == "tool" or (tools and not grader and _is_call(fields[target])):
        grader, targets = "tool", (call_target(as_list(unpacked(fields[target])), tools),)
    elif gpqa:
        targets = (text_of(fields[target], "the target"),)
        incorrect = (text_of(fields.get(name), "a choice") for name in _INCORRECT_COLUMNS)
        options = shuffled(messages[-1].content, [*targets, *filter(None, incorrect)])
        form = TargetForm.TEXT
    else:
        options = _options(fields)
        several = target == "ideal" or bool(options)
        targets = targets_of(
            fields[target], grader, lists_alternatives=several, has_lists=has_lists and not options
        )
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
        tools=tools,
        unchecked=tuple(unchecked),
    )
    _check(entry)
    return entry


def _messages(fields: Fields, question: str) -> tuple[Message, ...]:
    """Beside a plain question, a column named `system` is as likely to be a quiz's subject."""
    beside_chat = fields.get("system") if question == "messages" else None
    system = joined_text(fields.get("system_prompt") or beside_chat)
    messages = messages_of(fields[question])
    return (Message("system", system), *messages) if system else messages


def _tools(fields: Fields) -> tuple[Tool, ...]:
    listed = as_list(unpacked(fields.get("tools")))
    return tools_of(listed) if listed and isinstance(listed[0], dict) else ()


def _is_call(cell: Any) -> bool:
    calls = as_list(unpacked(cell))
    keys = ({"name", "arguments"}, {"name", "input"}, {"function"})
    return any(isinstance(call, dict) and call.keys() >= key for call in calls for key in keys)


def _is_plain(cells: list[str], target: Any) -> bool:
    """A lone value is a target like any other, and gets the grader that suits it."""
    return len(cells) == 1 and not is_empty(target) and not spelled_assertion(cells[0])


def _grader(fields: Fields) -> str | None:
    grader = text_of(fields.get("grader"), "the grader").lower()
    if grader and grader not in _GRADERS:
        raise ValueError(f"{quoted(grader)} is not a grader; use {', '.join(_GRADERS)}")
    return grader or None


def check_row_undamaged(fields: Fields, columns: Sequence[str | None]) -> None:
    """Refuses a cell that a spreadsheet has damaged, unless its row names a grader."""
    for what, column in zip(("the question", "the target"), columns, strict=True):
        cell = fields.get(column) if column else None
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
    read = {*KNOWN_COLUMNS, *_option_columns(fields), *expected_columns(fields)}
    if "messages" in fields:
        read.add("system")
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
    if max(map(len, entry.targets), default=0) > MAX_TARGET_CHARACTERS:
        raise ValueError(f"the target is over {MAX_TARGET_CHARACTERS:,} characters")
    if entry.characters > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"the question is over {MAX_QUESTION_CHARACTERS:,} characters")
    if len(entry.options) == 1:
        raise ValueError("there is only one choice")
    if not all(entry.options):
        raise ValueError("one of the choices is empty")
