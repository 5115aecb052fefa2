"""A side from a samples file, a bundle or harness logs. Nothing is stored."""

from collections.abc import Collection, Iterator
from itertools import repeat
from pathlib import Path

from msgspec.structs import replace

from nerfconsole.comparison.records import Origin, Said, Side, SideSamples
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import DateRange, span
from nerfconsole.exchange.incoming import IncomingRun, Intake, ReadOptions, folded
from nerfconsole.exchange.readers import read_path
from nerfconsole.records import Outcome, Progress, RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.tables.source import quoted
from nerfconsole.text import counted, some


def file_side(
    label: str,
    path: Path,
    model: str | None,
    period: DateRange | None,
    options: ReadOptions,
    progress: Progress | None,
) -> Side:
    intake, samples = Intake(), SideSamples(label)
    sampled: set[int] = set()
    for runs, _, columns in read_path(path, options, intake, progress):
        samples.add(runs, columns)
        sampled.update(runs)
    places = {intake.runs[place]: place for place in sampled}
    offered = _in_period(path, _of_one_model(path, list(places), model), period)
    chosen = _latest_of_each_task(offered) if offered[0].tasks else _latest_series(offered)
    times = [run.started_at for run in chosen if run.started_at]
    notices = [
        text for key, text in intake.notices.items() if not _is_about_unchosen(key, places, chosen)
    ]
    if len(chosen) < len(offered):
        notices.append(_left_out(label, chosen, len(offered) - len(chosen)))
    origin = Origin(
        label=label,
        model=chosen[0].model,
        dated=period is not None,
        runs=len(chosen),
        first=min(times, default=None),
        last=max(times, default=None),
        settings=chosen[0].series.settings,
        panel=chosen[0].series.panel_hash,
        notices=tuple(notices),
    )
    series = dict.fromkeys(run.series for run in chosen)
    items = {item.id: item for one in series if one.panel for item in one.panel.items}
    items |= {
        name: item
        for one in series
        for name, item in one.items.items()
        if item.question or name not in items
    }
    # The tasks of harness logs share no items, so their days say nothing of day-to-day noise.
    starts = {places[run]: chosen[0].started_at if run.tasks else run.started_at for run in chosen}
    machines = frozenset(run.machine for run in chosen)

    def replies(_store: Store, wanted: Collection[str]) -> Iterator[Said]:
        shown = {name for name in wanted if name not in items or not items[name].withheld}
        for runs, _, columns in read_path(path, options, Intake()):
            said = (columns["item"], columns["outcome"], columns.get("text") or repeat(None))
            for run, item, outcome, text in zip(runs, *said, strict=False):
                if run in starts and item in shown:
                    yield Said(item, Outcome(outcome), text or "")

    return replace(samples.side(origin, starts, items), machines=machines, replies=replies)


def _is_about_unchosen(
    subject: str, runs: dict[IncomingRun, int], chosen: list[IncomingRun]
) -> bool:
    """Whether a notice is about a log that was not chosen."""
    return any(run.file == subject for run in runs) and all(r.file != subject for r in chosen)


def _of_one_model(path: Path, runs: list[IncomingRun], model: str | None) -> list[IncomingRun]:
    names = sorted({run.model or "" for run in runs})
    same = [run for run in runs if model is None or folded(run.model or "") == folded(model)]
    if same and (model is not None or len(names) == 1):
        return same
    held = ", ".join(map(quoted, names[:8]))
    cause = f"it holds {len(names)} models" if model is None else f"no model is {quoted(model)}"
    raise InputError(f"{path}: {cause} ({held}).\nName one, as in {path}#{names[-1][:60]}.")


def _in_period(path: Path, runs: list[IncomingRun], period: DateRange | None) -> list[IncomingRun]:
    if inside := [run for run in runs if period is None or period.holds(run.started_at)]:
        return inside
    times = [run.started_at for run in runs if run.started_at]
    held = f"its runs are {span(times)}" if times else "it has no `time` column"
    raise InputError(f"{path}: no run is in that range; {held}. Choose other dates, or none.")


def _latest_series(runs: list[IncomingRun]) -> list[IncomingRun]:
    latest = max(runs, key=lambda run: (run.start, run.series.key))
    return [run for run in runs if run.series is latest.series]


def _latest_of_each_task(runs: list[IncomingRun]) -> list[IncomingRun]:
    """Logs of one task may differ in any setting, so they are never pooled."""
    chosen: list[IncomingRun] = []
    taken: set[str] = set()
    for run in sorted(runs, key=lambda r: (r.status is RunStatus.COMPLETE, r.start))[::-1]:
        if taken.isdisjoint(run.tasks):
            chosen.append(run)
            taken |= run.tasks
    return chosen


def _left_out(label: str, chosen: list[IncomingRun], count: int) -> str:
    if not chosen[0].tasks:
        return (
            f"{label} holds several series; the latest was used, and {counted(count, 'run')} with"
            " other settings left out. Pick others with @FROM..TO."
        )
    used = some([Path(run.file).name for run in chosen])
    return (
        f"{label} holds several runs, which are not pooled: the latest was used ({used}), and"
        f" {count:,} left out. Name a log to use another."
    )
