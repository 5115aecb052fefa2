"""Follows the store and config.toml from a thread, whichever process writes to them."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace
from textual.message import Message

from nerfconsole.config import Home
from nerfconsole.console.board import Board, read_board
from nerfconsole.errors import NerfError
from nerfconsole.runner.locks import is_running
from nerfconsole.schedule.plan import plan_file
from nerfconsole.store.connection import Store

POLL_SECONDS = 0.5
_CPU_SHARE = 0.03  # of a core: with many models, reads become rarer and no dearer
_LONGEST_WAIT = 3.0


class Follower:
    class Read(Message):
        def __init__(self, follower: "Follower", board: Board, askers: list[asyncio.Event]) -> None:
            super().__init__()
            self.follower, self.board, self.askers = follower, board, askers

    class Crashed(Message):
        def __init__(self, error: Exception) -> None:
            super().__init__()
            self.error = error

    def __init__(
        self, home: Home, clock: Callable[[], datetime], post: Callable[[Message], object]
    ) -> None:
        self._home, self._clock, self._post = home, clock, post
        self._store: Store | None = None
        self._pulse: object = None
        self._board = Board(now=clock())
        self._woken = threading.Event()
        self._askers: list[asyncio.Event] = []
        self._stopped = False

    def first_board(self) -> Board:
        """For the first paint. Making a new store loads numpy, so that is left to the thread."""
        if self._home.store_file.exists():
            self._look()
            self._close()
        return self._board

    def start(self) -> None:
        threading.Thread(target=self._follow, daemon=True).start()

    async def reread(self) -> None:
        """Returns once a board that was read after this call has been shown."""
        shown = asyncio.Event()
        self._askers.append(shown)
        self._woken.set()
        await shown.wait()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()

    def _follow(self) -> None:
        try:
            while not self._stopped:
                began = time.thread_time()
                askers = [self._askers.pop() for _ in range(len(self._askers))]
                if self._look() or askers:
                    self._post(self.Read(self, self._board, askers))
                rest = min((time.thread_time() - began) / _CPU_SHARE, _LONGEST_WAIT)
                self._woken.wait(max(rest, POLL_SECONDS))
                self._woken.clear()
        except Exception as error:
            self._post(self.Crashed(error))
        finally:
            self._close()

    def _look(self) -> bool:
        """Whether there is a new board."""
        now = self._clock()
        try:
            store = self._store = self._store or Store(self._home)
            pulse = self._take_pulse(store, now)
            if pulse == self._pulse:
                return False
            self._board, self._pulse = read_board(store, self._board, now), pulse
        except (NerfError, OSError) as error:
            self._close()
            if self._board.problem == str(error):
                return False
            self._board = replace(self._board, loaded=True, problem=str(error))
        return True

    def _take_pulse(self, store: Store, now: datetime) -> object:
        """Cheap, and different whenever the board may be."""
        # A process that dies commits nothing, so only its lock tells.
        alive = [is_running(self._home, one.name) for one in self._board.statuses if one.live]
        files = [_version(path) for path in (self._home.config_file, plan_file(self._home))]
        return store.data_version(), files, alive, now.replace(second=0, microsecond=0)

    def _close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._pulse = None


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        found = path.stat()
        return found.st_mtime_ns, found.st_size
    return None
