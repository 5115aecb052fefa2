"""The console: follows the store, and holds what every screen shares."""

import os
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.worker import WorkerFailed

from nerfconsole.config import Home
from nerfconsole.console import themes
from nerfconsole.console.content import explained, line, plain
from nerfconsole.console.follower import Follower
from nerfconsole.console.jobs import Jobs
from nerfconsole.console.screens.models import ModelsScreen
from nerfconsole.console.screens.page import Page
from nerfconsole.console.typeahead import TypeAheadApp
from nerfconsole.errors import NerfError

_ERROR_SECONDS = 12


def _local_time() -> datetime:
    return datetime.now().astimezone()


class ConsoleApp(TypeAheadApp):
    TITLE = "nerfconsole"
    ENABLE_COMMAND_PALETTE = False  # each page opens it, with its own commands
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]
    CSS = """
    * {
        scrollbar-size-vertical: 1;
        scrollbar-color: $faint;
        scrollbar-background: $background;
    }
    CommandPalette > Vertical { margin-top: 1; }
    Toast { padding: 0 1; }
    """

    def __init__(
        self, home: Home, *, demo: bool = False, clock: Callable[[], datetime] = _local_time
    ) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.clock = clock
        self.own_home = Home.find() if demo else home
        self.crash: str | None = None
        self.animation_level = "none"
        self._follow(home, demo=demo)
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        chosen = os.environ.get("TEXTUAL_THEME") or themes.saved_theme(self.own_home) or ""
        chosen = chosen if chosen in self.available_themes else themes.DARK.name
        self.theme = self._first_theme = themes.COLOURLESS if self.no_color else chosen
        self.models = ModelsScreen()

    def _follow(self, home: Home, *, demo: bool) -> None:
        self.home, self.demo = home, demo
        self.jobs = Jobs(home)
        self._follower = Follower(home, self.clock, self.post_message)
        self.board = self._follower.first_board()

    def get_default_screen(self) -> ModelsScreen:
        return self.models

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return themes.shades_for(self.current_theme)

    def on_mount(self) -> None:
        self.call_after_refresh(self._follower.start)

    def on_unmount(self) -> None:
        self._follower.stop()
        if self.theme != self._first_theme and not self.no_color:
            themes.save_theme(self.own_home, self.theme)

    def switch_home(self, home: Home, *, demo: bool) -> None:
        self._follower.stop()
        self._follow(home, demo=demo)
        self._follower.start()
        self.show_board()

    def on_follower_read(self, message: Follower.Read) -> None:
        if message.follower is self._follower:
            self.board = message.board
            self.jobs.see(self.board)
            self.show_board()
        for asker in message.askers:
            asker.set()

    def on_follower_crashed(self, message: Follower.Crashed) -> None:
        raise message.error

    async def reread(self) -> None:
        """For a change that the user has just made, and expects to see at once."""
        await self._follower.reread()

    def show_board(self) -> None:
        pages = [screen for screen in self.screen_stack if isinstance(screen, Page)]
        if pages and pages[-1].is_mounted:
            pages[-1].show_board()

    def open_model(self, name: str) -> None:
        from nerfconsole.console.screens.details import DetailsScreen

        self.models.select(name)
        self.push_screen(DetailsScreen(name))

    def attempt(self, work: Awaitable[object]) -> None:
        """Runs a flow beside the keys. A failure that the user can mend becomes a notice."""

        async def run() -> None:
            try:
                await work
            except (NerfError, OSError) as error:
                self.complain(explained(error))

        self.run_worker(run())

    def complain(self, message: str) -> None:
        self.notify(message, severity="error", timeout=_ERROR_SECONDS)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(message, limit=700).plain, title=line(title).plain, **options)

    def action_toggle_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own handler prints local variables, and one of those may be a key."""
        from nerfconsole.crashes import record_crash

        if self._exception is None:
            self._exception = error
            self._exception_event.set()
            self.crash = record_crash(error.error if isinstance(error, WorkerFailed) else error)
        self._return_code = 1
        self._close_messages_no_wait()


def run_console(home: Home, *, demo: bool = False) -> None:
    app = ConsoleApp(home, demo=demo)
    app.run()
    if app.crash:
        raise NerfError(app.crash)
