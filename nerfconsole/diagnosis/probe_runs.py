"""Runs probes outside the watched series, and scores them."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.diagnosis.scores import Score, run_label, run_score
from nerfconsole.panels.freeze import freeze
from nerfconsole.probes.probe import MAX_LEVEL
from nerfconsole.probes.registry import PROBES, make_item
from nerfconsole.providers.presets import preset_of
from nerfconsole.records import Model, Outcome, Panel, Progress, RunKind, RunStatus
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.execute import execute
from nerfconsole.runner.locks import model_lock
from nerfconsole.store.connection import Store
from nerfconsole.store.usage import run_usage

MOST_ITERATIONS = 10_000

_SEED = 0  # every call asks the same items, so that two calls can be paired


class ProbeOptions(Struct, frozen=True, kw_only=True):
    """What the user may choose. By default each probe uses its own sample count and levels."""

    iterations: Annotated[int, Meta(ge=1, le=MOST_ITERATIONS)] | None = None
    level: Annotated[int, Meta(ge=1, le=MAX_LEVEL)] | None = None
    new_baseline: bool = False


class Card(Struct):
    scores: list[Score] = []
    error: str | None = None  # why it ended early, or why a probe had no reply at all


_DEFAULTS = ProbeOptions()


def probe_panel(name: str, options: ProbeOptions = _DEFAULTS) -> Panel:
    """Goes round the levels, a question at a time. A larger panel only adds to a smaller one."""
    probe = PROBES[name]
    levels = (options.level,) if options.level else probe.levels
    items = (
        make_item(name, _SEED, levels[place // probe.forms % len(levels)], place)
        for place in range(options.iterations or probe.samples)
    )
    return freeze(f"probe {name}", items, description=probe.asks)


def cannot_serve(model: Model, name: str) -> str | None:
    lacking = PROBES[name].needs_tools and not preset_of(model.provider).tools
    return f"{model.provider} cannot serve tools" if lacking else None


def estimate_probes(
    store: Store, model: Model, names: Sequence[str], options: ProbeOptions = _DEFAULTS
) -> CostEstimate:
    panels = [probe_panel(name, options) for name in names if not cannot_serve(model, name)]
    items = [item for panel in panels for item in panel.items]
    return estimate(store, model, freeze("probes", items)) if items else CostEstimate()


async def run_probes(
    store: Store,
    model: Model,
    names: Sequence[str],
    options: ProbeOptions = _DEFAULTS,
    *,
    progress: Progress | None = None,
    card: Card | None = None,
    caps: Caps | None = None,
) -> Card:
    """One run a probe, all under one run's caps. `card` keeps the scores so far if interrupted."""
    card = card or Card()
    caps = caps or store.home.config().caps
    sizes = {
        n: options.iterations or PROBES[n].samples for n in names if not cannot_serve(model, n)
    }

    def overall(done: int, _planned: int | None, cost: str) -> None:
        if progress:
            before = sum(score.samples for score in card.scores)
            progress(before + done, sum(sizes.values()), f"{name} {cost}".strip())

    with model_lock(store.home, model.name):
        for name in names:
            if reason := cannot_serve(model, name):
                card.scores.append(Score(probe=name, reason=reason))
                continue
            run = await execute(
                store,
                model,
                probe_panel(name, options),
                kind=RunKind.PROBE,
                label=run_label(name, new_baseline=options.new_baseline and PROBES[name].likeness),
                progress=overall,
                caps=caps,
            )
            if run.status is not RunStatus.COMPLETE:
                card.error = run.error
                break
            score = run_score(store, run)
            card.scores.append(replace(score, reason=run.error) if run.error else score)
            used = run_usage(store, run.id)
            caps = caps.less(used.cost_usd, used.tokens)
    asked = [score for score in card.scores if score.samples]
    if asked and all(score.outcomes[Outcome.ERROR] == score.samples for score in asked):
        card.error = card.error or asked[0].reason
    return card
