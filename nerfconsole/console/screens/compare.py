"""A paired comparison of two sides, or a ranking of more. Any cost shows first."""

from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import joined, keyed, line
from nerfconsole.console.dialogs.sides import Sides, SidesDialog
from nerfconsole.console.flows.running import caps_notice
from nerfconsole.console.screens.work_page import WorkPage
from nerfconsole.console.workers import run_until_cancelled
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.comparison.plan import ComparisonPlan

_STEP = "`{compare}` changes the sides."


async def open_comparison(app: BaseConsole, choosing: Awaitable[Sides | None]) -> None:
    if sides := await choosing:
        app.push_screen(CompareScreen(sides))


class CompareScreen(WorkPage):
    HELP = (
        "Items are paired, so only those that every side was asked count. p is one-sided: the"
        " chance of B doing this much worse if the two were alike. In a ranking, #1–3 are the ranks"
        " that the evidence leaves open, and the intervals allow for the number of sides."
    )
    BINDINGS = keys.COMPARISON

    def __init__(self, sides: Sides) -> None:
        super().__init__()
        self._sides = sides
        self._priced: ComparisonPlan | None = None  # a plan that waits for the user's word
        self._asks = False

    def show_board(self) -> None:
        self.head(["compare"])

    def on_mount(self) -> None:
        self._plan(self._sides)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # Swapping sides that were asked would ask them again.
        allowed = {"start": self._priced is not None, "swap": not self._asks, "choose": True}
        return action not in allowed or (allowed[action] and not self.busy)

    def _plan(self, sides: Sides | None) -> None:
        if sides is None:
            return
        self._sides, self._priced = sides, None
        unrun = {s.name: s.model for s in self.board.statuses if s.model and not s.ended_runs}

        def plan(store: Store) -> tuple["ComparisonPlan", Content]:
            from nerfconsole.comparison.plan import AskOptions, ComparisonPlan

            ask = AskOptions(panel=sides.panel or None, all_hosts=sides.all_hosts)
            specs = [unrun.get(spec, spec) for spec in sides.specs]
            plan = ComparisonPlan(store, specs, ask, progress_for=self._progress_for)
            return plan, _cost(store, plan) if plan.costs else self._carry_out(plan, store)

        def show(planned: tuple["ComparisonPlan", Content]) -> None:
            plan, text = planned
            self._asks = bool(plan.costs)
            self._priced = plan if self._asks else None
            self.say(text)

        self.work("Comparing", plan, show, step=_STEP)

    def action_start(self) -> None:
        plan, self._priced = self._priced, None
        assert plan
        self.work("Asking", partial(self._carry_out, plan), self.say, step=_STEP, spends=True)

    def _carry_out(self, plan: "ComparisonPlan", store: Store) -> Content:
        from nerfconsole.console.widgets.comparison import comparison
        from nerfconsole.console.widgets.ranking import ranking

        result = run_until_cancelled(plan.carry_out(store, progress_for=self._progress_for))
        return ranking(result) if plan.ranks else comparison(result.comparisons[0], plan.questions)

    def _progress_for(self, side: str) -> Progress:
        return lambda done, total, _cost: self.meter.advance(done, total, side)

    def action_swap(self) -> None:
        first, *others = self._sides.specs
        self._plan(replace(self._sides, specs=(*others, first)))

    def action_choose(self) -> None:
        self.app.push_screen(SidesDialog(self._sides), self._plan)


def _cost(store: Store, plan: "ComparisonPlan") -> Content:
    return joined(
        joined(*map(line, plan.cost_lines()), by="\n"),
        None
        if all(cost.free for cost in plan.costs)
        else caps_notice(store, [a.model for a in plan.askings.values()], detached=False),
        keyed("`{open}` asks them, one after another. Nothing has been spent."),
        by="\n\n",
    )
