"""One model's history, in tabs."""

from textual import on, work
from textual.app import ComposeResult
from textual.widgets import TabbedContent, Tabs

from nerfconsole.console import commands
from nerfconsole.console.content import KEY, MUTED, keyed, plain, verdict_label
from nerfconsole.console.history import read_history
from nerfconsole.console.screens.items import ItemsTab
from nerfconsole.console.screens.model_page import ModelPage
from nerfconsole.console.screens.replies import RepliesScreen
from nerfconsole.console.screens.tabs import (
    ChartsTab,
    EvidenceTab,
    HistoryTab,
    ProbesTab,
    RunsTab,
    TokensTab,
)
from nerfconsole.console.session import explaining
from nerfconsole.console.widgets.labels import Label
from nerfconsole.console.widgets.summary import trouble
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
    OFFERS = commands.DETAILS
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model, self._trouble = name, Label(id="trouble")
        self._items = ItemsTab("4 Items")
        self._tabs: list[HistoryTab] = [
            ChartsTab("1 Charts"),
            ProbesTab("2 Probes"),
            RunsTab("3 Runs"),
            self._items,
            EvidenceTab("5 Evidence"),
            TokensTab("6 Tokens"),
        ]
        self._tab = self._tabs[0]
        self._days: int | None = None
        self._read: ModelStatus | None = None

    @property
    def current(self) -> ModelStatus | None:
        return self.board.find(self._model)

    def body(self) -> ComposeResult:
        yield self._trouble
        with TabbedContent():
            yield from self._tabs

    def on_mount(self) -> None:
        self.query_one(Tabs).can_focus = False

    def show_board(self) -> None:
        status = self.current
        self.query_one(TabbedContent).display = bool(status and status.series)
        if status is None:
            self.set_heading([self._model])
            self._trouble.show(plain("This model is no longer watched.", MUTED))
            return
        live = self.board.live.get(self._model)
        self.set_heading(
            [self._model],
            plain(f"{live.doing} {live.done}/{live.planned}", KEY) if live else None,
            plain(
                f"last {self._days} days" if self._days else counted(status.ended_runs, "run"),
                MUTED,
            ),
            beside=[verdict_label(status.verdict)],
        )
        empty = None if status.series else keyed("No runs yet. `{run}` runs it now.", MUTED)
        self._trouble.show(trouble(status, self.app.jobs) or empty)
        if status is not self._read:
            self._load()

    @work(exclusive=True)
    async def _load(self) -> None:
        status = self._read = self.current
        if status and (series := status.series):
            tab = self._tab
            with explaining(self.app.complain):
                tab.history = await self.app.read(read_history, series, status.verdict, self._days)
                await tab.show(tab.history)

    @on(TabbedContent.TabActivated)
    def _turn_to_clicked(self) -> None:
        pane = self.query_one(TabbedContent).active_pane
        if isinstance(pane, HistoryTab) and pane is not self._tab:
            self.action_show_tab(self._tabs.index(pane))

    def action_show_tab(self, place: int) -> None:
        self._tab = self._tabs[place]
        self.query_one(TabbedContent).active = self._tab.id or ""
        self.set_focus(next((part for part in self._tab.query("*") if part.can_focus), None))
        self._load()

    def action_turn(self, step: int) -> None:
        self.action_show_tab((self._tabs.index(self._tab) + step) % len(self._tabs))

    def action_range(self) -> None:
        self._days, self._read = _RANGES[(_RANGES.index(self._days) + 1) % len(_RANGES)], None
        self.show_board()

    def action_step(self, runs: int) -> None:
        self._tab.step(runs)

    def action_sort(self) -> None:
        if self._tab is self._items:
            self._items.by_drop = not self._items.by_drop
            self._load()

    async def action_view(self) -> None:
        if self._tab is self._items:
            self._items.by_length = not self._items.by_length
            self._load()
        else:
            await super().action_view()

    async def action_open(self) -> None:
        history, run = self._tab.history, self._tab.run
        if history is None or run is None:
            await super().action_view()
        elif self._tab is not self._items:
            self._items.wanted_run = run.id
            self.action_show_tab(self._tabs.index(self._items))
        elif row := self._items.grid.selected:
            order = [row.item for row in self._items.grid.shown]
            self.app.push_screen(RepliesScreen.of_run(run, history.verdict, row.item, order=order))
