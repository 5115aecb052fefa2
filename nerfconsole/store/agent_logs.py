"""Counts from coding agents' logs. No text, path or name is kept: each key is a hash."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json


class LogEvent(NamedTuple):
    key: int  # the same wherever a log repeats this event
    kind: Literal["reply", "error", "command"]
    agent: str
    conversation: int
    time: str  # as `stamp` spells it
    subagent: bool = False
    model: str | None = None
    effort: str | None = None
    client: str | None = None
    input_tokens: int | None = None  # cached tokens included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int | None = None
    thinking_size: int | None = None  # grows with the thinking, in the agent's own unit; 0 for none


_COLUMNS = ", ".join(LogEvent._fields)
# A reply is written a block at a time, so its counts grow. A fork repeats it at a later time.
_MERGE = ", ".join(
    [
        *(
            f"{name} = coalesce(max({name}, excluded.{name}), {name}, excluded.{name})"
            for name in LogEvent._fields
            if name.endswith(("_tokens", "_size"))
        ),
        *(
            f"{name} = iif(excluded.time < time, excluded.{name}, {name})"
            for name in ("conversation", "time", "client")
        ),
    ]
)


def add_log_events(
    store: Store, events: Iterable[tuple[int, LogEvent]], marks: Mapping[tuple[int, int], object]
) -> None:
    """Each event with its source, and the bookmarks, by source and file, that they complete."""
    with store.transaction():
        store.write_many(
            f"INSERT INTO log_events (source, {_COLUMNS}) VALUES (?{', ?' * len(LogEvent._fields)})"
            f" ON CONFLICT DO UPDATE SET {_MERGE}",
            ((source, *event) for source, event in events),
        )
        store.write_many(
            "INSERT OR REPLACE INTO log_files VALUES (?, ?, ?)",
            ((*file, as_json(bookmark)) for file, bookmark in marks.items()),
        )
        store.write("DELETE FROM log_summaries")


def log_events(store: Store, sources: Sequence[int]) -> Iterator[LogEvent]:
    """By conversation, and then by time."""
    rows = store.stream(
        f"SELECT {_COLUMNS} FROM log_events WHERE source IN (SELECT value FROM json_each(?))"
        " ORDER BY conversation, time, kind",
        as_json(sources),
    )
    return map(LogEvent._make, rows)


def bookmarks(store: Store, source: int) -> dict[int, str]:
    """How far each of the source's files has been read, as JSON."""
    return dict(store.rows("SELECT key, bookmark FROM log_files WHERE source = ?", source))


def cached_summary(store: Store, key: str) -> str | None:
    summary: str | None = store.value("SELECT summary FROM log_summaries WHERE key = ?", key)
    return summary


def cache_summary(store: Store, key: str, summary: object) -> None:
    store.write("INSERT OR REPLACE INTO log_summaries VALUES (?, ?)", key, as_json(summary))
