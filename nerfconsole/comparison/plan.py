"""A comparison from first to last: which sides are stored, which must be asked, and the result."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from nerfconsole.comparison.comparison import compare, is_undecided
from nerfconsole.comparison.ranking import rank
from nerfconsole.comparison.records import MAX_DROP, Asking, Ranking, Side
from nerfconsole.comparison.sides import NotStoredError, resolve_side, without_shared_runs
from nerfconsole.config import Config
from nerfconsole.errors import CheckError, InputError, NerfError
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.providers.keys import NO_KEY, without_shared_key
from nerfconsole.records import Model, Progress, State
from nerfconsole.store.connection import Store
from nerfconsole.text import one_line
from nerfconsole.watch.models import OWN_SETTINGS, SPEC_SETTINGS, model_of

if TYPE_CHECKING:
    from nerfconsole.runner.budget import CostEstimate, ModelCost

MOST_REPEATS = 100
_MORE_ROUNDS = 3


class AskOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """For the sides that are asked now. A name that ends in _a or _b is for that side alone."""

    panel: str | None = None
    repeats: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] | None = None
    all_hosts: bool = False
    base_url: str | None = None
    base_url_a: str | None = None
    base_url_b: str | None = None
    key_env: str | None = None
    key_env_a: str | None = None
    key_env_b: str | None = None
    host_a: str | None = None
    host_b: str | None = None
    effort: str | None = None
    effort_a: str | None = None
    effort_b: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None


def _no_progress(_label: str) -> Progress:
    return lambda _done, _total, _text: None


class ComparisonPlan:
    """Making one reads files and the store, and at most lists hosts. `carry_out` alone spends."""

    def __init__(
        self,
        store: Store,
        specs: Sequence[str | Model],
        ask: AskOptions | None = None,
        read: ReadOptions | None = None,
        progress_for: Callable[[str], Progress] = _no_progress,
    ) -> None:
        self._ask, self._read = ask or AskOptions(), read or ReadOptions()
        if len(specs) < (1 if self._ask.all_hosts else 2):
            raise InputError("Give two sides or more, or one OpenRouter model with --all-hosts.")
        config, given = store.home.config(), msgspec.to_builtins(self._ask)
        sides = [
            Asking(spec)
            if isinstance(spec, Model)
            else _side(
                store, config, spec, _settings_at(place, given), self._read, progress_for(spec)
            )
            for place, spec in enumerate(specs)
        ]
        _refuse_unused(given, sides)
        self.ranks = len(sides) > 2 or self._ask.all_hosts
        self.costs: list[ModelCost] = []
        self.askings: dict[int, Asking] = {}
        self.sides: list[Side] = []  # once it is carried out
        self.questions: dict[str, str] = {}  # by item, once it is carried out
        if any(isinstance(side, Asking) for side in sides):
            sides = self._plan_asking(store, sides)
        self._stored = {place: side for place, side in enumerate(sides) if isinstance(side, Side)}

    def _plan_asking(self, store: Store, sides: list[Side | Asking]) -> list[Side | Asking]:
        # Imported here because comparing files needs no HTTP client and no price table.
        from nerfconsole.comparison import asked_sides

        if self._ask.all_hosts:
            sides = asyncio.run(asked_sides.with_every_host(store, sides))
        askings = {place: side for place, side in enumerate(sides) if isinstance(side, Asking)}
        models = [asking.model for asking in askings.values()]
        for place, asking in askings.items():
            self.askings[place] = asking._replace(
                model=without_shared_key(asking.model, models),
                label=_label(asking.model, models),
                optional=asking.optional or (self.ranks and place > 0),
            )
        stored = next((side for side in sides if isinstance(side, Side)), None)
        self.panel = asked_sides.panel_to_ask(store, self._ask.panel, stored)
        self.costs = [
            asked_sides.cost_of(store, asking, self.panel, self._ask.repeats or 1)
            for asking in self.askings.values()
        ]
        return sides

    def cost_lines(self) -> list[str]:
        if not self.costs:
            return ["Every side is stored, so nothing is asked."]
        lines = [f"{cost.model}, on the {self.panel.name} panel: {cost}." for cost in self.costs]
        total: CostEstimate = reduce(add, self.costs)
        lines += [f"In all: {total}."] if len(lines) > 1 else []
        more = f"An undecided drop takes up to {2**_MORE_ROUNDS} times that, within the caps."
        return [*lines, more]

    async def carry_out(
        self,
        store: Store,
        *,
        excluded_as_wrong: bool = False,
        max_drop: float = MAX_DROP,
        progress_for: Callable[[str], Progress] = _no_progress,
    ) -> Ranking:
        def judged(asked: dict[int, Side], unanswered: Sequence[str]) -> Ranking:
            if len(found := self._stored | asked) < 2:
                raise NerfError(f"Fewer than two sides answered.\n{unanswered[0]}")
            config = store.home.config()
            self.sides = without_shared_runs(
                store, config, [found[p] for p in sorted(found)], self._read
            )
            self.questions = {i: text for side in self.sides for i, text in side.questions.items()}
            terms: dict[str, Any] = {"excluded_as_wrong": excluded_as_wrong, "max_drop": max_drop}
            if self.ranks:
                return rank(self.sides, unanswered=unanswered, **terms)
            return Ranking(comparisons=[compare(*self.sides, **terms)])

        if not self.askings:
            return judged({}, ())
        from nerfconsole.comparison.asked_sides import AskedSides

        asked = AskedSides(store, self.askings, self.panel, progress_for)
        repeats = self._ask.repeats or 1
        await asked.ask(repeats)
        result = judged(asked.sides, asked.unanswered)
        for again in range(_MORE_ROUNDS):  # each doubles the samples
            first, *others = sorted(self._stored | asked.sides)
            pairs = zip(others, result.comparisons, strict=True)
            if not (open_places := [place for place, pair in pairs if is_undecided(pair)]):
                break
            in_full = await asked.ask_again([first, *open_places], repeats * 2**again)
            result = judged(asked.sides, asked.unanswered)
            if not in_full:
                break
        return result


def failed_comparison(result: Ranking) -> NerfError | None:
    """What `--check` ends in."""

    def found(*states: State) -> list[str]:
        chosen = (pair for pair in result.comparisons if pair.verdict in states)
        return [f"{pair.b.origin.label} is {pair.verdict}. {pair.sentence}" for pair in chosen]

    if alarms := found(State.DEGRADED, State.CHANGED):
        return CheckError("\n".join(alarms))
    doubts = [*found(State.UNRELIABLE, State.WATCH), *result.unanswered]
    return NerfError("\n".join(doubts)) if doubts else None


def _settings_at(place: int, given: dict[str, Any]) -> dict[str, Any]:
    letter = "ab"[place : place + 1]
    chosen = {name: given.get(f"{name}_{letter}", given.get(name)) for name in SPEC_SETTINGS}
    return {name: value for name, value in chosen.items() if value is not None}


def _side(
    store: Store,
    config: Config,
    spec: str,
    settings: dict[str, Any],
    read: ReadOptions,
    progress: Progress,
) -> Side | Asking:
    parts = OWN_SETTINGS.fullmatch(spec)
    if not (parts and parts[1] in config.models and spec not in config.models):
        with suppress(NotStoredError):
            return resolve_side(store, config, spec, read, progress)
    return Asking(model_of(config, spec, **settings))


def side_spec(model: Model) -> str:
    """How a model that is not watched is written as a side."""
    settings = ((name, getattr(model, name)) for name in SPEC_SETTINGS)
    own = (f",{name.replace('_', '-')}={value}" for name, value in settings if value is not None)
    return f"{model.provider}/{model.model_id}{''.join(own)}"


def _refuse_unused(given: dict[str, Any], sides: list[Side | Asking]) -> None:
    for name in given:
        takers = {"_a": sides[:1], "_b": sides[1:2]}.get(name[-2:], sides)
        if not any(isinstance(side, Asking) for side in takers):
            raise InputError(
                f"--{name.replace('_', '-')} is for a side that is asked now, as"
                " PROVIDER/MODEL_ID.\nLeave it out to compare stored samples."
            )


def _label(model: Model, asked: list[Model]) -> str:
    """Its name, and the settings that tell it from the other sides."""
    words = [
        form.format(one_line(str(value), 80))
        for name, form in SPEC_SETTINGS.items()
        if (value := getattr(model, name)) not in (None, NO_KEY)
        if len(asked) == 1 or any(getattr(other, name) != value for other in asked)
    ]
    return " ".join([model.name, *words])
