"""Where each model stands now, read from stored summaries and verdicts alone."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Config, unknown_model
from nerfconsole.errors import InputError
from nerfconsole.panels.library import find_panel_hash
from nerfconsole.providers.presets import check_model
from nerfconsole.records import (
    ALARMS,
    BASELINE_RUNS,
    Caveat,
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
from nerfconsole.schedule.timetable import read_plan, second_due
from nerfconsole.store.alerts import failed_runs, last_failure
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import count_ended_runs, model_runs, series_runs, unfinished_runs
from nerfconsole.store.series import (
    current_verdict,
    get_series,
    model_names,
    series_with_key,
    watched_series,
)
from nerfconsole.text import counted, date, one_line
from nerfconsole.verdicts.carried import carry, changed_settings, standing_alarm

NOTABLE = (State.DEGRADED, State.CHANGED, State.WATCH, State.UNRELIABLE, State.IMPROVED)

_STALE_AFTER = timedelta(days=3)  # for runs that keep to no known schedule
_TWO_DAILY_RUNS = timedelta(days=2, hours=1)
_LATEST_RUNS = 6  # enough to show a daily rhythm
_YOUNG_RUNS = 14
_YOUNG_FOR = timedelta(days=7)
_YOUNG = Caveat(
    "It cannot see what happened before its first run, so a model that was already broken will look"
    " stable.",
    "cannot see before its first run",
    "For an answer today, use `nerfconsole diagnose --quick`, `logs` or `compare`.",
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
    obstacle: str | None = None  # why the model cannot be judged as it is set up now

    @property
    def latest(self) -> Run | None:
        """The last run that ended."""
        return next((run for run in reversed(self.runs) if run.has_ended), None)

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


def chosen_statuses(store: Store, config: Config, names: Sequence[str]) -> list[ModelStatus]:
    """With no name, every model's."""
    chosen = [model_status(store, config, name) for name in dict.fromkeys(names)]
    return chosen or model_statuses(store, config)


def _own_status(
    store: Store, config: Config, name: str, last: int, now: datetime | None
) -> ModelStatus:
    model = config.models.get(name)
    history = watched_series(store, name)
    key = series_key(store, model) if model else None
    from_files = next((other for other in history if other.imported), None)
    series = next((own for own in history if key in (None, own.key)), from_files)
    runs = series_runs(store, series.id, max(last, _LATEST_RUNS)) if series else []
    verdict = current_verdict(store, series.id) if series else None
    verdict = verdict or _before_first_run(store, model, [s for s in history if s is not series])
    ended_runs = count_ended_runs(store, series.id) if series else 0
    imported = None
    if from_files and series and from_files is not series and not series.imported:
        verdict, imported = _beside_imported(store, verdict, from_files)
    now = now or datetime.now(UTC)
    is_young = series is None or (not series.imported and now - series.created_at < _YOUNG_FOR)
    if is_young and verdict.state in (State.BASELINE, State.STABLE):
        verdict = verdict.with_caveats(_YOUNG)
    if key and (advice := history_left_behind(store, config, name, key)):
        reason = "its history may be under another name"
        verdict = verdict.with_caveats(Caveat("", reason, advice, leads=True))
    stale = _staleness(store, model, runs, now)
    failing = _failing_schedule(store, name, runs) if model else None
    obstacle = model and _obstacle(store, model, series if series and series.key == key else None)
    verdict, runs = verdict.with_caveats(stale, failing), runs[-max(last, 2) :]
    running = [run for run in unfinished_runs(store, name) if run.status is RunStatus.RUNNING]
    return ModelStatus(
        name=name,
        model=model,
        series=series,
        runs=runs,
        ended_runs=ended_runs,
        verdict=verdict,
        live=running[-1] if running and is_running(store.home, name) else None,
        stale=stale is not None,
        imported=imported,
        obstacle=obstacle or (failing.reason if failing else None),
    )


def _staleness(store: Store, model: Model | None, runs: list[Run], now: datetime) -> Caveat | None:
    """A watch is stale once it has missed two runs."""
    ended = [run for run in runs if run.has_ended]
    if not ended:
        return None
    starts = [run.started_at for run in ended if not run.paused] or [ended[0].started_at]
    idle, gaps = now - starts[-1], sorted(later - run for run, later in pairwise(starts))
    is_daily = bool(gaps) and abs(gaps[len(gaps) // 2] - timedelta(days=1)) < timedelta(hours=2)
    plan = read_plan(store.home) if model else None
    missed = plan is not None and second_due(plan, starts[-1]) < now
    if not missed and idle <= (_TWO_DAILY_RUNS if is_daily else _STALE_AFTER):
        return None
    ago = counted(idle.days, "day") if idle.days else counted(idle.seconds // 3600, "hour")
    return Caveat(f"This is stale: the last run was {ago} ago.", f"stale: no run for {ago}")


def _failing_schedule(store: Store, name: str, runs: list[Run]) -> Caveat | None:
    """Scheduled runs that failed, even before they began, since the last run that could be used."""
    if failed := failed_runs(store, name):
        usable = [run.ended_at or run.started_at for run in runs if run.usable]
        failed = [time for time in failed if not usable or time > usable[-1]]
    if not failed:
        return None
    reason = f"{counted(len(failed), 'scheduled run')} failed"
    advice = one_line(last_failure(store, name), 300)
    return Caveat(f"Since {date(failed[0])}, {reason}.", reason, advice)


def _obstacle(store: Store, model: Model, series: Series | None) -> str | None:
    try:
        check_model(model)
    except InputError as mistake:
        return f"its settings are wrong: {str(mistake).removesuffix('.')}"
    if find_panel_hash(store, model.panel) is None:
        return f"no panel is named '{model.panel}'; `nerfconsole panel list` has them"
    if series is None:
        return "it has no run with its present settings; `nerfconsole run` makes one"
    return None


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
    caveat = Caveat(notice, f"imported history: {theirs.state}", leads=bool(theirs.open_incident))
    imported = ImportedHistory(runs, theirs.state, theirs.sentence)
    return verdict.with_caveats(caveat), imported


def alarm_left_open(store: Store, name: str) -> str | None:
    """A warning for someone who stops watching a model, if it is under an alarm."""
    status = model_status(store, store.home.config(), name)
    if incident := status.verdict.open_incident:
        return (
            f"It is {status.verdict.label} since {date(incident.started_at)}."
            " `nerfconsole export` still writes its report."
        )
    return None


def worst_first(verdict: Verdict) -> tuple[int, float, bool]:
    """A key to sort by: the state, then the loss of accuracy, then whether it has a finding."""
    rank = NOTABLE.index(verdict.state) if verdict.state in NOTABLE else len(NOTABLE)
    loss = verdict.effect_on("accuracy") if verdict.state is State.DEGRADED else None
    return rank, loss.change if loss else 0, not verdict.findings


def series_of_verdict(store: Store, status: ModelStatus) -> Series | None:
    """An alarm from before the settings changed has its evidence in the series that raised it."""
    if not (status.verdict.carried and (incident := status.verdict.incident)):
        return status.series
    raisers = (run for run in model_runs(store, status.name) if run.number == incident.alarm_run)
    return next((get_series(store, run.series) for run in raisers), None)


def series_boundaries(store: Store, runs: Sequence[Run]) -> dict[int, str]:
    """What changed, by the id of each run whose series is not that of its model's run before."""
    return {
        run.id: changed_settings(*(get_series(store, own.series).settings for own in (last, run)))
        for last, run in pairwise(runs)
        if last.model == run.model and last.series != run.series
    }


def _before_first_run(store: Store, model: Model | None, earlier: list[Series]) -> Verdict:
    cause = "The settings changed, so a new series begins" if earlier else "No runs yet"
    verdict = Verdict(
        state=State.BASELINE,
        headline=f"{cause}.",
        account=f"{cause}: a verdict needs {BASELINE_RUNS} usable runs.",
        grounds=(f"{BASELINE_RUNS} more usable runs needed",),
    )
    if model and earlier and (alarm := standing_alarm(store, earlier[0])):
        settings = series_settings(model, find_panel_hash(store, model.panel))
        return carry(alarm, verdict, changed_settings(earlier[0].settings, settings))
    return verdict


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
        " both share, such as your CLI or route."
    )
    reason = f"the control model {moved[0]} moved too"
    caveat = Caveat(notice, reason, "`accept` takes a new baseline.", leads=True)
    return replace(status, verdict=status.verdict.with_caveats(caveat))


def _alarm_start(status: ModelStatus) -> datetime | None:
    incident = status.verdict.incident
    return incident.started_at if incident and status.verdict.state in ALARMS else None
