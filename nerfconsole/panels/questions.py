"""Reads a user's question file into items, or says which of its rows are wrong."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.graders.grading import check_item, pick_grader
from nerfconsole.panels.choices import READING_WORDS, Reading, lettered, unlettered
from nerfconsole.panels.conventions import (
    AmbiguousTargetError,
    choice_letters,
    settle_decimals,
    settle_reading,
)
from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.layouts import (
    KNOWN_COLUMNS,
    QUESTION_COLUMNS,
    TARGET_COLUMNS,
    Draft,
    first_column,
    read_draft,
    unread_columns,
)
from nerfconsole.panels.targets import one_spelling
from nerfconsole.records import Item, Message
from nerfconsole.tables.columns import Batch
from nerfconsole.tables.source import Source, quoted, some_of
from nerfconsole.tables.tables import read_batches
from nerfconsole.text import counted, one_line

MAX_ITEMS = 50_000
MAX_PANEL_CHARACTERS = 100_000_000
_SHOWN_MISTAKES = 10


class Questions(Struct, frozen=True):
    items: tuple[Item, ...]
    notes: tuple[str, ...]  # each choice that was made for the user


def read_questions(
    path: Path,
    *,
    reading: Reading | None = None,
    decimal_comma: bool | None = None,
    skip_bad_rows: bool = False,
) -> Questions:
    """`reading` and `decimal_comma` settle what the file itself may leave open."""
    file = _QuestionFile(Source.of(path))
    drafts = list(file.drafts())
    drafts, note = settle_decimals(
        drafts, decimal_comma=decimal_comma, may_have_commas=file.separator not in (None, ",")
    )
    file.notes += filter(None, [note])
    items = file.items(drafts, reading or file.choice_reading(drafts))
    if file.mistakes and not (skip_bad_rows and items):
        raise file.refusal()
    if not items:
        raise file.source.mistake(
            "it holds no questions.\nThe simplest file has the columns question and target."
        )
    return Questions(tuple(items), (*file.notes, *_notes(items, file.mistakes)))


class _QuestionFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.separator: str | None = None
        self.mistakes: dict[int, str] = {}  # by row
        self.notes: list[str] = []

    def drafts(self) -> Iterator[Draft]:
        columns, rows, characters = None, 0, 0
        for batch in read_batches(self.source, KNOWN_COLUMNS):
            question, target = columns = columns or self._columns(batch)
            self.separator = batch.separator
            if (rows := rows + len(batch.rows)) > MAX_ITEMS:
                raise self._too_large(f"{MAX_ITEMS:,} questions")
            for place, row in enumerate(batch.rows):
                cells = {name: column[place] for name, column in batch.columns.items()}
                with self._at(row):
                    draft = read_draft(row, cells, question=question, target=target)
                    if (characters := characters + draft.characters) > MAX_PANEL_CHARACTERS:
                        raise self._too_large(f"{MAX_PANEL_CHARACTERS:,} characters")
                    yield draft

    def choice_reading(self, drafts: list[Draft]) -> Reading:
        unsettled = [draft for draft in drafts if draft.is_choice and not draft.reading]
        try:
            reading = settle_reading(unsettled)
        except AmbiguousTargetError as error:
            raise self.source.mistake(str(error), error.row) from None
        if unsettled:
            self.notes.append(f"Each multiple-choice target was read as {READING_WORDS[reading]}.")
        return reading

    def items(self, drafts: list[Draft], reading: Reading) -> list[Item]:
        made: dict[str, tuple[int, Item]] = {}
        copies: Counter[str] = Counter()
        for draft in drafts:
            with self._at(draft.row):
                item = _item(draft, reading)
                if draft.id is None and item.id in made:
                    _check_same_target(item, *made[item.id])
                    copies[item.id] += 1
                    item = replace(item, id=f"{item.id}-{copies[item.id] + 1}")
                if item.id in made:
                    raise ValueError(f"the id {quoted(item.id)} is also row {made[item.id][0]}'s")
                made[item.id] = draft.row, item
        if copies:
            self.notes.append(
                f"Questions that repeat an earlier row, and are kept: {copies.total()}."
            )
        return [item for _, item in made.values()]

    def refusal(self) -> InputError:
        rows = sorted(self.mistakes)
        lines = [f"  row {row}: {self.mistakes[row]}" for row in rows[:_SHOWN_MISTAKES]]
        if len(rows) == 1:
            cause = f"{self.mistakes[rows[0]]}.\nNo panel was made. Correct the row and try again."
            return self.source.mistake(cause, rows[0])
        if len(rows) > _SHOWN_MISTAKES:
            lines.append(f"  and {counted(len(rows) - _SHOWN_MISTAKES, 'more row')}")
        heading = f"{len(rows):,} rows are wrong, so no panel was made. Correct them and try again."
        return self.source.mistake("\n".join([heading, *lines]))

    def _columns(self, batch: Batch) -> tuple[str, str]:
        if unread := unread_columns(batch.columns):
            self.notes.append(f"Columns that are not read, and so not sent: {some_of(unread)}.")
        return self._column(batch, QUESTION_COLUMNS), self._column(batch, TARGET_COLUMNS)

    def _column(self, batch: Batch, names: tuple[str, ...]) -> str:
        found = first_column(batch.columns, names)
        if found is None:
            raise self.source.mistake(
                f"no column holds the {names[0]}; it has {one_line(', '.join(batch.columns))}.\n"
                f"Name one {', '.join(names[:-1])} or {names[-1]}."
            )
        unread = [name for name in names if name in batch.columns and name != found]
        if unread and unread != ["answer_index"]:
            self.notes.append(f"The {names[0]} is the column '{found}'; '{unread[0]}' is not read.")
        return found

    def _too_large(self, limit: str) -> InputError:
        return self.source.mistake(f"a panel may hold {limit}. Split the file, or take a sample.")

    @contextmanager
    def _at(self, row: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.mistakes[row] = one_line(str(error), 300).rstrip(".")


def _item(draft: Draft, reading: Reading) -> Item:
    messages, options = draft.messages, unlettered(draft.options)
    if options:
        asked = Message(messages[-1].role, f"{messages[-1].content}\n\n{lettered(options)}")
        messages = (*messages[:-1], asked)
    if draft.is_choice:
        grader, targets = "choice", choice_letters(draft, reading)
    else:
        picked = {pick_grader(target) for target in draft.targets}
        grader = draft.grader or (picked.pop() if len(picked) == 1 else "exact")
        targets = tuple(dict.fromkeys(one_spelling(target, grader) for target in draft.targets))
    item = Item(
        # From the question alone: neither another order nor a mended target renames an item.
        id=draft.id or f"q-{content_hash([(m.role, m.content) for m in messages])[:10]}",
        probe=draft.probe,
        messages=messages,
        grader=grader,
        target=targets[0],
        alternatives=targets[1:],
        choices=options,
        withheld=draft.withheld,
    )
    check_item(item)
    return item


def _check_same_target(item: Item, row: int, earlier: Item) -> None:
    if (item.target, item.alternatives) != (earlier.target, earlier.alternatives):
        raise ValueError(f"it asks the same as row {row}, but has another target")


def _notes(items: list[Item], skipped: dict[int, str]) -> Iterator[str]:
    if several := sum(bool(item.alternatives) for item in items):
        yield f"Items with several right answers, any one of which counts: {several:,}."
    if any(item.withheld for item in items):
        yield (
            "These look like GPQA's questions, whose authors ask that they not be republished:"
            " exports and pages show only their ids."
        )
    if skipped:
        row = min(skipped)
        yield f"Left out {counted(len(skipped), 'row')}, such as row {row}: {skipped[row]}."
