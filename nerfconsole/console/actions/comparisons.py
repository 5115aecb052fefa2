"""Offers the comparisons that make sense for a model."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from msgspec.structs import replace

from nerfconsole.console.content import MUTED, keyed
from nerfconsole.console.dialogs.dialog import Choice, Pick
from nerfconsole.console.dialogs.sides import Sides, SidesDialog, spec_of
from nerfconsole.console.session import Session
from nerfconsole.records import Run
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.text import counted
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

_NO_BASELINE = (
    "With no baseline, compare two routes to the same model: another provider, host or dated"
    " snapshot. That shows a difference between the two, not a change over time."
)

_Offer = tuple[str, str, Sides]  # its title, its note, and what it compares


async def choose_sides(app: Session, status: ModelStatus | None) -> Sides | None:
    if status is None:
        return await app.push_screen_wait(SidesDialog(Sides()))
    statuses = app.board.statuses
    offers: list[_Offer] = []

    async def find() -> list[Choice]:
        offers.extend(await app.read(lambda store: _periods(store, status)))
        if (model := status.model) and model.provider == "openrouter":
            every = Sides((await spec_of(replace(model, host=None)),), model.panel, all_hosts=True)
            offers.append(("Every host", "asks each one now; shows the cost first", every))
        offers.extend([*_rankings(status, statuses), *_models(status, statuses)])
        return [Choice(str(n), note, title) for n, (title, note, _) in enumerate(offers)]

    other = Choice("type", "other hosts, efforts, dates or files", "Something else…")
    advice = keyed(_NO_BASELINE, MUTED) if status.verdict.runs < 2 else None
    pick = Pick(f"Compare {status.name} with", [other], advice, more=find)
    chosen = await app.push_screen_wait(pick)
    if chosen == "type":
        return await app.push_screen_wait(SidesDialog(Sides((status.name,))))
    return offers[int(chosen)][2] if chosen else None


def _rankings(status: ModelStatus, statuses: list[ModelStatus]) -> Iterator[_Offer]:
    alike = [o for o in statuses if o.name != status.name and o.ended_runs and _alike(status, o)]
    if len(alike) > 1:
        sides = Sides(tuple(map(_present, [status, *alike])))
        yield f"Rank all {len(sides.specs)}", "on accuracy, tokens, cost and latency", sides


def _alike(one: ModelStatus, other: ModelStatus) -> bool:
    return bool(one.series and other.series and one.series.panel == other.series.panel)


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
    b = f"{status.name}@{_first(present[0].started_at, runs)}.."
    return [("Its own baseline", note, Sides((a, b)))]


def _models(status: ModelStatus, others: list[ModelStatus]) -> list[_Offer]:
    def note(other: ModelStatus) -> str:
        runs = counted(other.ended_runs, "run")
        return (
            f"{runs}, another panel"
            if other.series and status.series and not _alike(status, other)
            else runs
        )

    return [
        (other.name, note(other), Sides((_present(other), _present(status))))
        for other in sorted(others, key=lambda other: not _alike(status, other))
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
