"""A model's stored replies to the identity items: the reference that `same_model` needs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from nerfconsole.exchange.date_ranges import DateRange
from nerfconsole.graders.grading import grade
from nerfconsole.panels.freeze import content_hash
from nerfconsole.probes.identity import COUNTED_ITEMS, IDENTITY_ITEMS, SAME_MODEL
from nerfconsole.records import PULSE, RESERVE, Ending, Item, Outcome, Reply, Run, RunKind, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import accepted_run, model_runs
from nerfconsole.store.samples import item_samples
from nerfconsole.store.series import get_series, model_series, watched_series

PICKS_FILE = "picks.json"
MOST_DRAWS = 40  # of one item

_ENOUGH, _ENOUGH_IN_ALL = 10, 24  # replies; the model may have changed by the later ones
_PICK_WORDS = 8
_Text = Annotated[str, Meta(max_length=2000)]


class Draw(Struct, frozen=True, omit_defaults=True):
    """One reply, reduced to what tells models apart."""

    pick: _Text | None  # None for a refusal, or a reply with no words
    input_tokens: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    logprobs: Annotated[dict[_Text, float], Meta(max_length=20)] | None = None


class Picks(Struct, frozen=True):
    """Replies that were all asked for with the same settings."""

    settings: dict[str, Any]  # as a series records them
    draws: dict[str, Annotated[list[Draw], Meta(max_length=MOST_DRAWS)]]  # by item


def picks_of(store: Store, runs: Sequence[Run]) -> Picks:
    """The earliest replies in these runs, which share their settings."""
    draws = defaultdict[str, list[Draw]](list)
    for run in runs:
        # A later check is left out, since it was made in doubt of the model.
        if run.label == SAME_MODEL and sum(map(len, draws.values())) >= _ENOUGH_IN_ALL:
            continue
        for item in (*IDENTITY_ITEMS, *COUNTED_ITEMS):
            if len(draws[item.id]) < _ENOUGH:
                samples = item_samples(store, run.id, item.id)
                draws[item.id] += [_draw(item, s.reply) for s in samples if s.outcome != "error"]
    kept = {item: own[:MOST_DRAWS] for item, own in draws.items() if own}
    return Picks(_settings(get_series(store, runs[0].series)), kept)


def stored_picks(
    store: Store, model: str, period: DateRange | None = None, at: str | None = None
) -> Picks | None:
    """From pulses and earlier checks, in the period or else since the last `accept`.

    Where settings differ, those made `at` that address come first, and then the best sampled.
    """
    if period is None and (watched := watched_series(store, model)):
        accepted = accepted_run(store, watched[0].id)
        period = DateRange(accepted.started_at, None) if accepted else None
    settings = {s.id: content_hash(_settings(s)) for s in model_series(store, model)}
    alike = defaultdict[str, list[Run]](list)
    runs = model_runs(store, model) + model_runs(store, model, RunKind.PROBE)
    for run in sorted(runs, key=lambda run: run.started_at):
        if run.label in (PULSE, RESERVE, SAME_MODEL) and (
            not period or period.holds(run.started_at)
        ):
            alike[settings[run.series]].append(run)

    def worth(picks: Picks) -> tuple[bool, int]:
        drawn = sum(len(picks.draws.get(item.id, ())) for item in IDENTITY_ITEMS)
        return picks.settings.get("endpoint") == at, min(drawn, MOST_DRAWS)

    found = (picks_of(store, own) for own in alike.values())
    return max((picks for picks in found if worth(picks)[1]), key=worth, default=None)


def _settings(series: Series) -> dict[str, Any]:
    return {name: value for name, value in series.settings.items() if name != "panel"}


def _draw(item: Item, reply: Reply) -> Draw:
    # The first words alone, so that a reply that was cut short counts as its whole would.
    words = re.findall(r"[^\W_]{1,40}", reply.text[:400].casefold())[:_PICK_WORDS]
    refused = grade(item, replace(reply, ending=Ending.ANSWER)).outcome is Outcome.REFUSED
    is_pick = words and not refused and reply.ending is not Ending.REFUSED
    return Draw(" ".join(words) if is_pick else None, reply.input_tokens, reply.logprobs)
