"""Runs probes outside the watched series, and scores them."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.config import Caps
from nerfconsole.diagnose.scores import Score
from nerfconsole.diagnose.stored_scores import run_label, run_score
from nerfconsole.panels.freeze import freeze
from nerfconsole.probes.registry import PROBES, make_item
from nerfconsole.providers.presets import supports
from nerfconsole.records import Model, Outcome, Panel, Progress, RunKind, RunStatus
from nerfconsole.runner.execute import execute
from nerfconsole.runner.locks import model_lock
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import tokens_used

_SEED = 0  # every call asks the same items, so that two calls can be paired


class Request(Struct, frozen=True, kw_only=True):
    """What the user may choose. By default each probe uses its own sample count and levels."""

    samples: int | None = None
    level: int | None = None
    new_baseline: bool = False


class Card(Struct):
    scores: list[Score] = []
    error: str | None = None  # why it ended early, or why a probe had no reply at all


_DEFAULTS = Request()


def probe_panel(name: str, request: Request = _DEFAULTS) -> Panel:
    """Goes round the levels, a question at a time. A larger panel only adds to a smaller one."""
    probe = PROBES[name]
    levels = (request.level,) if request.level else probe.levels
    items = (
        make_item(name, _SEED, levels[place // probe.forms % len(levels)], place)
        for place in range(request.samples or probe.samples)
    )
    return freeze(f"probe {name}", items, description=probe.asks)


def cannot_serve(model: Model, name: str) -> str | None:
    needs = PROBES[name].needs
    return (
        f"{model.provider} cannot serve {needs}" if needs and not supports(model, needs) else None
    )


async def run_probes(
    store: Store,
    model: Model,
    names: Sequence[str],
    request: Request = _DEFAULTS,
    *,
    progress: Progress | None = None,
    card: Card | None = None,
) -> Card:
    """One run a probe, all under one run's caps. `card` keeps the scores so far if interrupted."""
    card = card or Card()
    caps = store.home.config().caps
    sizes = {n: request.samples or PROBES[n].samples for n in names if not cannot_serve(model, n)}
    with model_lock(store.home, model.name):
        for name in names:
            if reason := cannot_serve(model, name):
                card.scores.append(Score(probe=name, reason=reason))
                continue
            done = sum(found.samples for found in card.scores)
            run = await execute(
                store,
                model,
                probe_panel(name, request),
                kind=RunKind.PROBE,
                label=run_label(name, new_baseline=request.new_baseline and PROBES[name].likeness),
                progress=progress and partial(_overall, progress, name, done, sum(sizes.values())),
                caps=caps,
            )
            if run.status is not RunStatus.COMPLETE:
                card.error = run.error
                break
            found = run_score(store, run)
            card.scores.append(replace(found, reason=run.error) if run.error else found)
            caps = _left(caps, run.summary.cost_usd or 0, tokens_used(store, run.id))
    asked = [one for one in card.scores if one.samples]
    if asked and all(one.outcomes[Outcome.ERROR] == one.samples for one in asked):
        card.error = card.error or asked[0].reason
    return card


def _left(caps: Caps, spent: float, tokens: int) -> Caps:
    run_usd, run_tokens = max(0, caps.run_usd - spent), max(0, caps.run_tokens - tokens)
    return replace(caps, run_usd=run_usd, run_tokens=run_tokens)


def _overall(
    progress: Progress,
    name: str,
    before: int,
    total: int,
    done: int,
    _planned: int | None,
    cost: str,
) -> None:
    progress(before + done, total, f"{name} {cost}".strip())
