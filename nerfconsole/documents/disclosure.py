"""The one place where private fields are left out of a document, and its text is made safe."""

from collections.abc import Callable
from enum import Enum
from typing import TypeVar, cast, get_args

from msgspec import Struct
from msgspec.structs import asdict

from nerfconsole.documents.blocks import Code, Private, Secret
from nerfconsole.text import printable

_Part = TypeVar("_Part")

EVERYTHING: frozenset[Secret] = frozenset(get_args(Secret))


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
            shown = part.content if part.kind in disclosure.shown else part.instead
            return _disclosed(shown, disclosure)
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
