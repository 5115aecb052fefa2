"""The one place where private fields are left out of a document, and its text is made safe."""

import re
from collections.abc import Callable
from enum import Enum
from typing import TypeVar, cast, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from nerfconsole.documents.blocks import Code, Private, Quote, Secret
from nerfconsole.text import printable

_Part = TypeVar("_Part")

EVERYTHING: frozenset[Secret] = frozenset(get_args(Secret))

# Masking megabytes takes seconds, so only the ends of a huge quote are masked. No back end shows
# more than _END characters of either, and the margin holds any secret that straddles that cut.
_END, _MARGIN, _HUGE = 15_000, 20_000, 150_000
_END_OF_WORD = re.compile(r"""[\s"'\\]""")


class Disclosure(Struct, frozen=True):
    """What a reader may see. `mask` takes secrets out of whatever is shown."""

    shown: frozenset[Secret]
    mask: Callable[[str], str] = str


OWNER = Disclosure(EVERYTHING)


def disclosed(part: _Part, disclosure: Disclosure) -> _Part:
    """A document, or any part of one, with no `Private` left in it."""
    return cast(_Part, _disclosed(part, disclosure))


def _disclosed(part: object, disclosure: Disclosure) -> object:
    match part:
        case Private():
            return _disclosed(_shown(part, disclosure), disclosure)
        case Quote() if isinstance(text := _shown(part.text, disclosure), str) and text[_HUGE:]:
            start, end = (printable(end) for end in _masked_ends(text, disclosure.mask))
            label, left_out = disclosed(part.label, disclosure), len(text) - len(start) - len(end)
            return replace(part, label=label, text=start, left_out=max(left_out, 1), end=end)
        case Enum():
            return part
        case str():
            text = printable(disclosure.mask(part))
            return Code(text) if isinstance(part, Code) else text
        case Struct():
            fields = asdict(part).items()
            return type(part)(**{name: _disclosed(value, disclosure) for name, value in fields})
        case tuple():
            return tuple(_disclosed(inner, disclosure) for inner in part)
        case list():
            inner = (_disclosed(inner, disclosure) for inner in part)
            return [each for each in inner if each is not None]
    return part


def _shown(part: object, disclosure: Disclosure) -> object:
    while isinstance(part, Private):
        part = part.content if part.kind in disclosure.shown else part.instead
    return part


def _masked_ends(text: str, mask: Callable[[str], str]) -> tuple[str, str]:
    """The margin goes after masking, since a secret that was cut in two is not recognised."""
    cut = len(text) - _END - _MARGIN
    start, end = mask(text[: _END + _MARGIN])[:-_MARGIN], mask(text[cut:])
    # Two kinds of secret can outlast the margin: a private key, and one long word.
    if text.rfind("-----BEGIN", 0, cut + 50) > text.rfind("-----END", 0, cut):
        return start, ""
    first_word = _END_OF_WORD.split(end, 1)[0]
    return start, end[max(_MARGIN, len(first_word)) :].rstrip("\n")
