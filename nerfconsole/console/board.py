"""All that the main screen shows, read in one go from stored summaries."""

from datetime import datetime

from msgspec import Struct

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.schedule.plan import missed_runs, next_run, read_plan
from nerfconsole.store.alerts import Alert, unseen_alerts
from nerfconsole.store.calibrations import Calibration, latest_calibration
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import spent_since
from nerfconsole.watch.status import ModelStatus, model_statuses

RUNS_SHOWN = 48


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
        return next((one for one in self.statuses if one.name == name), None)


def read_board(store: Store, before: Board, now: datetime) -> Board:
    """While config.toml is broken, the models of its last good version stay in view."""
    try:
        config, problem = store.home.config(), None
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
            name: found for name in config.models if (found := latest_calibration(store, name))
        },
        spent_today=spent_since(store, now.replace(hour=0, minute=0, second=0, microsecond=0)),
        alerts=unseen_alerts(store),
        next_run=next_run(plan, now) if plan else None,
        missed=missed_runs(store, plan, now) if plan else [],
    )
