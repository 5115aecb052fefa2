"""A paired comparison of two sides, or a ranking of more. Any cost shows first."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from nerfconsole.comparison.contrasts import Contrast, contrasts
from nerfconsole.comparison.documents import decision_blocks, detail_blocks, write_comparison
from nerfconsole.comparison.plan import AskOptions, ComparisonPlan
from nerfconsole.comparison.records import Ranking, Side
from nerfconsole.console import commands
from nerfconsole.console.actions.runs import caps_notice
from nerfconsole.console.content import (
    MUTED,
    keyed,
    line,
    lines,
    long_text,
    paragraphs,
    plain,
)
from nerfconsole.console.dialogs.export import SaveDialog, Saving
from nerfconsole.console.dialogs.sides import Sides, SidesDialog
from nerfconsole.console.samples import mark_differences, outcome_label
from nerfconsole.console.screens.page import Page, WorkPage
from nerfconsole.console.session import in_thread
from nerfconsole.console.view import attempted, slow
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.documents.blocks import Block, Section
from nerfconsole.documents.disclosure import Disclosure
from nerfconsole.documents.files import check_document_path
from nerfconsole.documents.terminal import as_text
from nerfconsole.privacy import masker
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

_FORMATS = {".md": "to paste into a pull request", ".html": "a page, in one file"}


class CompareScreen(WorkPage):
    HELP = (
        "Items are paired, so only those that every side was asked count. p is one-sided: the"
        " chance of B doing this much worse if the two were alike. In a ranking, #1–3 are the ranks"
        " that the evidence leaves open, and the intervals allow for the number of sides."
    )
    AFTER_FAILURE = "`{compare}` changes the sides."
    OFFERS = commands.COMPARISON
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, sides: Sides) -> None:
        super().__init__()
        self._sides = sides
        self._plan: ComparisonPlan | None = None
        self._result: Ranking | None = None
        self._blocks: list[Block | Section] = []
        self._is_priced = False  # the plan waits for the user's word

    def show_board(self) -> None:
        self.set_heading(["compare"])

    def on_mount(self) -> None:
        self._begin(self._sides)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "open": self._is_priced,
            "swap": not (self._plan and self._plan.costs),  # it would ask them again
            **dict.fromkeys(("copy", "view", "export"), self._result is not None),
            "compare": True,
        }
        return action not in allowed or (allowed[action] and not self.busy)

    @slow("Comparing")
    async def _begin(self, sides: Sides) -> None:
        self._sides, self._result, self._is_priced = sides, None, False
        unrun = {s.name: s.model for s in self.board.statuses if s.model and not s.ended_runs}
        # A side that has runs brings its panel. Without one, a watched model's own is asked.
        has_runs = any((s := self.board.find(spec)) and s.ended_runs for spec in sides.specs)
        own = (unrun[spec].panel for spec in sides.specs if spec in unrun and not has_runs)
        panel = sides.panel or next((name for name in own if name != "standard"), None)
        ask = AskOptions(panel=panel, all_hosts=sides.all_hosts)
        specs = [unrun.get(spec, spec) for spec in sides.specs]
        plan = self._plan = await self.app.read(
            ComparisonPlan, specs, ask, None, self._progress_for
        )
        if plan.costs:
            self.tell(await self.app.read(_cost, plan))
            self._is_priced = True
        else:
            await self._compare(plan)

    @slow("Asking")
    async def action_open(self) -> None:
        assert self._plan
        self._is_priced = False
        await self._compare(self._plan)

    async def _compare(self, plan: ComparisonPlan) -> None:
        requests = partial(plan.carry_out, progress_for=self._progress_for)
        result = self._result = await self.send(requests, spends=bool(plan.costs))
        decision, details = decision_blocks(result), detail_blocks(result, plan.questions)
        # A ranking has its own sentence on top, and a decision for each side would bury it.
        self._blocks = [*details, *decision] if plan.ranks else [*decision, *details]
        self.tell(await in_thread(as_text, self._blocks))

    def _progress_for(self, side: str) -> Progress:
        return lambda done, total, _cost: self.meter.advance(done, total, side)

    def action_swap(self) -> None:
        first, *others = self._sides.specs
        self._begin(replace(self._sides, specs=(*others, first)))

    @attempted
    async def action_compare(self) -> None:
        if sides := await self.app.push_screen_wait(SidesDialog(self._sides)):
            self._begin(sides)

    def _contrasts(self, store: Store) -> list[tuple[Side, Side, Contrast]]:
        """Among several sides, each takes its turn as B."""
        assert self._plan and self._result
        first, *others = self._plan.sides
        return [
            (first, other, contrast)
            for other, pair in zip(others, self._result.comparisons, strict=True)
            for contrast in contrasts(store, first, other, pair)
        ]

    @attempted
    async def action_view(self) -> None:
        if not (found := await self.app.read(self._contrasts)):
            self.app.notify("No prompt sets the sides apart.")
        elif self.app.screen is self:
            self.app.push_screen(ContrastsScreen(found, self.action_export))

    def action_export(self) -> None:
        def write(store: Store, how: Saving) -> None:
            assert self._plan and self._result
            check_document_path(how.path, how.overwrite)
            write_comparison(store, self._plan, self._result, how.path, include_private=how.private)

        own = "Your own prompts, their replies and addresses"
        dialog = SaveDialog("Export the comparison", "comparison", _FORMATS, write, private=own)
        self.app.push_screen(dialog)

    @attempted
    async def action_copy(self) -> None:
        shown = Disclosure(frozenset(), masker(self.board.config))
        self.app.copy(as_text(self._blocks, shown).plain, "comparison")


def _cost(store: Store, plan: ComparisonPlan) -> Text:
    models = [asking.model for asking in plan.askings.values()]
    return paragraphs(
        lines(*map(line, plan.cost_lines())),
        None if all(c.free for c in plan.costs) else caps_notice(store, models, detached=False),
        keyed("`{open}` asks them, one after another. Nothing has been spent."),
    )


class ContrastsScreen(Page):
    HELP = (
        "The largest drops come first, then the gains, then the prompts with no key. These were"
        " chosen because they differ, so they show how the sides differ, and not how often."
    )
    AUTO_FOCUS = "#b"
    OFFERS = commands.CONTRASTS
    BINDINGS = commands.bindings(OFFERS)

    def __init__(
        self, found: list[tuple[Side, Side, Contrast]], export: Callable[[], None]
    ) -> None:
        super().__init__()
        self._found, self.action_export, self._place = found, export, 0
        self._question, self._note = TextPane(id="question"), Label(id="answer-key")
        self._panes = [TextPane(id="a"), TextPane(id="b")]

    def body(self) -> ComposeResult:
        yield from (self._question, self._note, Horizontal(*self._panes))

    def on_mount(self) -> None:
        self.action_turn(0)

    def show_board(self) -> None:
        self.set_heading(
            ["compare", "replies"], plain(f"{self._place + 1} of {len(self._found)}", MUTED)
        )

    def action_turn(self, step: int) -> None:
        self._place = (self._place + step) % len(self._found)
        self.show_board()
        a, b, contrast = self._found[self._place]
        prompt = long_text(contrast.prompt or "") or plain("The prompt is not known.", MUTED)
        self._question.show("Prompt", prompt, contrast.item)
        self._note.show(line(contrast.note, "bold"))
        replies = contrast.a, contrast.b
        texts = [long_text(said.text if said else "") for said in replies]
        mark_differences(*texts)
        titles = f"A: {a.origin.label}", f"B: {b.origin.label}"
        for pane, title, said, text in zip(self._panes, titles, replies, texts, strict=True):
            outcome = said and outcome_label(said.outcome, contrast.is_keyless)
            pane.show(title, paragraphs(outcome or plain("No text was stored.", MUTED), text))
