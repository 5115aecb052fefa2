"""Samples on their way in. They wait in a temporary table, which takes no lock on the store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.samples import REPLY_COLUMNS, SAMPLE_COLUMNS

_DEFAULTS = {"repeat": "coalesce(staged.repeat, 0)", "ending": "coalesce(ending, 'answer')"}
_ALL = SAMPLE_COLUMNS + REPLY_COLUMNS


class Brief(NamedTuple):
    """As much of a sample as it takes to recognise it."""

    item: str
    repeat: int | None
    outcome: str
    output_tokens: int | None
    id: int
    row: int = 0


class Size(NamedTuple):
    samples: int
    items: int


class Staging:
    """`run` is a number of the caller's own until `move` gives it the id of a stored run."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._used = {"repeat"}

    def add(
        self, runs: Sequence[int], rows: Sequence[int], columns: Mapping[str, Sequence[Any]]
    ) -> None:
        self._used.update(columns)
        with snapshot(self._store):  # so that write_many begins no transaction on the store
            self._store.write_many(
                f"INSERT INTO staged (run, row, {', '.join(columns)})"
                f" VALUES (?, ?{', ?' * len(columns)})",
                zip(runs, rows, *columns.values(), strict=True),
            )

    def seal(self) -> dict[int, Size]:
        """Call once, after the last `add`. Returns the size of each run."""
        self._store.write("CREATE INDEX temp.staged_by_run ON staged (run, item)")
        sizes = self._store.rows(
            "SELECT run, sum(samples), count(*) FROM"
            " (SELECT run, count(*) AS samples FROM staged GROUP BY run, item) GROUP BY run"
        )
        return {run: Size(samples, items) for run, samples, items in sizes}

    def briefs(self, run: int) -> list[Brief]:
        """By item, and then in the file's order."""
        rows = self._store.rows(
            "SELECT item, repeat, outcome, output_tokens, rowid, row FROM staged"
            " WHERE run = ? ORDER BY item, rowid",
            run,
        )
        return list(map(Brief._make, rows))

    def is_stored(self, run: int, stored_run: int) -> bool:
        """Whether the stored run holds each staged sample, when no item is staged twice."""
        return not self._store.value(
            "SELECT 1 FROM staged WHERE run = ? AND NOT EXISTS (SELECT 1 FROM samples"
            f" WHERE run = ? AND item = staged.item AND repeat = {_DEFAULTS['repeat']}"
            " AND outcome = staged.outcome) LIMIT 1",
            *(run, stored_run),
        )

    def revise(self, dropped: Iterable[int], repeats: Iterable[tuple[int, int]]) -> None:
        """Takes ids, and (repeat, id) pairs."""
        with snapshot(self._store):
            self._store.write_many("DELETE FROM staged WHERE rowid = ?", zip(dropped))
            self._store.write_many("UPDATE staged SET repeat = ? WHERE rowid = ?", repeats)

    def move(self, run: int, stored_run: int) -> int:
        """Returns how many samples it stored."""
        own = [name for name in SAMPLE_COLUMNS if name in self._used]
        moved = self._store.write_many(
            f"INSERT INTO samples (run, {', '.join(own)})"
            f" SELECT ?, {', '.join(_DEFAULTS.get(name, name) for name in own)}"
            " FROM staged WHERE run = ? ORDER BY item, rowid",
            [(stored_run, run)],
        )
        if self._used.intersection(REPLY_COLUMNS):
            self._store.write(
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
    columns = ", ".join(name + kinds.get(name, "") for name in _ALL)
    store.write(f"CREATE TEMP TABLE staged (run INTEGER, row INTEGER, {columns})")
    try:
        yield Staging(store)
    finally:
        store.write("DROP TABLE IF EXISTS temp.staged")


def stored_briefs(store: Store, run: int) -> list[Brief]:
    """By item."""
    rows = store.rows(
        "SELECT item, repeat, outcome, output_tokens, id, 0 FROM samples WHERE run = ?"
        " ORDER BY item, repeat",
        run,
    )
    return list(map(Brief._make, rows))
