"""Is this endpoint doing what it is asked? The cost, then one conclusion and its evidence."""

from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult

from nerfconsole.comparison.plan import side_spec
from nerfconsole.console import commands
from nerfconsole.console.actions import models
from nerfconsole.console.actions.runs import caps_notice, configured_model, duration
from nerfconsole.console.content import MUTED, ago, keyed, line, lines, paragraphs, plain, span
from nerfconsole.console.dialogs.dialog import Choice, Pick, Prompt
from nerfconsole.console.dialogs.export import SaveDialog, Saving
from nerfconsole.console.dialogs.model_form import describe_endpoint
from nerfconsole.console.dialogs.sides import Sides, SidesDialog
from nerfconsole.console.screens.compare import CompareScreen
from nerfconsole.console.screens.page import WorkPage
from nerfconsole.console.session import Session
from nerfconsole.console.view import attempted, slow
from nerfconsole.console.widgets.labels import TextPane
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.diagnosis.checkup import CheckResult, Checkup, estimate_checks, run_checks
from nerfconsole.diagnosis.documents import (
    conclusion_blocks,
    evidence_blocks,
    result_label,
    worst_first,
    write_report,
)
from nerfconsole.diagnosis.same_model import SameModelPlan
from nerfconsole.documents.blocks import Paragraph
from nerfconsole.documents.terminal import as_text
from nerfconsole.records import Model
from nerfconsole.runner.locks import cancel
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import ModelStatus

_ABOUT = (
    "The checks set this endpoint against itself, and against what it was asked, so they need no"
    " baseline. They find another model answering, an ignored effort, a cut context or reply, a"
    " hidden prompt, broken tool calls, a missing cache, replayed replies, clipped reasoning and"
    " garbled text."
)
_SAME_MODEL = (
    "Asked for any number, colour or city, a model has habits. This sets its picks against those of"
    " the reference. The cost is that of both sides."
)
_FORMATS = {
    ".md": "each failure and its evidence, to paste into an issue",
    ".html": "the same, as a web page",
}


async def open_checks(app: Session, model: Model | None) -> None:
    if model := model or await describe_endpoint(app, "Check an endpoint"):
        app.push_screen(ChecksScreen(model))


async def open_same_model(app: Session, status: ModelStatus) -> None:
    model = configured_model(app, status)
    choices = [
        Choice(model.name, "has another model taken its name?", "Its own past"),
        *(Choice(name, "asked now") for name in app.board.config.models if name != model.name),
        Choice("", "an endpoint, a range of dates, or a .zip", "Something else…"),
    ]
    against = await app.push_screen_wait(Pick(f"Is {model.name} the same model as", choices))
    if against == "":
        forms = "Give PROVIDER/MODEL_ID, NAME@FROM..TO, or the path of a .zip."
        against = await app.push_screen_wait(Prompt("The reference", forms, "go on"))
    if against:
        app.push_screen(ChecksScreen(model, against=against))


class CheckTable(Table[CheckResult]):
    DEFAULT_CLASSES = "pane"

    def key(self, record: CheckResult) -> str:
        return record.check

    def words(self, record: CheckResult) -> str:
        return f"{record.result} {record.check} {record.text}"

    def layout_for(self, width: int) -> list[Column[CheckResult]]:
        return [
            Column("", 9, lambda row: as_text([Paragraph(result_label(row))])),
            Column("", 13, lambda row: plain(row.check, "bold")),
            Column("", width - 28, lambda row: line(row.text, MUTED)),
        ]


class ChecksScreen(WorkPage):
    HELP = (
        f"{_ABOUT} A check that cannot tell says unsure, and accuses nobody. The samples are"
        " stored, but stay out of the model's watched series."
    )
    AFTER_FAILURE = "`{run}` tries again · `{add}` checks another endpoint"
    OFFERS = commands.CHECKS
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, model: Model, *, agreed: bool = False, against: str = "") -> None:
        """`agreed` says that the user has seen the cost, and asked for them.

        With a reference to set it `against`, the one check is whether it is that model.
        """
        super().__init__()
        self._model, self._agreed = model, agreed
        self._against, self._label = against, repr((model, against))
        self._checks, self._evidence = CheckTable(header=False), TextPane()
        self._checkup: Checkup | None = None
        self._is_priced = False

    def body(self) -> ComposeResult:
        yield from (*super().body(), self._checks, self._evidence)

    def on_mount(self) -> None:
        self._show(self.app.checkups.get(self._label))
        if self._checkup is None:
            (self.action_open if self._agreed else self.action_run)()

    def show_board(self) -> None:
        done, facts = self._checkup, []
        if done:
            facts = [counted(done.requests, "request"), ago(done.time, self.board.now)]
            facts += [dollars(done.cost_usd)] if done.cost_usd else []
        self.set_heading([self._model.name, "checks"], *(plain(fact, MUTED) for fact in facts))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        allowed = {
            "open": self._is_priced,
            "run": not self._is_priced,
            "export": self._checkup is not None,
            "next_pane": self._checkup is not None,
            "watch": self._model.name not in self.board.config.models,
            "compare": True,
            "add": True,
        }
        if action == "cancel":
            return self.spending
        return action not in allowed or (allowed[action] and not self.busy)

    def _price(self, store: Store) -> Text:
        model, against = self._model, self._against
        cost = (
            SameModelPlan(store, model, against).cost if against else estimate_checks(store, model)
        )
        where = f"{model.provider}/{model.model_id}"
        return paragraphs(
            line(f"{where} at {model.base_url}" if model.base_url else where, "bold"),
            plain(_SAME_MODEL if against else _ABOUT, MUTED),
            plain(f"At most {cost}, in about {span(duration(model, cost))}."),
            None if cost.free else caps_notice(store, [model], detached=False),
            keyed("`{open}` runs the checks. Nothing has been sent."),
        )

    async def _check(self, store: Store) -> Checkup:
        model, progress = self._model, self.meter.advance
        if self._against:
            return await SameModelPlan(store, model, self._against).check(store, progress)
        return await run_checks(store, model, progress=progress)

    @slow("Estimating")
    async def action_run(self) -> None:
        self._show(None)
        self.tell(await self.app.read(self._price))
        self._is_priced = True

    @slow("Checking")
    async def action_open(self) -> None:
        self._is_priced = False
        self._show(await self.send(self._check))

    def action_cancel(self) -> None:
        cancel(self.app.home, self._model.name)

    def _show(self, checkup: Checkup | None) -> None:
        self._checkup = checkup
        self._checks.display = self._evidence.display = checkup is not None
        self.show_board()
        if checkup:
            self.app.checkups[self._label] = checkup
            self.tell(
                lines(*(as_text([block]) for block in conclusion_blocks(checkup))), "Conclusion"
            )
            self._checks.show(worst_first(checkup.checks))
            self._checks.move_cursor(row=0)
            self.set_focus(self._checks)
            self._show_evidence()

    @on(Table.Moved)
    def _show_evidence(self) -> None:
        self._checks.border_title = plain("Checks ") + line(self._checks.extent, MUTED)
        if check := self._checks.selected:
            proof = counted(len(check.evidence), "request") if check.evidence else ""
            self._evidence.show(check.check, as_text(evidence_blocks(check)), proof)

    def action_export(self) -> None:
        def write(store: Store, how: Saving) -> None:
            assert self._checkup
            write_report(store.home.config(), self._checkup, how.path, overwrite=how.overwrite)

        stem = f"{self._model.name} checks"
        self.app.push_screen(SaveDialog("A report for the vendor", stem, _FORMATS, write))

    @attempted
    async def action_watch(self) -> None:
        await models.watch(self.app, replace(self._model, name=self._model.model_id))

    @attempted
    async def action_compare(self) -> None:
        model = self._model
        spec = model.name if model.name in self.board.config.models else side_spec(model)
        if sides := await self.app.push_screen_wait(SidesDialog(Sides((spec,)))):
            self.app.push_screen(CompareScreen(sides))

    @attempted
    async def action_add(self) -> None:
        await open_checks(self.app, None)
