"""One run: how one pass of a panel over a model begins, resumes and ends."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import asdict, replace

from nerfconsole.config import Caps
from nerfconsole.graders.grading import GRADER_VERSION
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.base import Fault, OnOutput, Provider, Setup
from nerfconsole.providers.presets import check_model
from nerfconsole.providers.registry import open_provider
from nerfconsole.providers.served import is_expected
from nerfconsole.records import (
    INTERRUPTED,
    RESERVE,
    Grade,
    Item,
    Model,
    Outcome,
    Panel,
    Progress,
    Reply,
    Run,
    RunKind,
    RunStatus,
    Series,
    Stop,
)
from nerfconsole.runner.budget import Meter
from nerfconsole.runner.locks import model_lock
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.runner.requests import builder_for, fitting_items
from nerfconsole.runner.sampler import Sampler, StoreThread
from nerfconsole.runner.series import series_settings, with_usual_host
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.panels import save_panel
from nerfconsole.store.runs import (
    accepted_run,
    begin_run,
    end_run,
    first_answered_run,
    get_run,
    refresh_summary,
    reopen_run,
    unfinished_runs,
)
from nerfconsole.store.samples import commonest_error, run_samples, set_grades
from nerfconsole.store.series import ensure_series, get_series, watched_series
from nerfconsole.verdicts.judge import judge_series

_RESUMABLE_FOR = timedelta(hours=6)


async def execute(
    store: Store,
    model: Model,
    panel: Panel,
    *,
    kind: RunKind = RunKind.WATCH,
    label: str | None = None,
    max_tokens: int | None = None,
    repeats: int = 1,
    progress: Progress | None = None,
    caps: Caps | None = None,
    provider: Provider | None = None,
    on_reply: Callable[[Item, Reply], None] | None = None,
    on_output: OnOutput | None = None,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> Run:
    """Returns the ended run. Its `error` says why, if it stopped or nothing was answered.

    `max_tokens` cuts the replies of this run alone. `on_reply` sees each reply
    as it came, with the reasoning signatures that are not stored.
    """
    check_model(model)
    limits = caps or store.home.config().caps
    setup = sampler = error = stopped_by = None

    def begin(store: Store) -> Run:
        return _open_run(store, series, kind, label, len(items) * repeats, setup, clock())

    def prepare(store: Store) -> Sampler:
        requests = builder_for(store, model, panel.hash, watched=kind is RunKind.WATCH)
        requests.on_output = on_output
        if max_tokens:
            requests.cap(max_tokens)
        meter, usual = Meter(store, model, run, limits, clock), _usual_model(store, model, series)
        return Sampler(store, model, run, items, requests, meter, usual, clock, on_reply)

    def end(store: Store) -> Run:
        if sampler:
            sampler.commit(store)
        return _end(store, run, error, stopped_by, clock())

    async with AsyncExitStack() as stack:
        stack.enter_context(model_lock(store.home, model.name))
        thread = stack.enter_context(StoreThread(store))
        series = await thread.call(lambda store: _series(store, model, panel, clock()))
        items = await thread.call(lambda store: fitting_items(store, model, panel))
        try:
            if provider is None:
                provider = await thread.call(lambda store: _connect(store, model, panel))
                stack.push_async_callback(provider.aclose)
            setup = await provider.setup()
        except Fault as fault:
            error = str(fault)
        try:
            run = await thread.call(begin)
            if provider and setup:
                sampler = await thread.call(prepare)
                error, stopped_by = await sampler.fill(provider, thread, progress)
            return await thread.call(end)
        except BaseException:
            with suppress(StoreError):  # on a full disk, the next run finds this one dead
                thread.wait_for(lambda store: _interrupt(store, model, sampler, clock()))
            raise


def _series(store: Store, model: Model, panel: Panel, now: datetime) -> Series:
    save_panel(store, panel)
    settings = series_settings(model, panel.hash)
    series = ensure_series(
        store,
        model.name,
        content_hash(settings),
        panel=panel.hash,
        settings=settings,
        created_at=now,
        grader_version=GRADER_VERSION,
    )
    if series.grader_version != GRADER_VERSION:
        regrade_series(store, series)
    return series


def _connect(store: Store, model: Model, panel: Panel) -> Provider:
    return open_provider(with_usual_host(store, model, panel.hash), store.home)


def _usual_model(store: Store, model: Model, series: Series) -> str | None:
    """Who served the accepted run, or else the first. A probe borrows its model's watch runs."""
    watched = watched_series(store, model.name)
    alike = [
        other for other in watched if other.settings | {"panel": series.panel} == series.settings
    ]
    # A watched series has run by now, so it is among them, and learns its own usual model.
    for other in [other for other in alike if other.id == series.id] or alike:
        if run := accepted_run(store, other.id) or first_answered_run(store, other.id):
            return run.summary.served_model or model.model_id
    return None


def _interrupt(store: Store, model: Model, sampler: Sampler | None, now: datetime) -> None:
    try:
        if sampler:
            sampler.commit(store)
    finally:
        for run in unfinished_runs(store, model.name):
            if run.status is RunStatus.RUNNING:
                _end(store, run, INTERRUPTED, Stop.INTERRUPTION, now)


def _end(store: Store, run: Run, error: str | None, by: Stop | None, now: datetime) -> Run:
    run = get_run(store, run.id)
    if run.summary.samples < run.planned:
        return close_run(store, replace(run, error=error, stopped_by=by), RunStatus.STOPPED, now)
    failed = run.summary.outcomes[Outcome.ERROR] == run.planned
    cause = f"Every request failed. {commonest_error(store, run.id)}" if failed else None
    return close_run(store, replace(run, error=cause, stopped_by=None), RunStatus.COMPLETE, now)


def _open_run(
    store: Store,
    series: Series,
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
