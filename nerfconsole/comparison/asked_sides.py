"""Sides that are asked now. Their runs are stored as probes, outside every watched history."""

from collections.abc import Callable
from contextlib import aclosing
from urllib.parse import quote

from msgspec.structs import replace

from nerfconsole.comparison.comparison import same_question
from nerfconsole.comparison.records import Asking, Side
from nerfconsole.comparison.stored_sides import runs_side
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import known_panel, load_panel
from nerfconsole.providers.base import Fault, NoListError
from nerfconsole.providers.dialects.vendors import OpenRouter
from nerfconsole.providers.registry import open_provider
from nerfconsole.providers.wire import Json, string, table, tables
from nerfconsole.records import CANCELLED, Model, Panel, Progress, RunKind
from nerfconsole.runner.budget import ModelCost, estimate
from nerfconsole.runner.execute import execute
from nerfconsole.store.connection import Store

_LABEL = "compare"
_DEFAULT_PANEL = "standard"


def panel_to_ask(store: Store, name: str | None, other: Side | None) -> Panel:
    """The named panel, else the other side's. Refuses one that could not be paired with it."""
    theirs = known_panel(store, other.origin.panel) if other and not name else None
    # A panel gathered from a file's rows is not what was sent, and has no graders of its own.
    askable = theirs and theirs.name != "imported" and all(item.messages for item in theirs.items)
    panel = theirs if theirs and askable else load_panel(store, name or _DEFAULT_PANEL)
    if other and not any(
        item.id in other.probes and same_question(item.question, other.questions.get(item.id))
        for item in panel.items
    ):
        raise InputError(
            f"{other.origin.label} has no item in common with the {panel.name} panel, so nothing"
            " was asked.\nPass --panel with its questions; `nerfconsole panel add` makes one."
        )
    return panel


async def with_every_host(store: Store, sides: list[Side | Asking]) -> list[Side | Asking]:
    routed = {
        place: side.model
        for place, side in enumerate(sides)
        if isinstance(side, Asking) and side.model.provider == "openrouter" and not side.model.host
    }
    if not routed:
        raise InputError("--all-hosts needs a side such as openrouter/MODEL_ID, with no host set.")
    spread: list[Side | Asking] = []
    for place, side in enumerate(sides):
        spread += await _every_host(store, routed[place]) if place in routed else [side]
    if len(spread) < 2:
        raise InputError(f"One host alone serves {routed[0].model_id}. Give another side too.")
    return spread


async def _every_host(store: Store, model: Model) -> list[Asking]:
    """The model once for each host that OpenRouter lists for it. The list is free."""
    async with aclosing(open_provider(model, store.home)) as provider:
        assert isinstance(provider, OpenRouter)
        path = f"models/{quote(model.model_id, safe='/:')}/endpoints"
        try:
            listing = table(table(await provider.get(f"{provider.base_url}/{path}")).get("data"))
        except NoListError:
            listing = {}
    hosts = {
        tag: _prices(table(entry.get("pricing")))
        for entry in tables(listing.get("endpoints"))
        if (tag := string(entry.get("tag")) or string(entry.get("provider_name")))
    }
    if not hosts:
        raise InputError(f"OpenRouter lists no host for {model.model_id}. Check the model id.")
    return [
        Asking(replace(model, host=tag), prices=prices, optional=True)
        for tag, prices in hosts.items()
    ]


def _prices(pricing: Json) -> dict[str, float]:
    try:
        read, written = (1e6 * float(pricing[name]) for name in ("prompt", "completion"))
    except (KeyError, TypeError, ValueError):
        return {}
    return {"price_input": read, "price_output": written} if min(read, written) >= 0 else {}


def cost_of(store: Store, asking: Asking, panel: Panel, repeats: int) -> ModelCost:
    return estimate(store, replace(asking.model, **asking.prices), panel, repeats).of(asking.label)


async def ask_sides(
    store: Store,
    askings: dict[int, Asking],
    panel: Panel,
    repeats: int,
    progress_for: Callable[[str], Progress],
) -> tuple[dict[int, Side], list[str]]:
    """In turn, so that none is timed under another's load. Also says why any was left out."""
    for asking in askings.values():  # a missing key shows before another side is paid for
        try:
            await open_provider(asking.model, store.home).aclose()
        except Fault as fault:
            raise NerfError(f"{asking.model.name}: {fault}") from None
    sides: dict[int, Side] = {}
    unanswered = []
    for place, (model, label, _, optional) in askings.items():
        if model.provider == "openrouter" and not model.host:  # two efforts must meet one host
            twins = (
                side.host
                for other, side in sides.items()
                if replace(askings[other].model, effort=model.effort) == model
            )
            model = replace(model, host=next(twins, None))
        run = await execute(
            store,
            model,
            panel,
            kind=RunKind.PROBE,
            label=_LABEL,
            repeats=repeats,
            progress=progress_for(label),
        )
        if run.error and (not optional or run.error == CANCELLED):
            raise NerfError(f"{label}: {run.error}")
        if run.error or (optional and not run.summary.graded):
            cause = (run.error or "None of its replies could be graded.").splitlines()[0]
            unanswered.append(f"Left out, {label}: {cause}")
        else:
            sides[place] = runs_side(store, label, label, [run])
    return sides, unanswered
