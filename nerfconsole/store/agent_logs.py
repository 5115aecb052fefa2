"""Counts from coding agents' logs. No text, path or name is kept: each key is a hash."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from nerfconsole.store.connection import Row, Store
from nerfconsole.store.format import as_json, stamp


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
    minutes_cache_tokens: int | None = None  # written to the five-minute cache
    hour_cache_tokens: int | None = None


class Reading(NamedTuple):
    """The first sight of a limit's value."""

    agent: str
    kind: Literal["context", "quota"]
    subject: str  # the model, or the plan
    minutes: int  # the length of a quota's window
    period: int  # the conversation, or the Unix time at which the quota resets
    value: float  # tokens, or the percentage used
    time: str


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
    store: Store,
    events: Sequence[tuple[int, LogEvent | Reading]],
    marks: Mapping[tuple[int, int], object],
) -> None:
    """Each event with its source, and the bookmarks, by source and file, that they complete."""
    with store.transaction():
        store.write_many(
            f"INSERT INTO log_events (source, {_COLUMNS}) VALUES (?{', ?' * len(LogEvent._fields)})"
            f" ON CONFLICT DO UPDATE SET {_MERGE}",
            ((source, *event) for source, event in events if isinstance(event, LogEvent)),
        )
        store.write_many(
            "INSERT INTO log_readings VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET time = min(time, excluded.time)",
            ((source, *event) for source, event in events if isinstance(event, Reading)),
        )
        store.write_many(
            "INSERT OR REPLACE INTO log_files VALUES (?, ?, ?)",
            ((*file, as_json(bookmark)) for file, bookmark in marks.items()),
        )
        if events:
            store.write("DELETE FROM log_summaries")


def log_events(store: Store, sources: Sequence[int]) -> Iterator[LogEvent]:
    """By conversation, and then by time."""
    rows = store.stream(
        f"SELECT {_COLUMNS} FROM log_events WHERE source IN (SELECT value FROM json_each(?))"
        " ORDER BY conversation, time, kind",
        as_json(sources),
    )
    return map(LogEvent._make, rows)


def log_readings(store: Store, sources: Sequence[int]) -> list[Reading]:
    """By time."""
    rows = store.rows(
        f"SELECT {', '.join(Reading._fields)} FROM log_readings"
        " WHERE source IN (SELECT value FROM json_each(?)) ORDER BY time",
        as_json(sources),
    )
    return list(map(Reading._make, rows))


def bookmarks(store: Store, source: int) -> dict[int, str]:
    """How far each of the source's files has been read, as JSON."""
    return dict(store.rows("SELECT key, bookmark FROM log_files WHERE source = ?", source))


def cached_summary(store: Store, key: str) -> str | None:
    summary: str | None = store.value("SELECT summary FROM log_summaries WHERE key = ?", key)
    return summary


def cache_summary(store: Store, key: str, summary: object) -> None:
    store.write("INSERT OR REPLACE INTO log_summaries VALUES (?, ?)", key, as_json(summary))


def agreement(store: Store) -> bool | None:
    """Whether the user wants their agents' logs kept current. None if they have not said."""
    agreed = store.value("SELECT agreed FROM log_agreement")
    return None if agreed is None else bool(agreed)


def set_agreement(store: Store, agreed: bool) -> None:
    with store.transaction():
        store.write("REPLACE INTO log_agreement VALUES (1, ?)", agreed)
        if not agreed:
            store.write("DELETE FROM agent_rows")


def stored_rows(store: Store) -> list[str]:
    return [row for (row,) in store.rows("SELECT row FROM agent_rows ORDER BY agent")]


def save_row(store: Store, agent: str, row: object, warning: str | None, now: datetime) -> None:
    """A row that is as it was keeps its time. `warning` is its part of the status line."""
    store.write(
        "INSERT INTO agent_rows SELECT ?, ?, ?, ? FROM log_agreement WHERE agreed"
        " ON CONFLICT DO UPDATE SET row = excluded.row, warning = excluded.warning,"
        " changed_at = excluded.changed_at WHERE row != excluded.row",
        *(agent, as_json(row), warning, stamp(now)),
    )


def alert_subject(store: Store, agent: str) -> str:
    """Alerts belong to models, so an agent gets one, which no list of models includes."""
    store.write("INSERT OR IGNORE INTO models VALUES (?, -1)", name := f"{agent} (logs)")
    return name


def foreign_rows(file: Path, query: str, *values: object) -> Iterator[Row]:
    """From an agent's own database, which is only read. Raises OSError if it cannot be."""
    # Without its log, nobody has it open, and SQLite would make one even to read.
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?{mode}", 0.2, uri=True)) as db:
            yield from db.execute(query, values)
    except sqlite3.Error as error:
        raise OSError(str(error)) from None
