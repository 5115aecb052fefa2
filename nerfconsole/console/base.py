"""What screens and flows may ask of the app. It names no screen, so that they can import it."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.binding import Binding

from nerfconsole.config import Home
from nerfconsole.console import keys
from nerfconsole.console.board import Board, Follower
from nerfconsole.console.content import explained, line, plain
from nerfconsole.console.jobs import Jobs
from nerfconsole.console.type_ahead import TypeAheadApp
from nerfconsole.console.workers import Result, with_store
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.diagnosis.checkup import Checkup

_ERROR_SECONDS = 12


class BaseConsole(TypeAheadApp):
    def __init__(
        self, home: Home, demo: bool, clock: Callable[[], datetime], ansi_color: bool | None
    ) -> None:
        super().__init__(ansi_color=ansi_color)
        self.clock = clock
        self.own_home = Home.find() if demo else home
        self._open_home(home, demo)
        keys.keymap = self.board.config.keys
        self.set_keymap(keys.keymap)

    def show_board(self) -> None:
        raise NotImplementedError

    def select_model(self, name: str) -> None:
        raise NotImplementedError

    def open_model(self, name: str) -> None:
        raise NotImplementedError

    def opens_field(self, binding: Binding) -> bool:
        asks_which = binding.id in ("checks", "compare") and not self.board.statuses
        return asks_which or super().opens_field(binding)

    def go_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def shows_problem_of(self, name: str) -> bool:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.call_after_refresh(self._follow)

    def on_unmount(self) -> None:
        self._follower.stop()

    def switch_home(self, home: Home, *, demo: bool) -> None:
        self._follower.stop()
        self._open_home(home, demo)
        self._follow()
        self.show_board()

    def _open_home(self, home: Home, demo: bool) -> None:
        self.home, self.demo = home, demo
        self.jobs = Jobs(home)
        self.checkups: dict[str, Checkup] = {}  # the latest of each endpoint, until the user quits
        self._follower = Follower(home, self.own_home, self.clock, self.post_message)
        self.board: Board = self._follower.first_board()

    def _follow(self) -> None:
        self.run_worker(self._follower.follow, thread=True)

    def on_follower_read(self, message: Follower.Read) -> None:
        if message.follower is self._follower:
            self.board = message.board
            self.jobs.see(self.board)
            self._remap_keys()
            self.show_board()
        for asker in message.askers:
            asker.set()

    def _remap_keys(self) -> None:
        if keys.keymap != self.board.config.keys:
            keys.keymap = self.board.config.keys
            self.set_keymap(keys.keymap)

    async def reread(self) -> None:
        """For a change that the user has just made, and expects to see at once."""
        await self._follower.reread()

    async def write(self, work: Callable[[Store], Result]) -> Result:
        """Stores a decision of the user's, and returns once the screen shows it."""
        result = await with_store(self.home, work)
        await self.reread()
        return result

    def attempt(self, work: Awaitable[object]) -> None:
        """Runs a flow beside the keys. A failure that the user can mend becomes a notice."""

        async def run() -> None:
            try:
                await work
            except (NerfError, OSError) as error:
                self.complain(explained(error))

        self.run_worker(run())

    def tell_written(self, path: Path | None) -> None:
        if path:
            self.notify(str(path), title="Written", timeout=10)

    def complain(self, message: str) -> None:
        self.notify(message, severity="error", timeout=_ERROR_SECONDS)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(message, limit=700).plain, title=line(title).plain, **options)
