"""How far a signal moved between two stretches of runs, with an interval."""

from math import sqrt
from typing import NamedTuple

from nerfconsole.stats.intervals import t_quantile
from nerfconsole.stats.observations import Observations


class Shift(NamedTuple):
    change: float
    margin: float | None  # half the 95% interval; one item gives none


def paired_shift(
    cells: Observations, baseline: int, start: int, stop: int, *, luck: float, floor: float
) -> Shift | None:
    """Runs `start` to `stop` against the first `baseline` runs, item by item.

    The error is clustered by item. `luck` is the variance that days add to the difference, and
    `floor` the least variance of one run's total.
    """
    counts, sums = cells.totals(0, baseline, start, stop)
    paired = counts[0] * counts[2] > 0
    counts, sums = counts[::2, paired], sums[::2, paired]
    items = counts.shape[1]
    if not items:
        return None
    means = sums / counts
    moves = means[1] - means[0]
    change = float(moves.sum()) / items
    if items == 1:
        return Shift(change, None)
    moves -= change
    clustered = float(moves @ moves) / (items - 1) / items
    least = floor * float((1 / counts).sum()) / items**3
    return Shift(change, t_quantile(items - 1) * sqrt(max(clustered, least) + luck))
