"""Measures, joins and deletes whole histories."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.format import MODEL_TABLES

_ITS_RUNS = "SELECT id FROM runs WHERE model = ?"


class Holdings(Struct, frozen=True):
    series: int
    runs: int  # of every kind
    samples: int
    notes: int


def holdings(store: Store, model: str) -> Holdings:
    def count(table: str, condition: str = "model = ?") -> int:
        return int(store.value(f"SELECT count(*) FROM {table} WHERE {condition}", model))

    samples = count("samples", f"run IN ({_ITS_RUNS})")
    return Holdings(count("series"), count("runs"), samples, count("notes"))


def bytes_on_disk(store: Store) -> int:
    """With the write-ahead log, which holds the latest writes."""
    log = Path(f"{store.home.store_file}-wal")
    return store.home.store_file.stat().st_size + (log.stat().st_size if log.exists() else 0)


def delete_history(store: Store, model: str) -> None:
    """With the questions that only this history asked, unless the user gave them a name."""
    with store.transaction():
        panels = store.rows(
            "SELECT hash FROM panels WHERE private"
            " AND hash IN (SELECT panel FROM series WHERE model = ?1)"
            " AND hash NOT IN (SELECT panel FROM series WHERE model != ?1 AND panel IS NOT NULL)"
            " AND hash NOT IN (SELECT panel FROM panel_names)",
            model,
        )
        samples = f"SELECT id FROM samples WHERE run IN ({_ITS_RUNS})"
        store.write(f"DELETE FROM replies WHERE sample IN ({samples})", model)
        for table in ("samples", "accepts"):
            store.write(f"DELETE FROM {table} WHERE run IN ({_ITS_RUNS})", model)
        store.write(
            "DELETE FROM flags WHERE series IN (SELECT id FROM series WHERE model = ?)", model
        )
        for table in MODEL_TABLES:
            store.write(f"DELETE FROM {table} WHERE model = ?", model)
        store.write("DELETE FROM models WHERE name = ?", model)
        for table in ("corrections", "items"):
            store.write_many(f"DELETE FROM {table} WHERE panel = ?", panels)
        store.write_many("DELETE FROM panels WHERE hash = ?", panels)


def compact(store: Store) -> None:
    """Gives the room of deleted rows back. Where the disk is too full, later runs reuse it."""
    with suppress(StoreError):
        store.write("VACUUM")
        patience = store.value("PRAGMA busy_timeout")
        store.rows("PRAGMA busy_timeout = 1000")  # runs wait while this waits for a reader
        try:
            store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            store.rows(f"PRAGMA busy_timeout = {patience}")


def share_a_run(store: Store, one: str, other: str) -> bool:
    shared = "SELECT 1 FROM runs WHERE model = ? AND uid IN (SELECT uid FROM runs WHERE model = ?)"
    return bool(store.value(shared, one, other))


def join_histories(store: Store, old: str, new: str, same_series: dict[int, int]) -> None:
    """Puts `old`'s history before `new`'s. `same_series` maps series of `new` to `old`'s."""
    with store.transaction():
        # By way of negative numbers, since no two runs may share one even for a moment.
        for kind, last in store.rows(
            "SELECT kind, max(number) FROM runs WHERE model = ? GROUP BY kind", old
        ):
            later = "UPDATE runs SET number = -number - ? WHERE model = ? AND kind = ?"
            store.write(later, last, new, kind)
        store.write("UPDATE runs SET number = -number WHERE model = ? AND number < 0", new)
        for dropped, kept in same_series.items():
            store.write("UPDATE runs SET series = ? WHERE series = ?", kept, dropped)
            store.write("UPDATE OR REPLACE flags SET series = ? WHERE series = ?", kept, dropped)
            store.write("UPDATE decisions SET series = ? WHERE series = ?", kept, dropped)
            store.write("DELETE FROM series WHERE id = ?", dropped)
        store.write("DELETE FROM alerts WHERE model = ?", new)  # they name the old run numbers
        store.move_history(old, new)
