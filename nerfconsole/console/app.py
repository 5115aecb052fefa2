"""The console: its first screen, its theme, and what happens on a crash."""

import os
from collections.abc import Callable
from datetime import datetime
from typing import ClassVar

from rich.console import Console
from textual import on
from textual.app import App
from textual.binding import Binding, BindingType
from textual.worker import WorkerFailed

from nerfconsole.config import Home
from nerfconsole.console import themes
from nerfconsole.console.commands import key_name
from nerfconsole.console.screens.models import ModelsScreen
from nerfconsole.console.session import Session, ShowModel, start_demo
from nerfconsole.errors import NerfError


def _local_time() -> datetime:
    return datetime.now().astimezone()


class ConsoleApp(Session):
    TITLE = "nerfconsole"
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False  # each page opens it, with its own commands
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(
        self, home: Home, *, demo: Home | None = None, clock: Callable[[], datetime] = _local_time
    ) -> None:
        super().__init__(home, demo, clock, colourless="NO_COLOR" in os.environ)
        # Textual's crash report prints local variables, and one of those may be a key.
        self.error_console = Console(quiet=True)
        self.animation_level = "none"
        # Setting the theme applies these too, and each would otherwise restyle the app once more.
        self.set_reactive(App.ansi_theme_dark, themes.DARK_COLOURS)
        self.set_reactive(App.ansi_theme_light, themes.LIGHT_COLOURS)
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        chosen = os.environ.get("TEXTUAL_THEME") or themes.saved_theme(home) or ""
        chosen = chosen if chosen in self.available_themes else themes.DARK.name
        self.theme = self._first_theme = themes.COLOURLESS if self.no_color else chosen
        self._models = ModelsScreen()

    def get_default_screen(self) -> ModelsScreen:
        return self._models

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return {"faint": "ansi_default" if self.current_theme.ansi else "#808080"}

    def get_key_display(self, binding: Binding) -> str:
        return key_name(binding.key)

    def on_unmount(self) -> None:
        if self.theme != self._first_theme and not self.no_color:
            themes.save_theme(self.own_home, self.theme)

    @on(ShowModel)
    async def _show_model(self, wanted: ShowModel) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        self._models.select(wanted.name)
        if wanted.in_detail:
            await self._models.action_open()

    def action_toggle_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def record_crash(self) -> str:
        """Once it has ended in one. Returns the message for the user."""
        from nerfconsole.crashes import record_crash

        error = self._exception or RuntimeError("no cause is known")  # Textual has no public way
        return record_crash(error.error if isinstance(error, WorkerFailed) else error)


def run_console(home: Home, *, demo: bool = False) -> None:
    app = ConsoleApp(home, demo=start_demo(home) if demo else None)
    app.run()
    if app.return_code:
        raise NerfError(app.record_crash())
