"""What every screen shares: the open store, its board and jobs, and ways to do slow work.

It names no screen, so that screens, dialogs and actions can all import it.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from textual import on, work
from textual.app import App
from textual.message import Message
from textual.reactive import var
from textual.worker import WorkerCancelled, WorkerFailed, get_current_worker

from nerfconsole.config import Home
from nerfconsole.console import commands
from nerfconsole.console.board import Board, Follower
from nerfconsole.console.content import line, plain
from nerfconsole.console.jobs import Jobs, launch
from nerfconsole.errors import NerfError, describe_os_error
from nerfconsole.privacy import scrubber
from nerfconsole.store.connection import Store
from nerfconsole.text import printable
from nerfconsole.watch.demo import demo_home

if TYPE_CHECKING:
    from nerfconsole.diagnosis.checkup import Checkup

Result = TypeVar("Result")
_Args = ParamSpec("_Args")
_OnStore = Callable[Concatenate[Store, _Args], Result]

_AGENT_SECONDS = 300
_MOST_COPIED = 70_000  # characters; terminals drop a larger copy without a word


class StoppedError(Exception):
    """The user stopped the work, and stays to see what came of it."""


class ShowModel(Message):
    """Asks for the main screen, with this model selected."""

    def __init__(self, name: str, *, in_detail: bool = False) -> None:
        super().__init__()
        self.name, self.in_detail = name, in_detail


class Session(App[None]):
    board: var[Board] = var(Board(now=datetime.now(UTC)), init=False, always_update=True)

    def __init__(
        self, home: Home, demo: Home | None, clock: Callable[[], datetime], *, colourless: bool
    ) -> None:
        """With a `demo`, that is shown as it stands, and `home` gives only the keys and theme."""
        super().__init__(ansi_color=colourless or None)
        self.own_home, self.clock = home, clock
        self.draft = ""  # the prompt that was being written when its screen was left
        self._open(demo or home)

    @property
    def demo(self) -> bool:
        return self.home != self.own_home

    def on_mount(self) -> None:
        self._remap_keys(self.board)
        self.call_after_refresh(self._follow)
        self.set_timer(1, self.refresh_agents)
        self.set_interval(_AGENT_SECONDS, self.refresh_agents)

    def on_unmount(self) -> None:
        self._follower.stop()

    def toggle_demo(self) -> None:
        self._follower.stop()
        self._open(self.own_home if self.demo else start_demo(self.own_home))
        self._follow()

    def _open(self, home: Home) -> None:
        self.home, self.jobs = home, Jobs(home)
        self.checkups: dict[str, Checkup] = {}  # the latest of each endpoint, until the user quits
        self._follower = Follower(home, self.own_home, self.clock)
        self._show(self._follower.first_board())

    @work(thread=True)
    def _follow(self) -> None:
        self._follower.follow()

    @work(exclusive=True, group="agents")
    async def refresh_agents(self) -> None:
        if self.board.may_read_logs and not self.demo:
            from nerfconsole.agent_logs.logs import refresh_agents

            with explaining(self.complain):
                warnings = await self.read(refresh_agents, self.board.config, stop_if_cancelled)
                self.complain(*warnings)

    @on(Follower.Read)
    def _receive(self, message: Follower.Read) -> None:
        if message.follower is self._follower:
            self._show(message.board)
        for asker in message.askers:
            asker.set()

    def _show(self, board: Board) -> None:
        self.jobs.see(board)
        if board.config.keys != commands.keymap:
            self._remap_keys(board)
        self.board = board

    def _remap_keys(self, board: Board) -> None:
        commands.keymap = board.config.keys
        if self.screen_stack:  # there is none while it starts and while it quits
            self.set_keymap(commands.keymap)

    async def reread(self) -> None:
        """For a change that the user has just made, and expects to see at once."""
        await self._follower.reread()

    async def read(
        self, work: _OnStore[_Args, Result], *args: _Args.args, **kwargs: _Args.kwargs
    ) -> Result:
        """Calls `work(store, ...)` in a thread. Each thread needs a store of its own."""

        def run(home: Home) -> Result:
            with Store(home) as store:
                return work(store, *args, **kwargs)

        return await in_thread(run, self.home)

    async def write(
        self, work: _OnStore[_Args, Result], *args: _Args.args, **kwargs: _Args.kwargs
    ) -> Result:
        """Stores a decision of the user's, and returns once the screen shows it."""
        result = await self.read(work, *args, **kwargs)
        await self.reread()
        return result

    def copy(self, text: str, what: str) -> None:
        """Through the terminal, so that it works over SSH."""
        safe = printable(scrubber(self.board.config)(text))  # a model can echo a key
        if len(safe) > _MOST_COPIED:
            raise NerfError(f"The {what} is too long for a clipboard. An export has all of it.")
        self.copy_to_clipboard(safe)
        self.notify(f"Copied the {what}.")

    def complain(self, *messages: str) -> None:
        for message in messages:
            self.notify(message, severity="error", timeout=12)

    def notify(self, message: str, *, title: str = "", **options: Any) -> None:
        options["markup"] = False
        super().notify(plain(message, limit=700).plain, title=line(title).plain, **options)


@contextmanager
def explaining(show: Callable[[str], object]) -> Iterator[None]:
    """A failure that the user can mend ends the block, and is shown. Any other is a bug."""
    try:
        yield
    except (NerfError, OSError) as error:
        show(describe_os_error(error) if isinstance(error, OSError) else str(error))


def start_demo(home: Home) -> Home:
    """Returns the demo's folder at once. Another process fills it in."""
    launch(home, ["demo", "--play"])
    return demo_home(home)


async def in_thread(
    work: Callable[_Args, Result], *args: _Args.args, **kwargs: _Args.kwargs
) -> Result:
    """Call it from a worker. The thread belongs to the same widget, and is cancelled with it."""
    worker = get_current_worker().node.run_worker(
        lambda: work(*args, **kwargs), thread=True, exit_on_error=False
    )
    try:
        return await worker.wait()
    except WorkerFailed as failure:
        raise failure.error from None
    except WorkerCancelled:
        raise asyncio.CancelledError from None


def stop_if_cancelled(*_progress: object) -> None:
    """For a thread, between two steps of long work."""
    if get_current_worker().is_cancelled:
        raise NerfError("It was cancelled.")


def run_until_cancelled(
    request: Coroutine[None, None, Result], stop: threading.Event | None = None
) -> Result:
    """For a thread that waits on a provider: a silent server must not hold up quitting.

    Setting `stop` ends it too, with StoppedError, once its requests are closed.
    """

    async def run() -> Result:
        task = asyncio.create_task(request)
        while not task.done():
            stop_if_cancelled()
            if stop and stop.is_set():
                raise StoppedError
            await asyncio.wait([task], timeout=0.1)
        return task.result()

    return asyncio.run(run())
