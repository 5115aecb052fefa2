"""Builds the panel that is most sensitive for one model: screens, confirms, freezes, reports."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from msgspec.structs import replace

from nerfconsole.calibration.plan import LEAST_ITEMS, SAMPLES, Plan
from nerfconsole.calibration.report import report
from nerfconsole.calibration.search import ScreeningTally, Search
from nerfconsole.config import Caps
from nerfconsole.errors import NerfError
from nerfconsole.panels.library import GENERATED, free_name
from nerfconsole.providers.base import Provider
from nerfconsole.records import (
    GRADED,
    Item,
    Outcome,
    Progress,
    Run,
    RunKind,
    RunStatus,
    Sample,
    Stop,
)
from nerfconsole.runner.execute import execute
from nerfconsole.runner.locks import model_lock
from nerfconsole.store import calibrations
from nerfconsole.store.calibrations import Calibrated
from nerfconsole.store.connection import Store, StoreError
from nerfconsole.store.panels import name_panel
from nerfconsole.store.runs import get_run
from nerfconsole.store.samples import commonest_error, run_samples
from nerfconsole.store.usage import Usage
from nerfconsole.text import counted, dollars
from nerfconsole.watch.models import edit_model

CONFIRMING = "confirming"
RESUME = "Run `nerfconsole calibrate` again as before: it resumes, and pays for nothing twice."
_MOST_FAULTS = 0.2
INTERRUPTED = f"The calibration was interrupted.\n{RESUME}"


class _NoPanelError(NerfError):
    """Resuming would only end the same way, so the next calibration starts afresh."""


@dataclass
class CalibrationSteps:
    """Asks each step once, however often it is stopped, all under one run cap."""

    store: Store
    plan: Plan
    calibration: int
    progress: Progress | None
    provider: Provider | None
    caps: Caps
    last_runs: list[Run] = field(default_factory=list)  # those of the latest step

    async def ask(
        self, step: str, items: Sequence[Item], repeats: int
    ) -> dict[str, ScreeningTally]:
        """Raises NerfError. After an outage, the items that it hit are asked again."""
        tallies: dict[str, ScreeningTally] = {}
        self.last_runs = []
        for attempt in count(1):
            name = step if attempt == 1 else f"{step}, attempt {attempt}"
            label = calibrations.step_label(self.calibration, name)
            earlier = calibrations.complete_step(self.store, self.plan.model.name, label)
            run = get_run(self.store, earlier) if earlier else await self._run(name, items, repeats)
            self.last_runs.append(run)
            samples = list(run_samples(self.store, run.id, text=False))
            tallies |= _tallies(samples)
            faults = [sample for sample in samples if _is_path_fault(sample)]
            if len(faults) <= _MOST_FAULTS * len(samples):
                break
            if not earlier:
                cause = (commonest_error(self.store, run.id) or "").partition("\n")[0]
                raise NerfError(
                    f"{len(faults)} of {len(samples)} requests failed. {cause}\n{RESUME}"
                )
            hit = {sample.item for sample in faults}
            items = [item for item in items if item.id in hit]
        return tallies

    async def _run(self, name: str, items: Sequence[Item], repeats: int) -> Run:
        store, plan = self.store, self.plan
        label = calibrations.step_label(self.calibration, name)
        before = calibrations.used_before(store, plan.model.name, self.calibration, label)
        run = await execute(
            store,
            plan.model,
            plan.panel_of(items),
            kind=RunKind.CALIBRATE,
            label=label,
            repeats=repeats,
            progress=self._step_progress(name, len(items) * repeats, before),
            caps=self.caps.less(before.cost_usd, before.tokens),
            provider=self.provider,
        )
        if run.status is not RunStatus.COMPLETE:
            raise NerfError(self._why_stopped(run))
        return run

    def _step_progress(self, name: str, requests: int, before: Usage) -> Progress:
        """One bar for all the steps. Its end is an estimate until the last of them."""
        plan, planned = self.plan, before.samples + requests
        if not name.startswith(CONFIRMING):
            planned = max(plan.requests, planned + (plan.size + len(plan.carried)) * SAMPLES)
        calibrations.set_planned(self.store, self.calibration, planned)

        def report(done: int, _total: int | None, cost: str) -> None:
            if self.progress:
                spent = f", {dollars(before.cost_usd)} + {cost}" if cost else ""
                self.progress(before.samples + done, planned, name + spent)

        return report

    def _why_stopped(self, run: Run) -> str:
        if run.stopped_by is Stop.CANCEL:
            return f"The calibration was cancelled.\n{RESUME}"
        # The run's own message would name what was left of the cap, not the cap.
        if run.stopped_by in (Stop.RUN_USD, Stop.RUN_TOKENS):
            usd, tokens = dollars(self.caps.run_usd), f"{self.caps.run_tokens:,} tokens"
            return (
                f"Stopped at the run cap of {usd if run.stopped_by is Stop.RUN_USD else tokens},"
                f" which bounds the whole calibration.\nRaise {run.stopped_by} under [caps] in"
                " config.toml and calibrate again: it resumes."
            )
        return run.error or RESUME


async def calibrate(
    store: Store, plan: Plan, *, progress: Progress | None = None, provider: Provider | None = None
) -> Calibrated:
    """Raises NerfError when it stops, or finds too few items. The store keeps the cause."""
    with model_lock(store.home, plan.model.name):
        if plan.resumed:
            calibrations.set_stop_reason(store, calibration := plan.resumed.id, None)
        else:
            calibration = calibrations.begin_calibration(
                store, plan.model.name, plan.key, plan.source, plan.requests, datetime.now(UTC)
            )
        steps = CalibrationSteps(
            store, plan, calibration, progress, provider, store.home.config().caps
        )
        try:
            return await _make_panel(steps)
        except StoreError:
            raise
        except BaseException as error:
            cause = str(error) if isinstance(error, NerfError) else INTERRUPTED
            calibrations.set_stop_reason(store, calibration, cause)
            if isinstance(error, _NoPanelError):
                calibrations.end_calibration(store, calibration, datetime.now(UTC), None)
            raise


async def _make_panel(steps: CalibrationSteps) -> Calibrated:
    store, plan, calibration = steps.store, steps.plan, steps.calibration
    # The built-in panels take their seeds from the small numbers.
    search = Search(steps.ask, size=plan.size, candidates=plan.candidates, seed=1000 + calibration)
    picked = await (search.in_pool(plan.pool.items) if plan.pool else search.in_probes(plan.probes))
    if len(picked) < min(LEAST_ITEMS, plan.size):
        raise _NoPanelError(_why_too_few(steps, search, picked))
    items = [*sorted(picked, key=lambda item: (item.probe, item.level, item.id)), *plan.carried]
    # Picked items regress to the mean, so every figure comes from samples that picked nothing.
    fresh = await steps.ask(CONFIRMING, items, SAMPLES)
    panel = replace(plan.panel_of(items), name=free_name(store, plan.name))
    spent = calibrations.get_calibration(store, calibration)
    switch = plan.switch and store.home.config().models.get(plan.model.name) == plan.model
    result = report(plan, panel, fresh, steps.last_runs, spent, switched=switch)
    with store.transaction():
        name_panel(store, panel)
        calibrations.end_calibration(store, calibration, datetime.now(UTC), result)
    if switch:
        edit_model(store, replace(plan.model, panel=panel.name))
    return result


def _why_too_few(steps: CalibrationSteps, search: Search, picked: Sequence[Item]) -> str:
    plan, name, tallies = steps.plan, steps.plan.model.name, list(search.tallies.values())
    if all(run.summary.accuracy is None for run in steps.last_runs):
        cause = commonest_error(steps.store, steps.last_runs[-1].id)
        return (
            f"No reply of {name} could be graded, so no panel was made.\n"
            f"{cause or 'They were cut short, refused or from another model: check its settings.'}"
        )
    if plan.pool is None:
        return (
            f"{name} got too little right, even at level 1, so no panel was made.\n"
            "Add easier questions with `nerfconsole panel add`, and calibrate --from them."
        )
    right = sum(tally.usable and not tally.wrong for tally in tallies)
    wrong = sum(tally.usable and not tally.right for tally in tallies)
    more = "more --candidates, " if plan.candidates < len(plan.pool.items) else ""
    return (
        f"Of {counted(len(tallies), 'item')}, {name} always got {right:,} right and {wrong:,}"
        f" wrong, and only {len(picked)} both ways, so no panel was made.\n"
        f"Watch {plan.source} as it is, or try {more}other questions or --from {GENERATED}."
    )


def _is_path_fault(sample: Sample) -> bool:
    # An item that can never work, such as one that is too long, is not retried.
    return sample.outcome is Outcome.ERROR and (sample.attempts or 1) > 1


def _tallies(samples: Sequence[Sample]) -> dict[str, ScreeningTally]:
    tallies: defaultdict[str, ScreeningTally] = defaultdict(ScreeningTally)
    for sample in samples:
        right, graded = sample.outcome is Outcome.CORRECT, sample.outcome in GRADED
        tallies[sample.item] += ScreeningTally(
            int(right), int(graded and not right), int(not graded)
        )
    return dict(tallies)
