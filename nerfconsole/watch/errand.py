"""One visit to a model: its whole panel or its pulse, and then more while there is a doubt."""

from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.errors import NerfError
from nerfconsole.records import (
    CAPS,
    IDENTITY,
    PULSE,
    RESERVE,
    SURVEY,
    Model,
    Panel,
    Progress,
    Run,
    RunKind,
    RunStatus,
)
from nerfconsole.runner.execute import close_run, execute
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import save_panel
from nerfconsole.store.series import current_verdict
from nerfconsole.store.usage import run_usage
from nerfconsole.text import counted, dollars
from nerfconsole.watch.budgets import BudgetPlan, only_repeats
from nerfconsole.watch.pulse import MOST_ROUNDS, SURVEY_SHARE


class Errand:
    """Its caller holds the model's lock. Each method returns its runs, the one asked for first."""

    def __init__(
        self,
        store: Store,
        model: Model,
        panel: Panel,
        caps: Caps,
        progress: Progress,
        clock: Callable[[], datetime],
    ) -> None:
        self._store, self._model, self._panel, self._caps = store, model, panel, caps
        self._progress, self._clock = progress, clock
        self._notices: list[str] = []

    async def whole_panel(self) -> list[Run]:
        runs = [await self._ask(self._panel, None, self._caps)]
        caps = self._caps
        while (
            self._model.follow_up
            and self._doubt_remains(runs)
            and not only_repeats(self._store, runs)
        ):
            used = run_usage(self._store, runs[-1].id)
            caps = caps.less(used.cost_usd, used.tokens)  # the rounds share one run's caps
            if used.cost_usd > caps.run_usd or used.tokens > caps.run_tokens:
                self._notices.append(
                    f"{self._model.name}: a follow-up did not fit in the run's cap."
                )
                break
            runs.append(await self._ask(self._panel, RESERVE, caps))
        return self._with_notice(runs)

    async def what_is_due(self) -> list[Run]:
        save_panel(self._store, self._panel)  # whole, since its runs ask only a part
        plan = self._plan()
        if not plan.is_due:
            self._notices.append(f"{self._model.name}: today's pulse has been asked already.")
            return []
        while plan.allowance.left and (survey := plan.survey()):
            caps = plan.caps(self._caps, SURVEY_SHARE * plan.budget)
            run = await self._ask(survey[0], SURVEY, caps, survey[1])
            if run.error and not (run.stopped_by in CAPS and run.summary.samples):
                return [run]
            # What its money did not reach is left unasked, and is never resumed.
            run = replace(run, error=None, stopped_by=None)
            close_run(self._store, run, RunStatus.PARTIAL, self._clock())
            plan = self._plan()
        if not (panel := plan.todays_pulse()).items or all(
            i.probe == IDENTITY for i in panel.items
        ):
            raise NerfError(
                f"What is left of its budget of {dollars(plan.budget)} a month buys no pulse.\n"
                "Raise the budget, or wait for next month."
            )
        runs = [await self._ask(panel, PULSE, plan.caps(self._caps))]
        while self._doubt_remains(runs) and (
            again := (plan := self._plan()).reserve_round(runs[-1])
        ):
            runs.append(await self._ask(again, RESERVE, plan.caps(self._caps)))
        return self._with_notice(runs)

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    def _plan(self) -> BudgetPlan:
        return BudgetPlan(self._store, self._model, self._panel, self._clock())

    def _doubt_remains(self, runs: list[Run]) -> bool:
        verdict = current_verdict(self._store, runs[-1].series)
        return (
            len(runs) <= MOST_ROUNDS and not runs[-1].error and bool(verdict and verdict.in_doubt)
        )

    async def _ask(
        self, panel: Panel, label: str | None, caps: Caps, max_tokens: int | None = None
    ) -> Run:
        return await execute(
            self._store,
            self._model,
            panel,
            kind=RunKind.PROBE if label == SURVEY else RunKind.WATCH,
            label=label,
            max_tokens=max_tokens,
            progress=self._progress,
            caps=caps,
            clock=self._clock,
        )

    def _with_notice(self, runs: list[Run]) -> list[Run]:
        if asked := sum(run.summary.samples for run in runs[1:]):
            doubt = f"{self._model.name}: run {runs[0].number} raised a doubt"
            self._notices.append(f"{doubt}, so a follow-up made {counted(asked, 'request')}.")
        return runs
