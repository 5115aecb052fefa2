"""Where each model stands now, read from stored summaries and verdicts alone."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config, unknown_model
from nerfconsole.panels.library import find_panel_hash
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
from nerfconsole.runner.series import series_key, series_settings
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import count_ended_runs, series_runs, unfinished_runs
from nerfconsole.store.series import (
    current_verdict,
    get_series,
    model_names,
    series_with_key,
    watched_series,
)
from nerfconsole.text import counted, date, listed, percent

_STALE_AFTER = timedelta(days=3)
_YOUNG_RUNS = 14  # for so long, the alarm of the series before leads the sentence
_YOUNG_FOR = timedelta(days=7)
_FIRST_WORDS = (
    "It cannot see what happened before its first run, so a model that was already broken will look"
    " stable. For an answer today, use `nerfconsole diagnose --quick`, `logs` or `compare`."
)
_SAME_TIME = timedelta(days=2, hours=1)  # starts are estimates, good to a daily run or two


class ImportedHistory(Struct, frozen=True):
    """Runs that were imported under a model's name, and are a series of their own."""

    runs: int
    verdict: State
    sentence: str


class ModelStatus(Struct, frozen=True, kw_only=True):
    name: str
    model: Model | None  # None for an imported or removed model
    series: Series | None  # None until the present settings have been run
    runs: list[Run]  # the series' last few, oldest first, an unfinished one included
    ended_runs: int  # in the whole series
    verdict: Verdict
    live: Run | None  # of any kind: what a process is working on now
    stale: bool
    imported: ImportedHistory | None = None  # beside the series that is run here

    @property
    def latest(self) -> Run | None:
        """The last run that ended."""
        return _last_ended(self.runs)

    @property
    def worth_calibrating(self) -> bool:
        """The canary watches weights. Calibration would put a panel of skill in its place."""
        return self.model is not None and self.model.panel != "canary"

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
    from_files = next((other for other in history if other.imported), None)
    series = next((own for own in history if key in (None, own.key)), from_files)
    runs = series_runs(store, series.id, max(last, 2)) if series else []
    verdict = current_verdict(store, series.id) if series else None
    verdict = verdict or _no_runs_yet(new_series=bool(history) and series is None)
    ended_runs = count_ended_runs(store, series.id) if series else 0
    imported = None
    if from_files and series and from_files is not series and not series.imported:
        verdict, imported = _beside_imported(store, verdict, from_files)
        history.remove(from_files)
    if earlier := next((other for other in history if other is not series), None):
        settings = series.settings if series else _settings_now(store, model)
        verdict = _after_earlier_series(store, verdict, earlier, settings, runs, ended_runs)
    now = now or datetime.now(UTC)
    is_young = series is None or (not series.imported and now - series.created_at < _YOUNG_FOR)
    if is_young and verdict.state in (State.BASELINE, State.STABLE):
        verdict = verdict.with_notice(_FIRST_WORDS, "cannot see before its first run")
    if key and (notice := history_left_behind(store, config, name, key)):
        verdict = verdict.led_by(notice, "its history may be under another name")
    latest = _last_ended(runs)
    idle = now - latest.started_at if latest else timedelta()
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
        ended_runs=ended_runs,
        verdict=verdict,
        live=running[-1] if running and is_running(store.home, name) else None,
        stale=stale,
        imported=imported,
    )


def history_left_behind(store: Store, config: Config, name: str, key: str) -> str | None:
    """How to get back the runs that a name changed by hand in config.toml has left behind."""
    alike = series_with_key(store, key)
    own = next((series for series in alike if series.model == name), None)
    if own and count_ended_runs(store, own.id) > _YOUNG_RUNS:
        return None
    shown = {*config.models, *model_names(store, listed_only=True)}
    for series in alike:
        older = own is None or series.created_at < own.created_at
        if series.model not in shown and older and (runs := count_ended_runs(store, series.id)):
            command = shlex.join(["nerfconsole", "rename", series.model, name])
            return (
                f"'{series.model}', which is no longer in config.toml, has {counted(runs, 'run')}"
                f" with these settings. If it is this model, `{command}` brings them back."
            )
    return None


def _beside_imported(
    store: Store, verdict: Verdict, series: Series
) -> tuple[Verdict, ImportedHistory | None]:
    theirs, runs = current_verdict(store, series.id), count_ended_runs(store, series.id)
    if theirs is None:
        return verdict, None
    [last] = series_runs(store, series.id, 1)
    since = f" since {date(theirs.open_incident.started_at)}" if theirs.open_incident else ""
    notice = (
        f"Its imported history, {counted(runs, 'run')} up to {date(last.started_at)}, is a series"
        f" of its own, whose verdict is {theirs.label}{since}."
    )
    tell = verdict.led_by if theirs.open_incident else verdict.with_notice
    imported = ImportedHistory(runs, theirs.state, theirs.sentence)
    return tell(notice, f"imported history: {theirs.state}"), imported


def check_failures(store: Store, status: ModelStatus, *, strict: bool) -> list[str]:
    """Why `status --check` cannot vouch for a model that is under no alarm."""
    state, causes = status.verdict.state, []
    if status.model and find_panel_hash(store, status.model.panel) is None:
        causes.append(
            f"no panel is named '{status.model.panel}'; `nerfconsole panel list` has them"
        )
    elif status.latest is None:
        causes.append("it has no run with its present settings; `nerfconsole run` makes one")
    elif state is State.UNRELIABLE or (strict and state in (State.WATCH, State.BASELINE)):
        causes.append(f"its verdict is {state}")
    if status.stale:
        causes.append("its last run is over three days old")
    return causes


def alarm_left_open(store: Store, name: str) -> str | None:
    """A warning for someone who stops watching a model, if it is under an alarm."""
    status = model_status(store, store.home.config(), name)
    if incident := status.verdict.open_incident:
        return (
            f"It is {status.verdict.label} since {date(incident.started_at)}."
            " `nerfconsole export` still writes its report."
        )
    return None


def series_boundaries(store: Store, runs: Sequence[Run]) -> dict[int, str]:
    """What changed, by the id of each run whose series is not that of its model's run before."""
    return {
        run.id: _changed_settings(*(get_series(store, own.series).settings for own in (last, run)))
        for last, run in pairwise(runs)
        if last.model == run.model and last.series != run.series
    }


def _changed_settings(before: dict[str, Any], after: dict[str, Any]) -> str:
    """Their names alone, since a value may be a private prompt."""
    names = sorted(name for name in before | after if before.get(name) != after.get(name))
    return "its source" if "source" in names or not names else listed(names)


def _settings_now(store: Store, model: Model | None) -> dict[str, Any]:
    return series_settings(model, find_panel_hash(store, model.panel)) if model else {}


def _after_earlier_series(
    store: Store,
    verdict: Verdict,
    earlier: Series,
    settings: dict[str, Any],
    runs: list[Run],
    ended_runs: int,
) -> Verdict:
    """A new series takes whatever it finds as its baseline, a degraded model included."""
    left = current_verdict(store, earlier.id)
    if left is None or left.open_incident is None:
        return verdict
    notice = (
        f"The previous series ended under an alarm, {left.label} since"
        f" {date(left.open_incident.started_at)}, which this one cannot see:"
        f" the two differ in {_changed_settings(earlier.settings, settings)}."
    )
    then, now = _last_ended(series_runs(store, earlier.id, 2)), _last_ended(runs)
    if left.accuracy_band and then and now and earlier.panel == settings.get("panel"):
        notice += (
            f" Accuracy was {percent(left.accuracy_band.centre)} in that baseline and"
            f" {percent(then.summary.accuracy)} in its last run,"
            f" and is {percent(now.summary.accuracy)} in the latest."
        )
    tell = verdict.led_by if ended_runs <= _YOUNG_RUNS else verdict.with_notice
    return tell(notice, f"the previous series ended {left.state}")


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
    verdict = status.verdict.led_by(notice, f"the control model {moved[0]} moved too")
    return replace(status, verdict=verdict)


def _alarm_start(status: ModelStatus) -> datetime | None:
    incident = status.verdict.incident
    return incident.started_at if incident and status.verdict.state in ALARMS else None
