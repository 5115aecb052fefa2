"""The `contains` and `regex` graders: the target is somewhere in the reply."""

import re
import unicodedata

from nerfconsole.graders import extraction
from nerfconsole.records import Grade, Item, Reply

_SECONDS = 1.0
_MAX_PATTERN = 10_000
_MAX_REPEATS = 100_000  # the regex package unrolls counted repeats, and nested ones multiply
_COUNT = re.compile(r"\{(\d{1,12})[,}]")
_GROUP_COUNT = re.compile(r"\)\{(\d{1,12})[,}]")
_UNSPACED_SCRIPTS = "\u0e00"  # from Thai on, words may touch


def grade_contains(item: Item, reply: Reply) -> Grade:
    if not reply.text:
        return extraction.UNPARSED
    said = _folded(reply.text)
    for target in (item.target, *item.alternatives):
        wanted = _folded(target)
        if wanted in said and re.search(_whole_words(wanted), said):
            return extraction.graded(True, target)
    return extraction.graded(False, extraction.first_line(reply.text))


def grade_regex(item: Item, reply: Reply) -> Grade:
    for pattern in (item.target, *item.alternatives):
        try:
            match = search(pattern, reply.text)
        except (TimeoutError, MemoryError, ValueError):
            return extraction.UNPARSED
        if match is not None:
            return extraction.graded(True, match)
    wrong = extraction.graded(False, extraction.first_line(reply.text))
    return wrong if reply.text else extraction.UNPARSED


def search(pattern: str, text: str) -> str | None:
    """What matched. Raises TimeoutError, or ValueError for a pattern that is not safe."""
    import regex

    check_regex(pattern)
    match = regex.search(pattern, text, timeout=_SECONDS)
    return match[0] if match else None


def check_regex(pattern: str) -> None:
    import regex

    if len(pattern) > _MAX_PATTERN:
        raise ValueError(f"the regex is over {_MAX_PATTERN:,} characters")
    repeats = max(map(int, _COUNT.findall(_GROUP_COUNT.sub(")", pattern))), default=1) or 1
    for count in _GROUP_COUNT.findall(pattern):
        repeats *= int(count) or 1
    if repeats > _MAX_REPEATS:
        raise ValueError(f"the regex's counted repeats come to over {_MAX_REPEATS:,}")
    try:
        regex.compile(pattern)
    except Exception as error:  # its parser also raises KeyError, OverflowError and others
        raise ValueError(f"the target is not a valid regex: {error}") from None


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFC", text.replace("**", "")).casefold().replace("’", "'")
    return " ".join(text.split())


def _whole_words(wanted: str) -> str:
    """So that "cat" is not found in "category", nor 12 in 123 or 12.5."""
    before = r"(?<![^\W_])(?<!\d[.,](?=\d))" if _is_spaced(wanted[:1]) else ""
    after = r"(?![^\W_])(?!(?<=\d)[.,]\d*[1-9])" if _is_spaced(wanted[-1:]) else ""
    return before + re.escape(wanted) + after


def _is_spaced(character: str) -> bool:
    return character.isalnum() and character < _UNSPACED_SCRIPTS
