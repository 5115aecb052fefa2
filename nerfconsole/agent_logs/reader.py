"""What a reader of one agent's logs is, and what the readers share."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from nerfconsole.store.agent_logs import LogEvent, Reading

Count = Annotated[int, Meta(ge=0, le=10**15)]
Found = Sequence[LogEvent | Reading]

_NAME = re.compile(r"[\w.:@\[\]-]{1,80}", re.ASCII)


class LogFormat(Struct, frozen=True, kw_only=True):
    agent: str  # its name, for people
    variable: str  # that names its folder
    home: str  # its folder otherwise, under the user's own
    inside: str = ""  # the part of that folder that is read
    folders: tuple[str, ...] = ()  # with the logs, where that part also holds other files
    provider: str | None = None  # that runs this agent on a panel
    vendor: str | None = None  # the provider whose list prices apply
    claims: Callable[[dict[str, Any]], bool]  # whether a row can only be in this format
    # Reads one line, or raises ValueError. The dict carries over between one file's lines, and is
    # stored, so it holds no text.
    read: Callable[[bytes, dict[str, Any]], Found]
    # For logs in SQLite. Given a time, it selects each later row's time and a line to read.
    query: str | None = None


def hashed(*parts: object) -> int:
    """Stands for an id or a path in the store."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


@lru_cache(maxsize=256)
def plain_name(name: str | None) -> str | None:
    """A model, effort or version. Anything else that stands in its place may be private."""
    last = re.split(r"[/\\]", name or "")[-1]
    return last if _NAME.fullmatch(last) else None
