"""One run: one pass of a panel over a model."""

from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.graders.grading import GRADER_VERSION
from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import corrected_items
from nerfconsole.providers.base import Fault, Provider
from nerfconsole.providers.presets import check_model
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Model, Outcome, Panel, Progress, Run, RunKind, RunStatus, Series
from nerfconsole.runner.budget import Budget
from nerfconsole.runner.lifecycle import INTERRUPTED, close_run, open_run
from nerfconsole.runner.locks import model_lock
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.runner.sampling import Sampler
from nerfconsole.runner.series import series_settings
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.panels import save_panel
from nerfconsole.store.runs import accepted_run, first_answered_run, get_run
from nerfconsole.store.samples import commonest_error
from nerfconsole.store.series import ensure_series, watched_series


async def execute(
    store: Store,
    model: Model,
    panel: Panel,
    *,
    kind: RunKind = RunKind.WATCH,
    label: str | None = None,
    repeats: int = 1,
    progress: Progress | None = None,
    caps: Caps | None = None,
    provider: Provider | None = None,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> Run:
    """Returns the ended run. Its `error` says why, if it stopped or nothing was answered."""
    check_model(model)
    caps = caps or store.home.config().caps
    async with AsyncExitStack() as stack:
        stack.enter_context(model_lock(store.home, model.name))
        series = _series(store, model, panel, clock())
        usual = _first_run(store, series)
        setup, error = None, None
        try:
            if provider is None:
                pinned = replace(model, host=model.host or (usual.summary.host if usual else None))
                provider = open_provider(pinned, store.home)
                stack.push_async_callback(provider.aclose)
            setup = await provider.setup()
        except Fault as fault:
            error = str(fault)
        planned = len(panel.items) * repeats
        run = open_run(
            store, series, kind=kind, label=label, planned=planned, setup=setup, now=clock()
        )
        if provider and setup:
            normal = accepted_run(store, series.id) or usual
            usual_model = (normal.summary.served_model or model.model_id) if normal else None
            budget = Budget(store, model, run, caps, clock)
            sampler = Sampler(store, model, run, provider, budget, usual_model, clock, progress)
            try:
                error = await sampler.fill(list(corrected_items(store, panel).values()), repeats)
            except BaseException:
                with suppress(StoreError):  # on a full disk, the next run finds this one dead
                    _end(store, run, INTERRUPTED, clock())
                raise
        return _end(store, run, error, clock())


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


def _first_run(store: Store, series: Series) -> Run | None:
    """Who served the series' first run. A probe, with no watch runs, borrows its model's."""
    relatives = [
        other
        for other in watched_series(store, series.model)
        if {**other.settings, "panel": series.panel} == series.settings
    ]
    own = [other for other in relatives if other.id == series.id]
    return next((first_answered_run(store, other.id) for other in own or relatives), None)


def _end(store: Store, run: Run, error: str | None, now: datetime) -> Run:
    run = get_run(store, run.id)
    if run.summary.samples < run.planned:
        return close_run(store, run, RunStatus.STOPPED, now, error)
    failed = run.summary.outcomes[Outcome.ERROR] == run.planned
    cause = f"Every request failed. {commonest_error(store, run.id)}" if failed else None
    return close_run(store, run, RunStatus.COMPLETE, now, cause)
