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


class Levels(NamedTuple):
    """One figure a run with its sampling variance. Both are 0 where `known` is false."""

    level: Floats
    variance: Floats
    known: Bools

    def part(self, index: slice | tuple[slice, int]) -> "Levels":
        return Levels(self.level[index], self.variance[index], self.known[index])


class Shift(NamedTuple):
    change: float
    margin: float | None  # half the 95% interval; one item gives none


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

    def ages(self) -> Ints:
        """How many values of its unit come before each value."""
        return np.arange(len(self.run)) - self.per_value(self.firsts)

    def offsets(self) -> Floats:
        """Each value less its unit's first, which keeps running sums small and exact."""
        return self.value - self.per_value(self.value[self.firsts])

    def totals(self, *edges: int) -> tuple[Ints, Floats]:
        """Each unit's count and sum of offsets between successive edges, which are runs."""
        keys, sums = self._index
        places = np.searchsorted(keys, self.unit[self.firsts] << 32 | np.array(edges)[:, None])
        reached = sums[places]
        return places[1:] - places[:-1], reached[1:] - reached[:-1]

    @cached_property
    def _index(self) -> tuple[Ints, Floats]:
        return self.unit << 32 | self.run, np.concatenate(([0.0], np.cumsum(self.offsets())))


def run_levels(observed: Observations, runs: int, floor: float) -> Levels:
    """Each run's level, from how its values differ from the same items' earlier ones.

    If nothing changed, the runs are exchangeable: an item's newest value x is a random pick from
    its t values so far, whose mean is m and whose population variance is v. So the run's
    Σ(x − m) has mean 0 and variance Σv, with no model of the values. At t = 2 and for values of
    0 or 1, Σ(x − m) / √Σv is the statistic of McNemar (1947). The run lies Σ(x − m) / Σ(1 − 1/t)
    from the mean of the earlier levels. `floor` is the least that Σv may be, or one flip of a
    deterministic model would look impossible.
    """
    offset = observed.offsets()
    share = 1 / (observed.ages() + 1)
    mean = _running_sums(observed, offset) * share
    item_variance = _running_sums(observed, offset**2) * share - mean**2
    excess = np.bincount(observed.run, offset - mean, runs)
    variance = np.maximum(np.bincount(observed.run, item_variance, runs), floor)
    weight = np.bincount(observed.run, 1 - share, runs)
    known = weight > 0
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
    """Runs `start` to `stop` against the first `baseline` runs, with Student's paired interval.

    With d the n items' differences of means, it is mean(d) ± t(n − 1) √(s²(d) / n + day_variance)
    (Miller, arXiv 2411.00640). `floor` is the least variance of one run's total.
    """
    counts, sums = observed.totals(0, baseline, start, stop)
    paired = counts[0] * counts[2] > 0
    counts, sums = counts[::2, paired], sums[::2, paired]
    items = counts.shape[1]
    if not items:
        return None
    before, after = sums / counts
    moves = after - before
    change = float(moves.sum()) / items
    if items == 1:
        return Shift(change, None)
    moves -= change
    clustered = float(moves @ moves) / (items - 1) / items
    least = floor * float((1 / counts).sum()) / items**3
    return Shift(change, t_quantile(items - 1) * sqrt(max(clustered, least) + day_variance))


def _running_sums(observed: Observations, values: Floats) -> Floats:
    """Sums that start again with each unit, whose first value must be 0."""
    sums = np.cumsum(values)
    return sums - observed.per_value(sums[observed.firsts])
