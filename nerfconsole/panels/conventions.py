"""What only a whole question file can tell: how its targets are to be read."""

from collections.abc import Sequence

from msgspec.structs import replace

from nerfconsole.panels.choices import FORM_WORDS, TargetForm, right_letters
from nerfconsole.panels.fields import (
    depends_on_decimal_mark,
    shows_decimal_comma,
    with_decimal_point,
)
from nerfconsole.panels.layouts import QuestionRow
from nerfconsole.tables.source import quoted

# A position counted from 1 is never assumed: an index that is one too large looks the same.
_UNASKED = (TargetForm.LETTER, TargetForm.TEXT, TargetForm.INDEX)


class AmbiguousTargetError(ValueError):
    def __init__(self, entry: QuestionRow, one: TargetForm, other: TargetForm) -> None:
        first, second = (
            f"option {(_letters(entry, form) or '?')[0]} as {FORM_WORDS[form]}"
            for form in (one, other)
        )
        super().__init__(
            f"the target {quoted(entry.targets[0])} is {first}, but {second}, and no other row"
            f" shows which.\nSay which with --targets {one} or --targets {other}."
        )
        self.row = entry.row


def common_form(entries: Sequence[QuestionRow]) -> TargetForm:
    """The one form for all these rows: whichever fits the most of them."""
    letters = {form: [_letters(entry, form) for entry in entries] for form in _UNASKED}
    misfits = {form: right.count(None) for form, right in letters.items()}
    best = min(misfits, key=misfits.__getitem__)
    for rival in _UNASKED if not misfits[best] else ():
        if not misfits[rival] and letters[rival] != letters[best]:
            pairs = zip(entries, letters[best], letters[rival], strict=True)
            raise AmbiguousTargetError(next(d for d, a, b in pairs if a != b), best, rival)
    return best


def choice_letters(entry: QuestionRow, form: TargetForm) -> tuple[str, ...]:
    """Raises ValueError when the target is not among the choices."""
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
    entries: Sequence[QuestionRow], *, decimal_comma: bool | None, may_have_commas: bool
) -> tuple[list[QuestionRow], str | None]:
    """The rows with decimal points, and a note when there was a choice to make."""
    numeric = [entry for entry in entries if _may_be_number(entry)]
    targets = [target for entry in numeric for target in entry.targets]
    example = next(filter(depends_on_decimal_mark, targets), None)
    if example is None or decimal_comma is False or not (decimal_comma or may_have_commas):
        return list(entries), None
    if not decimal_comma and not shows_decimal_comma(targets):
        commas = (target for target in targets if "," in target and depends_on_decimal_mark(target))
        doubtful = next(commas, None)
        if doubtful is None:
            return list(entries), None
        return list(entries), (
            f"The comma in {quoted(doubtful)} was not read as a decimal mark;"
            " --decimal-comma reads it so."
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
