"""Offers the comparisons that make sense for a model."""

from datetime import datetime
from itertools import takewhile

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import MUTED, keyed
from nerfconsole.console.dialogs.dialog import SidesDialog
from nerfconsole.console.dialogs.pick import Choice, Pick
from nerfconsole.console.flows.watching import add
from nerfconsole.console.workers import with_store
from nerfconsole.records import Run
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.text import counted
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

_NO_BASELINE = (
    "With no baseline, compare two routes to the same model: another provider, host or dated"
    " snapshot. Run each once. That shows a difference between the two, not a change over time."
)


async def choose_sides(app: BaseConsole, status: ModelStatus) -> tuple[str, str] | None:
    offers = await with_store(app.home, lambda store: _periods(store, status))
    offers += _models(status, app.board.statuses)
    choices = [Choice(str(n), note, title) for n, (title, note, _) in enumerate(offers)]
    if len(offers) < 2:
        choices.append(Choice("add", "the same model, reached another way", "Add a route…"))
    choices.append(Choice("type", "any two models, date ranges or files", "Something else…"))
    advice = keyed(_NO_BASELINE, MUTED) if status.verdict.runs < 2 else None
    chosen = await app.push_screen_wait(Pick(f"Compare {status.name} with", choices, advice))
    if chosen == "add":
        await add(app)
        return None
    if chosen == "type":
        return await app.push_screen_wait(SidesDialog(status.name, ""))
    return offers[int(chosen)][2] if chosen else None


_Offer = tuple[str, str, tuple[str, str]]  # its title, its note, and sides A and B


def _periods(store: Store, status: ModelStatus) -> list[_Offer]:
    runs = series_runs(store, status.series.id) if status.series else []
    baseline, present = split_runs(runs, status.verdict)
    if not (baseline and present):
        return []
    # A range of dates cannot skip a past incident, so it takes the baseline's last stretch.
    ids = {run.id for run in baseline}
    before = [run for run in runs if run.usable and run.started_at <= baseline[-1].started_at]
    stretch = list(takewhile(lambda run: run.id in ids, reversed(before)))
    note = f"{counted(len(baseline), 'run')}, against the {len(present)} present"
    if len(stretch) < len(baseline):
        note = f"the last {len(stretch)} of its {note}"
    dates = f"{_first(stretch[-1].started_at, runs)}..{_last(stretch[0].started_at, runs)}"
    a = f"{status.name}@{dates}"
    return [
        ("Its own baseline", note, (a, f"{status.name}@{_first(present[0].started_at, runs)}.."))
    ]


def _models(status: ModelStatus, others: list[ModelStatus]) -> list[_Offer]:
    def unlike(other: ModelStatus) -> bool:
        return not (other.series and status.series and other.series.panel == status.series.panel)

    def note(other: ModelStatus) -> str:
        runs = counted(other.ended_runs, "run")
        return (
            f"{runs}, another panel" if other.series and status.series and unlike(other) else runs
        )

    return [
        (other.name, note(other), (_present(other), _present(status)))
        for other in sorted(others, key=unlike)
        if other.name != status.name
    ]


def _present(status: ModelStatus) -> str:
    """The model as it behaves now: runs from before its incident would water that down."""
    incident = status.verdict.open_incident
    if incident is None:
        return status.name
    return f"{status.name}@{_first(incident.started_at, status.runs)}.."


def _first(start: datetime, runs: list[Run]) -> str:
    """A date will do, unless it would take in an earlier run of that day."""
    shared = any(run.started_at < start and run.started_at.date() == start.date() for run in runs)
    return f"{start:%Y-%m-%dT%H:%M:%S.%f}" if shared else f"{start:%Y-%m-%d}"


def _last(end: datetime, runs: list[Run]) -> str:
    shared = any(run.started_at > end and run.started_at.date() == end.date() for run in runs)
    return f"{end:%Y-%m-%dT%H:%M:%S.%f}" if shared else f"{end:%Y-%m-%d}"
