"""What is happening now, in queries that are cheap enough to repeat while runs write."""

from collections.abc import Sequence

from msgspec import Struct

from nerfconsole.records import Outcome, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json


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
    """The newest first."""
    return store.records(
        Arrival,
        "SELECT id, run, item, repeat, outcome, coalesce(open_ended, 0) > 0 AS open_ended,"
        " output_tokens, latency_ms FROM samples"
        " WHERE run IN (SELECT value FROM json_each(?)) ORDER BY +id DESC LIMIT ?",
        *(as_json(runs), count),
    )


def history_version(store: Store) -> int:
    """Changes when a run begins or ends, or a verdict or alert changes, but not with each reply."""
    queries = (
        "SELECT id, model, verdict FROM series",
        "SELECT name, listed FROM models",
        "SELECT max(id) FROM runs",
        "SELECT id, status, planned FROM runs WHERE status IN ('running', 'stopped')",
        "SELECT count(*), total(seen) FROM alerts",
        "SELECT count(*), count(ended_at) FROM calibrations",
        "SELECT agent, changed_at FROM agent_rows",
        "SELECT agreed FROM log_agreement",
    )
    return hash(tuple(tuple(store.rows(query)) for query in queries))


def still_stored(store: Store, series: Series) -> bool:
    """Another process may have forgotten it, and given its id to another."""
    same = "SELECT 1 FROM series WHERE id = ? AND model = ? AND key = ?"
    return bool(store.value(same, series.id, series.model, series.key))
