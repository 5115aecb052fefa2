"""Turns what the user typed into one side of a comparison. Nothing here sends a request."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import combinations, product, repeat
from pathlib import Path

from msgspec.structs import replace

from nerfconsole.comparison.records import AMOUNTS, Origin, Said, Side, SideSamples
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import DateRange, parse_date_range, span
from nerfconsole.exchange.incoming import IncomingRun, Intake, ReadOptions, folded
from nerfconsole.exchange.readers import read_path
from nerfconsole.providers.presets import PRESETS
from nerfconsole.records import Outcome, Progress, Run, RunStatus
from nerfconsole.runner.exposure import public_parts
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import item_samples, sample_rows
from nerfconsole.store.series import current_verdict, get_series, model_names, watched_series
from nerfconsole.tables.source import quoted
from nerfconsole.tables.tables import TABLE_SUFFIXES
from nerfconsole.text import counted, some

_COLUMNS = ("item", "probe", "outcome", "open_ended", "features", *AMOUNTS)
_HISTORY_RUNS = 30  # a series' nearest runs, from which its day-to-day noise is estimated


class NotStoredError(InputError):
    """The side is PROVIDER/MODEL_ID, which has to be asked."""


def resolve_side(
    store: Store,
    config: Config,
    spec: str,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    without: Collection[int] = (),
) -> Side:
    """`spec` is MODEL, PATH or PATH#MODEL, each with an optional @FROM..TO."""
    options = options or ReadOptions()
    # A model that was only probed has a name in the store, but no history.
    with_history = (name for name in model_names(store) if watched_series(store, name))
    models = list(dict.fromkeys([*config.models, *with_history]))
    head, at, dates = spec.rpartition("@")
    for name, period in [(spec, None), (head, dates)] if at else [(spec, None)]:
        path, model = _path_and_model(name)
        if name in models or path:
            chosen = None if period is None else parse_date_range(period, options)
            if name in models or path is None:
                return _model_side(store, spec, name, chosen, without)
            return _file_side(spec, path, model, chosen, options, progress)
    raise _unknown(spec, models)


def without_shared_runs(
    store: Store, config: Config, sides: list[Side], options: ReadOptions
) -> list[Side]:
    """The sides once each has given up the runs that it must, so that none is in two."""
    given_up: list[set[int]] = [set() for _ in sides]
    for (one, a), (other, b) in combinations(enumerate(sides), 2):
        pair = _without_overlap(store, config, a, b, options)
        for place, side in zip((one, other), pair, strict=True):
            if side is not sides[place]:
                given_up[place] |= set(a.origin.run_ids) & set(b.origin.run_ids)
    return [
        resolve_side(store, config, side.origin.label, options, without=runs) if runs else side
        for side, runs in zip(sides, given_up, strict=True)
    ]


def _without_overlap(
    store: Store, config: Config, a: Side, b: Side, options: ReadOptions | None = None
) -> tuple[Side, Side]:
    """No run is compared with itself. A side that holds all of the other's runs gives them up."""
    in_a, in_b = set(a.origin.run_ids), set(b.origin.run_ids)

    def trimmed(side: Side) -> Side:
        return resolve_side(store, config, side.origin.label, options, without=in_a & in_b)

    if not in_a & in_b:
        return a, b
    if in_a == in_b:  # one of them may reach back into an earlier series
        with suppress(_OverlapError):
            return trimmed(a), b
        return a, trimmed(b)
    return a if in_a < in_b else trimmed(a), b if in_b < in_a else trimmed(b)


def _path_and_model(name: str) -> tuple[Path | None, str | None]:
    file, mark, model = name.rpartition("#")
    for text, selected in [(name, None), (file, model)] if mark else [(name, None)]:
        # os.path, since Path raises for a name that is too long or a ~user who does not exist.
        if os.path.exists(expanded := os.path.expanduser(text)):  # noqa: PTH110, PTH111
            return Path(expanded), selected
    return None, None


def _unknown(spec: str, models: list[str]) -> InputError:
    provider, slash, _ = spec.partition("/")
    # A mistyped path or range must never become a paid run.
    like_a_file = spec.lower().endswith((*TABLE_SUFFIXES, ".zip", ".eval")) or "#" in spec
    if slash and provider.lower() in PRESETS and not like_a_file and ".." not in spec:
        return NotStoredError(
            f"{spec} has no history here. Ask it now with `nerfconsole compare` in the shell."
        )
    known = f"Models: {', '.join(models[:20])}. " if models else ""
    return InputError(
        f"{quoted(spec) if len(spec) > 300 else spec} is not a model, a file or a folder.\n"
        f"{known}A side is MODEL, MODEL@FROM..TO, a path, or PROVIDER/MODEL_ID."
    )


class _OverlapError(InputError):
    """All of a side's runs are the other side's too."""


def _model_side(
    store: Store, label: str, model: str, period: DateRange | None, without: Collection[int] = ()
) -> Side:
    """The latest series among the model's runs in the period: unlike runs are never mixed."""
    runs = [run for run in model_runs(store, model) if run.summary.samples]
    if not runs:
        raise InputError(f"{model} has no samples yet. Run `nerfconsole run --model {model}`.")
    inside = [run for run in runs if period is None or period.holds(run.started_at)]
    if not inside:
        held = span([run.started_at for run in runs])
        raise InputError(f"{label} holds no run: {model} was run {held} (UTC). Choose other dates.")
    shared = [run.started_at for run in inside if run.id in without]
    if not (inside := [run for run in inside if run.id not in without]):
        raise _OverlapError(
            f"{label} holds no run that the other side lacks.\nPart them with {model}@FROM..TO."
        )
    chosen = [run for run in inside if run.series == inside[-1].series]
    notices = []
    if shared:
        left_out = f"{counted(len(shared), 'run')} that both sides held ({span(shared)})"
        notices.append(f"Left out of {label}: {left_out}.")
    if others := [run.started_at for run in inside if run.series != inside[-1].series]:
        notices.append(
            f"{label} has several series; the latest was used, and {counted(len(others), 'run')}"
            f" with other settings left out ({span(others)}). Pick those with {model}@FROM..TO."
        )
    verdict = current_verdict(store, chosen[0].series)
    incident = verdict.incident if verdict and not verdict.provisional else None
    if incident and chosen[0].started_at < incident.started_at <= chosen[-1].started_at:
        notices.append(
            f"{label} mixes runs from before and after its incident of"
            f" {incident.started_at:%Y-%m-%d}. Part them with {model}@FROM..TO."
        )
    side = runs_side(store, label, model, chosen, dated=period is not None, notices=tuple(notices))
    usable = [run for run in runs if run.series == chosen[0].series and run.usable]
    nearest = sorted(usable, key=lambda run: abs(run.started_at - chosen[-1].started_at))
    history = sorted(nearest[:_HISTORY_RUNS], key=lambda run: run.started_at)
    if len(history) <= len(chosen):
        return side
    return replace(side, history=runs_side(store, label, model, history))


def runs_side(
    store: Store,
    label: str,
    model: str,
    runs: list[Run],
    *,
    dated: bool = False,
    notices: tuple[str, ...] = (),
) -> Side:
    """`runs` are of one series, oldest first."""
    series = get_series(store, runs[0].series)
    panel = series_panel(store, series)
    samples = SideSamples(label)
    with snapshot(store):
        for place, run in enumerate(runs):
            if rows := list(sample_rows(store, run.id, _COLUMNS)):
                columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))
                samples.add([place] * len(rows), columns)
    origin = Origin(
        label=label,
        model=model,
        dated=dated,
        runs=len(runs),
        first=runs[0].started_at,
        last=runs[-1].started_at,
        settings=series.settings,
        panel=series.panel,
        run_ids=tuple(run.id for run in runs),
        notices=notices,
    )
    starts = {place: run.started_at for place, run in enumerate(runs)}
    side = samples.side(origin, starts, {item.id: item for item in panel.items} if panel else {})
    shown = {item.id for item in panel.items if not item.withheld} if panel else side.probes.keys()

    def replies(store: Store, items: Collection[str]) -> Iterator[Said]:
        for run, item in product(runs[-_HISTORY_RUNS:], sorted(shown & set(items))):
            for sample in item_samples(store, run.id, item):
                yield Said(item, sample.outcome, sample.reply.written)

    return replace(
        side,
        host=runs[-1].summary.host,
        machines=frozenset(run.machine for run in runs),
        replies=replies,
        is_public="text" in public_parts(store, series),
    )


def _file_side(
    label: str,
    path: Path,
    model: str | None,
    period: DateRange | None,
    options: ReadOptions,
    progress: Progress | None,
) -> Side:
    """From a samples file, a bundle or harness logs. Nothing is stored."""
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
