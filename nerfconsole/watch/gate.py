"""What `status --check` ends in. It passes only a model that it can vouch for."""

from collections.abc import Iterator, Sequence

from nerfconsole.errors import CheckError, NerfError
from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.watch.status import ModelStatus

NONE_WATCHED = "No model is watched. Add one with `nerfconsole add`, or try `nerfconsole demo`."


def failed_check(statuses: Sequence[ModelStatus], *, strict: bool, named: bool) -> NerfError | None:
    """`named` says that the user chose these models, so that each counts even if it is not run."""
    current = [status for status in statuses if named or status.model or not status.stale]
    failures = [failure for s in current or statuses if (failure := failure_of(s, strict=strict))]
    if not failures:
        return None if statuses else NerfError(NONE_WATCHED)
    alarmed = any(isinstance(failure, CheckError) for failure in failures)
    return (CheckError if alarmed else NerfError)("\n".join(map(str, failures)))


def failure_of(status: ModelStatus, *, strict: bool = False) -> NerfError | None:
    verdict = status.verdict
    if verdict.state in (State.DEGRADED, State.CHANGED):
        return CheckError(f"{status.name} is {verdict.label}. {verdict.headline}")
    if doubts := list(_doubts(status, strict)):
        return NerfError(f"{status.name} fails the check: {', and '.join(doubts)}.")
    return None


def _doubts(status: ModelStatus, strict: bool) -> Iterator[str]:
    verdict, latest = status.verdict, status.latest
    if status.obstacle:
        yield status.obstacle
    elif verdict.state is State.BASELINE:
        yield f"its verdict is baseline, with {verdict.baseline_runs} of {BASELINE_RUNS} runs"
    elif verdict.state is State.UNRELIABLE or (strict and verdict.state is State.WATCH):
        yield f"its verdict is {verdict.state}"
    elif latest and not (latest.usable or latest.paused):
        yield "its last run is not usable"
    if verdict.collapsed:
        yield "its last run is far below its usual level"
    if fact := next((fact for fact in verdict.facts if fact.is_new_model and fact.fresh), None):
        yield f"the {fact.text}, and fewer than {BASELINE_RUNS} runs have followed"
    if status.stale and status.model:
        yield "it is stale, having missed two runs"
