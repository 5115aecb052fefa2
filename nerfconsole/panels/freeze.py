"""Names a list of items by its content."""

import hashlib
import json
from collections.abc import Iterable

import msgspec

from nerfconsole.records import Item, Panel

# These fields change neither what is asked nor how it is graded.
_UNHASHED = ("solution", "withheld")


def content_hash(content: object) -> str:
    """Names a JSON value. Series keys and panel hashes depend on this, so it never changes."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def item_hash(item: Item) -> str:
    return freeze("", [item]).hash


def freeze(
    name: str, items: Iterable[Item], *, description: str = "", private: bool = False
) -> Panel:
    frozen = tuple(items)
    content = [
        {key: value for key, value in msgspec.to_builtins(item).items() if key not in _UNHASHED}
        for item in sorted(frozen, key=lambda item: item.id)
    ]
    return Panel(
        name=name,
        hash=content_hash(content),
        items=frozen,
        description=description,
        private=private,
    )
