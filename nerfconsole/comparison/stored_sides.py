"""A side from the store: a model's history, or one run."""

from collections.abc import Collection, Iterator
from itertools import product

from msgspec.structs import replace

from nerfconsole.comparison.records import AMOUNTS, Origin, Said, Side, SideSamples
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import DateRange, span
from nerfconsole.records import Run
from nerfconsole.runner.exposure import public_parts
from nerfconsole.store.connection import Store, snapshot
from nerfconsole.store.panels import stored_panel
from nerfconsole.store.runs import model_runs
from nerfconsole.store.samples import item_samples, sample_rows
from nerfconsole.store.series import current_verdict, get_series
from nerfconsole.text import counted

_COLUMNS = ("item", "probe", "outcome", "open_ended", "features", *AMOUNTS)
_HISTORY_RUNS = 30  # a series' nearest runs, from which its day-to-day noise is estimated


class OverlapError(InputError):
    """All of a side's runs are the other side's too."""


def model_side(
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
        raise OverlapError(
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
    panel = stored_panel(store, series.panel) if series.panel else None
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
