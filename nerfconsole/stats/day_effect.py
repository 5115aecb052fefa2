"""Runs of one day share a random day effect. Groups runs into days, and estimates its variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nerfconsole.stats.observations import Floats, Ints, Levels

_DAY = 23.5 * 3600  # from a day's first run; short of 24 hours, for a scheduler's jitter
_PAUSE = 18 * 3600  # between two runs

# The day effect's SD, as multiples of the signal's usual one, and the prior of each.
_MULTIPLES = 2.0 ** np.arange(-1, 6)
_LOG_PRIOR = np.log([0.25, 0.4, 0.2, 0.1, 0.03, 0.015, 0.005])
_OVERLAP = 2 / 3  # successive differences share a day, so each counts for less than one
_DELAY = 3  # the latest days are left out: they may be the change that is being judged


class GroupMeans(NamedTuple):
    """For each run and signal, its group of runs as far as that run."""

    mean: Floats
    variance: Floats  # of the mean, from sampling alone
    size: Floats  # in runs
    firsts: Ints  # each group's first run
    lasts: Ints


def day_numbers(seconds: Sequence[float]) -> Ints:
    """Counts days from 0, given when each run began. No calendar or time zone is involved."""
    days = np.zeros(len(seconds), np.int64)
    first = 0
    for run in range(1, len(seconds)):
        if seconds[run] - seconds[first] >= _DAY or seconds[run] - seconds[run - 1] >= _PAUSE:
            first, days[run] = run, 1
    return np.cumsum(days)


def sums_before(values: Floats) -> Floats:
    """Row n holds the sum of the first n rows."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def group_means(levels: Levels, group: Ints) -> GroupMeans:
    firsts = np.flatnonzero(np.diff(group, prepend=-1))
    sums = sums_before(np.stack(levels, axis=1))
    total, variance, count = np.moveaxis(sums[1:] - sums[firsts[group]], 1, 0)
    divisor = count.clip(1)
    lasts = np.append(firsts[1:], len(group)) - 1
    return GroupMeans(total / divisor, variance / divisor**2, count, firsts, lasts)


def between_group_variance(
    groups: GroupMeans, usual: Floats, lag: int = 1, delay: int = _DELAY
) -> Floats:
    """The variance that whole groups add to sampling, by group and signal, from earlier groups.

    The difference d between groups `lag` apart has variance v₁ + v₂ + 2τ², as in von Neumann's
    (1941) successive-difference estimator. The result is the geometric mean of the posterior of τ²
    on a grid. The likelihood of d is normal with a small Cauchy part, so that an off day or a step
    hardly moves it.
    """
    mean, variance = groups.mean[groups.lasts], groups.variance[groups.lasts]
    known = groups.size[groups.lasts] > 0
    latest = np.maximum.accumulate(np.where(known, np.arange(len(known))[:, None], -1))
    previous = latest[:-lag], np.arange(known.shape[1])
    usable = known[lag:] & (latest[:-lag] >= 0)
    sizes = (_MULTIPLES[:, None, None] * usual) ** 2
    total = variance[lag:] + variance[previous] + 2 * sizes
    square = (mean[lag:] - mean[previous]) ** 2 / total
    density = (np.exp(-np.minimum(square, 80) / 2) + 0.003 / (1 + square / 25)) / np.sqrt(total)
    fit = np.zeros((len(sizes), len(known) + delay, len(usual)))
    np.cumsum(np.log(density) * usable, axis=1, out=fit[:, delay + lag :])
    posterior = fit[:, : len(known)] * _OVERLAP + _LOG_PRIOR[:, None, None]
    posterior = np.exp(np.maximum(posterior - posterior.max(axis=0), -40))
    estimate: Floats = np.exp((posterior * np.log(sizes)).sum(axis=0) / posterior.sum(axis=0))
    return estimate


def ar1_mean_variance(days: Ints, rho: float) -> Floats:
    """The variance of the mean of n successive values of an AR(1) process of variance 1.

    It is ((1 + ρ) − 2ρ(1 − ρⁿ) / (n(1 − ρ))) / (n(1 − ρ)), the sum of the autocorrelations over n².
    """
    return ((1 + rho) - 2 * rho * (1 - rho**days) / (days * (1 - rho))) / (days * (1 - rho))
