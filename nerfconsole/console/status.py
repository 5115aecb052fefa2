"""What a model is doing now, or what went wrong when it last tried."""

from datetime import datetime

from msgspec import Struct

from nerfconsole.console.board import Board
from nerfconsole.console.content import ago
from nerfconsole.console.jobs import Jobs
from nerfconsole.records import RunKind
from nerfconsole.store.calibrations import Calibration
from nerfconsole.watch.status import Standing


class Progress(Struct, frozen=True):
    doing: str
    done: int
    planned: int
    cost_usd: float | None


class Status(Struct, frozen=True, kw_only=True):
    standing: Standing
    age: str  # of the last run
    waiting: bool
    progress: Progress | None
    calibration: Calibration | None
    problem: str | None

    @property
    def name(self) -> str:
        return self.standing.name


def status_of(standing: Standing, board: Board, jobs: Jobs) -> Status:
    calibration = board.calibrations.get(standing.name)
    return Status(
        standing=standing,
        age=_age(standing, board.now),
        waiting=jobs.is_waiting(standing.name),
        progress=_progress(standing, calibration),
        calibration=calibration,
        problem=None if jobs.is_busy(standing) else _problem(standing, jobs),
    )


def _age(standing: Standing, now: datetime) -> str:
    return ago(standing.latest.started_at, now) if standing.latest else "never"


def _progress(standing: Standing, calibration: Calibration | None) -> Progress | None:
    run = standing.live
    if run is None:
        return None
    if run.kind is RunKind.CALIBRATE and calibration:
        return Progress("Calibrating", calibration.done, calibration.planned, calibration.cost_usd)
    doing = f"Run {run.number}" if run.kind is RunKind.WATCH else "Probing"
    return Progress(doing, run.summary.samples, run.planned, run.summary.cost_usd)


def _problem(standing: Standing, jobs: Jobs) -> str | None:
    if failure := jobs.failures.get(standing.name):
        return failure
    if standing.interrupted:
        return "The last run's process ended early. Its samples are kept; run again to resume."
    return standing.latest.error if standing.latest else None
