"""One run: one pass of a panel over a model."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.graders.grading import GRADER_VERSION
from nerfconsole.panels.freeze import content_hash
from nerfconsole.providers.base import Fault, OnOutput, Provider
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import (
    INTERRUPTED,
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
from nerfconsole.runner.lifecycle import close_run, open_run
from nerfconsole.runner.locks import model_lock
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.runner.requests import builder_for, fitting_items
from nerfconsole.runner.route import resolve
from nerfconsole.runner.sampler import Sampler
from nerfconsole.runner.series import series_settings, with_usual_host
from nerfconsole.runner.store_thread import StoreThread
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.panels import save_panel
from nerfconsole.store.runs import accepted_run, first_answered_run, get_run, unfinished_runs
from nerfconsole.store.samples import commonest_error
from nerfconsole.store.series import ensure_series, watched_series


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
    route = await asyncio.to_thread(resolve, model)
    limits = caps or store.home.config().caps
    setup = sampler = error = stopped_by = None

    def begin(store: Store) -> Run:
        planned = len(items) * repeats
        return open_run(
            store, series, kind=kind, label=label, planned=planned, setup=setup, now=clock()
        )

    def prepare(store: Store) -> Sampler:
        requests = builder_for(store, model, panel.hash, watched=kind is RunKind.WATCH)
        requests.on_output = on_output
        if max_tokens:
            requests.cap(max_tokens)
        meter, usual = Meter(store, route, run, limits, clock), _usual_model(store, model, series)
        return Sampler(store, route, run, items, requests, meter, usual, clock, on_reply)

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
