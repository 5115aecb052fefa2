"""One model's history, in tabs."""

from collections.abc import Callable

from textual.app import ComposeResult

from nerfconsole.console import keys
from nerfconsole.console.content import MUTED, keyed, plain, verdict_label
from nerfconsole.console.model_row import model_row
from nerfconsole.console.screens.item import ItemScreen
from nerfconsole.console.screens.model_page import ModelPage
from nerfconsole.console.tabs.charts import ChartsTab
from nerfconsole.console.tabs.evidence import EvidenceTab
from nerfconsole.console.tabs.items import ItemsTab
from nerfconsole.console.tabs.probes import ProbesTab
from nerfconsole.console.tabs.runs import RunsTab
from nerfconsole.console.tabs.tab import SeriesView, read_history
from nerfconsole.console.tabs.tokens import TokensTab
from nerfconsole.console.widgets.bars import Bar, Label, tab_titles
from nerfconsole.console.widgets.verdict import doing
from nerfconsole.console.workers import Loader
from nerfconsole.records import Run
from nerfconsole.store.connection import Store
from nerfconsole.text import counted
from nerfconsole.watch.status import ModelStatus

_RANGES = (None, 90, 30, 7)  # days


class DetailsScreen(ModelPage):
    HELP = (
        "The present is the runs of the open incident or, with none, the last seven (at most half)."
        " On the charts, letters mark notes (N), accepted baselines (A), and changes of served"
        " model (M), host (H), fingerprint (F), CLI version (C) and weights (W)."
    )
    AUTO_FOCUS = ""
    BINDINGS = keys.DETAILS

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = name
        self._runs, self._items, self._evidence = RunsTab(), ItemsTab(), EvidenceTab()
        self._tabs = [
            ChartsTab(),
            ProbesTab(),
            self._runs,
            self._items,
            self._evidence,
            TokensTab(),
        ]
        self._tab = self._tabs[0]
        self._days: int | None = None
        self._bar, self._doing = Bar(id="tabs"), Label(id="doing")
        self._history: SeriesView | None = None
        self._loader: Loader[tuple[SeriesView, Callable[[], None]]] = Loader(self, self._loaded)

    @property
    def current(self) -> ModelStatus | None:
        return self.board.find(self._model)

    def body(self) -> ComposeResult:
        yield self._bar
        yield self._doing
        yield from self._tabs

    def show_board(self, *, hurry: bool = False) -> None:
        status = self.current
        series = status.series if status else None
        for tab in self._tabs:
            tab.display = tab is self._tab and series is not None
        span = f"{self._days} days" if self._days else "all runs"
        titles = tab_titles([tab.TITLE for tab in self._tabs], self._tabs.index(self._tab))
        self._bar.show(titles, plain(span, MUTED))
        if status is None:
            self.head([self._model])
            self._doing.show(plain("This model is no longer watched.", MUTED))
            return
        runs = plain(counted(status.ended_runs, "run"), MUTED)
        self.head([self._model], verdict_label(status.verdict), runs)
        empty = None if series else keyed("No runs yet. `{run}` runs it now.", MUTED)
        self._doing.show(doing(model_row(status, self.board, self.app.jobs)) or empty)
        if series:
            tab, days = self._tab, self._days

            def read(store: Store) -> tuple[SeriesView, Callable[[], None]]:
                history = read_history(store, series, status.verdict, days)
                return history, tab.read(store, history)

            self._loader.load(self.app.home, read, hurry=hurry or status.live is None)

    def _loaded(self, loaded: tuple[SeriesView, Callable[[], None]]) -> None:
        self._history, show = loaded
        show()
        self.refresh_bindings()
        self._focus_tab()

    def _focus_tab(self) -> None:
        self.set_focus(next((part for part in self._tab.query("*") if part.can_focus), None))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open" and self._tab is self._evidence:
            return bool(self._proof())
        return action != "open" or self._tab in (self._runs, self._items)

    def action_show_tab(self, place: int) -> None:
        self._tab = self._tabs[place]
        self.show_board(hurry=True)
        self._focus_tab()
        self.refresh_bindings()

    def action_turn(self, step: int) -> None:
        self.action_show_tab((self._tabs.index(self._tab) + step) % len(self._tabs))

    def action_range(self) -> None:
        self._days = _RANGES[(_RANGES.index(self._days) + 1) % len(_RANGES)]
        self.show_board(hurry=True)

    def on_table_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        grid = self._items.grid
        if self._tab is self._runs and (run := self._runs.table.selected):
            self._items.wanted_run = run.id
            self.action_show_tab(self._tabs.index(self._items))
        elif self._tab is self._items and self._history and grid.selected and grid.run:
            items = [row.item for row in grid.rows]
            self.app.push_screen(ItemScreen(self._history, items, grid.cursor, [grid.run]))
        elif self._tab is self._evidence and self._history and (proof := self._proof()):
            items, runs = [item for item, _ in proof], [run for _, run in proof]
            self.app.push_screen(ItemScreen(self._history, items, 0, runs))

    def _proof(self) -> list[tuple[str, Run]]:
        """The samples that show the findings."""
        if self._history is None:
            return []
        runs = {run.number: run for run in self._history.runs}
        pairs = (pair for finding in self._history.verdict.findings for pair in finding.proof)
        return [(item, runs[number]) for number, item in pairs if number in runs]
