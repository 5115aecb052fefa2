"""Accepts a model's present behaviour as its baseline, and takes that back."""

from datetime import datetime
from typing import NamedTuple

from nerfconsole.alerts.events import raise_alerts
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.records import Run
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from nerfconsole.text import date
from nerfconsole.verdicts import judge
from nerfconsole.watch.status import model_status


class BaselineChange(NamedTuple):
    changed: bool
    message: str
    warnings: list[str]  # of alerts that could not be sent


def accept_baseline(store: Store, name: str, now: datetime) -> BaselineChange:
    config = store.home.config()
    latest = _latest_run(store, config, name)
    if latest is None:
        raise InputError(f"'{name}' has no runs to accept. Run it with `nerfconsole run`.")
    verdict = judge.accept(store, latest.series, now)
    if verdict is None or verdict.since is None:
        message = "Nothing has moved, so the baseline stays."
    else:
        message = f"{name} has a new baseline: its runs from {date(verdict.since)} on."
    warnings = raise_alerts(store, config, latest) if verdict else []
    return BaselineChange(verdict is not None, message, warnings)


def undo_accept(store: Store, name: str) -> BaselineChange:
    config = store.home.config()
    latest = _latest_run(store, config, name)
    if latest is None or not (accepted_at := judge.undo_accept(store, latest.series)):
        raise InputError(f"The present series of '{name}' has no accepted baseline to undo.")
    message = f"{name} has the baseline again that it had before the accept of {date(accepted_at)}."
    return BaselineChange(True, message, raise_alerts(store, config, latest))


def _latest_run(store: Store, config: Config, name: str) -> Run | None:
    """Until new settings have been run, the alarm to accept is that of the series before."""
    status = model_status(store, config, name)
    if status.latest is None and status.verdict.carried:
        ended = (run for run in model_runs(store, name) if run.has_ended)
        return max(ended, key=lambda run: run.started_at)
    return status.latest
