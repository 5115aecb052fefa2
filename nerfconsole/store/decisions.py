"""What the user decided: accepted baselines, flagged items, corrected keys and notes."""

from datetime import datetime

from nerfconsole.store.connection import Store
from nerfconsole.store.format import stamp
from nerfconsole.store.series import ensure_model


def add_accept(store: Store, run: int, time: datetime) -> None:
    """`run` is the id of the series' latest run when the user accepted."""
    store.write("INSERT OR IGNORE INTO accepts VALUES (?, ?)", run, stamp(time))


def remove_accept(store: Store, run: int) -> None:
    store.write("DELETE FROM accepts WHERE run = ?", run)


def accepts(store: Store, series: int) -> dict[int, datetime]:
    """When the user accepted, by run id."""
    rows = store.rows(
        "SELECT run, time FROM accepts JOIN runs ON runs.id = run WHERE series = ?", series
    )
    return {run: datetime.fromisoformat(time) for run, time in rows}


def add_flag(store: Store, series: int, item: str, reason: str) -> None:
    store.write("INSERT OR REPLACE INTO flags VALUES (?, ?, ?)", series, item, reason)


def remove_flag(store: Store, series: int, item: str) -> None:
    store.write("DELETE FROM flags WHERE series = ? AND item = ?", series, item)


def flags(store: Store, series: int) -> dict[str, str]:
    """The reason for each flagged item."""
    return dict(store.rows("SELECT item, reason FROM flags WHERE series = ? ORDER BY item", series))


def set_correction(store: Store, panel: str, item: str, target: str) -> None:
    store.write("INSERT OR REPLACE INTO corrections VALUES (?, ?, ?)", panel, item, target)


def corrections(store: Store, panel: str) -> dict[str, str]:
    """The corrected target of each item whose key was wrong."""
    return dict(store.rows("SELECT item, target FROM corrections WHERE panel = ?", panel))


def add_note(store: Store, model: str, time: datetime, text: str) -> None:
    with store.transaction():
        ensure_model(store, model)
        store.write("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", model, stamp(time), text)


def notes(store: Store, model: str) -> list[tuple[datetime, str]]:
    rows = store.rows("SELECT time, text FROM notes WHERE model = ? ORDER BY time", model)
    return [(datetime.fromisoformat(time), text) for time, text in rows]


def remove_correction(store: Store, panel: str, item: str) -> None:
    store.write("DELETE FROM corrections WHERE panel = ? AND item = ?", panel, item)
