"""The SQL that only an import needs: samples on their way in, and the runs that they join."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from nerfconsole.records import RunStatus
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.format import as_json, stamp
from nerfconsole.store.samples import REPLY_COLUMNS, SAMPLE_COLUMNS

_DEFAULTS = {"repeat": "coalesce(staged.repeat, 0)", "ending": "coalesce(ending, 'answer')"}


class Brief(NamedTuple):
    """As much of a sample as it takes to recognise it."""

    item: str
    repeat: int | None
    outcome: str
    output_tokens: int | None
    id: int
    row: int

    @property
    def figures(self) -> tuple[str, int | None]:
        return self.outcome, self.output_tokens


class Staging:
    """Samples wait here in a temporary table, which takes no lock on the store.

    `run` is a number of the caller's own until `move` gives it the id of a stored run.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._used = {"repeat"}

    def add(
        self, runs: Sequence[int], rows: Sequence[int], columns: Mapping[str, Sequence[Any]]
    ) -> None:
        self._used.update(columns)
        with snapshot(self.store):  # so that write_many begins no transaction on the store
            self.store.write_many(
                f"INSERT INTO staged (run, row, {', '.join(columns)})"
                f" VALUES (?, ?{', ?' * len(columns)})",
                zip(runs, rows, *columns.values(), strict=True),
            )

    def seal(self) -> list[tuple[int, int, int]]:
        """Ends the adding, and returns each run with its counts of samples and distinct items."""
        self.store.write("CREATE INDEX temp.staged_by_run ON staged (run, item)")
        return self.store.rows(
            "SELECT run, count(*), count(DISTINCT item) FROM staged GROUP BY run"
        )

    def briefs(self, run: int) -> list[Brief]:
        columns = "item, repeat, outcome, output_tokens, rowid, row"
        rows = self.store.rows(f"SELECT {columns} FROM staged WHERE run = ? ORDER BY rowid", run)
        return list(map(Brief._make, rows))

    def move(
        self, run: int, stored_run: int, dropped: Iterable[int], repeats: Iterable[tuple[int, int]]
    ) -> int:
        """Stores a run's samples but the dropped, numbered by (repeat, id). Returns how many."""
        self.store.write_many("DELETE FROM staged WHERE rowid = ?", zip(dropped))
        self.store.write_many("UPDATE staged SET repeat = ? WHERE rowid = ?", repeats)
        own = [name for name in SAMPLE_COLUMNS if name in self._used]
        moved = self.store.write_many(
            f"INSERT INTO samples (run, {', '.join(own)})"
            f" SELECT ?, {', '.join(_DEFAULTS.get(name, name) for name in own)}"
            " FROM staged WHERE run = ? ORDER BY item, rowid",
            [(stored_run, run)],
        )
        if self._used.intersection(REPLY_COLUMNS):
            self.store.write(
                f"INSERT INTO replies (sample, {', '.join(REPLY_COLUMNS)})"
                f" SELECT samples.id, coalesce(text, ''), {', '.join(REPLY_COLUMNS[1:])}"
                " FROM staged CROSS JOIN samples ON samples.run = ? AND samples.item = staged.item"
                f" AND samples.repeat = {_DEFAULTS['repeat']} WHERE staged.run = ?"
                f" AND coalesce(nullif(text, ''), {', '.join(REPLY_COLUMNS[1:])}) IS NOT NULL",
                *(stored_run, run),
            )
        return moved


@contextmanager
def staging(store: Store) -> Iterator[Staging]:
    store.write("PRAGMA temp_store = FILE")
    # Typed as in `samples`, so that the join on item and repeat can use that table's index.
    kinds = {"item": " TEXT", "repeat": " INTEGER"}
    columns = ", ".join(name + kinds.get(name, "") for name in SAMPLE_COLUMNS + REPLY_COLUMNS)
    store.write(f"CREATE TEMP TABLE staged (run INTEGER, row INTEGER, {columns})")
    try:
        yield Staging(store)
    finally:
        store.write("DROP TABLE IF EXISTS temp.staged")


def stored_briefs(store: Store, run: int) -> list[Brief]:
    columns = "item, repeat, outcome, output_tokens, id, 0"
    return list(map(Brief._make, store.rows(f"SELECT {columns} FROM samples WHERE run = ?", run)))


class HeldRun(Struct, frozen=True):
    id: int
    uid: str
    series: int
    imported: bool
    label: str | None  # what the table that it came from called it
    machine: str | None
    started_at: datetime


def held_runs(store: Store, model: str) -> list[HeldRun]:
    """A model's watch runs, oldest first."""
    return store.records(
        HeldRun,
        "SELECT id, uid, series, imported, file_label AS label, machine, started_at FROM runs"
        " WHERE model = ? AND kind = 'watch' ORDER BY started_at",
        model,
    )


def run_ids_by_uid(store: Store, series: int) -> dict[str, int]:
    return dict(store.rows("SELECT uid, id FROM runs WHERE series = ? AND kind = 'watch'", series))


def model_that_made(store: Store, uid: str) -> str | None:
    """The model that made this run here, if it was made here."""
    model: str | None = store.value("SELECT model FROM runs WHERE uid = ? AND NOT imported", uid)
    return model


def update_run(store: Store, run: int, start: datetime, planned: int, label: str | None) -> None:
    store.write(
        "UPDATE runs SET started_at = ?, planned = max(planned, ?),"
        " file_label = coalesce(file_label, ?) WHERE id = ?",
        *(stamp(start), planned, label, run),
    )


def set_machine(store: Store, run: int, machine: str | None) -> None:
    store.write("UPDATE runs SET machine = ? WHERE id = ?", machine, run)


def begin_no_later(store: Store, series: int, time: datetime) -> None:
    store.write(
        "UPDATE series SET created_at = min(created_at, ?) WHERE id = ?", stamp(time), series
    )


def run_sizes(store: Store, series: int) -> list[tuple[int, int, int]]:
    """The id, samples and distinct items of each imported run, oldest first."""
    return store.rows(
        "SELECT id, (SELECT count(*) FROM samples WHERE run = runs.id),"
        " (SELECT count(*) FROM (SELECT DISTINCT item FROM samples WHERE run = runs.id))"
        " FROM runs WHERE series = ? AND kind = 'watch' AND imported ORDER BY started_at, id",
        series,
    )


def set_plans(store: Store, plans: Iterable[tuple[int, RunStatus, int]]) -> None:
    """Sets what runs planned, from (planned, status, run)."""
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
