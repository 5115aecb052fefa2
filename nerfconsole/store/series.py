"""Models and their series."""

from datetime import datetime
from typing import Any

import msgspec

from nerfconsole.records import Adaptations, Series, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp


def model_names(store: Store, *, listed_only: bool = False) -> list[str]:
    """Models with a history. The listed ones are shown even when config.toml lacks them."""
    rows = store.rows("SELECT name FROM models WHERE listed >= ? ORDER BY name", listed_only)
    return [name for (name,) in rows]


def ensure_model(store: Store, model: str) -> None:
    store.write("INSERT OR IGNORE INTO models (name) VALUES (?)", model)


def set_listed(store: Store, model: str, listed: bool) -> None:
    store.write("UPDATE models SET listed = ? WHERE name = ?", listed, model)


def ensure_series(
    store: Store,
    model: str,
    key: str,
    *,
    panel: str | None,
    settings: dict[str, Any],
    created_at: datetime,
    grader_version: int | None = None,
    imported: bool = False,
) -> Series:
    """A series that was imported by its key alone gains its settings when it is first run."""
    with store.transaction():
        ensure_model(store, model)
        store.write(
            "INSERT INTO series"
            " (model, key, panel, settings, grader_version, imported, created_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (model, key) DO UPDATE"
            " SET panel = excluded.panel, settings = excluded.settings, imported = 0"
            " WHERE imported AND NOT excluded.imported",
            *(model, key, panel, as_json(settings), grader_version, imported, stamp(created_at)),
        )
        return _series(store, "model = ? AND key = ?", model, key)[0]


def get_series(store: Store, series: int) -> Series:
    return _series(store, "id = ?", series)[0]


def watched_series(store: Store, model: str) -> list[Series]:
    """The model's series that have watch runs, the most recently run first."""
    latest = "(SELECT max(started_at) FROM runs WHERE series = series.id AND kind = 'watch')"
    return _series(store, f"model = ? AND {latest} IS NOT NULL ORDER BY {latest} DESC", model)


def series_before(store: Store, series: Series, began: datetime) -> Series | None:
    """The model's other series that had been run last, when this one `began`."""
    last = (
        "id = (SELECT series FROM runs WHERE model = ? AND kind = 'watch' AND series != ?"
        " AND NOT imported AND started_at <= ? ORDER BY started_at DESC LIMIT 1)"
    )
    return next(iter(_series(store, last, series.model, series.id, stamp(began))), None)


def model_series(store: Store, model: str) -> list[Series]:
    """All the model's series, those of probes and calibrations too, the newest first."""
    return _series(store, "model = ? ORDER BY id DESC", model)


def series_with_key(store: Store, key: str) -> list[Series]:
    """Of any model, the newest first."""
    return _series(store, "key = ? ORDER BY id DESC", key)


def set_adaptations(store: Store, series: int, adaptations: Adaptations) -> None:
    store.write("UPDATE series SET adaptations = ? WHERE id = ?", as_json(adaptations), series)


def record_rule(store: Store, series: int, rule: dict[str, Any]) -> None:
    """Only the first call counts: a rule chosen after seeing the data would prove nothing."""
    store.write("UPDATE series SET rule = ? WHERE id = ? AND rule IS NULL", as_json(rule), series)


def replace_rule(store: Store, series: int, rule: dict[str, Any]) -> None:
    store.write("UPDATE series SET rule = ? WHERE id = ?", as_json(rule), series)


def set_grader_version(store: Store, series: int, version: int) -> None:
    store.write("UPDATE series SET grader_version = ? WHERE id = ?", version, series)


def current_verdict(store: Store, series: int) -> Verdict | None:
    """The latest run's verdict, after whatever the user has accepted or flagged since."""
    stored = store.value("SELECT verdict FROM series WHERE id = ?", series)
    return msgspec.json.decode(stored, type=Verdict) if stored else None


def set_current_verdict(store: Store, series: int, verdict: Verdict) -> None:
    store.write("UPDATE series SET verdict = ? WHERE id = ?", as_json(verdict), series)


def _series(store: Store, condition: str, *values: object) -> list[Series]:
    return store.records(Series, f"SELECT * FROM series WHERE {condition}", *values)


def series_on_panel(store: Store, panel: str) -> list[int]:
    return [series for (series,) in store.rows("SELECT id FROM series WHERE panel = ?", panel)]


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
