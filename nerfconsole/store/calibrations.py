"""Calibrations. Each is many runs of the kind `calibrate`, whose labels begin alike."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json, stamp
from nerfconsole.store.series import ensure_model
from nerfconsole.store.usage import Usage, usage_where

_ITS_RUNS = "runs.model = ? AND kind = 'calibrate' AND label LIKE ? || '%'"


class Calibrated(Struct, frozen=True, kw_only=True):
    """The panel that a calibration made. Its figures come from fresh samples."""

    model: str
    panel: str  # its name
    hash: str
    items: int
    levels: dict[str, int]  # the middle level of each generated probe
    accuracy: float | None
    smallest_drop: float | None  # that ten runs can find
    cost_per_run: float | None
    requests: int  # that the calibration made
    cost_usd: float | None  # of the calibration
    switched: bool
    sentences: tuple[str, ...] = ()


class Calibration(Struct, frozen=True, kw_only=True):
    id: int
    model: str
    source: str
    started_at: datetime
    ended: bool  # until then, it resumes
    done: int = 0  # requests
    planned: int
    cost_usd: float | None = None
    error: str | None
    result: Calibrated | None


def step_label(calibration: int, step: str = "") -> str:
    return f"calibration {calibration}: {step}"


def begin_calibration(
    store: Store, model: str, key: str, source: str, planned: int, now: datetime
) -> int:
    with store.transaction():
        ensure_model(store, model)
        # The new one takes the place of any that was left unfinished with the same settings.
        store.write(
            "UPDATE calibrations SET ended_at = ? WHERE model = ? AND key = ? AND ended_at IS NULL",
            *(stamp(now), model, key),
        )
        return store.write(
            "INSERT INTO calibrations (model, key, source, planned, started_at)"
            " VALUES (?, ?, ?, ?, ?)",
            *(model, key, source, planned, stamp(now)),
        )


def set_planned(store: Store, calibration: int, planned: int) -> None:
    store.write("UPDATE calibrations SET planned = ? WHERE id = ?", planned, calibration)


def set_stop_reason(store: Store, calibration: int, error: str | None) -> None:
    store.write("UPDATE calibrations SET error = ? WHERE id = ?", error, calibration)


def end_calibration(
    store: Store, calibration: int, now: datetime, result: Calibrated | None
) -> None:
    store.write(
        "UPDATE calibrations SET ended_at = ?, result = ? WHERE id = ?",
        *(stamp(now), as_json(result), calibration),
    )


def get_calibration(store: Store, calibration: int) -> Calibration:
    stored = _calibration(store, "id = ?", calibration)
    assert stored is not None
    return stored


def latest_calibration(store: Store, model: str) -> Calibration | None:
    return _calibration(store, "model = ?", model)


def unfinished_calibration(store: Store, model: str, key: str) -> Calibration | None:
    return _calibration(store, "model = ? AND key = ? AND ended_at IS NULL", model, key)


def source_of(store: Store, panel_hash: str) -> str | None:
    """What a panel was calibrated from, if it was."""
    calibration = _calibration(store, "json_extract(result, '$.hash') = ?", panel_hash)
    return calibration.source if calibration else None


def complete_step(store: Store, model: str, label: str) -> int | None:
    """The id of the run that finished this step, if one has."""
    run: int | None = store.value(
        "SELECT id FROM runs WHERE model = ? AND kind = 'calibrate' AND label = ?"
        " AND status = 'complete'",
        *(model, label),
    )
    return run


def used_before(store: Store, model: str, calibration: int, label: str) -> Usage:
    """By the whole calibration, apart from the unfinished run of this step."""
    earlier = f"{_ITS_RUNS} AND (label != ? OR status = 'partial')"
    return usage_where(store, earlier, model, step_label(calibration), label)


def _calibration(store: Store, where: str, *values: object) -> Calibration | None:
    latest = (
        "SELECT *, ended_at IS NOT NULL AS ended FROM calibrations"
        f" WHERE {where} ORDER BY id DESC LIMIT 1"
    )
    for stored in store.records(Calibration, latest, *values):
        [(done, cost_usd)] = store.rows(
            "SELECT count(*), sum(samples.cost_usd) FROM runs JOIN samples ON run = runs.id"
            f" WHERE {_ITS_RUNS}",
            *(stored.model, step_label(stored.id)),
        )
        planned = done if stored.result else max(stored.planned, done)
        return replace(stored, done=done, planned=planned, cost_usd=cost_usd)
    return None
