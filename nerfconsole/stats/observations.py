"""One signal's values by item and run. Sparse, because items come and go."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class Observations:
    """At most one value for each column and run, sorted by column and then by run."""

    column: Ints  # an item, or one feature of an item
    run: Ints
    value: Floats

    @classmethod
    def averaged(cls, column: Ints, run: Ints, value: Floats) -> Self:
        """From values in any order. Those that share a cell are averaged; NaNs are left out."""
        if not (known := np.isfinite(value)).all():
            column, run, value = column[known], run[known], value[known]
        runs = int(run.max(initial=0)) + 1
        key = column * runs + run
        if (key[1:] > key[:-1]).all():
            return cls(column, run, value)
        cell, member = np.unique(key, return_inverse=True)
        return cls(cell // runs, cell % runs, np.bincount(member, value) / np.bincount(member))

    def where(self, keep: Bools) -> "Observations":
        return Observations(self.column[keep], self.run[keep], self.value[keep])

    def renumbered(self, numbers: Ints) -> "Observations":
        """Gives each run its new number, and drops the runs numbered -1."""
        if (numbers == np.arange(len(numbers))).all():
            return self
        moved = Observations(self.column, numbers[self.run], self.value)
        kept = moved.run >= 0
        return moved if kept.all() else moved.where(kept)

    @cached_property
    def heads(self) -> Ints:
        """Where each column begins."""
        return np.flatnonzero(np.diff(self.column, prepend=-1))

    def spread_out(self, by_column: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """For each value, its column's entry."""
        return np.repeat(by_column, np.diff(self.heads, append=len(self.run)))

    def offsets(self) -> Floats:
        """Each value less its column's first, which keeps running sums small and exact."""
        return self.value - self.spread_out(self.value[self.heads])

    def totals(self, *edges: int) -> tuple[Ints, Floats]:
        """Each column's count and sum of offsets between successive edges, which are runs."""
        keys, sums = self._index
        places = np.searchsorted(keys, keys[self.heads] >> 32 << 32 | np.array(edges)[:, None])
        reached = sums[places]
        return places[1:] - places[:-1], reached[1:] - reached[:-1]

    @cached_property
    def _index(self) -> tuple[Ints, Floats]:
        return self.column << 32 | self.run, np.concatenate(([0.0], np.cumsum(self.offsets())))


def run_levels(cells: Observations, runs: int, floor: float) -> Levels:
    """Each run's level, from how its values differ from the same items' earlier ones.

    If nothing changed, an item's newest value is a random pick from its values so far. That gives
    the mean and variance of the run's total with no model of the values. `floor` is the least
    that variance may be, or one flip of a deterministic model would look impossible.
    """
    offset = cells.offsets()
    share = 1 / (np.arange(1, len(cells.run) + 1) - cells.spread_out(cells.heads))
    mean = _column_sums(cells, offset) * share
    spread = _column_sums(cells, offset**2) * share - mean**2
    excess = np.bincount(cells.run, offset - mean, runs)
    variance = np.maximum(np.bincount(cells.run, spread, runs), floor)
    weight = np.bincount(cells.run, 1 - share, runs)
    known = weight > 0
    if len(cells.run):
        first = cells.run.min()
        known[first], weight[first] = True, np.count_nonzero(cells.run == first)
    weight = np.where(known, weight, np.inf)
    seen = np.maximum(np.cumsum(known), 1)
    step = excess / weight  # from the mean of the earlier levels
    level = step + np.cumsum(step / seen) - step / seen
    return Levels(level * known, variance / weight**2 * np.maximum(seen - 1, 1) / seen, known)


def departures(cells: Observations, runs: int, baseline: int, floor: float) -> Levels:
    """How far each run lies from the same items' means in the first `baseline` runs."""
    column, offset = cells.spread_out(np.arange(len(cells.heads))), cells.offsets()
    early = cells.run < baseline
    count = np.bincount(column, early)
    residual = offset - (np.bincount(column, offset * early) / count.clip(1))[column]
    pooled = (residual[early] ** 2).sum() / max((count - 1).clip(0).sum(), 1)
    paired = count[column] > 0
    size = np.bincount(cells.run[paired], minlength=runs)
    divisor = np.where(size, size, np.inf)
    level = np.bincount(cells.run[paired], residual[paired], runs) / divisor
    return Levels(level, np.maximum(pooled * size, floor) / divisor**2, size > 0)


def _column_sums(cells: Observations, values: Floats) -> Floats:
    """Running sums that start again in each column. A column's first value must be 0."""
    sums = np.cumsum(values)
    return sums - cells.spread_out(sums[cells.heads])
