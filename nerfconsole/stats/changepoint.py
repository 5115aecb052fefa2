"""Sequential evidence that a level shifted, for every run and signal at once.

Row t depends on the runs up to t alone, so one pass gives every verdict as it stood.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nerfconsole.stats.day_effect import GroupMeans, sums_before
from nerfconsole.stats.observations import Floats, Ints, Levels

_LEAST_PRIOR = 0.0003  # so that an old series stays alert
_LEAST_Z = 2.0  # weaker starts add next to nothing, and are most of the work
_TILTS = np.append(0, 0.1 * 1.2 ** np.arange(28))  # the λ that are tried, for data of SD 1
_PERMUTATIONS = 1999
_STEP_Z = 4.0
_PRIOR_VALUES = 20
_MEDIAN_SQUARED_DIFFERENCE = 0.91  # of two standard normal values
_BLOCK = 200_000  # candidate starts in memory at once

# How many steps back a change may have begun. A distant one stands in for its neighbours.
_AGES = np.unique(np.round(2 * 1.17 ** np.arange(36))).astype(np.int64)
_WIDTHS = np.gradient(_AGES)


class Candidates(NamedTuple):
    """Each entry is the claim that, as seen at `run`, `signal` shifted at the run `start`."""

    run: Ints
    signal: Ints
    start: Ints
    weight: Floats  # the likelihood ratio against no change, times the prior of this start
    shift: Floats
    variance: Floats  # of the shift, from sampling alone


class RecursiveResiduals:
    """Each step, a day or a run, set against the mean of the steps before it.

    The residual z = (xₜ − mean of x₁…xₜ₋₁) / its SD is standard normal and independent of the
    earlier ones while nothing changes (Brown, Durbin and Evans, 1975). A shift of θ run-SDs after
    k steps gives it a mean of μₜ = θk / √(t(t − 1)), so the log likelihood ratio of that shift is
    Σ(μₜzₜ − μₜ²/2). Summed over θ and k with their priors, the ratios are the statistic of
    Shiryaev (1963), for a baseline that is not known in advance (Pollak and Siegmund, 1991).
    """

    def __init__(
        self,
        levels: Levels,
        step: Ints,
        groups: GroupMeans,
        day_variance: Floats,
        *,
        cap: float,
        full_step: float,
    ) -> None:
        """Each z is held within `cap`, and a step weighs no more than `full_step` runs."""
        self._step, self._groups = step, groups
        self._one_run = groups.variance * groups.size
        weight = groups.size / (1 + groups.size / full_step)
        self._weight = self._running(weight)
        self._total = self._running(weight * groups.mean)
        self._noise = self._running(weight**2 / groups.size.clip(1))
        self._runs_before = sums_before(levels.known.astype(np.float64))[groups.firsts]

        earlier = self._weight[0][step]
        known = (earlier > 0) & (groups.size > 0)
        earlier = np.where(known, earlier, 1.0)
        shared = self._running(weight**2)[0][step]
        variance = groups.variance + self._one_run * self._noise[0][step] / earlier**2
        deviation = np.sqrt(variance + day_variance * (1 + shared / earlier**2))
        self.move: Floats = (groups.mean - self._total[0][step] / earlier) * known
        self.z: Floats = self.move / deviation
        # A shift of one run's SD gives z a mean of `gain` times the weight before the shift.
        gain = np.sqrt(self._one_run + day_variance) / (earlier * deviation) * known
        self._score = self._running(gain * self.z.clip(-cap, cap))
        self._information = self._running(gain**2)

    def candidates(
        self, shifts: Sequence[float], earliest: Ints, baseline: Ints
    ) -> Iterator[Candidates]:
        """Starts from each run's `earliest` step on, after each signal's `baseline` runs."""
        ages = _AGES[: np.searchsorted(_AGES, self._step[-1], side="right")]
        block = max(_BLOCK // max(len(ages) * len(baseline), 1), 1)
        for first in range(0, len(self._step), block):
            runs = slice(first, first + block)
            begin = self._step[runs, None] + 1 - ages
            begin[begin < earliest[runs, None]] = 0
            score = self._score[1][runs, None] - self._score[0][begin]
            information = self._information[1][runs, None] - self._information[0][begin]
            strong = (score**2 > _LEAST_Z**2 * information) & (information > 0)
            run, age, signal = np.nonzero(strong & (self._runs_before >= baseline)[begin])
            chosen = (run, age, signal)
            yield self._weighed(
                shifts, run + first, age, signal, score[chosen], information[chosen]
            )

    def _weighed(
        self,
        shifts: Sequence[float],
        run: Ints,
        age: Ints,
        signal: Ints,
        score: Floats,
        information: Floats,
    ) -> Candidates:
        begin = self._step[run] + 1 - _AGES[age]
        then, now = (begin, signal), (run, signal)
        before, total, noise = self._weight[0][then], self._total[0][then], self._noise[0][then]
        after = self._weight[1][now] - before
        reach = np.array(shifts)[:, None] * before
        log_ratio = reach * np.abs(score) - reach**2 * information / 2
        weight = np.exp(log_ratio.clip(-40, 200)).mean(axis=0) * start_prior(begin) * _WIDTHS[age]
        shift = (self._total[1][now] - total) / after - total / before
        share = (self._noise[1][now] - noise) / after**2 + noise / before**2
        weight *= shift * score > 0  # else one wild step pulls against all the others
        start = self._groups.firsts[begin]
        return Candidates(run, signal, start, weight, shift, self._one_run[now] * share)

    def _running(self, values: Floats) -> tuple[Floats, Floats]:
        """Sums over the steps before each step, and over all steps as they stood at each run."""
        earlier = sums_before(values[self._groups.lasts])
        return earlier, earlier[self._step] + values


def split_fits(levels: Levels, direction: int) -> Floats:
    """For each run, how well a shift in `direction` that began there fits.

    It is the two-sample z = (mean after − mean before) / √(v(1/n₁ + 1/n₂)), whose largest value
    marks the maximum-likelihood change point (Hinkley, 1970).
    """
    count = np.cumsum(levels.known)
    before: Ints = (count - levels.known).clip(1)
    after = (count[-1] - before).clip(1)
    early = np.cumsum(levels.level) - levels.level
    shift = (levels.level.sum() - early) / after - early / before
    variance = levels.variance[levels.known][-1] * (1 / before + 1 / after)
    return np.where(levels.known & (count > 1), direction * shift / np.sqrt(variance), -np.inf)


def start_prior(baseline: Ints) -> Floats:
    """That a shift begins after this many steps. It sums to 1, but for its floor."""
    steps = baseline.clip(3)
    return np.asarray(30 / ((steps + 27) * (steps + 28))).clip(_LEAST_PRIOR)


def resampled_log_p(baseline: Floats, mean: float, draws: int) -> float:
    """The log of the chance that so many draws from `baseline` average `mean` or more.

    With K the cumulant function of the empirical distribution and K′(λ) = mean, the chance is
    exp(n(K(λ) − λ mean)) / max(1, λ √(2πn K″(λ))): the saddlepoint approximation of Daniels (1954),
    held under Chernoff's bound. It assumes no shape, so it serves for heavy tails.
    """
    if mean > baseline.max():
        return -np.inf
    tilts, gaps = _TILTS / (baseline.std() or 1.0), baseline - mean
    weights = np.exp(np.outer(tilts, gaps).clip(max=50))
    best = int(weights.sum(axis=1).argmin())
    curvature = np.average(gaps**2, weights=weights[best])
    sharpening = max(1.0, tilts[best] * np.sqrt(2 * np.pi * draws * curvature))
    return float(draws * np.log(weights[best].mean()) - np.log(sharpening))


def binary_segmentation(values: Floats, variance: float, least: float) -> list[int]:
    """The indices at which a level steps by `least` or more, after Vostrikova (1981).

    The split with the largest two-sample z is kept if that passes 4, and each side is searched in
    turn. The variance of one value is `variance`, raised towards what successive differences show.
    """
    if len(values) < 3:
        return []
    own = float(np.median(np.diff(values) ** 2)) / _MEDIAN_SQUARED_DIFFERENCE
    weight = len(values) / (len(values) + _PRIOR_VALUES)
    before = np.arange(2, len(values))
    after, early = len(values) - before, np.cumsum(values)[1:-1]
    step = np.abs((values.sum() - early) / after - early / before)
    z = step / np.sqrt((variance + weight * max(own - variance, 0)) * (1 / before + 1 / after))
    best = int(z.argmax())
    if z[best] < _STEP_Z or step[best] < least:
        return []
    at = int(before[best])
    later = [at + index for index in binary_segmentation(values[at:], variance, least)]
    return [*binary_segmentation(values[:at], variance, least), at, *later]


def rank_split(values: Floats, least: int) -> tuple[int, float]:
    """The index at which a sequence most clearly changes, and the p-value of any such change.

    The statistic is the largest |z| of Wilcoxon's rank-sum test over all splits with `least` values
    on each side, as in Pettitt (1979). Its p-value is by permutation, with a fixed seed.
    """
    _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[place]
    ranks -= ranks.mean()
    before = np.arange(least, len(values) - least + 1)
    scale = np.sqrt(before * (len(values) - before))
    z = np.abs(np.cumsum(ranks)[before - 1]) / scale
    shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (_PERMUTATIONS, 1)), axis=1)
    largest = (np.abs(np.cumsum(shuffled, axis=1)[:, before - 1]) / scale).max(axis=1)
    return int(before[z.argmax()]), float(1 + (largest >= z.max() - 1e-9).sum()) / (
        _PERMUTATIONS + 1
    )
