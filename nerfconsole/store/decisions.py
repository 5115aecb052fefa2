"""What the user decided: accepted baselines, flagged items, corrected keys and notes.

Each decision and each undo also leaves its time, so that two stores can tell which came later.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal

from nerfconsole.records import Series
from nerfconsole.store.connection import Store
from nerfconsole.store.format import stamp
from nerfconsole.store.series import ensure_model

Kind = Literal["accept", "flag", "correction"]
UNDATED = datetime(2000, 1, 1, tzinfo=UTC)  # for a decision whose time was not recorded


def set_accept(store: Store, run: int, accepted: bool, time: datetime | None = None) -> None:
    """`run` is the id of the series' latest run when the user accepted."""
    store.write("DELETE FROM accepts WHERE run = ?", run)
    if accepted:
        store.write("INSERT INTO accepts VALUES (?, ?)", run, stamp(time or datetime.now(UTC)))
    [(series, uid)] = store.rows("SELECT series, uid FROM runs WHERE id = ?", run)
    _record(store, (uid, "accept", series, None), time)


def accepts(store: Store, series: int) -> dict[int, datetime]:
    """When the user accepted, by run id."""
    rows = store.rows(
        "SELECT run, time FROM accepts JOIN runs ON runs.id = run WHERE series = ?", series
    )
    return {run: datetime.fromisoformat(time) for run, time in rows}


def set_flag(
    store: Store, series: int, item: str, reason: str | None, time: datetime | None = None
) -> None:
    """With None for a reason, it takes the flag away."""
    store.write("DELETE FROM flags WHERE series = ? AND item = ?", series, item)
    if reason is not None:
        store.write("INSERT INTO flags VALUES (?, ?, ?)", series, item, reason)
    _record(store, (item, "flag", series, None), time)


def flags(store: Store, series: int) -> dict[str, str]:
    """The reason for each flagged item."""
    return dict(store.rows("SELECT item, reason FROM flags WHERE series = ? ORDER BY item", series))


def set_correction(
    store: Store, panel: str, item: str, target: str | None, time: datetime | None = None
) -> None:
    """With None for a target, the item's own holds again."""
    store.write("DELETE FROM corrections WHERE panel = ? AND item = ?", panel, item)
    if target is not None:
        store.write("INSERT INTO corrections VALUES (?, ?, ?)", panel, item, target)
    _record(store, (item, "correction", None, panel), time)


def corrections(store: Store, panel: str) -> dict[str, str]:
    """The corrected target of each item whose key was wrong."""
    return dict(store.rows("SELECT item, target FROM corrections WHERE panel = ?", panel))


def decision_times(store: Store, series: Series, kind: Kind) -> dict[str, datetime]:
    """When each run (by uid) or item was last decided on, whether that made or undid something."""
    rows = store.rows(
        "SELECT subject, max(time) FROM decisions WHERE kind = ? AND (series = ? OR panel = ?)"
        " GROUP BY subject",
        *(kind, series.id, series.panel),
    )
    return {subject: datetime.fromisoformat(time) for subject, time in rows}


def after(earlier: str | None, time: datetime | None) -> str:
    """`time`, or now. It follows the decision that it overrules even if a clock was wrong."""
    least = datetime.fromisoformat(earlier) + timedelta(microseconds=1) if earlier else UNDATED
    return stamp(max(time or datetime.now(UTC), least))


def _record(
    store: Store, key: tuple[str, Kind, int | None, str | None], time: datetime | None
) -> None:
    """`key` is the subject, the kind of decision, and the series or else the panel."""
    earlier = store.value(
        "SELECT max(time) FROM decisions"
        " WHERE subject = ? AND kind = ? AND series IS ? AND panel IS ?",
        *key,
    )
    store.write("INSERT INTO decisions VALUES (?, ?, ?, ?, ?)", *key, after(earlier, time))


def add_note(store: Store, model: str, time: datetime, text: str) -> None:
    with store.transaction():
        ensure_model(store, model)
        store.write("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", model, stamp(time), text)


def notes(store: Store, model: str) -> list[tuple[datetime, str]]:
    rows = store.rows("SELECT time, text FROM notes WHERE model = ? ORDER BY time", model)
    return [(datetime.fromisoformat(time), text) for time, text in rows]
