"""A screen that does one slow piece of work at a time, and says how it went."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from nerfconsole.console.content import BAD, explained, joined, keyed, plain
from nerfconsole.console.dialogs.dialog import Confirm
from nerfconsole.console.screens.page import Page
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.meter import Meter
from nerfconsole.console.workers import Result, with_store
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store

_LEAVING = "Requests are being sent. Leaving stops them, and there will be no result."


class WorkPage(Page):
    AUTO_FOCUS = "#said"

    def __init__(self) -> None:
        super().__init__()
        self.meter, self._said = Meter(), Label()
        self.busy = self.spending = False

    def body(self) -> ComposeResult:
        yield self.meter
        yield VerticalScroll(self._said, id="said")

    def say(self, text: Content | None) -> None:
        self._said.show(text)
        self.query_one("#said").scroll_home(animate=False)

    def work(
        self,
        doing: str,
        work: Callable[[Store], Result],
        show: Callable[[Result], None],
        *,
        step: str = "",
        spends: bool = False,
    ) -> None:
        """Leaving the screen cancels it. If it fails, the cause and then `step` are shown."""

        async def run() -> None:
            self.meter.start(doing)
            try:
                show(await with_store(self.app.home, work))
            except (NerfError, OSError) as error:
                self.say(joined(plain(f"✕ {explained(error)}", BAD), keyed(step), by="\n\n"))
            self.meter.stop()
            self.busy = self.spending = False
            self.refresh_bindings()

        self.busy, self.spending = True, spends
        self.say(None)
        self.refresh_bindings()
        self.run_worker(run())

    def action_back(self) -> None:
        def leave(confirmed: bool | None) -> None:
            if confirmed:
                self.app.pop_screen()

        if self.spending:
            self.app.push_screen(Confirm("Stop and leave?", plain(_LEAVING), "stop"), leave)
        else:
            leave(confirmed=True)
