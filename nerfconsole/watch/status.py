"""Where each model stands now, read from stored summaries and verdicts alone."""

from datetime import UTC, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config, unknown_model
from nerfconsole.records import (
    ALARMS,
    BASELINE_RUNS,
    Model,
    Run,
    RunKind,
    RunStatus,
    Series,
    State,
    Verdict,
)
from nerfconsole.runner.locks import is_running
from nerfconsole.runner.series import series_key
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import count_ended_runs, series_runs, unfinished_runs
from nerfconsole.store.series import current_verdict, model_names, watched_series

_STALE_AFTER = timedelta(days=3)
_SAME_TIME = timedelta(days=2, hours=1)  # starts are estimates, good to a daily run or two


class ModelStatus(Struct, frozen=True, kw_only=True):
    name: str
    model: Model | None  # None for an imported or removed model
    series: Series | None  # None until the present settings have been run
    runs: list[Run]  # the series' last few, oldest first, an unfinished one included
    ended_runs: int  # in the whole series
    verdict: Verdict
    live: Run | None  # of any kind: what a process is working on now
    stale: bool

    @property
    def latest(self) -> Run | None:
        """The last run that ended."""
        return _last_ended(self.runs)

    @property
    def interrupted(self) -> bool:
        """The last run's process died."""
        last = self.runs[-1] if self.runs else None
        unended = last is not None and last.status is RunStatus.RUNNING
        return unended and (self.live is None or self.live.kind is not RunKind.WATCH)


def model_statuses(
    store: Store, config: Config, last: int = 2, now: datetime | None = None
) -> list[ModelStatus]:
    """Watched models in the config's order, then imported ones."""
    names = dict.fromkeys([*config.models, *model_names(store, listed_only=True)])
    statuses = [_own_status(store, config, name, last, now) for name in names]
    return [_beside_controls(status, statuses) for status in statuses]


def model_status(
    store: Store, config: Config, name: str, last: int = 2, now: datetime | None = None
) -> ModelStatus:
    """Any model with a config or a history, removed ones included."""
    if name not in config.models and name not in model_names(store):
        raise unknown_model(name, [status.name for status in model_statuses(store, config)])
    controls = [
        _own_status(store, config, model.name, 2, now)
        for model in config.models.values()
        if model.control
    ]
    return _beside_controls(_own_status(store, config, name, last, now), controls)


def _own_status(
    store: Store, config: Config, name: str, last: int, now: datetime | None
) -> ModelStatus:
    model = config.models.get(name)
    history = watched_series(store, name)
    key = series_key(store, model) if model else None
    series = next((own for own in history if key in (None, own.key) or own.imported), None)
    runs = series_runs(store, series.id, max(last, 2)) if series else []
    verdict = current_verdict(store, series.id) if series else None
    verdict = verdict or _no_runs_yet(new_series=bool(history) and series is None)
    latest = _last_ended(runs)
    idle = (now or datetime.now(UTC)) - latest.started_at if latest else timedelta()
    if stale := idle > _STALE_AFTER:
        verdict = verdict.with_notice(
            f"This is stale: the last run was {idle.days} days ago.",
            f"stale: no run for {idle.days} days",
        )
    running = [run for run in unfinished_runs(store, name) if run.status is RunStatus.RUNNING]
    return ModelStatus(
        name=name,
        model=model,
        series=series,
        runs=runs,
        ended_runs=count_ended_runs(store, series.id) if series else 0,
        verdict=verdict,
        live=running[-1] if running and is_running(store.home, name) else None,
        stale=stale,
    )


def _last_ended(runs: list[Run]) -> Run | None:
    return next((run for run in reversed(runs) if run.status is not RunStatus.RUNNING), None)


def _no_runs_yet(*, new_series: bool) -> Verdict:
    cause = "The settings changed, so a new series begins" if new_series else "No runs yet"
    return Verdict(
        state=State.BASELINE,
        sentence=f"{cause}: a verdict needs {BASELINE_RUNS} usable runs.",
        reasons=(f"{BASELINE_RUNS} more usable runs needed",),
    )


def _beside_controls(status: ModelStatus, others: list[ModelStatus]) -> ModelStatus:
    start = _alarm_start(status)
    moved = [
        other.name
        for other in others
        if start and other.model and other.model.control and other.name != status.name
        if (other_start := _alarm_start(other)) and abs(other_start - start) <= _SAME_TIME
    ]
    if not moved:
        return status
    notice = (
        f"The control model {moved[0]} moved at the same time, so the cause may be something that"
        " both share, such as your CLI or route; `accept` takes a new baseline."
    )
    verdict = replace(
        status.verdict,
        sentence=f"{notice} {status.verdict.sentence}",
        reasons=(f"the control model {moved[0]} moved too", *status.verdict.reasons),
    )
    return replace(status, verdict=verdict)


def _alarm_start(status: ModelStatus) -> datetime | None:
    incident = status.verdict.incident
    return incident.started_at if incident and status.verdict.state in ALARMS else None
