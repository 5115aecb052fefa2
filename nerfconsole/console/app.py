"""The console: its screens, its theme, and what happens on a crash."""

import gc
import os
import sys
from collections.abc import Callable
from datetime import datetime

from rich.console import Console

from nerfconsole.config import Home
from nerfconsole.console import keys, themes
from nerfconsole.console.base import BaseConsole
from nerfconsole.console.screens.model_page import ModelPage
from nerfconsole.console.screens.models import ModelsScreen
from nerfconsole.console.screens.page import Page
from nerfconsole.errors import NerfError


def _local_time() -> datetime:
    return datetime.now().astimezone()


class ConsoleApp(BaseConsole):
    TITLE = "nerfconsole"
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False  # each page opens it, with its own commands
    BINDINGS = keys.APP

    def __init__(
        self, home: Home, *, demo: bool = False, clock: Callable[[], datetime] = _local_time
    ) -> None:
        super().__init__(home, demo, clock, ansi_color=True if "NO_COLOR" in os.environ else None)
        # Textual's crash report prints local variables, and one of those may be a key.
        self.error_console = Console(quiet=True)
        self.crash: str | None = None
        self.animation_level = "none"
        for theme in (themes.DARK, themes.LIGHT):
            self.register_theme(theme)
        chosen = os.environ.get("TEXTUAL_THEME") or themes.saved_theme(self.own_home) or ""
        chosen = chosen if chosen in self.available_themes else themes.DARK.name
        self.theme = self._first_theme = themes.COLOURLESS if self.no_color else chosen
        self.stylesheet.set_variables(self.get_css_variables())
        self._ready_to_restyle = False
        self._models = ModelsScreen()

    def refresh_css(self, animate: bool = True) -> None:
        """Setting the first theme asks for this, which would parse every stylesheet once more."""
        if self._ready_to_restyle:
            super().refresh_css(animate)

    def get_default_screen(self) -> ModelsScreen:
        return self._models

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return themes.shades_for(self.current_theme)

    def on_ready(self) -> None:
        self._ready_to_restyle = True
        if not gc.isenabled():  # `open_console` holds the collector back until the first paint
            gc.freeze()
            gc.enable()

    def on_unmount(self) -> None:
        if self.theme != self._first_theme and not self.no_color:
            themes.save_theme(self.own_home, self.theme)

    def show_board(self) -> None:
        pages = [screen for screen in self.screen_stack if isinstance(screen, Page)]
        if pages and pages[-1].is_mounted:
            pages[-1].show_board()

    def select_model(self, name: str) -> None:
        self._models.show_board()  # it may have been covered when the model was added
        self._models.select(name)

    def open_model(self, name: str) -> None:
        from nerfconsole.console.screens.details import DetailsScreen

        self.select_model(name)
        self.push_screen(DetailsScreen(name))

    def shows_problem_of(self, name: str) -> bool:
        status = self.screen.current if isinstance(self.screen, ModelPage) else None
        return status is not None and status.name == name

    def action_toggle_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def bell(self) -> None:
        """Textual has no hook for a crash, but it rings while the exception is being handled."""
        if (error := sys.exception()) and self.return_code and not self.crash:
            from nerfconsole.crashes import record_crash

            self.crash = record_crash(error)
        super().bell()


def run_console(home: Home, *, demo: bool = False) -> None:
    app = ConsoleApp(home, demo=demo)
    app.run()
    if app.return_code:
        raise NerfError(app.crash or "The console hit a bug. What was stored is safe.")
