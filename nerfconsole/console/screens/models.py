"""The main screen: is anything wrong?"""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import FAINT, MUTED, STATE_STYLES, WARN, line, plain, span
from nerfconsole.console.measures import ACCURACY, TOKENS
from nerfconsole.console.model_row import ModelRow, model_row
from nerfconsole.console.screens.model_page import ModelPage
from nerfconsole.console.widgets.bars import Bar, Label
from nerfconsole.console.widgets.chart import Chart
from nerfconsole.console.widgets.model_table import ModelTable
from nerfconsole.console.widgets.notices import Welcome, notices
from nerfconsole.console.widgets.verdict import VerdictPane
from nerfconsole.records import State
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from textual.widgets import Input

_NOTABLE = (State.DEGRADED, State.CHANGED, State.IMPROVED, State.UNRELIABLE, State.WATCH)
_WORST_FIRST = (*_NOTABLE, State.BASELINE, State.STABLE)
_ORDERS: dict[str, Callable[[ModelStatus], Any]] = {
    "": lambda _: 0,
    "verdict": lambda status: _WORST_FIRST.index(status.verdict.state),
    "name": lambda status: status.name.casefold(),
    "accuracy": lambda status: -(status.latest.summary.accuracy or 0) if status.latest else 0,
    "last run": lambda status: -status.latest.started_at.timestamp() if status.latest else 0,
}
_WITHOUT_MODELS = {"start", "checks", "logs", "compare", "help", "palette"}


class ModelsScreen(ModelPage):
    HELP = (
        "A sparkline has one block for each run, scaled to the baseline's noise: flat means"
        " unchanged. Beside it are the latest run's figure, and the change from the baseline"
        " (in points, for accuracy)."
    )
    AUTO_FOCUS = "ModelTable"
    BINDINGS = keys.MODELS

    def __init__(self) -> None:
        super().__init__()
        self._notices = Label(id="notices")
        self._table = ModelTable()
        self._rule = Bar("─")
        self._pane = VerdictPane()
        self._charts = [Chart(ACCURACY), Chart(TOKENS)]
        self._selected = Vertical(
            self._rule, self._pane, Horizontal(*self._charts, id="charts"), id="selected"
        )
        self._welcome: Welcome | None = None
        self._filter, self._order = "", ""

    @property
    def current(self) -> ModelStatus | None:
        return self._table.selected

    def body(self) -> ComposeResult:
        yield self._notices
        yield self._table
        yield self._selected

    def select(self, name: str) -> None:
        self._table.select(name)

    def show_board(self) -> None:
        board = self.board
        self.head([], *self._facts())
        self._notices.show(notices(board, self.app.size.width - 2))
        listed = sorted(filter(self._matches, board.statuses), key=_ORDERS[self._order])
        had_rows = bool(self._table.rows)
        self._table.empty = "No model matches. Escape clears the filter."
        self._table.show([model_row(status, board, self.app.jobs) for status in listed])
        self._table.display = bool(board.statuses)
        self._greet(board.loaded and not board.statuses and not board.problem)
        if had_rows != bool(listed):
            self.refresh_bindings()
        if self.focused is None and board.statuses:
            self._table.focus()
        self._show_selected()

    def _greet(self, wanted: bool) -> None:
        if wanted and self._welcome is None:
            self._welcome = Welcome()
            self.mount(self._welcome)
        if self._welcome:
            self._welcome.display = wanted

    def _matches(self, status: ModelStatus) -> bool:
        route = f"{status.model.provider}/{status.model.model_id}" if status.model else "imported"
        words = f"{status.name} {route} {status.verdict.state}".casefold()
        return all(word in words for word in self._filter.casefold().split())

    def _facts(self) -> list[Content | None]:
        board = self.board
        if not board.statuses:
            return []
        states = Counter(status.verdict.state for status in board.statuses)
        findings = sum(len(status.verdict.findings) for status in board.statuses)
        total = counted(len(board.statuses), "model")
        return [
            line(f"/{self._filter}", "bold", 20) if self._filter else None,
            plain(f"{total} by {self._order}" if self._order else total, MUTED),
            *(plain(f"{states[s]} {s}", STATE_STYLES[s]) for s in _NOTABLE if states[s]),
            plain(counted(findings, "finding"), WARN) if findings else None,
            plain(f"next run in {span(board.next_run - board.now)}", MUTED)
            if board.next_run
            else None,
            plain(f"{dollars(board.spent_today)} today", MUTED) if board.spent_today else None,
        ]

    def _show_selected(self) -> None:
        status = self._table.selected
        self._selected.display = status is not None
        if status is None:
            return
        self._rule.show(plain("─ ", FAINT) + line(status.name, "bold", 40), *_about(status))
        self._pane.show(status)
        for chart in self._charts:
            chart.show([run for run in status.runs if run.summary.samples], status.verdict)

    def on_table_moved(self) -> None:
        self._show_selected()

    def on_table_chosen(self) -> None:
        self.action_details()

    def on_resize(self) -> None:
        self._notices.show(notices(self.board, self.app.size.width - 2))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.board.statuses or not hasattr(self, f"action_{action}"):
            return True
        return action in _WITHOUT_MODELS and parameters != ("run_all",)

    def action_details(self) -> None:
        if self.current:
            self.app.open_model(self.current.name)

    def action_start(self, name: str) -> None:
        from nerfconsole.console.flows import deciding, running, watching

        flows = {
            "run_all": running.run_all,
            "add": watching.add,
            "alerts": deciding.read_alerts,
            "demo": watching.toggle_demo,
        }
        self.app.attempt(flows[name](self.app))

    def action_keep(self, name: str) -> None:
        from nerfconsole.console.flows import housekeeping

        if name == "backup":
            self.app.attempt(housekeeping.backup(self.app))
        elif self.current:
            flow = housekeeping.rename if name == "rename" else housekeeping.forget
            self.app.attempt(flow(self.app, self.current))

    def action_scores(self) -> None:
        from nerfconsole.console.screens.scores import ScoresScreen

        self.app.push_screen(ScoresScreen(self.current.name if self.current else ""))

    def action_logs(self) -> None:
        from nerfconsole.console.screens.logs import LogsScreen

        self.app.push_screen(LogsScreen())

    def action_sort(self) -> None:
        orders = list(_ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self.show_board()
        self._table.action_move(0)

    async def action_filter(self) -> None:
        from nerfconsole.console.widgets.field import Field

        if not self.query(Field):
            field = Field(self._filter, "Filter by name, provider or verdict")
            await self.mount(field, before=self._table)
        self.query_one(Field).focus()

    def on_input_changed(self, event: "Input.Changed") -> None:
        self._filter = event.value
        self.show_board()
        self._table.action_move(0)

    def on_input_submitted(self) -> None:
        self.query("Field").remove()
        self._table.focus()

    def action_clear_filter(self) -> None:
        self._filter = ""
        self.on_input_submitted()
        self.show_board()
        self._table.action_move(0)


def _about(status: ModelRow) -> list[Content | None]:
    model = status.model
    if model is None:
        return [plain("imported", MUTED)]
    return [
        line(f"{model.provider}/{model.model_id}", MUTED, 50),
        plain("control", MUTED) if model.control else None,
        line(f"{model.panel} panel", MUTED),
        plain(counted(status.ended_runs, "run"), MUTED),
    ]
