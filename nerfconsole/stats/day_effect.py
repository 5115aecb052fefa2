"""Runs of one day share that day's luck. Groups runs into days, and estimates that luck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Floats, Ints, Levels

_DAY = 23.5 * 3600  # from a day's first run; short of 24 hours, for a scheduler's jitter
_PAUSE = 18 * 3600  # between two runs

# The luck's SD, as multiples of the signal's usual one, and the belief in each before any run.
_MULTIPLES = 2.0 ** np.arange(-1, 6)
_LOG_PRIOR = np.log([0.25, 0.4, 0.2, 0.1, 0.03, 0.015, 0.005])
_OVERLAP = 2 / 3  # successive differences share a day, so each counts for less than one
_DELAY = 3  # the latest days are left out: they may be the change that is being judged


class Pooled(NamedTuple):
    """For each run and signal, its group of runs as far as that run."""

    mean: Floats
    variance: Floats  # of the mean, from sampling alone
    size: Floats  # in runs
    firsts: Ints  # each group's first run
    lasts: Ints


def day_numbers(seconds: Sequence[float]) -> Ints:
    """Counts days from 0, given when each run began. No calendar or time zone is involved."""
    days = np.zeros(len(seconds), np.int64)
    dawn = 0
    for run in range(1, len(seconds)):
        if seconds[run] - seconds[dawn] >= _DAY or seconds[run] - seconds[run - 1] >= _PAUSE:
            dawn, days[run] = run, 1
    return np.cumsum(days)


def sums_before(values: Floats) -> Floats:
    """Row n holds the sum of the first n rows."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def pooled(levels: Levels, group: Ints) -> Pooled:
    firsts = np.flatnonzero(np.diff(group, prepend=-1))
    sums = sums_before(np.stack(levels, axis=1))
    total, variance, count = np.moveaxis(sums[1:] - sums[firsts[group]], 1, 0)
    divisor = count.clip(1)
    lasts = np.append(firsts[1:], len(group)) - 1
    return Pooled(total / divisor, variance / divisor**2, count, firsts, lasts)


def luck(groups: Pooled, usual: Floats) -> Floats:
    """The variance that whole groups add to sampling, by group and signal, from earlier groups.

    A posterior over a grid of sizes, from the differences between successive groups. The
    likelihood has heavy tails, so an off day or a step hardly moves it.
    """
    mean, variance = groups.mean[groups.lasts], groups.variance[groups.lasts]
    known = groups.size[groups.lasts] > 0
    latest = np.maximum.accumulate(np.where(known, np.arange(len(known))[:, None], -1))
    previous = latest[:-1], np.arange(known.shape[1])
    usable = known[1:] & (latest[:-1] >= 0)
    sizes = (_MULTIPLES[:, None, None] * usual) ** 2
    total = variance[1:] + variance[previous] + 2 * sizes
    square = (mean[1:] - mean[previous]) ** 2 / total
    density = (np.exp(-np.minimum(square, 80) / 2) + 0.003 / (1 + square / 25)) / np.sqrt(total)
    fit = np.zeros((len(sizes), len(known) + _DELAY, len(usual)))
    np.cumsum(np.log(density) * usable, axis=1, out=fit[:, _DELAY + 1 :])
    belief = fit[:, : len(known)] * _OVERLAP + _LOG_PRIOR[:, None, None]
    belief = np.exp(np.maximum(belief - belief.max(axis=0), -40))
    estimate: Floats = np.exp((belief * np.log(sizes)).sum(axis=0) / belief.sum(axis=0))
    return estimate


def spell(days: Ints, carry: float) -> Floats:
    """The variance of the mean luck of some days, if each keeps `carry` of the day before's."""
    return ((1 + carry) - 2 * carry * (1 - carry**days) / (days * (1 - carry))) / (
        days * (1 - carry)
    )
