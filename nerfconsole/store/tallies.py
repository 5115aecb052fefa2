"""Outcomes by item and by probe, for looking into a series."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from nerfconsole.records import Outcome
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp

_IN_RUNS = "run IN (SELECT value FROM json_each(?))"
_COUNTS = "sum(outcome = 'correct'), sum(outcome IN ('correct', 'wrong', 'unparsed'))"


class Tally(Struct, frozen=True):
    correct: int = 0
    graded: int = 0

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.graded if self.graded else None

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.correct + other.correct, self.graded + other.graded)


def item_tallies(store: Store, runs: Sequence[int]) -> dict[str, Tally]:
    rows = store.rows(
        f"SELECT item, {_COUNTS} FROM samples WHERE {_IN_RUNS} GROUP BY item", as_json(runs)
    )
    return {item: Tally(*counts) for item, *counts in rows}


def probe_tallies(store: Store, runs: Sequence[int]) -> dict[str, dict[int, Tally]]:
    """By probe, then by run id."""
    tallies: dict[str, dict[int, Tally]] = {}
    for probe, run, *counts in store.stream(
        f"SELECT probe, run, {_COUNTS} FROM samples WHERE {_IN_RUNS} GROUP BY run, probe",
        as_json(runs),
    ):
        tallies.setdefault(probe, {})[run] = Tally(*counts)
    return tallies


def outcome_grid(store: Store, runs: Sequence[int]) -> dict[str, dict[int, Outcome]]:
    """By item, then by run id. Where a run asked an item several times, the first counts."""
    grid: dict[str, dict[int, Outcome]] = {}
    for item, run, outcome in store.stream(
        f"SELECT item, run, outcome FROM samples WHERE {_IN_RUNS} ORDER BY run, item, repeat",
        as_json(runs),
    ):
        grid.setdefault(item, {}).setdefault(run, Outcome(outcome))
    return grid


def has_item(store: Store, series: int, item: str) -> bool:
    asked = "SELECT 1 FROM runs JOIN samples ON run = runs.id WHERE series = ? AND item = ? LIMIT 1"
    return bool(store.value(asked, series, item))


def answer_counts(
    store: Store, series: int, before: datetime | None
) -> list[tuple[str, str | None, int]]:
    """How often each item got each wrong answer. Its other graded samples count under None."""
    return store.rows(
        "SELECT item, CASE outcome WHEN 'wrong' THEN answer END, count(*)"
        " FROM runs JOIN samples ON run = runs.id"
        " WHERE series = ? AND coalesce(started_at < ?, 1)"
        " AND outcome IN ('correct', 'wrong', 'unparsed') GROUP BY 1, 2",
        *(series, stamp(before) if before else None),
    )


def accuracy(store: Store, series: int, *, flagged: bool) -> float | None:
    """Over all the series' watch runs, with or without its flagged items."""
    share: float | None = store.value(
        "SELECT avg(outcome = 'correct') FROM runs JOIN samples ON run = runs.id"
        " WHERE series = ? AND kind = 'watch' AND outcome IN ('correct', 'wrong', 'unparsed')"
        " AND (? OR item NOT IN (SELECT item FROM flags WHERE series = ?))",
        *(series, flagged, series),
    )
    return share
