"""Sides that are asked now. Their runs are stored as probes, outside every watched history."""

import asyncio
from collections.abc import Callable, Sequence

from nerfconsole.compare.comparison import same_question
from nerfconsole.compare.records import Side
from nerfconsole.compare.stored_sides import runs_side
from nerfconsole.errors import InputError, NerfError
from nerfconsole.exchange.merge import known_panel
from nerfconsole.panels.library import load_panel
from nerfconsole.providers.base import Fault
from nerfconsole.providers.registry import open_provider
from nerfconsole.records import Model, Panel, Progress, RunKind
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


def ask_sides(
    store: Store,
    models: Sequence[Model],
    panel: Panel,
    repeats: int,
    progress_for: Callable[[str], Progress],
) -> list[Side]:
    return asyncio.run(_ask_in_turn(store, models, panel, repeats, progress_for))


async def _ask_in_turn(
    store: Store,
    models: Sequence[Model],
    panel: Panel,
    repeats: int,
    progress_for: Callable[[str], Progress],
) -> list[Side]:
    for model in models:  # a missing key shows before the other side is paid for
        try:
            await open_provider(model, store.home).aclose()
        except Fault as fault:
            raise NerfError(f"{model.name}: {fault}") from None
    sides = []
    for model in models:
        label = f"{model.name} at {model.base_url}" if model.base_url else model.name
        run = await execute(
            store,
            model,
            panel,
            kind=RunKind.PROBE,
            label=_LABEL,
            repeats=repeats,
            progress=progress_for(label),
        )
        if run.error:
            raise NerfError(f"{label}: {run.error}")
        sides.append(runs_side(store, label, label, [run]))
    return sides
