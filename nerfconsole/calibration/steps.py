"""Asks each step of a calibration once, however often it is stopped, all under one run cap."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from nerfconsole.calibration.plan import SAMPLES, Plan
from nerfconsole.calibration.search import ScreeningTally
from nerfconsole.errors import NerfError
from nerfconsole.providers.base import Provider
from nerfconsole.records import GRADED, Item, Outcome, Progress, Run, RunKind, RunStatus, Sample
from nerfconsole.runner.execute import execute
from nerfconsole.runner.sampling import CANCELLED
from nerfconsole.store import calibrations
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import get_run
from nerfconsole.store.samples import commonest_error, run_samples
from nerfconsole.text import dollars

CONFIRMING = "confirming"
RESUME = "Run `nerfconsole calibrate` again as before: it resumes, and pays for nothing twice."
_MOST_FAULTS = 0.2


class StoppedError(NerfError):
    """The calibration can be resumed."""


class CalibrationSteps:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        calibration: int,
        *,
        progress: Progress | None,
        provider: Provider | None,
    ) -> None:
        self.last_runs: list[Run] = []  # those of the latest step
        self._store, self._plan, self._id = store, plan, calibration
        self._progress, self._provider = progress, provider
        self._caps = store.home.config().caps

    async def ask(
        self, step: str, items: Sequence[Item], repeats: int
    ) -> dict[str, ScreeningTally]:
        """Raises StoppedError. After an outage, the items that it hit are asked again."""
        tallies: dict[str, ScreeningTally] = {}
        self.last_runs = []
        for attempt in count(1):
            name = step if attempt == 1 else f"{step}, attempt {attempt}"
            label = calibrations.step_label(self._id, name)
            earlier = calibrations.complete_step(self._store, self._plan.model.name, label)
            run = (
                get_run(self._store, earlier) if earlier else await self._run(name, items, repeats)
            )
            self.last_runs.append(run)
            samples = list(run_samples(self._store, run.id, text=False))
            tallies |= _tallies(samples)
            faults = [sample for sample in samples if _is_path_fault(sample)]
            if len(faults) <= _MOST_FAULTS * len(samples):
                break
            if not earlier:
                cause = (commonest_error(self._store, run.id) or "").partition("\n")[0]
                raise StoppedError(
                    f"{len(faults)} of {len(samples)} requests failed. {cause}\n{RESUME}"
                )
            hit = {sample.item for sample in faults}
            items = [item for item in items if item.id in hit]
        return tallies

    async def _run(self, name: str, items: Sequence[Item], repeats: int) -> Run:
        store, plan = self._store, self._plan
        label = calibrations.step_label(self._id, name)
        before, caps = calibrations.used_before(store, plan.model.name, self._id, label), self._caps
        run = await execute(
            store,
            plan.model,
            plan.panel_of(items),
            kind=RunKind.CALIBRATE,
            label=label,
            repeats=repeats,
            progress=self._step_progress(name, len(items) * repeats, before),
            caps=replace(
                caps,
                run_usd=caps.run_usd - before.cost_usd,
                run_tokens=caps.run_tokens - round(before.tokens),
            ),
            provider=self._provider,
        )
        if run.status is not RunStatus.COMPLETE:
            raise StoppedError(self._why_stopped(run))
        return run

    def _step_progress(self, name: str, requests: int, before: calibrations.Usage) -> Progress:
        """One bar for all the steps. Its end is an estimate until the last of them."""
        plan, planned = self._plan, before.requests + requests
        if not name.startswith(CONFIRMING):
            planned = max(plan.requests, planned + (plan.size + len(plan.carried)) * SAMPLES)
        calibrations.set_planned(self._store, self._id, planned)

        def report(done: int, _total: int | None, cost: str) -> None:
            if self._progress:
                spent = f", {dollars(before.cost_usd)} + {cost}" if cost else ""
                self._progress(before.requests + done, planned, name + spent)

        return report

    def _why_stopped(self, run: Run) -> str:
        if run.error == CANCELLED:
            return f"The calibration was cancelled.\n{RESUME}"
        # The run's own message would name what was left of the cap, not the cap.
        caps = self._caps
        for key, cap in (
            ("run_usd", dollars(caps.run_usd)),
            ("run_tokens", f"{caps.run_tokens:,} tokens"),
        ):
            if f"Raise {key} " in (run.error or ""):
                return (
                    f"Stopped at the run cap of {cap}, which bounds the whole calibration.\n"
                    f"Raise {key} under [caps] in config.toml and calibrate again: it resumes."
                )
        return run.error or RESUME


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
