"""How alike two calls of a probe with no right answer are, from 0 to 1, on the items they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from nerfconsole.diagnosis.measurements import Asked, by_question, family, timings
from nerfconsole.graders.habits import LIKELIEST
from nerfconsole.records import Sample
from nerfconsole.stats.intervals import Range, wilson
from nerfconsole.stats.paired import mean_range

_LOGPROB_NOISE = 0.15  # nats; a restart of one server moves logprobs by less


class Likeness(NamedTuple):
    score: Range
    differs: str | None = None  # in what, when that is clear of the noise


def _pairs(baseline: Asked, now: Asked) -> list[tuple[Sample, Sample]]:
    earlier = {item.id: sample for item, sample in baseline}
    return [(earlier[item.id], sample) for item, sample in now if item.id in earlier]


def _least_alike(
    baseline: Asked, now: Asked, logs: Callable[[Sample], dict[str, float]]
) -> Likeness | None:
    """The smaller of a measure over the larger, for the measure that has moved most."""
    shifts = defaultdict(list)
    for before, after in _pairs(baseline, now):
        old, new = logs(before), logs(after)
        for name in filter(new.__contains__, old):
            shifts[name].append(new[name] - old[name])
    ratios = {name: _ratio(mean_range(moves)) for name, moves in shifts.items() if len(moves) > 1}
    if not ratios:
        return None
    name = min(ratios, key=ratios.__getitem__)
    return Likeness(ratios[name], name.replace("_", " ") if ratios[name].high < 1 else None)


def _ratio(shift: Range) -> Range:
    size, noise = abs(shift.centre), shift.high - shift.centre
    # Noise alone gives every shift some size. Taking it out leaves an unchanged model near 1.
    beyond_noise = math.sqrt(max(0.0, size * size - noise * noise))
    return Range(math.exp(-beyond_noise), math.exp(-size - noise), math.exp(min(0, noise - size)))


def _style(baseline: Asked, now: Asked) -> Likeness | None:
    return _least_alike(baseline, now, lambda sample: family(sample, "style"))


def _timing(baseline: Asked, now: Asked) -> Likeness | None:
    return _least_alike(
        baseline,
        now,
        lambda sample: {name: math.log(v) for name, v in timings(sample.reply).items()},
    )


def _fingerprint(baseline: Asked, now: Asked) -> Likeness | None:
    """The share of strings on which nothing differs."""
    checks = [check for pair in _pairs(baseline, now) if (check := _matches(*pair))]
    if not checks:
        return None
    failed = dict.fromkeys(name for check in checks for name, same in check.items() if not same)
    share = fmean(all(check.values()) for check in checks)
    return Likeness(wilson(share, len(checks)), " and ".join(failed) or None)


def _matches(before: Sample, after: Sample) -> dict[str, bool]:
    """Only what both replies report is compared."""
    old, new = before.reply, after.reply
    checks = {}
    if old.served_model and new.served_model:
        checks["served id"] = old.served_model == new.served_model
    if old.input_tokens and new.input_tokens:
        checks["input tokens"] = old.input_tokens == new.input_tokens
    likeliest = family(before, "logprob")
    likeliest.pop(LIKELIEST, None)
    if likeliest and new.logprobs:
        rarest = min(new.logprobs.values())  # a token that has left the list is below this
        moves = (abs(new.logprobs.get(t, min(rarest, v)) - v) for t, v in likeliest.items())
        shared = likeliest.keys() & new.logprobs.keys()
        checks["logprobs"] = bool(shared) and fmean(moves) <= _LOGPROB_NOISE
    return checks


def _zeroprint(baseline: Asked, now: Asked) -> Likeness | None:
    """How often a new pick matches an old one, over how often two picks of one call match."""
    earlier, within, across, count = by_question(baseline), [], [], 0
    for name, samples in by_question(now).items():
        old, new = (Counter(s.answer for s in side) for side in (earlier.get(name, []), samples))
        if old.total() > 1 and new.total() > 1 and (old.keys() | new.keys()) != {None}:
            within.append((_self_match(old) + _self_match(new)) / 2)
            across.append(sum(old[pick] * new[pick] for pick in old) / old.total() / new.total())
            count += new.total()
    if not any(within):
        return None
    ratio = mean_range([1 - (w - a) / fmean(within) for w, a in zip(within, across, strict=True)])
    least = wilson(min(1.0, max(0.0, ratio.centre)), count)
    low, high = max(0.0, min(ratio.low, least.low)), min(1.0, max(ratio.high, least.high))
    return Likeness(Range(least.centre, low, high), "picks" if high < 1 else None)


def _self_match(picks: Counter[str | None]) -> float:
    return sum(n * (n - 1) for n in picks.values()) / (picks.total() * (picks.total() - 1))


LIKENESS: dict[str, Callable[[Asked, Asked], Likeness | None]] = {
    "style": _style,
    "timing": _timing,
    "fingerprint": _fingerprint,
    "zeroprint": _zeroprint,
}
