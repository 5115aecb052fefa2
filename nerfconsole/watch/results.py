"""What `status`, `history` and `run` report, in the shell and in Python alike.

The records are dataclasses, which pandas turns into a table by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from nerfconsole.config import Config
from nerfconsole.errors import CheckError, NerfError
from nerfconsole.records import Outcome, Run, RunStatus, State
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import model_names
from nerfconsole.watch.status import (
    ImportedHistory,
    ModelStatus,
    check_failures,
    model_status,
    model_statuses,
    series_boundaries,
)

NONE_WATCHED = "No model is watched. Add one with `nerfconsole add`, or try `nerfconsole demo`."


@dataclass(frozen=True)
class SampleAddress:
    run: int
    item: str


@dataclass(frozen=True)
class StatusFinding:
    kind: str
    text: str
    samples: list[SampleAddress]


@dataclass(frozen=True, kw_only=True)
class Status:
    """Where one model stands. `accuracy`, `output_tokens` and `error` are its last run's."""

    model: str
    verdict: State
    provisional: bool
    reasons: list[str]
    runs: int
    accuracy: float | None
    output_tokens: float | None
    findings: list[StatusFinding]
    sentence: str
    usable_runs: int
    stale: bool
    running: bool
    last_run_at: datetime | None
    error: str | None
    imported: ImportedHistory | None


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """One run, with its verdict as it stood then."""

    model: str
    run: int
    started_at: datetime
    verdict: State | None  # None while it runs
    accuracy: float | None
    output_tokens: float | None
    outcomes: dict[str, int]
    provisional: bool
    sentence: str | None
    status: RunStatus
    planned: int
    cost_usd: float | None
    served_model: str | None
    cli_version: str | None
    error: str | None
    new_series: str | None  # what changed, if it begins another series


def chosen_statuses(store: Store, config: Config, names: Sequence[str]) -> list[ModelStatus]:
    chosen = [model_status(store, config, name) for name in dict.fromkeys(names)]
    return chosen or model_statuses(store, config)


def status_record(status: ModelStatus) -> Status:
    verdict, latest = status.verdict, status.latest
    return Status(
        model=status.name,
        verdict=verdict.state,
        provisional=verdict.provisional,
        reasons=list(verdict.reasons),
        runs=status.ended_runs,
        accuracy=latest.summary.accuracy if latest else None,
        output_tokens=latest.summary.output_tokens if latest else None,
        findings=[
            StatusFinding(found.kind, found.text, [SampleAddress(*at) for at in found.proof])
            for found in verdict.findings
        ],
        sentence=verdict.sentence,
        usable_runs=verdict.runs,
        stale=status.stale,
        running=status.live is not None,
        last_run_at=latest.started_at if latest else None,
        error=latest.error if latest else None,
        imported=status.imported,
    )


def failed_check(store: Store, statuses: list[ModelStatus], *, strict: bool) -> NerfError | None:
    """What `--check` ends in."""
    alarms = [
        f"{status.name} is {status.verdict.label}. {status.verdict.sentence}"
        for status in statuses
        if status.verdict.state in (State.DEGRADED, State.CHANGED)
    ]
    doubts = [
        f"{status.name} fails the check: {', and '.join(causes)}."
        for status in statuses
        if (causes := check_failures(store, status, strict=strict))
    ]
    if alarms or doubts:
        return (CheckError if alarms else NerfError)("\n".join(alarms + doubts))
    return None if statuses else NerfError(NONE_WATCHED)


def run_history(store: Store, config: Config, name: str | None) -> list[RunResult]:
    names = [model_status(store, config, name).name] if name else model_names(store)
    runs = [run for model in names for run in model_runs(store, model)]
    return run_results(runs, series_boundaries(store, runs))


def run_results(runs: list[Run], boundaries: dict[int, str] | None = None) -> list[RunResult]:
    """Oldest first."""
    return [
        RunResult(
            model=run.model,
            run=run.number,
            started_at=run.started_at,
            verdict=run.verdict.state if run.verdict else None,
            accuracy=run.summary.accuracy,
            output_tokens=run.summary.output_tokens,
            outcomes={str(outcome): run.summary.outcomes[outcome] for outcome in Outcome},
            provisional=bool(run.verdict and run.verdict.provisional),
            sentence=run.verdict.sentence if run.verdict else None,
            status=run.status,
            planned=run.planned,
            cost_usd=run.summary.cost_usd,
            served_model=run.summary.served_model,
            cli_version=run.cli_version,
            error=run.error,
            new_series=boundaries.get(run.id) if boundaries else None,
        )
        for run in sorted(runs, key=lambda run: run.started_at)
    ]
