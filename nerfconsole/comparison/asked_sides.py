"""Sides that are asked now. Their runs are stored as probes, outside every watched history."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import aclosing
from urllib.parse import quote

from msgspec.structs import replace

from nerfconsole.comparison.comparison import same_question
from nerfconsole.comparison.records import Asking, Side
from nerfconsole.comparison.sides import runs_side
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.library import known_panel, load_panel
from nerfconsole.providers.base import Fault, NoListError
from nerfconsole.providers.dialects.vendors import OpenRouter
from nerfconsole.providers.registry import open_provider
from nerfconsole.providers.wire import Json, string, table, tables
from nerfconsole.records import Model, Panel, Progress, Run, RunKind, Stop
from nerfconsole.runner.budget import ModelCost, estimate
from nerfconsole.runner.execute import execute
from nerfconsole.store.connection import Store
from nerfconsole.store.usage import run_usage

_LABEL = "compare"
_KEYLESS_REPLIES = 3
_DEFAULT_PANEL = "standard"


def panel_to_ask(store: Store, name: str | None, other: Side | None) -> Panel:
    """The named panel, else the other side's. Refuses one that could not be paired with it."""
    theirs = known_panel(store, other.origin.panel) if other and not name else None
    # A panel gathered from a file's rows is not what was sent, and has no graders of its own.
    askable = theirs and theirs.name != "imported" and all(item.messages for item in theirs.items)
    panel = theirs if theirs and askable else load_panel(store, name or _DEFAULT_PANEL)
    if other and panel is theirs:  # a panel that has grown holds items that this side never saw
        panel = replace(panel, items=tuple(item for item in panel.items if item.id in other.probes))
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
    model = replace(asking.model, **asking.prices)
    cost = estimate(store, model, panel, repeats)
    if more := keyless_round(panel, repeats):
        cost += estimate(store, model, *more)
    return cost.of(asking.label)


def keyless_round(panel: Panel, repeats: int) -> tuple[Panel, int] | None:
    """A prompt with no key is asked several times, to show each side's own variation."""
    items = tuple(item for item in panel.items if item.grader == "open")
    more = _KEYLESS_REPLIES - repeats
    return (replace(panel, items=items), more) if items and more > 0 else None


class AskedSides:
    """Asks in rounds, and the sides in turn, so that none is timed under another's load."""

    def __init__(
        self,
        store: Store,
        askings: dict[int, Asking],
        panel: Panel,
        progress_for: Callable[[str], Progress],
    ) -> None:
        self._store, self._panel, self._progress_for = store, panel, progress_for
        self._askings = dict(askings)
        self._runs: dict[int, list[Run]] = defaultdict(list)
        self.sides: dict[int, Side] = {}
        self.unanswered: list[str] = []  # why each missing side was left out

    async def ask(self, repeats: int) -> None:
        for asking in self._askings.values():  # a missing key shows before another is paid for
            try:
                await open_provider(asking.model, self._store.home).aclose()
            except Fault as fault:
                raise NerfError(f"{asking.model.name}: {fault}") from None
        for place, (_, label, _, optional) in self._askings.items():
            run = await self._round(place, repeats)
            if run.error and not optional:
                raise NerfError(f"{label}: {run.error}")
            if run.error or (optional and not run.summary.graded):
                cause = (run.error or "None of its replies could be graded.").splitlines()[0]
                self.unanswered.append(f"Left out, {label}: {cause}")
                self.sides.pop(place, None)
            elif more := keyless_round(self._panel, repeats):
                await self._round(place, more[1], more[0])

    async def ask_again(self, places: Collection[int], repeats: int) -> bool:
        """All of a side's rounds share one run's caps. Returns whether each was asked in full."""
        for place in (wanted := sorted(self.sides.keys() & set(places))):
            if (await self._round(place, repeats)).error:
                return False
        return bool(wanted)

    async def _round(self, place: int, repeats: int, part: Panel | None = None) -> Run:
        store, (model, label, _, _) = self._store, self._askings[place]
        if model.provider == "openrouter" and not model.host:  # two efforts must meet one host
            twins = (
                side.host
                for other, side in self.sides.items()
                if replace(self._askings[other].model, effort=model.effort) == model
            )
            model = replace(model, host=None if self._runs[place] else next(twins, None))
            self._askings[place] = self._askings[place]._replace(model=model)
        caps = store.home.config().caps
        for used in (run_usage(store, run.id) for run in self._runs[place]):
            caps = caps.less(used.cost_usd, used.tokens)
        run = await execute(
            store,
            model,
            part or self._panel,
            kind=RunKind.PROBE,
            label=_LABEL,
            repeats=repeats,
            progress=self._progress_for(label),
            caps=caps,
        )
        if run.stopped_by is Stop.CANCEL:
            raise NerfError(f"{label}: {run.error}")
        if run.summary.samples:
            self._runs[place].append(run)
            self.sides[place] = runs_side(store, label, label, self._runs[place])
        return run
