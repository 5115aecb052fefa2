"""What `status`, `history` and `run` report, in the shell and in Python alike.

The records are dataclasses, which pandas turns into a table by itself.
"""

from dataclasses import dataclass
from datetime import datetime

from nerfconsole.config import Config
from nerfconsole.records import Outcome, Run, RunStatus, State, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import model_runs
from nerfconsole.store.series import model_names
from nerfconsole.watch.status import (
    ImportedHistory,
    ModelStatus,
    model_status,
    series_boundaries,
)


@dataclass(frozen=True)
class SampleAddress:
    run: int
    item: str


@dataclass(frozen=True)
class StatusFinding:
    kind: str
    text: str
    samples: list[SampleAddress]


@dataclass(frozen=True)
class StatusChange:
    """`delta` and its interval are a difference, or with the unit `ratio`, a relative change."""

    signal: str
    since: datetime
    until: datetime | None
    before: float | None
    after: float | None
    delta: float
    low: float | None
    high: float | None
    probe: str | None
    unit: str
    alarmed: bool
    items: list[str]


@dataclass(frozen=True)
class StatusFact:
    kind: str
    time: datetime
    text: str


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
    headline: str
    changes: list[StatusChange]
    facts: list[StatusFact]
    caveats: list[str]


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
    asked: str  # "panel", "pulse" or "reserve"
    headline: str | None
    changes: list[StatusChange]
    facts: list[StatusFact]


def status_record(status: ModelStatus) -> Status:
    verdict, latest = status.verdict, status.latest
    return Status(
        model=status.name,
        verdict=verdict.state,
        provisional=verdict.provisional,
        reasons=verdict.reasons,
        runs=status.ended_runs,
        accuracy=latest.summary.accuracy if latest else None,
        output_tokens=latest.summary.output_tokens if latest else None,
        findings=[
            StatusFinding(found.kind, found.sentence, [SampleAddress(*at) for at in found.proof])
            for found in verdict.findings
        ],
        sentence=verdict.sentence,
        usable_runs=verdict.runs,
        stale=status.stale,
        running=status.live is not None,
        last_run_at=latest.started_at if latest else None,
        error=latest.error if latest else None,
        imported=status.imported,
        headline=verdict.headline,
        changes=_changes(verdict),
        facts=_facts(verdict),
        caveats=[caveat.sentence for caveat in verdict.caveats],
    )


def _changes(verdict: Verdict | None) -> list[StatusChange]:
    return [
        StatusChange(
            *(c.signal, c.since, c.until, c.before, c.after, c.change, c.low, c.high),
            *(c.probe, c.unit, c.alarmed, list(c.items)),
        )
        for c in (verdict.changes if verdict else ())
    ]


def _facts(verdict: Verdict | None) -> list[StatusFact]:
    return [StatusFact(f.kind, f.time, f.text) for f in (verdict.facts if verdict else ())]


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
            asked=run.label or "panel",
            headline=run.verdict.headline if run.verdict else None,
            changes=_changes(run.verdict),
            facts=_facts(run.verdict),
        )
        for run in sorted(runs, key=lambda run: run.started_at)
    ]
