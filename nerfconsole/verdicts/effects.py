"""The figures in a verdict: effects with their intervals, and the baseline's bands."""

from collections.abc import Sequence
from math import exp, expm1, log, sqrt
from statistics import fmean, median
from typing import Any

import numpy as np

from nerfconsole.records import Band, Change, Effect, Run
from nerfconsole.stats.observations import paired_shift, run_levels
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS, SIGNALS

_BAND = 2.0  # SDs
_BAND_RUNS = 60  # the latest of the baseline
_FIRST_TOKEN_SD = 0.08  # of log median tokens, until the runs show their own
_MOST_ITEMS = 200
_DIGITS = 6  # so that a verdict does not depend on the order in which sums were taken


def confirmed_effect(scan: Scan, track: int, baseline: int, alarm: int, at: int) -> Change | None:
    """From the runs after the alarm alone. They had no part in raising it, but the baseline had."""
    if alarm >= at:
        return None
    return effect(scan, track, baseline, alarm + 1, at, widen=scan.rule.confirmed_width)


def effect(
    scan: Scan,
    track: int,
    baseline: int,
    start: int,
    at: int,
    *,
    alarmed: bool = False,
    widen: float = 1.0,
) -> Change | None:
    """Runs `start` to `at` against the first `baseline` runs. None if no item is in both."""
    shares = scan.day_shares(0, baseline) + scan.day_shares(start, at + 1)
    shift = paired_shift(
        scan.observations[track],
        baseline,
        start,
        at + 1,
        day_variance=float(scan.detection.day_variance[start, track]) * shares,
        floor=scan.limits[track].floor ** 2,
    )
    if shift is None:
        return None
    signal, probe = scan.tracks[track].signal, scan.tracks[track].probe
    level = exp if signal.unit == "ratio" else float
    return Change(
        **stretch(scan, start, at),
        before=round(level(shift.before), _DIGITS),
        after=round(level(shift.before + shift.change), _DIGITS),
        signal=signal.name if probe is None else "accuracy",
        probe=probe,
        unit=signal.unit,
        change=_reported(signal.unit, shift.change),
        low=_reported(signal.unit, shift.change - widen * shift.margin),
        high=_reported(signal.unit, shift.change + widen * shift.margin),
        alarmed=alarmed,
    )


def normal_effect(signal: str, change: float, se: float) -> Effect:
    """From an estimate in the signal's own scale, with Wald's 95% interval."""
    unit = SIGNALS[signal].unit
    change, low, high = (_reported(unit, change + side * 1.96 * se) for side in (0, -1, 1))
    return Effect(signal=signal, unit=unit, change=change, low=low, high=high)


def stretch(scan: Scan, first: int, last: int) -> dict[str, Any]:
    """The fields of a Change that say which runs it covers."""
    return {
        "since": scan.time(first),
        "runs": (scan.numbers[first], scan.numbers[last]),
        "run_count": last + 1 - first,
    }


def item_moves(scan: Scan, track: int, baseline: int, start: int, at: int) -> dict[int, float]:
    """How far each item's mean has moved, by its number. The furthest comes first."""
    observed = scan.observations[track]
    counts, means, _ = observed.totals(0, baseline, start, at + 1)
    moves = (means[2] - means[0]).round(_DIGITS) * (counts[0] * counts[2] > 0)
    order = np.argsort(-np.abs(moves), kind="stable")[: min(np.count_nonzero(moves), _MOST_ITEMS)]
    return dict(
        zip(observed.unit[observed.firsts[order]].tolist(), moves[order].tolist(), strict=True)
    )


RunLevels = tuple[float | None, float | None]  # accuracy, and median output tokens


def own_levels(run: Run) -> RunLevels:
    return run.summary.accuracy, run.summary.output_tokens


def steady_levels(history: History, runs: Sequence[Run]) -> list[RunLevels]:
    """Each run's figures, on the footing of the first run's items.

    Once other items are asked, a run's figure is the mean of the earlier ones plus how far its
    items lie from their own past.
    """
    levels = [own_levels(run) for run in runs]
    # An item's first sample, or another size of run, shows that the items are no longer the same.
    newcomers = np.full(len(history.items), len(runs))
    np.minimum.at(newcomers, history.item, history.run)
    resized = (n for n, run in enumerate(runs) if run.planned != runs[0].planned)
    first = min(next(resized, len(runs)), int(newcomers[newcomers > 1].min(initial=len(runs))))
    if first == len(runs):
        return levels
    right, length = (
        run_levels(observed, len(runs), 0)
        for observed in (history.accuracy(), history.logs("output_tokens"))
    )
    shares = [share for share, _ in levels[:first] if share is not None]
    logs = [log(count) for _, count in levels[:first] if count]
    for n in range(first, len(runs)):
        accuracy, tokens = levels[n]
        if shares and right.known[n]:
            accuracy = min(max(fmean(shares) + right.level[n] - right.level[:first].mean(), 0), 1)
        if logs and length.known[n]:
            tokens = exp(fmean(logs) + length.level[n] - length.level[:first].mean())
        levels[n] = (
            None if accuracy is None else round(float(accuracy), _DIGITS),
            tokens and round(tokens, 1),
        )
    return levels


def accuracy_band(
    scan: Scan, runs: Sequence[Run], accuracies: Sequence[float | None], baseline: int
) -> Band | None:
    known = [
        (place, accuracy)
        for place in range(max(baseline - _BAND_RUNS, 0), baseline)
        if (accuracy := accuracies[place]) is not None
    ]
    if not known:
        return None
    place, accuracy = known[-1]
    variance = _run_variance(scan, ACCURACY, place)
    if len(known) == 1:
        variance = max(variance, accuracy * (1 - accuracy) / runs[place].summary.samples)
    centre, margin = _usual([accuracy for _, accuracy in known], variance)
    return _band(centre, max(centre - margin, 0.0), min(centre + margin, 1.0))


def tokens_band(scan: Scan, tokens: Sequence[float | None], baseline: int) -> Band | None:
    medians = tokens[max(baseline - _BAND_RUNS, 0) : baseline]
    if not (logs := [log(count) for count in medians if count and count > 0]):
        return None
    variance = _run_variance(scan, OUTPUT_TOKENS, baseline - 1) + _FIRST_TOKEN_SD**2 / len(logs)
    centre, margin = _usual(logs, variance)
    return _band(exp(centre), exp(centre - margin), exp(centre + margin))


def _usual(values: list[float], variance: float) -> tuple[float, float]:
    """The centre and half-width of the values, with off days left out."""
    middle = median(values)
    spread = max(sqrt(variance), 1.4826 * median([abs(value - middle) for value in values]))
    kept = [value for value in values if abs(value - middle) <= 3.5 * spread]
    return sum(kept) / len(kept), _BAND * spread


def _run_variance(scan: Scan, track: int, place: int) -> float:
    return float(scan.levels.variance[place, track] + scan.detection.day_variance[place, track])


def _band(*values: float) -> Band:
    return Band(*(round(value, _DIGITS) for value in values))


def _reported(unit: str, change: float) -> float:
    if unit == "points":
        change = min(max(change, -1.0), 1.0)
    elif unit == "ratio":
        change = expm1(min(change, 50.0))
    return round(change, _DIGITS) + 0.0
