"""Pairs two sides by item, and tests one signal for a difference."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nerfconsole.comparison.records import OUTCOMES, Side
from nerfconsole.records import GRADED, Outcome, State
from nerfconsole.stats import paired
from nerfconsole.stats.day_effect import between_group_variance, group_means
from nerfconsole.stats.observations import Floats, Levels, Observations, mantel_haenszel, run_levels
from nerfconsole.stats.paired import LEAST_SE_ITEMS, Estimate, SignFlips

# The least day-to-day noise that is assumed, since a few days can show none by chance.
_LEAST_DAY_NOISE = {"accuracy": 0.01, "output_tokens": 0.03, "latency_ms": 0.1}
_USUAL_DAY_NOISE = _LEAST_DAY_NOISE | {"accuracy": 0.02}  # the centre of the estimate's prior
# What is assumed until a history shows otherwise: the noisiest of real models' days.
_UNKNOWN_DAY_NOISE = {"accuracy": 0.01, "output_tokens": 0.17, "latency_ms": 0.17}
_LEAST_DAYS = 5  # for a history to count
_ASSUMPTION_DAYS = 2  # it weighs as much as so many days of history
_REPEATED_Z = 3.1


class Values(NamedTuple):
    """One signal of one side: an entry for each sample that carries it."""

    item: NDArray[np.int64]  # a place among the shared items
    day: NDArray[np.int64]
    value: Floats

    def of(self, items: NDArray[np.bool_]) -> "Values":
        kept = items[self.item]
        return Values(self.item[kept], self.day[kept], self.value[kept])

    def means(self, size: int) -> Floats:
        """By item; NaN for an item with no sample."""
        counts = np.bincount(self.item, minlength=size)
        return np.bincount(self.item, self.value, size) / np.where(counts, counts, np.nan)

    def day_levels(self) -> Levels:
        """As a verdict measures them: each day against the same items' other days."""
        days, day = np.unique(self.day, return_inverse=True)
        return run_levels(Observations.averaged(self.item, day, self.value), len(days), floor=0)


def accuracy_values(side: Side, shared: list[str], excluded_as_wrong: bool = False) -> Values:
    right = side.outcome == OUTCOMES.index(Outcome.CORRECT)
    counted = _among(side, frozenset(OUTCOMES) if excluded_as_wrong else GRADED)
    return _values(side, shared, counted, right.astype(np.float64))


def log_values(side: Side, shared: list[str], amount: str = "output_tokens") -> Values:
    values = side.amounts[amount]
    # A server that does not count says 0.
    written = _among(side, GRADED | {Outcome.TRUNCATED}) & (values > 0)
    return _values(side, shared, written, np.log(np.where(written, values, 1)))


def paid_values(side: Side, shared: list[str]) -> Values:
    paid = side.amounts["cost_usd"]
    return _values(side, shared, paid >= 0, paid)


def cost_values(side: Side, shared: list[str], items: NDArray[np.bool_]) -> Values:
    """Their mean is the cost of a correct answer, and their spread its error (the delta method)."""
    paid = side.amounts["cost_usd"]
    right = (side.outcome == OUTCOMES.index(Outcome.CORRECT)).astype(np.float64)
    costs, rights = (_values(side, shared, paid >= 0, own).of(items) for own in (paid, right))
    if not rights.value.any():
        return costs.of(np.zeros_like(items))
    cost, accuracy = (np.nanmean(own.means(len(shared))) for own in (costs, rights))
    ratio = cost / accuracy
    return costs._replace(value=ratio + (costs.value - ratio * rights.value) / accuracy)


def least_noise(sides: Sequence[Side], signal: str) -> float | None:
    """The day-to-day noise to allow for at the least; None when all was asked on one day."""
    timed = [time for side in sides for time in (side.origin.first, side.origin.last) if time]
    spans_days = bool(timed) and max(timed) - min(timed) > timedelta(hours=18)
    if not spans_days and not any(side.origin.dated or np.ptp(side.day) > 0 for side in sides):
        return None
    variances, days = [0.0], []
    for past in (side.history or side for side in sides):
        items = list(past.probes)
        own = (
            accuracy_values(past, items)
            if signal == "accuracy"
            else log_values(past, items, signal)
        )
        days.append(len(np.unique(own.day)))
        if days[-1] >= _LEAST_DAYS:
            level, sampling, known = own.day_levels()
            levels = Levels(level[:, None], sampling[:, None], known[:, None])
            usual = np.array([_USUAL_DAY_NOISE[signal]])
            means = group_means(levels, np.arange(days[-1]))
            variances.append(float(between_group_variance(means, usual, delay=0)[-1, 0]))
    seen = max(days) - 1 if max(days) >= _LEAST_DAYS else 0
    assumed = _ASSUMPTION_DAYS * _UNKNOWN_DAY_NOISE[signal] ** 2
    blended = (seen * max(variances) + assumed) / (seen + _ASSUMPTION_DAYS)
    return max(_LEAST_DAY_NOISE[signal], sqrt(max(blended, *variances)))


def _among(side: Side, outcomes: frozenset[Outcome]) -> NDArray[np.bool_]:
    return np.array([outcome in outcomes for outcome in OUTCOMES])[side.outcome]


def _values(side: Side, shared: list[str], kept: NDArray[np.bool_], values: Floats) -> Values:
    places = {item: place for place, item in enumerate(shared)}
    item = np.array([places.get(item, -1) for item in side.probes], np.int64)[side.item]
    kept = kept & (item >= 0)
    return Values(item[kept], side.day[kept], values[kept])


class Pairs:
    """The items for which both sides have the signal. `least_noise` turns on day-to-day noise."""

    def __init__(self, a: Values, b: Values, size: int, least_noise: float | None) -> None:
        means_a, means_b = a.means(size), b.means(size)
        self.paired = ~np.isnan(means_a + means_b)
        self.a, self.b = a.of(self.paired), b.of(self.paired)
        self.means_a, self.means_b = means_a[self.paired], means_b[self.paired]
        self.differences = (self.means_b - self.means_a).round(12)
        self.least_noise = least_noise

    def __len__(self) -> int:
        return len(self.differences)

    @property
    def single(self) -> bool:
        return len(self.a.item) == len(self.b.item) == len(self)

    def within(self, items: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.a.of(items), self.b.of(items), len(items), self.least_noise)

    @cached_property
    def estimate(self) -> Estimate:
        plain = paired.paired_estimate(self.differences)
        if self.least_noise is None:
            return plain
        # These very days may spread more than the history's, as when one of them is an off day.
        excess, freedom = 0.0, 0
        for level, sampling, known in (self.a.day_levels(), self.b.day_levels()):
            if (days := int(known.sum())) > 1:
                excess += (days - 1) * (level[known].var(ddof=1) - sampling[known].mean())
                freedom += days - 1
        variance = max(excess / max(freedom, 1), self.least_noise**2)
        return plain.with_noise(
            variance * (_one_over_days(self.a) + _one_over_days(self.b)), freedom
        )


def _one_over_days(side: Values) -> float:
    shares = np.unique(side.day, return_counts=True)[1] / len(side.day)
    return float(np.square(shares).sum())


class DropTests(NamedTuple):
    """One-sided p-values."""

    pooled: float
    probes: list[float]
    largest: float | None
    fisher: float | None
    level: float  # the share of the false alarms that this pair of sides may spend

    @property
    def alpha(self) -> float:
        return self.level if self.largest is None else self.level / 3

    @property
    def confidence(self) -> float:
        """A one-sided test at 5% is one end of a 90% interval. At a third of that, 95% agrees."""
        return round(1 - max(2 * self.alpha, self.level), 6)

    def significant(self, *, clear_of_zero: bool) -> bool:
        """The exact test and the interval can differ on a few items. Then nothing is claimed."""
        p_values = (self.pooled if clear_of_zero else None, self.largest, self.fisher)
        return any(p is not None and p <= self.alpha for p in p_values)


def drop_tests(pairs: Pairs, probes: list[Pairs], level: float, *, sign: int = 1) -> DropTests:
    """Tests that B is worse; with `sign` −1, that it is better."""
    pooled = drop_p(pairs, sign)
    if len(probes) < 2:
        return DropTests(pooled, [pooled], None, None, level)
    each = [drop_p(probe, sign) for probe in probes]
    if pairs.least_noise is not None:
        # Probes share their days' effects, and Fisher's combination needs them independent.
        return DropTests(pooled, each, min(1.0, min(each) * len(each)), None, level)
    largest = paired.largest_drop([SignFlips(sign * probe.differences) for probe in probes])
    return DropTests(pooled, each, largest, paired.fisher(each), level)


def drop_p(pairs: Pairs, sign: int = 1) -> float:
    exact = SignFlips(sign * pairs.differences).p()
    if pairs.least_noise is None:
        return exact
    estimate = pairs.estimate
    return max(
        exact, (estimate if sign > 0 else estimate._replace(mean=-estimate.mean)).p_below_zero()
    )


def accuracy_state(pairs: Pairs, probes: list[Pairs], drop: DropTests) -> State:
    low, high = accuracy_interval(pairs, drop.confidence)
    if drop.significant(clear_of_zero=high < 0):
        return State.DEGRADED
    rose = drop_tests(pairs, probes, drop.level, sign=-1).significant(clear_of_zero=low > 0)
    return State.IMPROVED if rose else State.STABLE


def holds_when_repeated(pairs: Pairs) -> bool:
    """Whether a fall is certain on these very items, however few of them fell."""
    counts_a, counts_b = (
        np.bincount(side.item, minlength=len(pairs.paired))[pairs.paired].astype(np.float64)
        for side in (pairs.a, pairs.b)
    )
    change, variance = mantel_haenszel(
        pairs.means_a * counts_a, counts_a, pairs.means_b * counts_b, counts_b
    )
    variance += max(pairs.estimate.se**2 - paired.paired_estimate(pairs.differences).se ** 2, 0)
    return not pairs.single and change < -_REPEATED_Z * sqrt(variance)


def accuracy_interval(pairs: Pairs, confidence: float) -> tuple[float, float]:
    estimate = pairs.estimate
    se = max(estimate.se, LEAST_SE_ITEMS / len(pairs))
    low, high = estimate._replace(se=se).interval(confidence)
    return max(low, -1.0), min(high, 1.0)
