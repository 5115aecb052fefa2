"""Finds a count that far more replies share than chance allows."""

from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Ints

LEAST_SIZE = 3

_WINDOW = 1.25  # the neighbours of a count are those within this factor of it
_ON_GRID = 0.8  # the share of gaps that a vendor's rounding must explain
_SHOULDER = 3  # a spike is this many times as tall as any count within three steps of it


class Spike(NamedTuple):
    p: float  # the chance of so sharp a spike anywhere among the counts
    at: int
    size: int


def sharpest_spike(counts: Ints, least: int) -> Spike | None:
    """Of those at `least` or above. Give a count once for each item that had it.

    If the density is flat near c, each of the other n − 1 counts in its window of w possible values
    falls on c with chance 1/w. So k counts at c have p = P(Binomial(n − 1, 1/w) ≥ k − 1), which is
    multiplied by the number of counts (Bonferroni).
    """
    from scipy.special import bdtrc  # slow to import, and most series never need it

    values, sizes = np.unique(counts, return_counts=True)
    step = _grid_step(values)
    spikes = []
    for at, size in zip(values.tolist(), sizes.tolist(), strict=True):
        if size < LEAST_SIZE or at < least:
            continue
        shoulder = sizes[(np.abs(values - at) <= 3 * step) & (values != at)].max(initial=0)
        if size >= _SHOULDER * shoulder:
            near = int(sizes[(at / _WINDOW <= values) & (values <= at * _WINDOW)].sum())
            width = 1 + (at - at / _WINDOW) // step + (at * _WINDOW - at) // step
            spikes.append(
                Spike(float(bdtrc(size - 2, near - 1, 1 / width)) * len(counts), at, size)
            )
    return min(spikes, default=None)


def _grid_step(values: Ints) -> int:
    """Some vendors round their counts, to blocks of 64 for example."""
    gaps = np.diff(values)
    for step in np.unique(gaps)[:4][::-1].tolist():
        if (gaps % step == 0).mean() >= _ON_GRID:
            return int(step)
    return 1
