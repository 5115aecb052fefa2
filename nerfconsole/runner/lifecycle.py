"""How a run begins, resumes and ends. Callers hold the model's lock."""

from datetime import datetime, timedelta

from msgspec.structs import asdict, replace

from nerfconsole.providers.base import Setup
from nerfconsole.providers.served import is_expected
from nerfconsole.records import (
    INTERRUPTED,
    RESERVE,
    Grade,
    Outcome,
    Run,
    RunKind,
    RunStatus,
    Series,
    Stop,
)
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import (
    begin_run,
    end_run,
    first_answered_run,
    get_run,
    refresh_summary,
    reopen_run,
    unfinished_runs,
)
from nerfconsole.store.samples import run_samples, set_grades
from nerfconsole.store.series import get_series
from nerfconsole.verdicts.judge import judge_series

_RESUMABLE_FOR = timedelta(hours=6)


def open_run(
    store: Store,
    series: Series,
    *,
    kind: RunKind,
    label: str | None,
    planned: int,
    setup: Setup | None,
    now: datetime,
) -> Run:
    """Resumes the unfinished run of this work, or begins one. `setup` is None if it failed."""
    resumed = None
    for run in unfinished_runs(store, series.model):
        same_work = (run.series, run.kind, run.label) == (series.id, kind, label)
        if same_work and run.planned == planned and _resumable(run, now, setup):
            resumed = run
        elif same_work or not _resumable(run, now):
            if run.stopped_by is Stop.INTERRUPTION or not run.error:  # too late to resume it
                run = replace(run, error="Interrupted.", stopped_by=None)
            close_run(store, run, RunStatus.PARTIAL, run.ended_at or now)
        elif run.status is RunStatus.RUNNING:
            run = replace(run, error=INTERRUPTED, stopped_by=Stop.INTERRUPTION)
            close_run(store, run, RunStatus.STOPPED, now)
    if resumed is None:
        run_id = begin_run(store, series, started_at=now, planned=planned, kind=kind, label=label)
        resumed = get_run(store, run_id)
    setup = setup or Setup(resumed.cli_version, resumed.digest)
    started_at = resumed.started_at if resumed.summary.samples else now
    reopen_run(store, resumed.id, started_at=started_at, **asdict(setup))
    return get_run(store, resumed.id)


def close_run(store: Store, run: Run, status: RunStatus, now: datetime) -> Run:
    """Stores its end, with the `error` and `stopped_by` that it has, and judges its series."""
    if run.summary.samples >= run.planned and status is not RunStatus.COMPLETE:
        status, run = RunStatus.COMPLETE, replace(run, error=None, stopped_by=None)
    elif run.label == RESERVE and status is RunStatus.STOPPED:
        status = RunStatus.PARTIAL  # never resumed: the next run decides what is in doubt
    with store.transaction():
        end_run(store, run.id, status, now, run.error, run.stopped_by)
        if run.kind is RunKind.WATCH:
            _mark_other_models(store, run)
    if run.kind is RunKind.WATCH:
        judge_series(store, run.series)
    return get_run(store, run.id)


def _resumable(run: Run, now: datetime, setup: Setup | None = None) -> bool:
    """A run is one moment of one model; a calibration is not, and can wait."""
    if setup and run.summary.samples and setup != Setup(run.cli_version, run.digest):
        return False
    return run.kind is RunKind.CALIBRATE or now - run.started_at < _RESUMABLE_FOR


def _mark_other_models(store: Store, run: Run) -> None:
    """Only when a series' first run ends is it known which model id is the usual one."""
    first = first_answered_run(store, run.series)
    if first is None or first.id != run.id:
        return
    requested = get_series(store, run.series).settings["model_id"]
    strangers = [
        (sample, Grade(Outcome.OTHER_MODEL))
        for sample in run_samples(store, run.id, text=False)
        if sample.outcome is not Outcome.ERROR
        and not is_expected(requested, sample.reply.served_model, first.summary.served_model)
    ]
    if strangers:
        set_grades(store, run.id, strangers)
        refresh_summary(store, run.id)
