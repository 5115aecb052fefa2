"""All that the main screen shows, read from the store whenever any process changes it."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from textual.message import Message
from textual.worker import get_current_worker

from nerfconsole.agent_logs.records import AgentRow, agent_rows
from nerfconsole.config import Config, Home
from nerfconsole.console.commands import resolve_keymap
from nerfconsole.console.history import items_of, question_of
from nerfconsole.errors import InputError, NerfError
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.records import PULSE, RESERVE, SURVEY, Model, Run, RunKind
from nerfconsole.runner.budget import month_began
from nerfconsole.runner.locks import is_running
from nerfconsole.schedule.timetable import missed_runs, next_run, plan_file, read_plan
from nerfconsole.store.agent_logs import agreement
from nerfconsole.store.alerts import Alert, unseen_alerts
from nerfconsole.store.calibrations import Calibration, latest_calibration
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.runs import get_run
from nerfconsole.store.samples import Arrival, latest_arrivals
from nerfconsole.store.series import get_series, history_version
from nerfconsole.store.usage import scheduled_usage, spent_since
from nerfconsole.watch.status import ModelStatus, model_statuses

_RUNS_SHOWN, _REPLIES_SHOWN = 48, 50
_POLL_SECONDS = 0.5
_DOINGS = {RunKind.WATCH: "run", RunKind.CALIBRATE: "calibration"}


class LiveRun(Struct, frozen=True):
    run: Run
    done: int
    planned: int
    cost_usd: float | None
    left: timedelta | None = None  # unknown, until replies have been seen to arrive
    tokens_a_second: float | None = None

    @property
    def doing(self) -> str:
        if self.run.label in (PULSE, RESERVE, SURVEY):
            return self.run.label
        return _DOINGS.get(self.run.kind, "probe")


class LiveReply(Struct, frozen=True):
    run: Run
    arrival: Arrival
    question: str


class Board(Struct, frozen=True, kw_only=True):
    now: datetime
    loaded: bool = False
    config: Config = Config()
    problem: str | None = None  # why the config or the store cannot be read
    statuses: list[ModelStatus] = []
    calibrations: dict[str, Calibration] = {}
    alerts: list[Alert] = []  # those not yet looked at
    agents: list[AgentRow] = []
    may_read_logs: bool | None = None  # None until the user has said
    next_run: datetime | None = None
    missed: list[datetime] = []
    # These change with every reply, and are read apart from the rest.
    live: dict[str, LiveRun] = {}  # by model
    replies: list[LiveReply] = []  # of the live runs, the newest first
    spent: float = 0  # this month
    spent_of_budgets: dict[str, float] = {}  # by each model whose budget is kept in dollars

    @property
    def is_empty(self) -> bool:
        return not (self.statuses or self.agents)

    def find(self, name: str) -> ModelStatus | None:
        return next((status for status in self.statuses if status.name == name), None)


class Follower:
    """Follows the store and config.toml from a thread, and posts each new board."""

    class Read(Message):
        def __init__(self, follower: "Follower", board: Board, askers: list[asyncio.Event]) -> None:
            super().__init__()
            self.follower, self.board, self.askers = follower, board, askers

    def __init__(self, home: Home, own_home: Home, clock: Callable[[], datetime]) -> None:
        self._home, self._own_home, self._clock = home, own_home, clock
        self._store: Store | None = None
        self._board = Board(now=clock())
        self._seen: tuple[object, object, object] = (None, None, None)
        self._questions: dict[int, dict[str, str]] = {}  # by the series of each live run
        self._first_seen: dict[int, tuple[datetime, int]] = {}  # and how many were done, by run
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
                askers = [self._askers.pop() for _ in range(len(self._askers))]
                if self._read_if_changed(in_full=bool(askers)) or askers:
                    worker.node.post_message(self.Read(self, self._board, askers))
                self._woken.wait(_POLL_SECONDS)
                self._woken.clear()
        finally:
            self._close()

    def _read_if_changed(self, *, in_full: bool = False) -> bool:
        """Whether there is a new board."""
        now, board = self._clock(), self._board
        try:
            store = self._store = self._store or Store(self._home)
            commits, around = store.data_version(), self._surroundings(now)
            if not in_full and (commits, around) == self._seen[:2]:
                return False
            with snapshot(store):
                history = history_version(store)
                if in_full or (around, history) != self._seen[1:]:
                    board = self._with_history(store, now)
                self._board = self._with_live_runs(store, replace(board, now=now))
            self._seen = commits, around, history
        except (NerfError, OSError) as error:
            self._close()
            self._seen = None, None, None
            self._board = replace(board, loaded=True, problem=str(error))
            return board.problem != str(error)
        return True

    def _surroundings(self, now: datetime) -> object:
        """What can change with no commit. A process that dies is told by its lock alone."""
        dead = [name for name in self._board.live if not is_running(self._home, name)]
        files = [_version(path) for path in (self._home.config_file, plan_file(self._home))]
        return dead, files, now.replace(second=0, microsecond=0)

    def _with_history(self, store: Store, now: datetime) -> Board:
        """While config.toml is broken, the models of its last good version stay in view."""
        try:
            config, problem = self._config(), None
        except InputError as error:
            config, problem = self._board.config, str(error)
        plan = read_plan(store.home)
        calibrations = {name: latest_calibration(store, name) for name in config.models}
        return Board(
            now=now,
            loaded=True,
            config=config,
            problem=problem,
            statuses=model_statuses(store, config, _RUNS_SHOWN, now),
            calibrations={name: latest for name, latest in calibrations.items() if latest},
            alerts=unseen_alerts(store),
            agents=agent_rows(store),
            may_read_logs=agreement(store),
            next_run=next_run(plan, now) if plan else None,
            missed=missed_runs(store, plan, now) if plan else [],
        )

    def _config(self) -> Config:
        """The demo has a config of its own, but the keys are always the user's."""
        config = self._home.config()
        own = config if self._home == self._own_home else self._own_home.config()
        try:
            return replace(config, keys=resolve_keymap(own.keys))
        except InputError as error:
            raise InputError(f"{self._own_home.config_file}: in [keys], {error}.") from None

    def _with_live_runs(self, store: Store, board: Board) -> Board:
        runs = {s.live.id: get_run(store, s.live.id) for s in board.statuses if s.live}
        self._questions = {
            run.series: self._questions.get(run.series) or _questions(store, run.series)
            for run in runs.values()
        }
        self._first_seen = {
            id: self._first_seen.get(id, (board.now, run.summary.samples))
            for id, run in runs.items()
        }
        replies = [
            LiveReply(run := runs[a.run], a, self._questions[run.series].get(a.item, a.item))
            for a in latest_arrivals(store, list(runs), _REPLIES_SHOWN)
        ]
        month, known = month_began(board.now.astimezone(UTC)), board.spent_of_budgets
        is_live = {run.model for run in runs.values()}
        return replace(
            board,
            spent_of_budgets={
                name: known[name]
                if name in known and name not in is_live
                else scheduled_usage(store, name, month).cost_usd
                for name, model in board.config.models.items()
                if model.budget and not _is_subscription(model)
            },
            live={run.model: self._live(store, run, board.now) for run in runs.values()},
            replies=replies,
            spent=spent_since(store, month),
        )

    def _live(self, store: Store, run: Run, now: datetime) -> LiveRun:
        live = LiveRun(run, run.summary.samples, run.planned, run.summary.cost_usd)
        if run.kind is RunKind.CALIBRATE and (whole := latest_calibration(store, run.model)):
            live = LiveRun(run, whole.done, whole.planned, whole.cost_usd)
        # Timed from when it was first seen, since a resumed run began long ago.
        since, done_then = self._first_seen[run.id]
        if run.summary.samples == done_then or now <= since:
            return live
        each = (now - since) / (run.summary.samples - done_then)
        return replace(
            live,
            left=each * max(live.planned - live.done, 0),
            tokens_a_second=(run.summary.output_tokens or 0) / each.total_seconds(),
        )

    def _close(self) -> None:
        if self._store:
            self._store.close()
        self._store, self._seen = None, (None, *self._seen[1:])


def _is_subscription(model: Model) -> bool:
    preset = PRESETS.get(model.provider)
    return preset is not None and preset.kind is Kind.CLI and model.price_input is None


def _questions(store: Store, series: int) -> dict[str, str]:
    items = items_of(store, get_series(store, series))
    return {name: question_of(item) for name, item in items.items()}


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        stat = path.stat()
        return stat.st_mtime_ns, stat.st_size
    return None
