"""What only a whole question file can tell: how its targets are to be read."""

from collections.abc import Sequence

from msgspec.structs import replace

from nerfconsole.panels.choices import FORM_WORDS, TargetForm, right_letters
from nerfconsole.panels.fields import (
    decimal_marks,
    depends_on_decimal_mark,
    one_spelling,
    with_decimal_point,
)
from nerfconsole.panels.layouts import QuestionRow
from nerfconsole.tables.source import quoted

# A position counted from 1 is never assumed: an index that is one too large looks the same.
_UNASKED = (TargetForm.LETTER, TargetForm.TEXT, TargetForm.INDEX)


class AmbiguousTargetError(ValueError):
    def __init__(self, entry: QuestionRow, cause: str) -> None:
        super().__init__(cause)
        self.row = entry.row


def _two_options(entry: QuestionRow, form: TargetForm, rival: TargetForm) -> AmbiguousTargetError:
    first, second = (
        f"option {(_letters(entry, way) or '?')[0]} as {FORM_WORDS[way]}" for way in (form, rival)
    )
    return AmbiguousTargetError(
        entry,
        f"the target {quoted(entry.targets[0])} is {first}, but {second}, and no other row"
        f" shows which.\nSay which with --targets {form} or --targets {rival}.",
    )


def common_form(entries: Sequence[QuestionRow]) -> TargetForm:
    """The one form for all these rows: whichever fits the most of them."""
    letters = {form: [_letters(entry, form) for entry in entries] for form in _UNASKED}
    misfits = {form: right.count(None) for form, right in letters.items()}
    best = min(misfits, key=misfits.__getitem__)
    for rival in _UNASKED if not misfits[best] else ():
        if not misfits[rival] and letters[rival] != letters[best]:
            pairs = zip(entries, letters[best], letters[rival], strict=True)
            raise _two_options(next(d for d, a, b in pairs if a != b), best, rival)
    return best


def choice_letters(entry: QuestionRow, form: TargetForm) -> tuple[str, ...]:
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


def with_decimal_points(
    entries: list[QuestionRow], decimal_comma: bool | None, separator: str | None
) -> tuple[list[QuestionRow], str | None]:
    """The rows with decimal points, and a note when there was a choice to make."""
    rows = {t: entry for entry in entries[::-1] if _may_be_number(entry) for t in entry.targets}
    doubtful = sorted(filter(depends_on_decimal_mark, rows), key=lambda target: rows[target].row)
    if (
        not doubtful
        or decimal_comma is False
        or not (decimal_comma or separator not in (None, ","))
    ):
        return entries, None
    example, marks = doubtful[0], decimal_marks(rows)
    if not decimal_comma and marks != {","}:
        if separator == ";" and not marks:  # spreadsheets write these where commas are decimal
            raise AmbiguousTargetError(
                rows[example],
                f"the target {quoted(example)} is {with_decimal_point(example)} with a decimal"
                f" comma, but {one_spelling(example, 'number')} with a decimal point.\n"
                "Say which with --decimal-comma or --decimal-point.",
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
