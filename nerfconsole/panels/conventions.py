"""What only a whole question file can tell: how its targets are to be read."""

from collections.abc import Sequence

from msgspec.structs import replace

from nerfconsole.panels.choices import READING_WORDS, Reading, right_letters
from nerfconsole.panels.layouts import Draft
from nerfconsole.panels.targets import (
    depends_on_decimal_mark,
    shows_decimal_comma,
    with_decimal_point,
)
from nerfconsole.tables.source import quoted

# A position counted from 1 is never assumed: an index that is one too large looks the same.
_UNASKED = (Reading.LETTER, Reading.TEXT, Reading.INDEX)


class AmbiguousTargetError(ValueError):
    def __init__(self, draft: Draft, one: Reading, other: Reading) -> None:
        first, second = (
            f"option {(_letters(draft, reading) or '?')[0]} as {READING_WORDS[reading]}"
            for reading in (one, other)
        )
        super().__init__(
            f"the target {quoted(draft.targets[0])} is {first}, but {second}, and no other row"
            f" settles which.\nSay which with --targets {one} or --targets {other}."
        )
        self.row = draft.row


def settle_reading(drafts: Sequence[Draft]) -> Reading:
    """The one reading for all these rows: whichever fits the most of them."""
    letters = {reading: [_letters(draft, reading) for draft in drafts] for reading in _UNASKED}
    misfits = {reading: found.count(None) for reading, found in letters.items()}
    best = min(misfits, key=misfits.__getitem__)
    for rival in _UNASKED if not misfits[best] else ():
        if not misfits[rival] and letters[rival] != letters[best]:
            pairs = zip(drafts, letters[best], letters[rival], strict=True)
            raise AmbiguousTargetError(next(d for d, a, b in pairs if a != b), best, rival)
    return best


def choice_letters(draft: Draft, reading: Reading) -> tuple[str, ...]:
    """Raises ValueError when the target is not among the choices."""
    reading = draft.reading or reading
    if letters := _letters(draft, reading):
        return letters
    cause = f"the target {quoted(', '.join(draft.targets))} is not among the choices"
    fits = next((other for other in Reading if _letters(draft, other)), None)
    if fits is None or draft.reading:
        raise ValueError(cause)
    raise ValueError(
        f"{cause} as {READING_WORDS[reading]}, which is how this file is read"
        f" (--targets {fits} reads every row as {READING_WORDS[fits]})"
    )


def _letters(draft: Draft, reading: Reading) -> tuple[str, ...] | None:
    return right_letters(draft.targets, draft.options, reading)


def settle_decimals(
    drafts: Sequence[Draft], *, decimal_comma: bool | None, may_have_commas: bool
) -> tuple[list[Draft], str | None]:
    """The drafts with decimal points, and a note when there was a choice to make."""
    numeric = [draft for draft in drafts if _may_be_number(draft)]
    targets = [target for draft in numeric for target in draft.targets]
    example = next(filter(depends_on_decimal_mark, targets), None)
    if example is None or decimal_comma is False or not (decimal_comma or may_have_commas):
        return list(drafts), None
    if not decimal_comma and not shows_decimal_comma(targets):
        commas = (target for target in targets if "," in target and depends_on_decimal_mark(target))
        doubtful = next(commas, None)
        return list(drafts), doubtful and (
            f"The comma in {quoted(doubtful)} was not read as a decimal mark;"
            " --decimal-comma reads it so."
        )
    pointed = [
        replace(draft, targets=tuple(map(with_decimal_point, draft.targets)))
        if _may_be_number(draft)
        else draft
        for draft in drafts
    ]
    note = f"Numbers have a decimal comma: {quoted(example)} is {with_decimal_point(example)}."
    return pointed, note if decimal_comma else f"{note} --decimal-point reads them otherwise."


def _may_be_number(draft: Draft) -> bool:
    return draft.grader == "number" or (draft.grader is None and not draft.options)
