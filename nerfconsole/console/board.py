"""All that the main screen shows, read from stored summaries whenever they change."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from textual.message import Message
from textual.worker import get_current_worker

from nerfconsole.config import Config, Home
from nerfconsole.console.keys import check_keymap, with_room_made
from nerfconsole.errors import InputError, NerfError
from nerfconsole.runner.locks import is_running
from nerfconsole.schedule.plan import missed_runs, next_run, plan_file, read_plan
from nerfconsole.store.alerts import Alert, unseen_alerts
from nerfconsole.store.calibrations import Calibration, latest_calibration
from nerfconsole.store.connection import Store
from nerfconsole.store.usage import spent_since
from nerfconsole.watch.status import ModelStatus, model_statuses

RUNS_SHOWN = 48
POLL_SECONDS = 0.5
_CPU_SHARE = 0.03  # of a core: with many models, reads become rarer and no dearer
_LONGEST_WAIT = 3.0


class Board(Struct, frozen=True, kw_only=True):
    now: datetime
    loaded: bool = False
    config: Config = Config()
    problem: str | None = None  # why the config or the store cannot be read
    statuses: list[ModelStatus] = []
    calibrations: dict[str, Calibration] = {}
    spent_today: float = 0
    alerts: list[Alert] = []
    next_run: datetime | None = None
    missed: list[datetime] = []

    def find(self, name: str) -> ModelStatus | None:
        return next((status for status in self.statuses if status.name == name), None)


def read_board(store: Store, own_home: Home, before: Board, now: datetime) -> Board:
    """While config.toml is broken, the models of its last good version stay in view."""
    try:
        config, problem = _config_with_keys(store.home, own_home), None
    except InputError as error:
        config, problem = before.config, str(error)
    plan = read_plan(store.home)
    return Board(
        now=now,
        loaded=True,
        config=config,
        problem=problem,
        statuses=model_statuses(store, config, RUNS_SHOWN, now),
        calibrations={
            name: latest for name in config.models if (latest := latest_calibration(store, name))
        },
        spent_today=spent_since(store, now.replace(hour=0, minute=0, second=0, microsecond=0)),
        alerts=unseen_alerts(store),
        next_run=next_run(plan, now) if plan else None,
        missed=missed_runs(store, plan, now) if plan else [],
    )


def _config_with_keys(home: Home, own_home: Home) -> Config:
    """The demo has a config of its own, but the keys are always the user's."""
    config = home.config()
    if home != own_home:
        with suppress(InputError):
            return replace(config, keys=_config_with_keys(own_home, own_home).keys)
    config = replace(config, keys=with_room_made(config.keys))
    try:
        check_keymap(config.keys)
    except InputError as error:
        raise InputError(f"{home.config_file}: in [keys], {error}.") from None
    return config


class Follower:
    """Follows the store and config.toml, whichever process writes to them."""

    class Read(Message):
        def __init__(self, follower: "Follower", board: Board, askers: list[asyncio.Event]) -> None:
            super().__init__()
            self.follower, self.board, self.askers = follower, board, askers

    def __init__(
        self,
        home: Home,
        own_home: Home,
        clock: Callable[[], datetime],
        post: Callable[[Message], object],
    ) -> None:
        self._home, self._clock, self._post = home, clock, post
        self._own_home = own_home
        self._store: Store | None = None
        self._marker: object = None
        self._board = Board(now=clock())
        self._woken = threading.Event()
        self._askers: list[asyncio.Event] = []
        self._stopped = False

    def first_board(self) -> Board:
        """For the first paint. Making a new store loads numpy, so that is left to the thread."""
        if self._home.store_file.exists():
            self._read_if_changed()
            self._close()
        return self._board

    async def reread(self) -> None:
        """Returns once a board that was read after this call has been shown."""
        painted = asyncio.Event()
        self._askers.append(painted)
        self._woken.set()
        await painted.wait()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()

    def follow(self) -> None:
        """The body of a thread worker."""
        worker = get_current_worker()
        try:
            while not (self._stopped or worker.is_cancelled):
                began = time.thread_time()
                askers = [self._askers.pop() for _ in range(len(self._askers))]
                if self._read_if_changed() or askers:
                    self._post(self.Read(self, self._board, askers))
                rest = min((time.thread_time() - began) / _CPU_SHARE, _LONGEST_WAIT)
                self._woken.wait(max(rest, POLL_SECONDS))
                self._woken.clear()
        finally:
            self._close()

    def _read_if_changed(self) -> bool:
        """Whether there is a new board."""
        now = self._clock()
        try:
            store = self._store = self._store or Store(self._home)
            marker = self._change_marker(store, now)
            if marker == self._marker:
                return False
            self._board, self._marker = read_board(store, self._own_home, self._board, now), marker
        except (NerfError, OSError) as error:
            self._close()
            if self._board.problem == str(error):
                return False
            self._board = replace(self._board, loaded=True, problem=str(error))
        return True

    def _change_marker(self, store: Store, now: datetime) -> object:
        """Cheap, and different whenever the board may be."""
        # A process that dies commits nothing, so only its lock tells.
        alive = [
            is_running(self._home, status.name) for status in self._board.statuses if status.live
        ]
        files = [_version(path) for path in (self._home.config_file, plan_file(self._home))]
        return store.data_version(), files, alive, now.replace(second=0, microsecond=0)

    def _close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._marker = None


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        stat = path.stat()
        return stat.st_mtime_ns, stat.st_size
    return None
