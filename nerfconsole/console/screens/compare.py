"""A paired comparison of two sides, or a ranking of more. Any cost shows first."""

from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rich.text import Text

from nerfconsole.console import commands
from nerfconsole.console.actions.runs import caps_notice
from nerfconsole.console.content import keyed, line, lines, paragraphs
from nerfconsole.console.dialogs.export import ComparisonExportDialog
from nerfconsole.console.dialogs.sides import Sides, SidesDialog
from nerfconsole.console.screens.contrasts import ContrastsScreen, differences
from nerfconsole.console.screens.page import WorkPage
from nerfconsole.console.session import Session, run_until_cancelled
from nerfconsole.documents.blocks import Block, Section
from nerfconsole.documents.disclosure import Disclosure
from nerfconsole.documents.terminal import as_text
from nerfconsole.privacy import masker
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.comparison.plan import ComparisonPlan
    from nerfconsole.comparison.records import Ranking

_STEP = "`{compare}` changes the sides."


async def open_comparison(app: Session, choosing: Awaitable[Sides | None]) -> None:
    if sides := await choosing:
        app.push_screen(CompareScreen(sides))


class CompareScreen(WorkPage):
    HELP = (
        "Items are paired, so only those that every side was asked count. p is one-sided: the"
        " chance of B doing this much worse if the two were alike. In a ranking, #1–3 are the ranks"
        " that the evidence leaves open, and the intervals allow for the number of sides."
    )
    OFFERS = commands.COMPARISON
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, sides: Sides) -> None:
        super().__init__()
        self._sides = sides
        self._priced: ComparisonPlan | None = None  # a plan that waits for the user's word
        self._result: list[Block | Section] = []
        self._done: tuple[ComparisonPlan, Ranking] | None = None
        self._asks = False

    def show_board(self) -> None:
        self.head(["compare"])

    def on_mount(self) -> None:
        self._plan(self._sides)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "open": self._priced is not None,
            "swap": not self._asks,  # it would ask them again
            **dict.fromkeys(("copy", "view", "export"), bool(self._result)),
            "compare": True,
        }
        return action not in allowed or (allowed[action] and not self.busy)

    def _plan(self, sides: Sides | None) -> None:
        if sides is None:
            return
        self._sides, self._priced, self._result = sides, None, []
        unrun = {s.name: s.model for s in self.board.statuses if s.model and not s.ended_runs}
        # A side that has runs brings its panel. Without one, a watched model's own is asked.
        has_runs = any((s := self.board.find(spec)) and s.ended_runs for spec in sides.specs)
        own = (unrun[spec].panel for spec in sides.specs if spec in unrun and not has_runs)
        panel = sides.panel or next((name for name in own if name != "standard"), None)

        def plan(store: Store) -> Text:
            from nerfconsole.comparison.plan import AskOptions, ComparisonPlan

            ask = AskOptions(panel=panel, all_hosts=sides.all_hosts)
            specs = [unrun.get(spec, spec) for spec in sides.specs]
            plan = ComparisonPlan(store, specs, ask, progress_for=self._progress_for)
            self._asks = bool(plan.costs)
            self._priced = plan if self._asks else None
            return _cost(store, plan) if self._asks else self._compare(plan, store)

        self.carry_out("Comparing", plan, self.say, step=_STEP)

    def action_open(self) -> None:
        plan, self._priced = self._priced, None
        assert plan
        self.carry_out("Asking", partial(self._compare, plan), self.say, step=_STEP, spends=True)

    def _compare(self, plan: "ComparisonPlan", store: Store) -> Text:
        from nerfconsole.comparison.documents import decision_blocks, detail_blocks

        result = run_until_cancelled(plan.carry_out(store, progress_for=self._progress_for))
        self._done = plan, result
        decision, details = decision_blocks(result), detail_blocks(result, plan.questions)
        # A ranking has its own sentence on top, and a decision for each side would bury it.
        self._result = [*details, *decision] if plan.ranks else [*decision, *details]
        return as_text(self._result)

    def _progress_for(self, side: str) -> Progress:
        return lambda done, total, _cost: self.meter.advance(done, total, side)

    def action_swap(self) -> None:
        first, *others = self._sides.specs
        self._plan(replace(self._sides, specs=(*others, first)))

    def action_compare(self) -> None:
        self.app.push_screen(SidesDialog(self._sides), self._plan)

    async def action_view(self) -> None:
        async def walk(plan: "ComparisonPlan", result: "Ranking") -> None:
            if not (found := await self.app.read(lambda s: differences(s, plan, result))):
                self.app.notify("No prompt sets the sides apart.")
            elif self.app.screen is self:
                self.app.push_screen(ContrastsScreen(found, self.action_export))

        assert self._done
        await self.app.attempt(walk(*self._done))

    def action_export(self) -> None:
        assert self._done
        dialog = ComparisonExportDialog(*self._done, f"{self.board.now:%Y-%m-%d}")
        self.app.push_screen(dialog, self.app.tell_written)

    async def action_copy(self) -> None:
        async def copy() -> None:
            shown = Disclosure(frozenset(), masker(self.board.config))
            self.app.copy(as_text(self._result, shown).plain, "comparison")

        await self.app.attempt(copy())


def _cost(store: Store, plan: "ComparisonPlan") -> Text:
    models = [asking.model for asking in plan.askings.values()]
    return paragraphs(
        lines(*map(line, plan.cost_lines())),
        None if all(c.free for c in plan.costs) else caps_notice(store, models, detached=False),
        keyed("`{open}` asks them, one after another. Nothing has been spent."),
    )
