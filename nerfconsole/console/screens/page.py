"""The frame of every full screen: a heading, a body, and the keys that work."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.reactive import var
from textual.widgets import DataTable, Footer

from nerfconsole.console.board import Board
from nerfconsole.console.commands import Command
from nerfconsole.console.content import (
    KEY,
    WARN,
    failure,
    joined,
    keyed,
    line,
    paragraphs,
    plain,
)
from nerfconsole.console.dialogs.dialog import Confirm, FilterBar
from nerfconsole.console.session import Result, run_until_cancelled
from nerfconsole.console.view import View
from nerfconsole.console.widgets.labels import Bar, TextPane
from nerfconsole.console.widgets.table import Table
from nerfconsole.store.connection import Store

_LEAVING = "Requests are being sent. Leaving stops them, and there will be no result."


class Page(View[None]):
    """A subclass gives its commands and `body`, and `show_board` whenever the store has changed."""

    OFFERS: ClassVar[list[Command]]
    ALLOW_IN_MAXIMIZED_VIEW = "Bar, Footer"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (20, "-low"), (30, "-usual"), (44, "-tall")]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        self._heading = Bar()

    @property
    def board(self) -> Board:
        return self.app.board

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def show_board(self) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._heading
        yield from self.body()
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.watch(self.app, "board", self._show_if_in_view)

    def on_screen_resume(self) -> None:
        self._show_if_in_view()

    def _show_if_in_view(self) -> None:
        if self.app.is_running and self in self.app.screen_stack and self.is_current:
            self.show_board()

    def set_heading(
        self, path: list[str], *facts: Text | None, beside: Sequence[Text] = ()
    ) -> None:
        title = joined(plain("nerfconsole", KEY), *(line(s, "bold", 60) for s in path), by=" › ")
        if self.app.demo:
            title += plain(" ") + plain(" SIMULATED ", f"bold reverse {WARN}")
        self._heading.ends = [title, *beside], joined(*facts)

    @property
    def table(self) -> Table[Any] | None:
        """The one that a filter narrows."""
        return self.focused if isinstance(self.focused, Table) else None

    @on(DataTable.RowSelected)
    async def _open_clicked(self) -> None:
        await self.run_action("open")

    def action_back(self) -> None:
        if self.table and self.table.filter_text:
            self.table.filter_text = ""
        elif len(self.app.screen_stack) > 1:
            self.app.pop_screen()

    def action_filter(self) -> None:
        if self.table:
            self.app.push_screen(FilterBar(self.table))

    def action_next_pane(self) -> None:
        self.minimize()
        self.focus_next()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def _offered(self) -> list[Command]:
        return [c for c in self.OFFERS if self.check_action(c.action.partition("(")[0], ())]

    def action_help(self) -> None:
        from nerfconsole.console.dialogs.help import Help

        self.app.push_screen(Help(self.HELP or "", self._offered()))

    def action_palette(self) -> None:
        from nerfconsole.console.dialogs.help import palette

        self.app.push_screen(palette(self.app, self._offered()))


class WorkPage(Page):
    """A screen that does one slow piece of work at a time, and says how it went."""

    AUTO_FOCUS = "#said"
    AFTER_FAILURE = ""  # the keys to try next

    spending = var(False, bindings=True)

    def __init__(self) -> None:
        super().__init__()
        self._said = TextPane(id="said")

    def body(self) -> ComposeResult:
        yield from (self.meter, self._said)

    def tell(self, text: Text | None, title: str = "") -> None:
        self._said.display = text is not None
        self._said.show(title, text or Text())
        if text:
            self.set_focus(self._said)

    def fail(self, cause: str) -> None:
        self.tell(paragraphs(failure(cause), keyed(self.AFTER_FAILURE)))

    async def send(
        self, requests: Callable[[Store], Coroutine[None, None, Result]], *, spends: bool = True
    ) -> Result:
        """While they spend, leaving the screen asks first."""
        self.spending = spends
        try:
            return await self.app.read(lambda store: run_until_cancelled(requests(store)))
        finally:
            self.spending = False

    def action_back(self) -> None:
        def leave(confirmed: bool | None) -> None:
            if confirmed:
                self.app.pop_screen()

        if self.spending:
            self.app.push_screen(Confirm("Stop and leave?", _LEAVING, "stop"), leave)
        else:
            super().action_back()
