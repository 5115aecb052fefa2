"""The figures in a verdict: effects with their intervals, and the baseline's bands."""

from collections.abc import Sequence
from math import exp, expm1, log, sqrt
from statistics import median

import numpy as np

from nerfconsole.records import Band, Effect, Run
from nerfconsole.stats.observations import paired_shift
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import (
    ACCURACY,
    OUTPUT_TOKENS,
)

_BAND = 2.0  # SDs
_BAND_RUNS = 60  # the latest of the baseline
_FIRST_TOKEN_SD = 0.08  # of log median tokens, until the runs show their own
_PICKED_BASELINE = 1.25  # set by simulation, so that a confirmed interval holds in 95%
_DIGITS = 6  # so that a verdict does not depend on the order in which sums were taken


def confirmed_effect(
    scan: Scan, track: int, baseline: int, alarm: int, at: int, *, alarmed: bool = False
) -> Effect | None:
    """From the runs after the alarm alone. They had no part in raising it, but the baseline had."""
    if alarm >= at:
        return None
    return effect(scan, track, baseline, alarm + 1, at, alarmed=alarmed, widen=_PICKED_BASELINE)


def effect(
    scan: Scan,
    track: int,
    baseline: int,
    start: int,
    at: int,
    *,
    alarmed: bool = False,
    widen: float = 1.0,
) -> Effect | None:
    """Runs `start` to `at` against the first `baseline` runs. None if no item is in both."""
    shares = _day_shares(scan, 0, baseline) + _day_shares(scan, start, at + 1)
    shift = paired_shift(
        scan.observations[track],
        baseline,
        start,
        at + 1,
        day_variance=float(scan.detection.day_variance[at, track]) * shares,
        floor=scan.limits[track].floor ** 2,
    )
    if shift is None:
        return None
    signal, probe = scan.tracks[track].signal, scan.tracks[track].probe
    low = high = None
    if shift.margin is not None:
        low = _reported(signal.unit, shift.change - widen * shift.margin)
        high = _reported(signal.unit, shift.change + widen * shift.margin)
    return Effect(
        signal=signal.name if probe is None else "accuracy",
        probe=probe,
        unit=signal.unit,
        change=_reported(signal.unit, shift.change),
        low=low,
        high=high,
        alarmed=alarmed,
    )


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


def tokens_band(scan: Scan, runs: Sequence[Run], baseline: int) -> Band | None:
    medians = [run.summary.output_tokens for run in runs[max(baseline - _BAND_RUNS, 0) : baseline]]
    if not (logs := [log(tokens) for tokens in medians if tokens and tokens > 0]):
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


def _day_shares(scan: Scan, start: int, stop: int) -> float:
    """The sum of each day's squared share of these runs: how much of the day effect they keep."""
    if scan.day[stop - 1] - scan.day[start] == stop - 1 - start:
        return 1 / (stop - start)
    counts = np.bincount(scan.day[start:stop] - scan.day[start])
    return float(counts @ counts) / (stop - start) ** 2


def _reported(unit: str, change: float) -> float:
    if unit == "points":
        change = min(max(change, -1.0), 1.0)
    elif unit == "ratio":
        change = expm1(min(change, 50.0))
    return round(change, _DIGITS) + 0.0
