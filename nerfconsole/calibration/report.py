"""What fresh samples say of a calibrated panel: its sensitivity and its cost."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, median_low

import numpy as np
from msgspec.structs import replace

from nerfconsole.calibration.plan import Plan
from nerfconsole.calibration.search import ScreeningTally
from nerfconsole.providers.presets import is_free
from nerfconsole.records import Outcome, Panel, Run
from nerfconsole.store.calibrations import Calibrated, Calibration
from nerfconsole.text import counted, dollars, percent
from nerfconsole.verdicts.power import smallest_drop

_RUNS = 10
_CHANCE_MARGIN = 0.05


def report(
    plan: Plan,
    panel: Panel,
    fresh: Mapping[str, ScreeningTally],
    runs: Sequence[Run],
    spent: Calibration,
    *,
    switched: bool,
) -> Calibrated:
    """`fresh` and `runs` are the confirmation's."""
    chances = item_chances([tally for tally in fresh.values() if tally.right + tally.wrong])
    costs = [run.summary.cost_usd for run in runs if run.summary.cost_usd is not None]
    answered = sum(run.summary.samples - run.summary.outcomes[Outcome.ERROR] for run in runs)
    result = Calibrated(
        model=plan.model.name,
        panel=panel.name,
        hash=panel.hash,
        items=len(panel.items),
        levels=_levels(plan, panel),
        accuracy=fmean(chances) if chances else None,
        smallest_drop=smallest_drop(chances, _RUNS),
        cost_per_run=sum(costs) / answered * len(panel.items) if costs and answered else None,
        requests=spent.done,
        cost_usd=spent.cost_usd,
        switched=switched,
    )
    sentences = (*_findings(plan, result), *_warnings(panel, fresh), _next_step(plan, result))
    return replace(result, sentences=sentences)


def item_chances(tallies: Sequence[ScreeningTally]) -> list[float]:
    """Each item's share right, drawn towards the mean until the items differ as the true ones do.

    Four samples make items look surer than they are, and a panel more sensitive than it is.
    """
    if not tallies:
        return []
    graded = np.array([tally.right + tally.wrong for tally in tallies])
    shares = np.array([tally.right for tally in tallies]) / graded
    sampling_variance = np.mean(shares * (1 - shares) / np.maximum(graded - 1, 1))
    shrinkage = np.sqrt(max(0, 1 - sampling_variance / shares.var())) if shares.var() else 0
    return [float(chance) for chance in shares.mean() + shrinkage * (shares - shares.mean())]


def _levels(plan: Plan, panel: Panel) -> dict[str, int]:
    levels = defaultdict(list)
    for item in panel.items:
        if item.level and item not in plan.carried:
            levels[item.probe].append(item.level)
    return {probe: median_low(asked) for probe, asked in levels.items()}


def _findings(plan: Plan, result: Calibrated) -> Iterator[str]:
    watched = "long prompts" if any(i.workspace for i in plan.carried) else "style and identity"
    carried = f" ({len(plan.carried)} of them watch {watched})" if plan.carried else ""
    yield (
        f"Made the panel {result.panel}: {counted(result.items, 'item')}{carried},"
        f" {percent(result.accuracy)} right on fresh samples."
    )
    if result.levels:
        yield f"Levels: {', '.join(f'{probe} {level}' for probe, level in result.levels.items())}."
    if result.smallest_drop is None:
        yield f"It is too small or too hard to be sure of any drop in accuracy in {_RUNS} runs."
    else:
        yield (
            f"After {_RUNS} daily runs of baseline, {_RUNS} more find a drop of"
            f" {100 * result.smallest_drop:.1f} points or more, four times in five."
        )
    if is_free(plan.model):
        yield f"Its runs are free. Calibrating took {counted(result.requests, 'request')}."
    elif result.cost_per_run is None:
        yield f"The price of a run is unknown. Calibrating took {result.requests:,} requests."
    else:
        yield (
            f"A run costs about {dollars(result.cost_per_run)}. Calibrating took"
            f" {counted(result.requests, 'request')} and {dollars(result.cost_usd)}."
        )


def _warnings(panel: Panel, fresh: Mapping[str, ScreeningTally]) -> Iterator[str]:
    if not any(tally.rarer for tally in fresh.values()):
        yield "No item was answered both ways: the model is deterministic, or too able for these."
    choices = [item for item in panel.items if item.choices]
    pooled = sum((fresh[item.id] for item in choices), ScreeningTally())
    if len(choices) > len(panel.items) / 2:
        guessing = fmean(1 / len(item.choices) for item in choices)
        if pooled.right <= (guessing + _CHANCE_MARGIN) * (pooled.right + pooled.wrong):
            yield (
                f"Guessing would score {percent(guessing)} on its multiple-choice items, so their"
                " accuracy has little room to fall. Easier questions would show more."
            )


def _next_step(plan: Plan, result: Calibrated) -> str:
    model = shlex.quote(result.model)
    if result.switched:
        return (
            f"{result.model} is now watched with it. Build its baseline with"
            f" `nerfconsole run --model {model} --times 3`."
        )
    return (
        f"{result.model} is still watched with {plan.model.panel}. To start a new series with this"
        f" panel: `nerfconsole panel use {shlex.quote(result.panel)} --model {model}`."
    )
