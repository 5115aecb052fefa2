"""The frame of every full screen: a heading, a body, and the keys that work."""

from textual.app import ComposeResult
from textual.content import Content
from textual.screen import Screen

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.board import Board
from nerfconsole.console.content import KEY, WARN, joined, line, plain
from nerfconsole.console.keys import explained_keys
from nerfconsole.console.widgets.bars import Bar, KeyBar


class Page(Screen[None]):
    """Subclasses give the `body`, and `show_board` whenever the store has changed."""

    app: BaseConsole
    VERTICAL_BREAKPOINTS = [  # noqa: RUF012 (Textual declares it for the instance)
        (0, "-short"),
        (20, "-usual"),
        (36, "-tall"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._heading = Bar(id="heading")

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
        yield KeyBar()

    def on_mount(self) -> None:
        self.show_board()

    def on_screen_resume(self) -> None:
        self.show_board()

    def head(self, path: list[str], *facts: Content | None) -> None:
        title = joined(
            plain("nerfconsole", KEY), *(line(step, "bold", 40) for step in path), by=" › "
        )
        if self.app.demo:
            title += plain(" ") + plain(" SIMULATED ", f"bold reverse {WARN}")
        self._heading.show(title, *facts)

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_help(self) -> None:
        from nerfconsole.console.dialogs.help import Help

        self.app.push_screen(Help(self.HELP or "", explained_keys(self)))

    def action_palette(self) -> None:
        from textual.command import CommandPalette

        from nerfconsole.console.palette import Commands

        self.app.push_screen(CommandPalette([Commands], placeholder="Search commands and models…"))
