"""What a model is doing now, or what went wrong when it last tried."""

from msgspec import Struct
from msgspec.structs import asdict

from nerfconsole.console.board import Board
from nerfconsole.console.content import ago
from nerfconsole.console.jobs import Jobs
from nerfconsole.records import RunKind
from nerfconsole.store.calibrations import Calibration
from nerfconsole.watch.status import ModelStatus


class Progress(Struct, frozen=True):
    doing: str
    done: int
    planned: int
    cost_usd: float | None


class ModelRow(ModelStatus, frozen=True, kw_only=True):
    """A model's stored status, with what only this console knows."""

    age: str  # of the last run
    waiting: bool
    progress: Progress | None
    calibration: Calibration | None
    problem: str | None


def model_row(status: ModelStatus, board: Board, jobs: Jobs) -> ModelRow:
    calibration = board.calibrations.get(status.name)
    return ModelRow(
        **asdict(status),
        age=ago(status.latest.started_at, board.now) if status.latest else "never",
        waiting=jobs.is_waiting(status.name),
        progress=_progress(status, calibration),
        calibration=calibration,
        problem=None if jobs.is_busy(status) else _problem(status, jobs),
    )


def _progress(status: ModelStatus, calibration: Calibration | None) -> Progress | None:
    run = status.live
    if run is None:
        return None
    if run.kind is RunKind.CALIBRATE and calibration:
        return Progress("Calibrating", calibration.done, calibration.planned, calibration.cost_usd)
    doings = {RunKind.WATCH: f"Run {run.number}", RunKind.FOLLOW_UP: "Following up"}
    doing = doings.get(run.kind, "Probing")
    return Progress(doing, run.summary.samples, run.planned, run.summary.cost_usd)


def _problem(status: ModelStatus, jobs: Jobs) -> str | None:
    if failure := jobs.failures.get(status.name):
        return failure
    if status.interrupted:
        return "The last run's process ended early. Its samples are kept; run again to resume."
    return status.latest.error if status.latest else None
