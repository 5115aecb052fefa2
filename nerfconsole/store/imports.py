"""The reads and writes of runs and series that only an import needs."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from nerfconsole.records import RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp


class HeldRun(NamedTuple):
    id: int
    uid: str
    series: int
    imported: bool
    started_at: str  # as `stamp` spells it
    machine: str


def held_runs(store: Store, model: str) -> list[HeldRun]:
    rows = store.rows(
        "SELECT id, uid, series, imported, started_at, coalesce(machine, '') FROM runs"
        " WHERE model = ? AND kind = 'watch'",
        model,
    )
    return list(map(HeldRun._make, rows))


def model_that_made(store: Store, uid: str) -> str | None:
    """The model that made this run here, if it was made here."""
    model: str | None = store.value("SELECT model FROM runs WHERE uid = ? AND NOT imported", uid)
    return model


def set_run_start(store: Store, run: int, started_at: datetime) -> None:
    store.write("UPDATE runs SET started_at = ? WHERE id = ?", stamp(started_at), run)


def set_machine(store: Store, run: int, machine: str) -> None:
    store.write("UPDATE runs SET machine = ? WHERE id = ?", machine, run)


def begin_no_later(store: Store, series: int, time: datetime) -> None:
    store.write(
        "UPDATE series SET created_at = min(created_at, ?) WHERE id = ?", stamp(time), series
    )


def raise_plan(store: Store, run: int, planned: int) -> None:
    store.write("UPDATE runs SET planned = max(planned, ?) WHERE id = ?", planned, run)


def run_sizes(store: Store, series: int) -> list[tuple[int, int, int]]:
    """The id, samples and distinct items of each imported run, oldest first."""
    return store.rows(
        "SELECT id, (SELECT count(*) FROM samples WHERE run = runs.id),"
        " (SELECT count(*) FROM (SELECT DISTINCT item FROM samples WHERE run = runs.id))"
        " FROM runs WHERE series = ? AND kind = 'watch' AND imported ORDER BY started_at, id",
        series,
    )


def set_plans(store: Store, plans: Iterable[tuple[int, RunStatus, int]]) -> None:
    """Takes (planned, status, run)."""
    store.write_many("UPDATE runs SET planned = ?, status = ? WHERE id = ?", plans)


def number_in_order(store: Store, series: int) -> bool:
    """Deals the series' own run numbers out by time. Returns whether any moved."""
    runs = store.rows(
        "SELECT number, id FROM runs WHERE series = ? AND kind = 'watch' ORDER BY started_at, id",
        series,
    )
    numbers = sorted(number for number, _ in runs)
    moves = [(new, run) for new, (old, run) in zip(numbers, runs, strict=True) if new != old]
    # By way of negative numbers, since no two runs may share one even for a moment.
    store.write_many("UPDATE runs SET number = -? WHERE id = ?", moves)
    store.write_many("UPDATE runs SET number = ? WHERE id = ?", moves)
    return bool(moves)


def describe_series(store: Store, series: int, panel: str | None, settings: dict[str, Any]) -> None:
    store.write(
        "UPDATE series SET panel = ?, settings = ? WHERE id = ? AND imported",
        *(panel, as_json(settings), series),
    )


def panel_is_asked_here(store: Store, panel: str) -> bool:
    return bool(store.value("SELECT 1 FROM series WHERE panel = ? AND NOT imported", panel))
