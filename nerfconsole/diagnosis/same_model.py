"""The check `same_model`: asks an endpoint and its reference for free picks, and compares them."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from math import exp
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from nerfconsole.config import checked_model
from nerfconsole.diagnosis.checks.check import CheckState, Judgement
from nerfconsole.diagnosis.checkup import CheckResult, Checkup, Exhibit, account
from nerfconsole.diagnosis.resemblance import resemblance
from nerfconsole.errors import InputError, NerfError
from nerfconsole.exchange.bundle_import import read_picks
from nerfconsole.exchange.date_ranges import parse_date_range
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.exchange.picks import Draw, Picks, picks_of, stored_picks
from nerfconsole.panels.freeze import freeze
from nerfconsole.probes.identity import COUNTED_ITEMS, IDENTITY_ITEMS, SAME_MODEL
from nerfconsole.providers.keys import without_shared_key
from nerfconsole.providers.presets import endpoint, preset_of
from nerfconsole.records import Item, Model, Panel, Progress, Run, RunKind, RunStatus
from nerfconsole.runner.budget import CostEstimate, estimate
from nerfconsole.runner.execute import close_run, execute
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.requests import builder_for
from nerfconsole.store.connection import Store
from nerfconsole.store.series import model_names, model_series, watched_series
from nerfconsole.text import one_line
from nerfconsole.watch.models import model_of

_PICKS = 76  # of 80 requests a side; the rest count tokens, and one may be turned down
# Few items asked often tell more than many asked seldom.
_ITEMS = [item for item in IDENTITY_ITEMS if item.id.endswith(("number", "colour", "city", "name"))]
# Asked twice at temperature 0, where top-k and the like no longer matter.
_GREEDY_ITEMS, _GREEDY_REPEATS = IDENTITY_ITEMS[:6], 2
_CUT = 16  # tokens
_REASONING_TOKENS = 300  # assumed for a pick, in the estimate
_SYSTEM = "You are a helpful assistant."  # takes the place of a host's default
_SAMPLING = {"temperature": 1.0, "top_p": 1.0}
_REMEDY = (
    "Send the report from --export to whoever serves it, and ask which model and weights they use."
)


class SameModelPlan:
    """Making one reads the reference and spends nothing. `cost` covers both sides."""

    def __init__(self, store: Store, model: Model, against: str) -> None:
        self.model = model
        self.reference, found = _reference(store, model, against)
        self._stored = found if isinstance(found, Picks) else None
        self._items = _ITEMS
        self._sampling: dict[str, Any] = _SAMPLING
        sides = [model, found] if isinstance(found, Model) else [model]
        watched = store.home.config().models.values()
        sides = [side if side in watched else without_shared_key(side, sides) for side in sides]
        if self._stored:
            self._items = [i for i in IDENTITY_ITEMS if i.id in self._stored.draws] or _ITEMS
            self._sampling = {name: self._stored.settings.get(name) for name in _SAMPLING}
        self._sides = [self._as_asked(side) for side in sides]
        self._greedy = not self._stored and [side.temperature for side in self._sides] == [1, 1]
        picks = _PICKS - self._greedy * len(_GREEDY_ITEMS) * _GREEDY_REPEATS
        self._repeats = picks // len(self._items)
        self.cost = sum((self._estimate(store, side) for side in self._sides), CostEstimate())

    async def check(self, store: Store, progress: Progress | None = None) -> Checkup:
        """Under one run's caps. Raises NerfError if a side cannot be asked at all."""
        checkup = Checkup(
            model=self.model.name, time=datetime.now(UTC), conclusion="", next_step="", checks=[]
        )

        async def ask(side: Model, items: Sequence[Item], repeats: int = 1) -> Run:
            def overall(done: int, _planned: int | None, _cost: str) -> None:
                if progress:
                    progress(checkup.requests + done, self.cost.requests, side.name)

            run = await execute(
                store,
                side,
                _panel(items, _CUT),
                kind=RunKind.PROBE,
                label=SAME_MODEL,
                repeats=repeats,
                progress=overall,
                caps=store.home.config().caps.less(checkup.cost_usd, checkup.tokens),
            )
            account(store, checkup, run)
            if checkup.error:
                raise NerfError(checkup.error)
            return run

        # One request to each side first: a side that fails costs the other nothing more.
        sides, runs = [], []
        for side in self._sides:
            run = await ask(side, COUNTED_ITEMS[:1])
            if run.error and re.search("temperature|top.?p", run.error, re.IGNORECASE):
                side = replace(side, temperature=None, top_p=None)
                run = await ask(side, COUNTED_ITEMS[:1])
            if run.error:
                raise NerfError(f"{side.name}: {run.error}")
            # Every request must meet the same host.
            host = side.host or (run.summary.host if side.provider == "openrouter" else None)
            sides.append(replace(side, host=host))
            runs.append([run])
        for side, own in zip(sides, runs, strict=True):
            own.append(await ask(side, COUNTED_ITEMS[1:]))
            own.append(run := await ask(side, self._items, self._repeats))
            if run.status is not RunStatus.COMPLETE:
                close_run(store, run, RunStatus.PARTIAL, datetime.now(UTC))
                raise NerfError(f"{side.name}: {run.error}")
        greedy = []
        for side in sides if self._greedy and all(side.temperature for side in sides) else ():
            run = await ask(replace(side, temperature=0.0), _GREEDY_ITEMS, _GREEDY_REPEATS)
            if run.status is not RunStatus.COMPLETE:  # some hosts turn that temperature down
                close_run(store, run, RunStatus.PARTIAL, datetime.now(UTC))
            greedy.append(picks_of(store, [run]))
        ours, *asked = (picks_of(store, own) for own in runs)
        theirs = next(iter(asked), self._stored)
        return self._concluded(store, checkup, sides[0], ours, theirs, greedy)

    def _as_asked(self, side: Model) -> Model:
        """In the way of the reference, though never with a system prompt that is another's own."""
        takes = preset_of(side.provider).settings
        sampling = {name: value for name, value in self._sampling.items() if name in takes}
        # A seed would make every pick the same one.
        body = {name: value for name, value in (side.extra_body or {}).items() if name != "seed"}
        system = self._stored.settings.get("system") if self._stored else _SYSTEM
        fields = to_builtins(side) | sampling | {"extra_body": body or None}
        return checked_model(fields | ({"system": system} if system in (None, _SYSTEM) else {}))

    def _estimate(self, store: Store, side: Model) -> CostEstimate:
        learnt = (series.adaptations for series in model_series(store, side.name))
        reasons = any(form and form.reasons for form in learnt) or side.effort not in (None, "none")
        length = _REASONING_TOKENS if reasons else _CUT
        steps = [(self._items, self._repeats), (COUNTED_ITEMS, 1)]
        steps += [(_GREEDY_ITEMS, _GREEDY_REPEATS)] * self._greedy
        costs = (estimate(store, side, _panel(items, length), times) for items, times in steps)
        return sum(costs, CostEstimate())

    def _concluded(
        self,
        store: Store,
        checkup: Checkup,
        asked: Model,
        ours: Picks,
        theirs: Picks | None,
        greedy: Sequence[Picks],
    ) -> Checkup:
        name, quoted = self.model.name, shlex.quote(self.model.name)
        if theirs is None:
            text = "These picks are stored, and are its reference from now on."
            judgement = Judgement(CheckState.UNSURE, text)
        else:
            judgement = resemblance(ours, theirs, self.reference, greedy)
        result = CheckResult(check=SAME_MODEL, result=judgement.state, text=judgement.text)
        if theirs and judgement.state is CheckState.FAIL:
            result = replace(result, remedy=_REMEDY, evidence=_evidence(store, asked, ours, theirs))
        checkup.checks = [result]
        checkup.conclusion, checkup.next_step = {
            CheckState.FAIL: (f"{name} does not answer as {self.reference} does.", _REMEDY),
            CheckState.PASS: (
                f"{name} could not be told apart from {self.reference}.",
                f"Check its effort and context with `nerfconsole diagnose --model {quoted}`.",
            ),
            CheckState.UNSURE: (
                f"Whether {name} is the same model as {self.reference} could not be told."
                if theirs
                else f"{name} has no past to be compared with yet.",
                "Set the two against each other on a panel, with `nerfconsole compare`."
                if theirs
                else "Check again later, or share its picks with `nerfconsole export FILE.zip`.",
            ),
        }[judgement.state]
        return checkup


def _panel(items: Sequence[Item], cut: int) -> Panel:
    return freeze(f"check: {SAME_MODEL}", (replace(item, max_tokens=cut) for item in items))


def _reference(store: Store, model: Model, against: str) -> tuple[str, Model | Picks | None]:
    """Its name for people, and the model to ask or its stored picks. None: a past with no picks."""
    config = store.home.config()
    known = {model.name, *config.models, *model_names(store)}
    name, _, dates = against.rpartition("@")
    if against == model.name:
        return "its own past", stored_picks(store, against, at=endpoint(model))
    if against not in known and name in known:
        period = parse_date_range(dates, ReadOptions())
        label, picks = against, stored_picks(store, name, period, at=endpoint(model))
    elif against not in known and against.lower().endswith(".zip"):
        path = Path(against).expanduser()
        label, picks = path.name, read_picks(path)
    elif against in known and against not in config.models and watched_series(store, against):
        label, picks = against, stored_picks(store, against)
    else:
        other = model_of(config, against)
        return "the reference" if other.name == model.name else other.name, other
    if picks is None:
        raise InputError(
            f"{label} holds no picks to compare with, so nothing was asked.\nA model gains them"
            " from its daily pulse, or from `diagnose --model N --against N`."
        )
    return label, picks


def _evidence(store: Store, model: Model, ours: Picks, theirs: Picks) -> list[Exhibit]:
    def tally(draws: Sequence[Draw]) -> str:
        counts = Counter(draw.pick or "(no pick)" for draw in draws).most_common(4)
        text = ", ".join(f"{one_line(pick, 40)} ×{count}" for pick, count in counts)
        first = sorted((draws[-1].logprobs or {}).items(), key=lambda pair: -pair[1])[:3]
        likely = ", ".join(f"{token!r} {exp(min(value, 0)):.0%}" for token, value in first)
        return f"{text} (of {len(draws)})" + (f"; likeliest first tokens {likely}" if first else "")

    learnt = builder_for(store, model, None, watched=False).adaptations
    return [
        Exhibit(
            summary=item.id.removeprefix("identity-"),
            prompt=item.question,
            reply=f"This endpoint: {tally(own)}\nThe reference: {tally(other)}",
            command=reproduce(model, replace(item, max_tokens=_CUT), learnt),
        )
        for item in IDENTITY_ITEMS
        if (own := ours.draws.get(item.id)) and (other := theirs.draws.get(item.id))
    ]
