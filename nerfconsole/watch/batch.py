"""Runs several models, each several times, and raises their alerts."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from nerfconsole.alerts.events import raise_alerts, raise_failure
from nerfconsole.config import Config
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.presets import check_model, default_concurrency, endpoint, preset_of
from nerfconsole.records import RESERVE, Model, Outcome, Panel, Progress, Run, RunKind, Stop
from nerfconsole.runner.budget import CostEstimate, ModelCost, estimate, unknown_price_notice
from nerfconsole.runner.exposure import public_error
from nerfconsole.runner.locks import AlreadyRunningError, model_lock, wait_if_running
from nerfconsole.runner.series import starts_new_series
from nerfconsole.schedule.timetable import LOG_FILE
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.samples import run_samples
from nerfconsole.watch.budgets import BudgetPlan, check_budget, month_ahead
from nerfconsole.watch.errand import Errand

_OPEN_FILES, _FILES_OF_A_RUN = 180, 8  # macOS allows a process 256 files by default
_LONGEST_ITEM_CUT = 64  # a reply that ends sooner was cut on purpose, by its item


class RunBatch:
    """Checks every model before any is run. After that, one's failure stops no other."""

    def __init__(
        self,
        store: Store,
        config: Config,
        names: Sequence[str],
        *,
        scheduled: bool = False,
        dry_run: bool = False,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        """`scheduled` asks what each plan has due, and says that nobody is there to read errors."""
        self._follows_plans, self._clock, scheduled = scheduled, clock, scheduled and not dry_run
        if not names and not config.models:
            raise InputError("No model is watched. Add one: `nerfconsole add PROVIDER/MODEL_ID`.")
        self._store, self._config, self._scheduled = store, config, scheduled
        if scheduled and (store.home.path / LOG_FILE).exists():
            store.home.private_file(LOG_FILE)  # the scheduler makes it anew if it was deleted
        self.runs: list[Run] = []
        self.failures: list[str] = []
        self.warnings: list[str] = []
        self._bug: Exception | None = None  # raised once the other models have run
        self.work: list[tuple[Model, Panel]] = []
        for name in dict.fromkeys(names or config.models):
            self._plan(config.model(name))

    def new_series(self) -> list[str]:
        return [
            f"{model.name}: its settings have changed, so it starts a new series."
            for model, _ in self.work
            if starts_new_series(self._store, model)
        ]

    def costs(self, times: int) -> list[ModelCost]:
        """What each model would cost now. What that leaves out goes to `warnings`."""
        costs = []
        for model, panel in self.work:
            if self._follows_plans and model.budget is not None:
                plan = BudgetPlan(self._store, model, panel, self._clock())
                asked = (plan.survey() or (plan.todays_pulse(),))[0]
                today = (
                    estimate(self._store, model, asked)
                    if plan.is_due and asked.items
                    else CostEstimate()
                )
            else:
                today = estimate(self._store, model, panel, times)
            month_usd, sentence = month_ahead(self._store, model, panel, self._clock())
            costs.append(replace(today.of(model.name), month_usd=month_usd, plan=sentence))
            if notice := unknown_price_notice(model, self._config.caps):
                self.warnings.append(notice)
            if model.follow_up:
                self.warnings.append(
                    f"{model.name}: a follow-up may add requests, within the cap of one run."
                )
        return costs

    async def run(self, times: int, progress_for: Callable[[str], Progress]) -> None:
        async def in_turn(queue: list[tuple[Model, Panel]]) -> None:
            for model, panel in queue:
                try:
                    async with slots:
                        await self._run_model(model, panel, times, progress_for(model.name))
                except AlreadyRunningError as refusal:
                    self.failures.append(str(refusal))
                except Exception as error:
                    await self._note_failure(model, error)

        # Models run side by side, so that a control sees the same moment. Those that share a
        # local server or a CLI take turns, or each would be measured under the other's load.
        queues = defaultdict(list)
        sockets = max((m.concurrency or default_concurrency(m) for m, _ in self.work), default=1)
        slots = asyncio.Semaphore(max(_OPEN_FILES // (_FILES_OF_A_RUN + sockets), 1))
        for model, panel in self.work:
            shared = default_concurrency(model) == 1
            route = ("route", endpoint(model) or model.provider) if shared else ("own", model.name)
            queues[route].append((model, panel))
        await asyncio.gather(*map(in_turn, queues.values()))
        if self._bug:
            raise self._bug

    def _plan(self, model: Model) -> None:
        try:
            check_model(model)
            check_budget(model)
            self.work.append((model, load_panel(self._store, model.panel)))
        except InputError as error:
            mistake = f"In config.toml, [models.{model.name}]: {error}"
            if not self._scheduled:
                raise InputError(mistake) from None
            # Nobody is there to correct it, and the other models should not miss their day.
            self.failures.append(mistake)
            self.warnings += raise_failure(self._store, self._config, model.name, mistake)

    async def _run_model(self, model: Model, panel: Panel, times: int, progress: Progress) -> None:
        await wait_if_running(self._store.home, model.name)
        with self._locked(model) as model:
            planned = self._follows_plans and model.budget is not None
            errand = Errand(self._store, model, panel, self._config.caps, progress, self._clock)
            for _ in range(1 if planned else times):
                runs = await (errand.what_is_due() if planned else errand.whole_panel())
                self.runs += [run for run in runs if run.kind is RunKind.WATCH]
                self.warnings += errand.take_notices()
                # In a thread: a slow webhook must not show up in other models' latencies.
                for run in runs:
                    self.warnings.extend(
                        await asyncio.to_thread(self._alert_and_advise, model, run)
                    )
                if runs and runs[0].error:
                    self.failures.append(
                        f"{model.name}: {self._loggable(model, runs[0], runs[0].error)}"
                    )
                if runs and (runs[0].error or runs[-1].stopped_by is Stop.CANCEL):
                    return

    @contextmanager
    def _locked(self, planned: Model) -> Iterator[Model]:
        """The model under the name that it has now: it may be renamed while it waits its turn."""
        home = self._store.home
        with model_lock(home, planned.name, patience=0.05):
            watched = home.config().models
            if planned.name in watched or planned.name not in self._config.models:
                yield planned
                return
        for name in watched.keys() - self._config.models.keys():
            if (renamed := replace(planned, name=name)) == watched[name]:
                with self._locked(renamed) as model:
                    yield model
                return
        raise AlreadyRunningError(f"{planned.name} was removed while it waited, and was not run.")

    def _loggable(self, model: Model, run: Run, error: str) -> str:
        """What a scheduled run prints ends up in a log."""
        return public_error(self._store, model, run, error) if self._scheduled else error

    def _alert_and_advise(self, model: Model, run: Run) -> list[str]:
        """Sends the run's alerts, and returns warnings for the user."""
        with Store(self._store.home) as store:
            warnings = raise_alerts(
                store, self._config, run, scheduled=self._scheduled and run.label != RESERVE
            )
            if (
                run.label is None
                and model.max_tokens is None
                and "max_tokens" in preset_of(model.provider).settings
            ):
                warnings += _about_truncation(store, run)
            if run.label is None and run.summary.cost_usd and model.budget is None:
                panel = load_panel(store, model.panel)
                if saving := month_ahead(store, model, panel, self._clock())[1]:
                    warnings.append(f"{model.name}: {saving}")
        notice = unknown_price_notice(model, self._config.caps)
        if notice and run.was_answered and run.summary.cost_usd is None:
            warnings.append(notice)
        return warnings

    async def _note_failure(self, model: Model, error: Exception) -> None:
        if isinstance(error, NerfError | OSError):
            cause = str(error)
            self.failures.append(f"{model.name}: {cause}")
        else:
            cause, self._bug = f"nerfconsole hit a bug ({type(error).__name__}).", error

        def alert() -> list[str]:
            with suppress(StoreError), Store(self._store.home) as store:
                return raise_failure(store, self._config, model.name, cause)
            return []

        if self._scheduled:
            self.warnings.extend(await asyncio.to_thread(alert))


def _about_truncation(store: Store, run: Run) -> list[str]:
    """With no cap sent, a server applies one of its own: Groq's is 2,048 tokens."""
    if not run.summary.outcomes[Outcome.TRUNCATED]:
        return []
    samples = run_samples(store, run.id, text=False)
    lengths = [s.reply.output_tokens or 0 for s in samples if s.outcome is Outcome.TRUNCATED]
    if 0 < max(lengths) <= _LONGEST_ITEM_CUT:
        return []
    at = f", at up to {max(lengths):,} tokens" if max(lengths) else ""
    return [
        f"{run.model}: a default limit cut off {len(lengths):,} of its replies{at}.\n"
        "Set max_tokens to allow more, or raise a local server's context size."
    ]
