"""Ranks three sides or more. docs/comparing.md has the method."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from msgspec.structs import replace

from nerfconsole.comparison.comparison import compare, same_question
from nerfconsole.comparison.efforts import effort_finding
from nerfconsole.comparison.pairs import (
    Pairs,
    Values,
    accuracy_values,
    cost_values,
    drop_p,
    least_noise,
    log_values,
)
from nerfconsole.comparison.records import MAX_DROP, Figure, Ranking, Side, Standing
from nerfconsole.comparison.wording import MEASURES, ranking_sentence
from nerfconsole.stats.intervals import t_quantile, wilson
from nerfconsole.stats.observations import Floats
from nerfconsole.stats.paired import ALPHA, paired_estimate
from nerfconsole.text import counted

_LEAST_ITEMS = 5


def rank(
    sides: Sequence[Side],
    *,
    excluded_as_wrong: bool = False,
    unanswered: Sequence[str] = (),
    max_drop: float = MAX_DROP,
) -> Ranking:
    first, *others = sides
    terms: dict[str, Any] = {"excluded_as_wrong": excluded_as_wrong, "max_drop": max_drop}
    comparisons = [compare(first, side, rivals=len(others), **terms) for side in others]
    shared = _asked_of_all(sides)
    scored = [item for item in shared if not any(item in side.open_ended for side in sides)]
    if all(comparison.no_accuracy for comparison in comparisons):
        scored = []
    figures = {
        "accuracy": _accuracies(sides, scored, excluded_as_wrong),
        "output_tokens": _amounts(sides, shared, "output_tokens"),
        "cost_per_correct": _costs(sides, scored),
        "latency_ms": _amounts(sides, shared, "latency_ms") if _on_one_machine(sides) else {},
    }
    standings = [
        Standing(label=side.origin.label, **{name: figures[name].get(place) for name in MEASURES})
        for place, side in enumerate(sides)
    ]
    notices = (*unanswered, *_notices(sides, shared, standings))
    about_effort = list(_effort_findings(sides, shared))
    ordered = sorted(standings, key=lambda side: side.accuracy.rank if side.accuracy else math.inf)
    return Ranking(
        comparisons=[
            replace(
                comparison,
                a=replace(comparison.a, standing=standings[0]),
                b=replace(comparison.b, standing=standing),
                notices=(*comparison.notices, *about_effort, *notices),
            )
            for comparison, standing in zip(comparisons, standings[1:], strict=True)
        ],
        standings=ordered,
        sentence="\n".join([ranking_sentence(ordered), *about_effort]),
        notices=(*dict.fromkeys(n for side in sides for n in side.origin.notices), *notices),
        unanswered=tuple(unanswered),
    )


def _asked_of_all(sides: Sequence[Side]) -> list[str]:
    def is_one_question(item: str) -> bool:
        known = [side.questions[item] for side in sides if item in side.questions]
        return all(same_question(known[0], other) for other in known[1:])

    return sorted(filter(is_one_question, set.intersection(*(set(s.probes) for s in sides))))


def _on_common_items(values: Sequence[Values], size: int) -> dict[int, Values]:
    """By side. One that lacks half the items is left out, or it would take them from the rest."""
    has = [np.bincount(own.item, minlength=size) > 0 for own in values]
    kept = [place for place, items in enumerate(has) if 2 * items.sum() >= size]
    common = np.logical_and.reduce([has[place] for place in kept])
    enough = len(kept) > 1 and common.sum() >= _LEAST_ITEMS
    return {place: values[place].of(common) for place in kept} if enough else {}


def _accuracies(sides: Sequence[Side], items: list[str], as_wrong: bool) -> dict[int, Figure]:
    values = [accuracy_values(side, items, as_wrong) for side in sides]
    noise = least_noise(sides, "accuracy")
    return _figures("accuracy", _on_common_items(values, len(items)), len(items), noise)


def _amounts(sides: Sequence[Side], items: list[str], amount: str) -> dict[int, Figure]:
    values = [log_values(side, items, amount) for side in sides]
    noise = least_noise(sides, amount)
    return _figures(amount, _on_common_items(values, len(items)), len(items), noise)


def _costs(sides: Sequence[Side], items: list[str]) -> dict[int, Figure]:
    everything = np.ones(len(items), bool)
    priced = _on_common_items([cost_values(side, items, everything) for side in sides], len(items))
    values = {
        place: cost_values(sides[place], items, np.bincount(own.item, minlength=len(items)) > 0)
        for place, own in priced.items()
    }
    values = {place: own for place, own in values.items() if len(own.item)}
    if not any(own.value.any() for own in values.values()):  # all are free
        return {}
    if noise := least_noise(sides, "output_tokens"):  # a share of the cost
        noise *= float(np.median([own.value.mean() for own in values.values()]))
    return _figures("cost_per_correct", values, len(items), noise)


def _figures(
    measure: str, values: dict[int, Values], size: int, noise: float | None
) -> dict[int, Figure]:
    """Every pair is tested on both sides, and all the pairs share ALPHA (Bonferroni)."""
    sign = -1 if measure == "accuracy" else 1  # so that less is better
    beats = []
    for one, other in combinations(values, 2):
        pairs = Pairs(values[one], values[other], size, noise)
        estimate = pairs.estimate
        if measure == "accuracy":
            p = drop_p(pairs, 1 if estimate.mean < 0 else -1)
        else:
            p = estimate._replace(mean=-abs(estimate.mean)).p_below_zero()
        if 2 * p <= ALPHA / math.comb(len(values), 2):
            beats.append((one, other) if sign * estimate.mean > 0 else (other, one))
    ranges = {
        place: _range(measure, own.means(size), 1 - ALPHA / len(values))
        for place, own in values.items()
    }
    return {
        place: Figure(
            value=value,
            low=low,
            high=high,
            rank=1 + sum(sign * (value - other[0]) > 1e-12 for other in ranges.values()),
            best_rank=1 + sum(loser == place for _, loser in beats),
            worst_rank=len(values) - sum(winner == place for winner, _ in beats),
        )
        for place, (value, low, high) in ranges.items()
    }


def _range(measure: str, means: Floats, confidence: float) -> tuple[float, float, float]:
    means = means[~np.isnan(means)]
    estimate = paired_estimate(means)
    if measure == "accuracy":
        return wilson(estimate.mean, len(means), t_quantile(math.inf, confidence))
    value, (low, high) = estimate.mean, estimate.interval(confidence)
    if measure != "cost_per_correct":
        return math.exp(value), math.exp(low), math.exp(min(high, 50))
    reach = math.exp((high - value) / value) if value > 0 else 1  # a ratio errs by a factor
    return value, value / reach, value * reach


def _effort_findings(sides: Sequence[Side], shared: list[str]) -> Iterator[str]:
    for one, other in combinations(sides, 2):
        if finding := effort_finding(one, other, shared):
            yield f"{one.origin.label} and {other.origin.label}: {finding}"


def _on_one_machine(sides: Sequence[Side]) -> bool:
    return len({machine for side in sides for machine in side.machines}) < 2


def _notices(sides: Sequence[Side], shared: list[str], standings: list[Standing]) -> Iterator[str]:
    yield (
        f"The ranking rests on {counted(len(shared), 'item')} that every side was asked. Its 95%"
        f" intervals and ranks, and the tests against {sides[0].origin.label}, allow for"
        f" {len(sides)} sides. Items are paired, so ranks can part where intervals overlap."
    )
    if not _on_one_machine(sides):
        yield "Latency is not ranked: these sides are not known to have been timed on one machine."
    elif any(side.latency_ms for side in standings):
        yield "Latency is that of the moments at which each side was asked, from this network."
