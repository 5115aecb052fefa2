"""Alerts: what was announced, whether it was seen, and which channels have yet to take it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp
from nerfconsole.store.series import ensure_model

Kind = Literal[
    "opened", "worsened", "recovered", "withdrawn", "accepted", "failing", "finding", "fact"
]

# A row of this kind is no alert: it counts one failed scheduled run, until one succeeds.
_FAILED_RUN = "failed_run"
# Nor is a row of these kinds: it says whether a finding stands, or when it went.
_STANDS, _GONE = "finding_stands", "finding_gone"


class Alert(Struct, frozen=True):
    id: int
    model: str
    key: str  # the same event never has two alerts
    kind: Kind
    time: datetime
    text: str
    failures: dict[str, str]  # why it has not reached "webhook" or "command"


def add_alert(
    store: Store, model: str, key: str, kind: Kind, time: datetime, text: str, channels: list[str]
) -> None:
    """It is owed to each of `channels` from the start, so that a crash cannot lose it."""
    owed = dict.fromkeys(channels, "not sent yet")
    store.write(
        "INSERT OR IGNORE INTO alerts (model, key, kind, time, text, failure)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        *(model, key, kind, stamp(time), text, as_json(owed or None)),
    )


def set_failures(store: Store, alert: int, failures: dict[str, str]) -> None:
    store.write("UPDATE alerts SET failure = ? WHERE id = ?", as_json(failures or None), alert)


def unseen_alerts(store: Store) -> list[Alert]:
    return _alerts(store, "WHERE NOT seen ORDER BY id")


def mark_seen(store: Store, alerts: Iterable[Alert]) -> None:
    store.write_many("UPDATE alerts SET seen = 1 WHERE id = ?", ((alert.id,) for alert in alerts))


def undelivered_alerts(store: Store, since: datetime) -> list[Alert]:
    return _alerts(store, "WHERE failure IS NOT NULL AND time >= ? ORDER BY id", stamp(since))


def latest_alert(store: Store, model: str, key_prefix: str) -> Alert | None:
    clauses = "WHERE model = ? AND instr(key, ?) = 1 ORDER BY id DESC LIMIT 1"
    return next(iter(_alerts(store, clauses, model, key_prefix)), None)


def add_failed_run(store: Store, model: str, time: datetime, error: str) -> None:
    ensure_model(store, model)
    store.write(
        "INSERT OR IGNORE INTO alerts (model, key, kind, time, text, seen)"
        " VALUES (?, ?, ?, ?, ?, 1)",
        *(model, f"{_FAILED_RUN} {stamp(time)}", _FAILED_RUN, stamp(time), error),
    )


def failed_runs(store: Store, model: str | None = None) -> list[datetime]:
    """When scheduled runs failed, since each model's last one that did not."""
    rows = store.rows(
        "SELECT time FROM alerts WHERE kind = ? AND coalesce(model = ?, 1) ORDER BY time",
        *(_FAILED_RUN, model),
    )
    return [datetime.fromisoformat(time) for (time,) in rows]


def last_failure(store: Store, model: str) -> str:
    latest = "SELECT text FROM alerts WHERE kind = ? AND model = ? ORDER BY time DESC LIMIT 1"
    return str(store.value(latest, _FAILED_RUN, model))


def clear_failed_runs(store: Store, model: str) -> None:
    store.write("DELETE FROM alerts WHERE kind = ? AND model = ?", _FAILED_RUN, model)


def finding_is_known(store: Store, model: str, key: str, since: datetime) -> bool:
    """Whether it stands, or went only after `since`."""
    known = "SELECT 1 FROM alerts WHERE model = ? AND key = ? AND (kind = ? OR time > ?)"
    return bool(store.value(known, model, key, _STANDS, stamp(since)))


def track_finding(store: Store, model: str, key: str, time: datetime, *, stands: bool) -> None:
    if stands:
        replace = (
            "REPLACE INTO alerts (model, key, kind, time, text, seen) VALUES (?, ?, ?, ?, '', 1)"
        )
        store.write(replace, model, key, _STANDS, stamp(time))
    else:
        went = "UPDATE alerts SET kind = ?, time = ? WHERE model = ? AND key = ? AND kind = ?"
        store.write(went, _GONE, stamp(time), model, key, _STANDS)


def _alerts(store: Store, clauses: str, *values: object) -> list[Alert]:
    select = "SELECT *, coalesce(failure, '{}') AS failures FROM alerts "
    return store.records(Alert, select + clauses, *values)
