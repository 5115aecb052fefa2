"""Reads a user's table of questions into items, or says which of its rows are wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.graders.grading import check_item, pick_grader
from nerfconsole.panels.choices import FORM_WORDS, TargetForm, lettered, right_letters, unlettered
from nerfconsole.panels.expectations import expected_columns
from nerfconsole.panels.fields import (
    decimal_marks,
    depends_on_decimal_mark,
    one_spelling,
    with_decimal_point,
)
from nerfconsole.panels.layouts import (
    QUESTION_COLUMNS,
    TARGET_COLUMNS,
    Fields,
    QuestionRow,
    check_row_undamaged,
    first_column,
    read_row,
    unread_columns,
)
from nerfconsole.panels.own_items import (
    MAX_ITEMS,
    LeftOut,
    Questions,
    question_id,
    sample_note,
    sampled,
    within_limits,
)
from nerfconsole.records import Item, Message
from nerfconsole.tables.cells import BOOLEANS
from nerfconsole.tables.source import Source, quoted, some_of
from nerfconsole.tables.tables import Table
from nerfconsole.text import counted, one_line

_MOST_MISTAKES = 10
# A position counted from 1 is never assumed: an index that is one too large looks the same.
_UNASKED = (TargetForm.LETTER, TargetForm.TEXT, TargetForm.INDEX)


def table_questions(
    source: Source,
    table: Table,
    *,
    form: TargetForm | None = None,
    decimal_comma: bool | None = None,
    sample: int | None = None,
    all_open: bool = False,
    skip_bad_rows: bool = False,
) -> Questions:
    if not table.first_rows:
        raise source.mistake(
            "it holds no questions.\nThe simplest file has the columns question and target."
        )
    file = _QuestionFile(source, all_open)
    rows: Iterable[QuestionRow] = file.entries(table, check_damage=not skip_bad_rows)
    if sample:
        rows = sampled(rows, sample, lambda row: question_id(row.messages, row.options, row.tools))
    entries = list(within_limits(source, rows))
    if sample and file.read > len(entries):
        file.notes.append(sample_note(len(entries), file.read))
    entries, note = _with_decimal_points(source, entries, decimal_comma, table.separator)
    file.notes += filter(None, [note])
    items = file.items(entries, form or file.target_form(entries))
    if file.mistakes and not (skip_bad_rows and items):
        raise file.refusal()
    return Questions(
        tuple(items),
        (*file.notes, *file.unchecked.notes("Not checked in"), *_notes(items, file.mistakes)),
    )


class _QuestionFile:
    def __init__(self, source: Source, all_open: bool) -> None:
        self.source, self._all_open = source, all_open
        self.read = 0
        self.unchecked = LeftOut()
        self.mistakes: dict[int, str] = {}  # by row
        self.notes: list[str] = []

    def entries(self, table: Table, *, check_damage: bool) -> Iterator[QuestionRow]:
        absent = dict.fromkeys(table.columns)
        question, target = self._columns(absent)
        has_lists = not table.separator and self.source.suffix != ".xlsx"
        for row, cells, *_ in table.rows:
            if len(self.mistakes) > MAX_ITEMS:
                raise self.refusal()
            with self._at(row):
                if check_damage:
                    check_row_undamaged(cells, (question, target))
                entry = read_row(
                    row, absent | cells, question=question, target=target, has_lists=has_lists
                )
                self.read += 1
                for cause in entry.unchecked:
                    self.unchecked.add(f"row {row}", cause)
                yield entry

    def target_form(self, entries: list[QuestionRow]) -> TargetForm:
        undecided = [entry for entry in entries if entry.is_choice and not entry.form]
        form = _common_form(self.source, undecided)
        if undecided:
            self.notes.append(f"Each multiple-choice target was read as {FORM_WORDS[form]}.")
        return form

    def items(self, entries: list[QuestionRow], form: TargetForm) -> list[Item]:
        made: dict[str, tuple[int, Item]] = {}
        copies: Counter[str] = Counter()
        for entry in entries:
            with self._at(entry.row):
                item = _item(entry, form)
                if entry.id is None and item.id in made:
                    _check_same_target(item, *made[item.id])
                    copies[item.id] += 1
                    item = replace(item, id=f"{item.id}-{copies[item.id] + 1}")
                if item.id in made:
                    raise ValueError(f"the id {quoted(item.id)} is also row {made[item.id][0]}'s")
                made[item.id] = entry.row, item
        if copies:
            self.notes.append(
                f"Questions that repeat an earlier row, and are kept: {copies.total()}."
            )
        return [item for _, item in made.values()]

    def refusal(self) -> InputError:
        rows = sorted(self.mistakes)
        lines = [f"  row {row}: {self.mistakes[row]}" for row in rows[:_MOST_MISTAKES]]
        if len(rows) == 1:
            cause = f"{self.mistakes[rows[0]]}.\nNo panel was made. Correct the row and try again."
            return self.source.mistake(cause, rows[0])
        if len(rows) > _MOST_MISTAKES:
            lines.append(f"  and {counted(len(rows) - _MOST_MISTAKES, 'more row')}")
        heading = f"{len(rows):,} rows are wrong, so no panel was made. Correct them and try again."
        return self.source.mistake("\n".join([heading, *lines]))

    def _columns(self, columns: Fields) -> tuple[str, str | None]:
        unread = unread_columns(columns)
        variables = [name for name in unread if not name.startswith("__")]
        if expected_columns(columns) and not first_column(columns, QUESTION_COLUMNS):
            if len(variables) != 1:
                raise self.source.mistake(
                    f"these are promptfoo's tests, with the variables {some_of(variables)}.\n"
                    "Add the config that names this file, since it holds the prompt."
                )
            unread.remove(question := variables[0])
        else:
            question = self._column(columns, QUESTION_COLUMNS)
        if unread:
            self.notes.append(f"Columns that are not read, and so not sent: {some_of(unread)}.")
        # Beside a question, an unknown column is most likely its answer under another name.
        may_be_open = not unread or question == "prompt"
        if self._all_open or (may_be_open and not first_column(columns, TARGET_COLUMNS)):
            return question, None
        return question, self._column(columns, TARGET_COLUMNS)

    def _column(self, columns: Fields, names: tuple[str, ...]) -> str:
        column = first_column(columns, names)
        if column is None:
            or_open = " If there is none, pass --open." if names is TARGET_COLUMNS else ""
            raise self.source.mistake(
                f"no column holds the {names[0]}; it has {one_line(', '.join(columns))}.\n"
                f"Name one {', '.join(names[:4])}, or pass --column {names[0]}=HEADER.{or_open}"
            )
        unread = [name for name in names if name in columns and name != column]
        if unread and unread not in (["answer_index"], ["__expected1"]):
            self.notes.append(
                f"The {names[0]} is the column '{column}'; '{unread[0]}' is not read."
            )
        return column

    @contextmanager
    def _at(self, row: int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.mistakes[row] = one_line(str(error), 300).rstrip(".")


def _item(entry: QuestionRow, form: TargetForm) -> Item:
    messages, options = entry.messages, unlettered(entry.options)
    if options:
        asked = Message(messages[-1].role, f"{messages[-1].content}\n\n{lettered(options)}")
        messages = (*messages[:-1], asked)
    if entry.is_choice:
        grader, targets = "choice", _choice_letters(entry, form)
    else:
        picked = {pick_grader(target) for target in entry.targets}
        grader = entry.grader or (picked.pop() if len(picked) == 1 else "exact")
        targets = tuple(dict.fromkeys(one_spelling(target, grader) for target in entry.targets))
        if grader == "exact" and targets[0] in BOOLEANS:  # the model may use either language
            targets = (*targets, str(BOOLEANS[targets[0]]).lower())
    item = Item(
        id=entry.id or question_id(messages, entry.tools),
        probe=entry.probe,
        messages=messages,
        grader=grader,
        target=targets[0] if targets else "",
        tools=entry.tools,
        alternatives=targets[1:],
        choices=options,
        withheld=entry.withheld,
    )
    check_item(item)
    return item


def _check_same_target(item: Item, row: int, earlier: Item) -> None:
    differs = (item.target, item.alternatives) != (earlier.target, earlier.alternatives)
    if differs and "assert" not in (item.grader, earlier.grader):
        raise ValueError(f"it asks the same as row {row}, but has another target")


def _is_sentence(target: str) -> bool:
    return len(target.split()) >= (4 if target.endswith((".", "!", "?")) else 6)


def _notes(items: list[Item], skipped: dict[int, str]) -> Iterator[str]:
    if several := sum(bool(item.alternatives) for item in items):
        yield f"Items with several right answers, any one of which counts: {several:,}."
    if wordy := [item for item in items if item.grader == "exact" and _is_sentence(item.target)]:
        yield (
            f"Warning: whole sentences are the target of {counted(len(wordy), 'item')}, such as"
            f" {quoted(wordy[0].target)}. `exact` takes those very words alone, so right replies"
            " will be graded wrong. Shorten each target to its key phrase, and write `contains`"
            " in a `grader` column."
        )
    if any(item.withheld for item in items):
        yield (
            "These look like GPQA's questions, whose authors ask that they not be republished:"
            " exports and pages show only their ids."
        )
    if skipped:
        row = min(skipped)
        yield f"Left out {counted(len(skipped), 'row')}, such as row {row}: {skipped[row]}."


def _two_options(entry: QuestionRow, form: TargetForm, rival: TargetForm) -> str:
    first, second = (
        f"option {(_letters(entry, way) or '?')[0]} as {FORM_WORDS[way]}" for way in (form, rival)
    )
    return (
        f"the target {quoted(entry.targets[0])} is {first}, but {second}, and no other row"
        f" shows which.\nSay which with --targets {form} or --targets {rival}."
    )


def _common_form(source: Source, entries: Sequence[QuestionRow]) -> TargetForm:
    """The one form for all these rows: whichever fits the most of them."""
    letters = {form: [_letters(entry, form) for entry in entries] for form in _UNASKED}
    misfits = {form: right.count(None) for form, right in letters.items()}
    best = min(misfits, key=misfits.__getitem__)
    for rival in _UNASKED if not misfits[best] else ():
        if not misfits[rival] and letters[rival] != letters[best]:
            pairs = zip(entries, letters[best], letters[rival], strict=True)
            doubtful = next(entry for entry, one, other in pairs if one != other)
            raise source.mistake(_two_options(doubtful, best, rival), doubtful.row)
    return best


def _choice_letters(entry: QuestionRow, form: TargetForm) -> tuple[str, ...]:
    """The letters of a row's right options. Raises ValueError if its target is not among them."""
    form = entry.form or form
    if letters := _letters(entry, form):
        return letters
    cause = f"the target {quoted(', '.join(entry.targets))} is not among the choices"
    fits = next((other for other in TargetForm if _letters(entry, other)), None)
    if fits is None or entry.form:
        raise ValueError(cause)
    raise ValueError(
        f"{cause} as {FORM_WORDS[form]}, which is how this file is read"
        f" (--targets {fits} reads every row as {FORM_WORDS[fits]})"
    )


def _letters(entry: QuestionRow, form: TargetForm) -> tuple[str, ...] | None:
    return right_letters(entry.targets, entry.options, form)


def _with_decimal_points(
    source: Source, entries: list[QuestionRow], decimal_comma: bool | None, separator: str | None
) -> tuple[list[QuestionRow], str | None]:
    """The rows with decimal points, and a note when there was a choice to make."""
    rows = {t: entry for entry in entries[::-1] if _may_be_number(entry) for t in entry.targets}
    doubtful = sorted(filter(depends_on_decimal_mark, rows), key=lambda target: rows[target].row)
    may_be_commas = separator not in (None, ",") if decimal_comma is None else decimal_comma
    if not (doubtful and may_be_commas):
        return entries, None
    example, marks = doubtful[0], decimal_marks(rows)
    if not decimal_comma and marks != {","}:
        if separator == ";" and not marks:  # spreadsheets write these where commas are decimal
            raise source.mistake(
                f"the target {quoted(example)} is {with_decimal_point(example)} with a decimal"
                f" comma, but {one_spelling(example, 'number')} with a decimal point.\n"
                "Say which with --decimal-comma or --decimal-point.",
                rows[example].row,
            )
        if marks == {"."}:
            return entries, None
        return entries, (
            f"{quoted(example)} was not read with a decimal comma; --decimal-comma reads it so."
        )
    pointed = [
        replace(entry, targets=tuple(map(with_decimal_point, entry.targets)))
        if _may_be_number(entry)
        else entry
        for entry in entries
    ]
    note = f"Numbers have a decimal comma: {quoted(example)} is {with_decimal_point(example)}."
    return pointed, note if decimal_comma else f"{note} --decimal-point reads them otherwise."


def _may_be_number(entry: QuestionRow) -> bool:
    return entry.grader == "number" or (entry.grader is None and not entry.options)
