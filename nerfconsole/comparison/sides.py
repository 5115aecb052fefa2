"""Turns what the user typed into one side of a comparison. Nothing here sends a request."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path

from msgspec.structs import replace

from nerfconsole.comparison.file_sides import file_side
from nerfconsole.comparison.records import AMOUNTS, Origin, Said, Side, SideSamples
from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import DateRange, parse_date_range, span
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.providers.presets import PRESETS
from nerfconsole.records import Progress, Run
from nerfconsole.runner.exposure import public_parts
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import item_samples, sample_rows
from nerfconsole.store.series import current_verdict, get_series, model_names, watched_series
from nerfconsole.tables.source import quoted
from nerfconsole.tables.tables import TABLE_SUFFIXES
from nerfconsole.text import counted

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
            return file_side(spec, path, model, chosen, options, progress)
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
