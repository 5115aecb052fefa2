"""Whether runs at some hours differ from the same days' other runs."""

from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Bools, Floats, Ints, Levels

LEAST_DAYS = 4

_LEAST_SPREAD = 3.0  # hours between a day's first and last run


class HourEffect(NamedTuple):
    change: float  # in those hours, against the day's other runs
    se: float
    days: int
    runs: Bools  # the runs in those hours


def hour_effects(levels: Levels, day: Ints, hour: Floats) -> list[HourEffect]:
    """One for each window of 1 to 12 hours that picks its own set of runs.

    Each day gives d = the mean of its runs inside the window less that of its others, so the day
    effect and any slow drift cancel, as in a randomised block design. The estimate is mean(d). Its
    variance is the larger of what sampling implies and s²(d) / n, so one odd day proves nothing.
    """
    day = day - day[0]
    firsts, lasts = np.searchsorted(day, day), np.searchsorted(day, day, side="right") - 1
    usable = levels.known & ((hour[lasts] - hour[firsts]) % 24 >= _LEAST_SPREAD)
    if len(np.unique(day[usable])) < LEAST_DAYS:
        return []
    since = (hour - np.arange(24)[:, None]) % 24
    windows = np.concatenate([since < width for width in range(1, 13)]) & usable
    # The narrowest come first, so that of a window and its complement, the smaller is named.
    distinct = sorted(np.unique(windows, axis=0), key=lambda runs: int(runs.sum()))
    effects = (_contrast(levels, day, inside, usable & ~inside) for inside in distinct)
    return [effect for effect in effects if effect]


def _contrast(levels: Levels, day: Ints, inside: Bools, outside: Bools) -> HourEffect | None:
    counts = np.array([np.bincount(day, side) for side in (inside, outside)])
    both = counts[0] * counts[1] > 0
    if (days := int(both.sum())) < LEAST_DAYS:
        return None
    weights = (inside / counts[0].clip(1)[day] - outside / counts[1].clip(1)[day]) * both[day]
    differences = np.bincount(day, weights * levels.level)[both]
    variance = max(float(weights**2 @ levels.variance) / days, float(differences.var(ddof=1)))
    return HourEffect(float(differences.mean()), (variance / days) ** 0.5, days, inside & both[day])
