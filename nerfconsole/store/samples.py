"""Samples, and the turns of conversations that have not ended, from which a stopped run goes on.

Long text sits in `replies`, so that statistics read a narrow table.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from nerfconsole.records import (
    SAMPLE_FIELDS,
    Ending,
    FaultKind,
    Grade,
    Outcome,
    Reply,
    Sample,
    ToolCall,
    Turn,
)
from nerfconsole.store.connection import Row, Store
from nerfconsole.store.format import as_json, stamp

# A field of a Sample or of its Reply is a column of the same name. These are in `replies`.
REPLY_COLUMNS = ("text", "reasoning", "tool_calls", "logprobs", "raw", "turns")
SAMPLE_COLUMNS = tuple(name for name in SAMPLE_FIELDS if name not in REPLY_COLUMNS)

_OWN_FIELDS = tuple(name for name in SAMPLE_COLUMNS if name in Sample.__struct_fields__)
_REPLY_FIELDS = tuple(name for name in SAMPLE_COLUMNS if name not in _OWN_FIELDS)
_own_values, _reply_values = attrgetter(*_OWN_FIELDS), attrgetter(*_REPLY_FIELDS)
_FEATURES, _TIME = _OWN_FIELDS.index("features"), _OWN_FIELDS.index("time")
_DECODERS: dict[str, Callable[[str], Any]] = {
    "outcome": Outcome,
    "ending": Ending,
    "error_kind": FaultKind,
    "time": datetime.fromisoformat,
    "features": msgspec.json.decode,
    "logprobs": msgspec.json.decode,
    "turns": msgspec.json.Decoder(tuple[Turn, ...]).decode,
    "tool_calls": msgspec.json.Decoder(tuple[ToolCall, ...]).decode,
}


def _insert(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


_INSERT_SAMPLE = _insert("samples", "run", *SAMPLE_COLUMNS)
_INSERT_REPLY = _insert("replies", "sample", *REPLY_COLUMNS)


def add_samples(store: Store, run: int, samples: Sequence[Sample]) -> None:
    """Commits them together, unless the caller holds a transaction."""
    with store.transaction():
        for sample in samples:
            own, reply = list(_own_values(sample)), sample.reply
            own[_FEATURES] = as_json(sample.features)
            own[_TIME] = sample.time and stamp(sample.time)
            sample_id = store.write(_INSERT_SAMPLE, run, *own, *_reply_values(reply))
            calls, logprobs = as_json(reply.tool_calls or None), as_json(reply.logprobs)
            turns = as_json(reply.turns or None)
            texts = (reply.text, reply.reasoning, calls, logprobs, reply.raw, turns)
            if any(texts):
                store.write(_INSERT_REPLY, sample_id, *texts)
            if turns:  # the sample now holds them
                close = "DELETE FROM open_turns WHERE run = ? AND item = ? AND repeat = ?"
                store.write(close, run, sample.item, sample.repeat)


def run_samples(store: Store, run: int, *, text: bool = True) -> Iterator[Sample]:
    """A run's samples by item. `text=False` leaves the replies' long fields unread."""
    columns = SAMPLE_COLUMNS + REPLY_COLUMNS if text else SAMPLE_COLUMNS
    return (_sample(columns, row) for row in sample_rows(store, run, columns))


def item_samples(store: Store, run: int, item: str) -> list[Sample]:
    columns = SAMPLE_COLUMNS + REPLY_COLUMNS
    rows = store.rows(f"{_select(columns)} AND item = ? ORDER BY repeat", run, item)
    return [_sample(columns, row) for row in rows]


def asked(store: Store, run: int) -> set[tuple[str, int]]:
    """The (item, repeat) pairs that the run already holds."""
    return set(store.rows("SELECT item, repeat FROM samples WHERE run = ?", run))


def mean_tokens(store: Store, run: int) -> tuple[float, float] | None:
    """Input and output tokens per sample, when the provider counted them."""
    [means] = store.rows(
        "SELECT avg(input_tokens), avg(output_tokens) FROM samples WHERE run = ?", run
    )
    return None if None in means else (means[0], means[1])


def commonest_error(store: Store, run: int) -> str | None:
    error: str | None = store.value(
        "SELECT error FROM samples WHERE run = ? AND error IS NOT NULL"
        " GROUP BY error ORDER BY count(*) DESC LIMIT 1",
        run,
    )
    return error


def set_grades(store: Store, run: int, grades: Iterable[tuple[Sample, Grade]]) -> None:
    store.write_many(
        "UPDATE samples SET outcome = ?, answer = ?, features = ?"
        " WHERE run = ? AND item = ? AND repeat = ?",
        (
            (grade.outcome, grade.answer, as_json(grade.features), run, sample.item, sample.repeat)
            for sample, grade in grades
        ),
    )


def sample_rows(store: Store, run: int, columns: Sequence[str]) -> Iterator[Row]:
    """Plain rows, for reading many samples quickly."""
    return store.stream(f"{_select(columns)} ORDER BY item, repeat", run)


def all_sample_rows(store: Store, run: int, columns: Sequence[str]) -> list[Row]:
    """As `sample_rows`, and quicker, for columns that are narrow enough to hold a run at once."""
    return store.rows(f"{_select(columns)} ORDER BY item, repeat", run)


def _select(columns: Sequence[str]) -> str:
    join = "" if set(REPLY_COLUMNS).isdisjoint(columns) else "LEFT JOIN replies ON sample = id"
    return f"SELECT {', '.join(columns)} FROM samples {join} WHERE run = ?"


def _sample(columns: Sequence[str], row: Row) -> Sample:
    fields = {
        name: _DECODERS[name](value) if name in _DECODERS else value
        for name, value in zip(columns, row, strict=True)
        if value is not None
    }
    own = {name: fields.pop(name) for name in _OWN_FIELDS if name in fields}
    return Sample(**own, reply=Reply(**fields))


def texts_beyond_ascii(store: Store, run: int) -> tuple[int, list[tuple[str, str]]]:
    """How many of the run's replies have text, and the item and text of each that is not ASCII."""
    rows = store.rows(
        "SELECT item, CASE WHEN length(text) != length(CAST(text AS BLOB)) THEN text END"
        " FROM samples JOIN replies ON sample = id"
        " WHERE run = ? AND text != '' AND outcome != 'error' ORDER BY item, repeat",
        run,
    )
    return len(rows), [(item, text) for item, text in rows if text]


def add_open_turn(store: Store, run: int, item: str, repeat: int, turn: Turn) -> None:
    insert = "INSERT INTO open_turns (run, item, repeat, turn) VALUES (?, ?, ?, ?)"
    store.write(insert, run, item, repeat, as_json(turn))


def open_turns(store: Store, run: int) -> dict[tuple[str, int], list[Turn]]:
    """By item and repeat."""
    turns = defaultdict(list)
    query = "SELECT item, repeat, turn FROM open_turns WHERE run = ? ORDER BY id"
    for item, repeat, turn in store.rows(query, run):
        turns[item, repeat].append(msgspec.json.decode(turn, type=Turn))
    return dict(turns)


class Arrival(Struct, frozen=True):
    """A reply without its text."""

    id: int  # later replies have larger ones
    run: int
    item: str
    repeat: int
    outcome: Outcome
    open_ended: bool
    output_tokens: int | None
    latency_ms: float | None


def latest_arrivals(store: Store, runs: Sequence[int], count: int) -> list[Arrival]:
    """The newest first. It is cheap enough to repeat while runs write."""
    return store.records(
        Arrival,
        "SELECT id, run, item, repeat, outcome, coalesce(open_ended, 0) > 0 AS open_ended,"
        " output_tokens, latency_ms FROM samples"
        " WHERE run IN (SELECT value FROM json_each(?)) ORDER BY +id DESC LIMIT ?",
        *(as_json(runs), count),
    )
