"""The main screen: is anything wrong?"""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content

from nerfconsole.console.content import FAINT, MUTED, STATE_STYLES, line, plain, span
from nerfconsole.console.keys import key
from nerfconsole.console.measures import ACCURACY, TOKENS
from nerfconsole.console.screens import model_page
from nerfconsole.console.screens.page import COMMON_KEYS
from nerfconsole.console.status import Status, status_of
from nerfconsole.console.widgets.bars import Bar
from nerfconsole.console.widgets.chart import Chart
from nerfconsole.console.widgets.label import Label
from nerfconsole.console.widgets.model_table import ModelTable
from nerfconsole.console.widgets.notices import notices
from nerfconsole.console.widgets.verdict import VerdictPane
from nerfconsole.console.widgets.welcome import Welcome
from nerfconsole.records import State
from nerfconsole.text import counted, dollars
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from textual.widgets import Input

_WORST_FIRST = (
    *(State.DEGRADED, State.CHANGED, State.IMPROVED, State.UNRELIABLE),
    *(State.WATCH, State.BASELINE, State.STABLE),
)
_ORDERS: dict[str, Callable[[ModelStatus], Any]] = {
    "": lambda _: 0,
    "verdict": lambda one: _WORST_FIRST.index(one.verdict.state),
    "name": lambda one: one.name.casefold(),
    "accuracy": lambda one: -((one.latest and one.latest.summary.accuracy) or 0),
    "last run": lambda one: -one.latest.started_at.timestamp() if one.latest else 0,
}
_WITHOUT_MODELS = {"add", "demo", "alerts", "help", "palette"}


class ModelsScreen(model_page.ModelPage):
    HELP = (
        "A sparkline has one block for each run, scaled to the baseline's noise: flat means"
        " unchanged. Beside it are the latest run's figure, and the change from the baseline"
        " (in points, for accuracy)."
    )
    AUTO_FOCUS = "ModelTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        model_page.RUN_KEY,
        key("R", "run_all", "Run all models now", "run all"),
        key("enter", "details", "Charts, runs and replies", "details"),
        model_page.COMPARE_KEY,
        model_page.EXPORT_KEY,
        key("a", "add", "Add a model", "add"),
        *model_page.RARER_KEYS,
        key("D", "model('remove')", "Stop watching this model"),
        key("S", "scores", "Scores by probe, all models", "scores"),
        key("slash", "filter", "Filter the models", "filter"),
        key("s", "sort", "Sort the models", "sort"),
        key("exclamation_mark", "alerts", "Read new alerts"),
        key("d", "demo", "Open or leave the demo"),
        key("escape", "clear_filter", ""),
        *COMMON_KEYS,
        key("q", "app.quit", "Quit; runs carry on", "quit", last=True),
    ]
    DEFAULT_CSS = """
    ModelsScreen {
        #notices { padding: 0 1; }
        ModelTable { height: auto; max-height: 42%; }
        &.-usual ModelTable, &.-tall ModelTable { margin-bottom: 1; }
        &.-tall ModelTable { margin-top: 1; }
        #selected { height: 1fr; }
        #charts { height: 1fr; max-height: 30; }
        &.-tall #charts { margin-top: 1; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._notices = Label(id="notices")
        self._table = ModelTable()
        self._rule = Bar("─")
        self._pane = VerdictPane(advise=True)
        self._charts = [Chart(ACCURACY), Chart(TOKENS)]
        self._selected = Vertical(
            self._rule, self._pane, Horizontal(*self._charts, id="charts"), id="selected"
        )
        self._welcome: Welcome | None = None
        self._filter, self._order = "", ""

    @property
    def current(self) -> ModelStatus | None:
        return self._table.selected.status if self._table.selected else None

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
        shown = sorted(filter(self._matches, board.statuses), key=_ORDERS[self._order])
        had_rows = bool(self._table.rows)
        self._table.empty = "No model matches. Escape clears the filter."
        self._table.show([status_of(one, board, self.app.jobs) for one in shown])
        self._table.display = bool(board.statuses)
        self._greet(board.loaded and not board.statuses and not board.problem)
        if had_rows != bool(shown):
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

    def _matches(self, one: ModelStatus) -> bool:
        route = f"{one.model.provider}/{one.model.model_id}" if one.model else "imported"
        words = f"{one.name} {route} {one.verdict.state}".casefold()
        return all(word in words for word in self._filter.casefold().split())

    def _facts(self) -> list[Content | None]:
        board = self.board
        if not board.statuses:
            return []
        states = Counter(one.verdict.state for one in board.statuses)
        total = counted(len(board.statuses), "model")
        return [
            line(f"/{self._filter}", "bold", 20) if self._filter else None,
            plain(f"{total} by {self._order}" if self._order else total, MUTED),
            *(plain(f"{states[s]} {s}", STATE_STYLES[s]) for s in _WORST_FIRST[:5] if states[s]),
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
            chart.show(
                [run for run in status.status.runs if run.summary.samples], status.status.verdict
            )

    def on_table_moved(self) -> None:
        self._show_selected()

    def on_table_chosen(self) -> None:
        self.action_details()

    def on_resize(self, _: events.Resize) -> None:
        self._notices.show(notices(self.board, self.app.size.width - 2))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        own = hasattr(type(self), f"action_{action}")
        return bool(self.board.statuses) or action in _WITHOUT_MODELS or not own

    def action_details(self) -> None:
        if self.current:
            self.app.open_model(self.current.name)

    def action_run_all(self) -> None:
        from nerfconsole.console.flows.running import run_all

        self.app.attempt(run_all(self.app))

    def action_add(self) -> None:
        from nerfconsole.console.flows.watching import add

        self.app.attempt(add(self.app))

    def action_alerts(self) -> None:
        from nerfconsole.console.flows.deciding import read_alerts

        self.app.attempt(read_alerts(self.app))

    def action_demo(self) -> None:
        from nerfconsole.console.flows.watching import toggle_demo

        self.app.attempt(toggle_demo(self.app))

    def action_scores(self) -> None:
        from nerfconsole.console.screens.scores import ScoresScreen

        self.app.push_screen(ScoresScreen(self.current.name if self.current else ""))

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


def _about(status: Status) -> list[Content | None]:
    model = status.status.model
    if model is None:
        return [plain("imported", MUTED)]
    return [
        line(f"{model.provider}/{model.model_id}", MUTED, 50),
        plain("control", MUTED) if model.control else None,
        line(f"{model.panel} panel", MUTED),
        plain(counted(status.status.ended_runs, "run"), MUTED),
    ]
