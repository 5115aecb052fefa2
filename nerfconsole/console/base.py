"""What screens and flows may ask of the app. It names no screen, so that they can import it."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any

from textual import events
from textual.app import App
from textual.timer import Timer

from nerfconsole.config import Home
from nerfconsole.console import keys
from nerfconsole.console.board import Board, Follower
from nerfconsole.console.content import explained, line, plain
from nerfconsole.console.jobs import Jobs
from nerfconsole.console.keys import OPENS_FIELD
from nerfconsole.console.workers import Result, with_store
from nerfconsole.errors import NerfError
from nerfconsole.store.connection import Store

_ERROR_SECONDS = 12


_LONGEST_HOLD = 1.0  # seconds, for when no field opens after all


class TypeAheadApp(App[None]):
    """Holds what is typed while a text field opens. Each letter would otherwise be a command."""

    _held: list[events.Key] | None = None
    _hold_timer: Timer

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            if self._held is not None:
                self._held.append(event)
                return
            bound = self.screen.active_bindings.get(event.key)
            if bound and bound.binding.group == OPENS_FIELD:
                self._held = []
                self._hold_timer = self.set_timer(_LONGEST_HOLD, self._release)
        await super().on_event(event)

    async def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if self._held is not None and event.widget.check_consume_key("a", "a"):
            self._hold_timer.stop()
            await self._release()

    async def _release(self) -> None:
        held, self._held = self._held or [], None
        for event in held:
            await self.on_event(event)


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

    def complain(self, message: str) -> None:
        self.notify(message, severity="error", timeout=_ERROR_SECONDS)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(message, limit=700).plain, title=line(title).plain, **options)
