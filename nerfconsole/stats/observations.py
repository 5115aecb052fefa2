"""Repeated measures of many items, and the comparisons in which each item is its own control."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nerfconsole.stats.intervals import t_quantile

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
_Scalar = TypeVar("_Scalar", bound=np.generic)

_MOST_GROWTH = 3.0
_MOST_FREEDOM = 200  # beyond this, t hardly moves


class Levels(NamedTuple):
    """One figure a run with its sampling variance. Both are 0 where `known` is false."""

    level: Floats
    variance: Floats
    known: Bools

    def part(self, index: slice | tuple[slice, int]) -> "Levels":
        return Levels(self.level[index], self.variance[index], self.known[index])


class Shift(NamedTuple):
    change: float
    margin: float  # half the 95% interval
    before: float  # the same items' mean in the baseline


@dataclass(frozen=True)
class Observations:
    """At most one value for each unit and run, sorted by unit and then by run.

    The table is sparse, because items come and go.
    """

    unit: Ints  # an item, or one feature of an item
    run: Ints
    value: Floats

    @classmethod
    def averaged(cls, unit: Ints, run: Ints, value: Floats) -> Self:
        """From values in any order. Repeats within a run are averaged, and NaNs are left out."""
        if not (known := np.isfinite(value)).all():
            unit, run, value = unit[known], run[known], value[known]
        runs = int(run.max(initial=0)) + 1
        key = unit * runs + run
        if (key[1:] > key[:-1]).all():
            return cls(unit, run, value)
        keys, member = np.unique(key, return_inverse=True)
        return cls(keys // runs, keys % runs, np.bincount(member, value) / np.bincount(member))

    def where(self, keep: Bools) -> "Observations":
        return Observations(self.unit[keep], self.run[keep], self.value[keep])

    def without_spikes(self, gap: float) -> "Observations":
        """Drops each lone value that lies `gap` from the median of it and its two neighbours."""
        last = self.per_value(np.append(self.firsts, len(self.run))[1:]) - 1
        at = np.arange(len(self.run))
        middle = at + (self.ages == 0)
        has_both = middle < last
        window = self.value[(middle[:, None] + (-1, 0, 1))[has_both]]
        keep = ~has_both
        keep[has_both] = np.abs(self.value[has_both] - np.median(window, axis=1)) < gap
        return self.where(keep)

    def renumbered(self, numbers: Ints) -> "Observations":
        """Gives each run its new number, and drops the runs numbered -1."""
        if (numbers == np.arange(len(numbers))).all():
            return self
        moved = Observations(self.unit, numbers[self.run], self.value)
        kept = moved.run >= 0
        return moved if kept.all() else moved.where(kept)

    @cached_property
    def firsts(self) -> Ints:
        """The index of each unit's first value."""
        return np.flatnonzero(np.diff(self.unit, prepend=-1))

    def per_value(self, per_unit: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Repeats each unit's entry for each of its values."""
        return np.repeat(per_unit, np.diff(self.firsts, append=len(self.run)))

    @cached_property
    def ages(self) -> Ints:
        """How many values of its unit come before each value."""
        return np.arange(len(self.run)) - self.per_value(self.firsts)

    def offsets(self) -> Floats:
        """Each value less its unit's first, which keeps running sums small and exact."""
        return self.value - self.per_value(self.value[self.firsts])

    def totals(self, *edges: int) -> tuple[Ints, Floats, Floats]:
        """Each unit's count, mean offset and sum of squares about it, between successive edges."""
        keys, sums, squares = self._index
        places = np.searchsorted(keys, self.unit[self.firsts] << 32 | np.array(edges)[:, None])
        counts, total = places[1:] - places[:-1], sums[places[1:]] - sums[places[:-1]]
        means = total / np.maximum(counts, 1)
        return counts, means, squares[places[1:]] - squares[places[:-1]] - total * means

    @cached_property
    def _index(self) -> tuple[Ints, Floats, Floats]:
        offsets = np.append(0.0, self.offsets())
        return self.unit << 32 | self.run, np.cumsum(offsets), np.cumsum(offsets**2)


def run_levels(observed: Observations, runs: int, floor: float, few: int = 0) -> Levels:
    """Each run's level, from how its values differ from the same items' earlier ones.

    If nothing changed, the runs are exchangeable: an item's newest value x is a random pick from
    its t values so far, whose mean is m and whose population variance is v. So the run's
    Σ(x − m) has mean 0 and variance Σv, with no model of the values. At t = 2 and for values of
    0 or 1, Σ(x − m) / √Σv is the statistic of McNemar (1947). The run lies Σ(x − m) / Σ(1 − 1/t)
    from the mean of the earlier levels. `floor` is the least that Σv may be, or one flip of a
    deterministic model would look impossible.

    A shift swells Σv itself, so n items can never lie more than √(n(t − 1)) SDs out. In a run of
    `few` items or fewer, Σv is therefore at most three times what it was three runs earlier.
    """
    offset = observed.offsets()
    share = 1 / (observed.ages + 1)
    mean = _running_sums(observed, offset) * share
    item_variance = _running_sums(observed, offset**2) * share - mean**2
    excess = np.bincount(observed.run, offset - mean, runs)
    variance = np.maximum(np.bincount(observed.run, item_variance, runs), floor)
    weight = np.bincount(observed.run, 1 - share, runs)
    known = weight > 0
    if few:
        earlier = variance[(np.arange(runs) - 3).clip(min(2, runs - 1))]
        capped = np.minimum(variance, _MOST_GROWTH * earlier)
        variance = np.where(np.bincount(observed.run, minlength=runs) <= few, capped, variance)
    if len(observed.run):
        first = observed.run.min()
        known[first], weight[first] = True, np.count_nonzero(observed.run == first)
    weight = np.where(known, weight, np.inf)
    seen = np.maximum(np.cumsum(known), 1)
    step = excess / weight
    level = step + np.cumsum(step / seen) - step / seen
    return Levels(level * known, variance / weight**2 * np.maximum(seen - 1, 1) / seen, known)


def departures(observed: Observations, runs: int, baseline: int, floor: float) -> Levels:
    """Each run's mean residual from the same items' means in the first `baseline` runs.

    With n items in the run, its variance is max(n s², floor) / n², where s² is the pooled
    within-item variance of the baseline, as in a one-way analysis of variance.
    """
    unit, offset = observed.per_value(np.arange(len(observed.firsts))), observed.offsets()
    early = observed.run < baseline
    count = np.bincount(unit, early)
    residual = offset - (np.bincount(unit, offset * early) / count.clip(1))[unit]
    pooled = (residual[early] ** 2).sum() / max((count - 1).clip(0).sum(), 1)
    paired = count[unit] > 0
    size = np.bincount(observed.run[paired], minlength=runs)
    divisor = np.where(size, size, np.inf)
    level = np.bincount(observed.run[paired], residual[paired], runs) / divisor
    return Levels(level, np.maximum(pooled * size, floor) / divisor**2, size > 0)


def paired_shift(
    observed: Observations, baseline: int, start: int, stop: int, day_variance: float, floor: float
) -> Shift | None:
    """Runs `start` to `stop` against the first `baseline` runs, for this very panel of n items.

    With d each item's difference of means, it is mean(d) ± t √(s² Σ(1/n₁ + 1/n₂) / n² + τ²). Here
    s² is the variance within an item and a period, as in a two-way analysis of variance with
    fixed items, and τ² is `day_variance`. `floor` is the least variance of one run's total. With
    one run a side, s² comes from the spread of d, which gives Student's paired interval.
    """
    counts, means, squares = (table[::2] for table in observed.totals(0, baseline, start, stop))
    if not (paired := counts[0] * counts[1] > 0).all():
        counts, means, squares = counts[:, paired], means[:, paired], squares[:, paired]
    items = counts.shape[1]
    if not items:
        return None
    moves = means[1] - means[0]
    change = float(moves.sum()) / items
    if freedom := int(counts.sum()) - 2 * items:
        within = float(squares.sum()) / freedom
    else:
        freedom = max(items - 1, 1)
        within = float(((moves - change) ** 2).sum()) / freedom / 2
    variance = max(within, floor / items) * float((1 / counts).sum()) / items**2
    margin = t_quantile(min(freedom, _MOST_FREEDOM)) * sqrt(variance + day_variance)
    return Shift(change, margin, float((means[0] + observed.value[observed.firsts][paired]).mean()))


def mantel_haenszel(
    right_a: Floats, count_a: Floats, right_b: Floats, count_b: Floats
) -> tuple[float, float]:
    """The difference B − A in the share right, over a 2×2 table for each item, and its variance.

    The difference is Σw(p_B − p_A) / Σw with w = n_A n_B / N. Its variance if there is none is
    Σ w p(1 − p) N / (N − 1) / (Σw)², where p is the item's share right on both sides together.
    Their ratio is the test of Mantel and Haenszel (1959), which is conditional on each item's p.
    """
    total = count_a + count_b
    weights, pooled = count_a * count_b / total, (right_a + right_b) / total
    difference = weights @ (right_b / count_b - right_a / count_a) / weights.sum()
    variance = weights @ (pooled * (1 - pooled) * total / (total - 1)) / weights.sum() ** 2
    return float(difference), float(variance)


def _running_sums(observed: Observations, values: Floats) -> Floats:
    """Sums that start again with each unit, whose first value must be 0."""
    sums = np.cumsum(values)
    return sums - observed.per_value(sums[observed.firsts])
