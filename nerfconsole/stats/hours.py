"""Whether runs at some hours differ from the same days' other runs."""

from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Bools, Floats, Ints, Levels

_LEAST_DAYS = 4
_LEAST_SPREAD = 3.0  # hours between a day's first and last run
_WIDTHS = np.arange(1, 13)[:, None, None]  # of a window, in hours


class HourEffect(NamedTuple):
    """For the window of hours that stands out most."""

    change: float  # in those hours, against the day's other runs
    se: float
    days: int
    runs: Bools  # the runs in those hours
    bound: float  # the largest effect of any window that its 95% interval allows


def hour_effect(levels: Levels, day: Ints, hour: Floats) -> HourEffect | None:
    """None unless four days have runs that lie hours apart. It tries each window of 1 to 12 hours.

    Each day gives d = the mean of its runs inside the window less that of its others, so the day
    effect and any slow drift cancel, as in a randomised block design. The estimate is mean(d). Its
    variance is the larger of what sampling implies and s²(d) / n, so one odd day proves nothing.
    """
    firsts, lasts = np.searchsorted(day, day), np.searchsorted(day, day, side="right") - 1
    usable = levels.known & ((hour[lasts] - hour[firsts]) % 24 >= _LEAST_SPREAD)
    if len(np.unique(day[usable])) < _LEAST_DAYS:
        return None
    windows = ((hour - np.arange(24)[:, None]) % 24 < _WIDTHS).reshape(-1, len(hour))
    sides = np.array([windows & usable, ~windows & usable])
    starts = np.unique(firsts)
    # Each is by side, window and day.
    counts, totals, variances = (
        np.add.reduceat(sides * values, starts, axis=2) for values in (1, *levels[:2])
    )
    both = counts[0] * counts[1] > 0
    if not (enough := both.sum(axis=1) >= _LEAST_DAYS).any():
        return None
    days, counts = both.sum(axis=1).clip(2), counts.clip(1)
    differences = (totals[0] / counts[0] - totals[1] / counts[1]) * both
    change = differences.sum(axis=1) / days
    sampling = ((variances / counts**2).sum(axis=0) * both).sum(axis=1) / days
    spread = ((differences - change[:, None]) ** 2 * both).sum(axis=1) / (days - 1)
    se = np.sqrt(np.maximum(sampling, spread) / days)
    # Chosen by the error of sampling, since the spread of a few days is itself noisy.
    fit = np.divide(
        change**2 * days, sampling, out=np.zeros(len(se)), where=enough & (sampling > 0)
    ).round(6)
    # A window ties with the rest of the day, and then the one with fewer runs is named.
    best = np.lexsort((sides[0].sum(axis=1), -fit, ~enough))[0]
    # A window that few days reach would only say that those days are few.
    bound = (np.abs(change) + 2 * se)[days >= days.max() / 2].max()
    return HourEffect(
        float(change[best]), float(se[best]), int(days[best]), sides[0, best], float(bound)
    )
