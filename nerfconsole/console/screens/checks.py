"""Is this endpoint doing what it is asked? The cost, then one conclusion and its evidence."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import BAD, GOOD, MUTED, WARN, ago, joined, keyed, line, plain
from nerfconsole.console.dialogs.export import SaveDialog
from nerfconsole.console.dialogs.model_form import describe_endpoint
from nerfconsole.console.dialogs.pick import Choice
from nerfconsole.console.dialogs.sides import Sides, SidesDialog, spec_of
from nerfconsole.console.flows import watching
from nerfconsole.console.flows.running import caps_notice
from nerfconsole.console.screens.compare import open_comparison
from nerfconsole.console.screens.item import TextPane, long_text
from nerfconsole.console.screens.work_page import WorkPage
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.console.workers import run_until_cancelled
from nerfconsole.diagnosis.checks.check import CHECK_GLYPHS, CheckState
from nerfconsole.records import Model
from nerfconsole.runner.locks import cancel
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, dollars

if TYPE_CHECKING:
    from nerfconsole.diagnosis.checkup import CheckResult, Checkup, Exhibit

_STYLES = {  # in the order of the table
    CheckState.FAIL: BAD,
    CheckState.UNSURE: WARN,
    CheckState.PASS: GOOD,
    CheckState.SKIPPED: MUTED,
}
_ABOUT = (
    "Ten checks set this endpoint against itself, and against what it was asked, so they need no"
    " baseline. They find another model answering, an ignored effort, a cut context or reply, a"
    " hidden prompt, broken tool calls, a missing cache, replayed replies, clipped reasoning and"
    " garbled text."
)
_FORMATS = [
    Choice(".md", "each failure and its evidence, to paste into an issue"),
    Choice(".html", "the same, as a web page"),
]


async def open_checks(app: BaseConsole, model: Model | None) -> None:
    if model := model or await describe_endpoint(app, "Check an endpoint"):
        app.push_screen(ChecksScreen(model))


class CheckTable(Table["CheckResult"]):
    HEADER_LINES = 0

    def key(self, row: "CheckResult") -> str:
        return row.check

    def columns(self, width: int) -> list[Column["CheckResult"]]:
        return [
            Column(
                "", 9, lambda r: plain(f"{CHECK_GLYPHS[r.result]} {r.result}", _STYLES[r.result])
            ),
            Column("", 13, lambda row: plain(row.check, "bold")),
            Column("", max(width - 26, 0), lambda row: line(row.text, MUTED)),
        ]


class ChecksScreen(WorkPage):
    HELP = (
        f"{_ABOUT} A check that cannot tell says unsure, and accuses nobody. The samples are"
        " stored, but stay out of the model's watched series."
    )
    BINDINGS = keys.CHECKS

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self._table, self._pane = CheckTable(), TextPane()
        self._checkup: Checkup | None = None
        self._is_priced = False

    def body(self) -> ComposeResult:
        yield from (*super().body(), self._table, self._pane)

    def on_mount(self) -> None:
        self._show(self.app.checkups.get(repr(self._model)))
        if self._checkup is None:
            self.action_again()

    def show_board(self) -> None:
        done, facts = self._checkup, []
        if done:
            facts = [counted(done.requests, "request"), ago(done.time, self.board.now)]
            facts += [dollars(done.cost_usd)] if done.cost_usd else []
        self.head([self._model.name, "checks"], *(plain(fact, MUTED) for fact in facts))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        watched = self._model.name in self.board.config.models
        allowed = {
            "start": self._is_priced,
            "again": not self._is_priced,
            "export": self._checkup is not None,
            "evidence": self._checkup is not None,
            "watch": not watched,
            "compare": True,
            "another": True,
        }
        if action == "cancel":
            return self.spending
        return action not in allowed or (allowed[action] and not self.busy)

    def action_again(self) -> None:
        model = self._model

        def price(store: Store) -> Content:
            from nerfconsole.diagnosis.checkup import estimate_checks

            cost = estimate_checks(store, model)
            where = f"{model.provider}/{model.model_id}"
            return joined(
                line(f"{where} at {model.base_url}" if model.base_url else where, "bold"),
                plain(_ABOUT, MUTED),
                plain(f"At most {cost}."),
                None if cost.free else caps_notice(store, [model], detached=False),
                keyed("`{open}` runs the checks. Nothing has been sent."),
                by="\n\n",
            )

        def offer(text: Content) -> None:
            self._is_priced = True
            self.say(text)

        self._show(None)
        self.work("Estimating", price, offer)

    def action_start(self) -> None:
        def run(store: Store) -> "Checkup":
            from nerfconsole.diagnosis.checkup import run_checks

            return run_until_cancelled(run_checks(store, self._model, progress=self.meter.advance))

        self._is_priced = False
        step = "`{run}` tries again · `{add}` checks another endpoint"
        self.work("Checking", run, self._show, spends=True, step=step)

    def action_cancel(self) -> None:
        cancel(self.app.home, self._model.name)

    def _show(self, checkup: "Checkup | None") -> None:
        self._checkup = checkup
        self._table.display = self._pane.display = checkup is not None
        self.show_board()
        if checkup is None:
            return
        self.app.checkups[repr(self._model)] = checkup
        self.say(self._conclusion(checkup))
        order = list(_STYLES)
        self._table.show(sorted(checkup.checks, key=lambda check: order.index(check.result)))
        self._table.action_move(-len(checkup.checks))
        self._table.focus()
        self.on_table_moved()

    def _conclusion(self, checkup: "Checkup") -> Content:
        if checkup.failures:
            lead = line(f"✕ {checkup.conclusion}", f"bold {BAD}", 1000)
            step = line(f"Next: {checkup.next_step}") + keyed(" `{export}` writes a report.")
        elif checkup.error:
            lead, step = line(f"? {checkup.conclusion}", WARN), keyed("`{run}` checks again.")
        else:
            lead = line(f"✓ {checkup.conclusion}", f"bold {GOOD}", 1000)
            watch = "" if self._model.name in self.board.config.models else "; `{watch}` watches it"
            step = keyed(f"Next: `{{compare}}` sets it against another host{watch}.")
        return joined(lead, line(checkup.error or "", WARN), step, by="\n")

    def on_table_moved(self) -> None:
        if check := self._table.selected:
            exhibits = (_exhibit(n, exhibit) for n, exhibit in enumerate(check.evidence, 1))
            said = line(f"{check.text} {check.remedy or ''}", limit=2000)
            proof = counted(len(check.evidence), "request") if check.evidence else ""
            self._pane.show(check.check, joined(said, *exhibits, by="\n\n"), proof)

    def action_evidence(self) -> None:
        (self._pane if self._table.has_focus else self._table).focus()

    def action_export(self) -> None:
        checkup, app = self._checkup, self.app
        assert checkup

        def write(store: Store, path: Path, overwrite: bool, _progress: object) -> None:
            from nerfconsole.diagnosis.report import write_report

            write_report(store.home.config(), checkup, path, overwrite=overwrite)

        stem = f"{checkup.model} checks {app.clock():%Y-%m-%d}"
        dialog = SaveDialog(app.home, "A report for the vendor", stem, _FORMATS, write)
        app.push_screen(dialog, app.tell_written)

    def action_watch(self) -> None:
        self.app.attempt(watching.watch(self.app, replace(self._model, name=self._model.model_id)))

    def action_compare(self) -> None:
        model, app = self._model, self.app

        async def choose() -> None:
            spec = model.name if model.name in app.board.config.models else await spec_of(model)
            await open_comparison(app, app.push_screen_wait(SidesDialog(Sides((spec,)))))

        app.attempt(choose())

    def action_another(self) -> None:
        self.app.attempt(open_checks(self.app, None))


def _exhibit(number: int, exhibit: "Exhibit") -> Content:
    # A check's prompt may be thousands of words of filler; the report has more of it.
    prompt = exhibit.prompt
    short = f"{prompt[:160]} … {prompt[-160:]}" if len(prompt) > 400 else prompt
    return joined(
        plain(f"Request {number}: ", "bold") + line(exhibit.summary),
        plain("Asked: ", MUTED) + line(short, MUTED),
        plain("Reply: ", MUTED) + long_text(exhibit.reply),
        by="\n",
    )
