"""Multiple choice: the options as they are sent, and which of them a target means."""

import hashlib
import re
from collections.abc import Sequence
from enum import StrEnum
from string import ascii_uppercase

MAX_CHOICES = len(ascii_uppercase)

_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s+(\S.*)", re.DOTALL)
_POSITION = re.compile(r"([0-9]{1,2})(?:\.0+)?")


class TargetForm(StrEnum):
    """What the targets of a file's multiple-choice rows are."""

    LETTER = "letter"
    TEXT = "text"
    INDEX = "index"
    POSITION = "position"


FORM_WORDS = {
    TargetForm.LETTER: "a letter",
    TargetForm.TEXT: "an option's text",
    TargetForm.INDEX: "an index counted from 0",
    TargetForm.POSITION: "a position counted from 1",
}


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{ascii_uppercase[place]}. {text}" for place, text in enumerate(options))


def unlettered(options: Sequence[str]) -> tuple[str, ...]:
    """Drops the letters of options that already run "(A) ...", "(B) ...", so none shows twice."""
    matches = [_LETTERED.fullmatch(text) for text in options]
    letters = "".join(match[1].upper() if match else "?" for match in matches)
    if not ascii_uppercase.startswith(letters):
        return tuple(options)
    return tuple(match[2] for match in matches if match)


def shuffled(question: str, options: Sequence[str]) -> tuple[str, ...]:
    """An order that depends on the text alone. Panel hashes depend on it: it never changes."""
    return tuple(
        sorted(options, key=lambda text: hashlib.sha256(f"{question}\0{text}".encode()).digest())
    )


def right_letters(
    targets: Sequence[str], options: Sequence[str], form: TargetForm
) -> tuple[str, ...] | None:
    """The letters of the right options, or None if some target cannot be read that way."""
    right = set()
    for target in targets:
        place = _place(target, options, form)
        if place is None or not 0 <= place < len(options):
            return None
        right.add(options[place])
    # Public pools do list an option twice; either letter is then right.
    return tuple(ascii_uppercase[place] for place, text in enumerate(options) if text in right)


def _place(target: str, options: Sequence[str], form: TargetForm) -> int | None:
    if form is TargetForm.TEXT:
        return _place_of_text(target, options)
    if form is TargetForm.LETTER:
        letter = _LETTER.fullmatch(target)
        return ascii_uppercase.index(letter[1].upper()) if letter else None
    number = _POSITION.fullmatch(target)
    return int(number[1]) - (form is TargetForm.POSITION) if number else None


def _place_of_text(target: str, options: Sequence[str]) -> int | None:
    for texts in (options, unlettered(options)):
        if target in texts:
            return texts.index(target)
        alike = {text for text in texts if text.casefold() == target.casefold()}
        if len(alike) == 1:
            return texts.index(alike.pop())
    return None
