"""Applies the rule's thresholds to the evidence, on two clocks.

On the day clock each day is one step, so running again and again on one day proves nothing more.
On the run clock each run is a step; it answers at once, but only provisionally.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nerfconsole.records import BASELINE_RUNS
from nerfconsole.stats.changepoint import Candidates, RecursiveResiduals
from nerfconsole.stats.day_effect import ar1_mean_variance, between_group_variance, group_means
from nerfconsole.stats.observations import Floats, Ints, Levels
from nerfconsole.verdicts.rule import Limits, Rule

DIRECTIONS = (-1, 1)


class Detection:
    """Evidence as a multiple of what an alarm needs, by run, signal and direction.

    `levels` has a column for each signal. A shift may begin once a signal has its `baseline` runs,
    and `rivals` says among how many signals each one's budget is split, at each run. `gauge` is the
    signal that shows best how much whole days wander, and lends that to the others.
    """

    def __init__(
        self,
        rule: Rule,
        limits: Sequence[Limits],
        levels: Levels,
        day: Ints,
        *,
        baseline: Ints,
        rivals: Floats,
        items: Ints,
        gauge: int | None = None,
    ) -> None:
        self._rule, self._day = rule, day
        table = np.array([(signal.clear, signal.day_sd) for signal in limits])
        self._clear, usual = table.T
        needed = np.array([(signal.fall or np.inf, signal.rise or np.inf) for signal in limits])
        self._needed = needed * rivals[:, :, None]
        # What is building, however small or brief: it can only ask for a second look.
        self.hint = np.zeros(self._needed.shape)
        self.start = np.zeros(self._needed.shape, np.int64)

        days = group_means(levels, day)
        self.day_variance: Floats = between_group_variance(days, usual)[day]
        self._slow_variance = np.zeros(levels.level.shape)
        if rule.slow_lag:
            multiple = between_group_variance(days, usual, rule.slow_lag)[day] / usual**2
            if gauge is not None and rule.slow_from_tokens:
                multiple = np.maximum(multiple, multiple[:, [gauge]])
            self._slow_variance = rule.slow_caution * (multiple - rule.slow_prior) * usual**2
        self.least = _least_shifts(
            limits, rule.least_run_sds * np.sqrt(levels.variance + self.day_variance), items
        )
        is_young = np.arange(len(day))[:, None] < rule.young_runs
        self._young_least = is_young * np.array([own.young_items for own in limits]) / items.clip(1)
        residuals = partial(RecursiveResiduals, full_step=rule.full_day)
        steps = residuals(levels, day, days, self.day_variance, cap=rule.z_cap)
        self.by_day = self._weigh(steps, np.zeros_like(day), baseline, 1.0)
        self.strength = self.by_day
        if day[-1] + 1 < len(day):
            run = np.arange(len(day))
            runs = group_means(levels, run)
            between = between_group_variance(runs, usual / 2)
            steps = residuals(levels, run, runs, between, cap=rule.same_day_cap)
            yesterday = days.firsts[(day - 1).clip(0)]
            earliest = np.where(run - yesterday > day - day[yesterday], yesterday, len(day))
            by_run = self._weigh(steps, earliest, baseline, rule.same_day)
            self.strength = np.maximum(self.by_day, by_run)
        # How far each run lies from the earlier ones: in SDs, and in the signal's unit.
        self.z, self.move = steps.z, steps.move

    def _weigh(
        self, steps: RecursiveResiduals, earliest: Ints, baseline: Ints, caution: float
    ) -> Floats:
        strength, hint = np.zeros((2, self._needed.size))
        start = np.zeros(self._needed.size, np.int64)
        for candidates in steps.candidates(self._rule.shifts, earliest, baseline):
            place = (candidates.run * len(self._clear) + candidates.signal) * 2 + (
                candidates.shift > 0
            )
            then, now = ((run, candidates.signal) for run in (candidates.start, candidates.run))
            size = np.abs(candidates.shift) / np.maximum(self.least[now], self._young_least[then])
            weight = candidates.weight * (size >= self._rule.watch_size)
            np.add.at(hint, place, weight)
            np.add.at(strength, place, weight * ((size >= 1) & self._clears_day_effect(candidates)))
            order = np.argsort(weight)[::-1]
            places, best = np.unique(place[order], return_index=True)
            start[places] = candidates.start[order[best]]
        needed = self._needed * caution
        scaled = hint.reshape(needed.shape) / needed
        self.start = np.where(scaled > self.hint, start.reshape(needed.shape), self.start)
        self.hint = np.maximum(scaled, self.hint)
        return np.asarray(strength.reshape(needed.shape) / needed)

    def _clears_day_effect(self, candidates: Candidates) -> np.ndarray:
        """Whether the shift would still stand out if the day effect were an AR(1) process."""
        after = self._day[candidates.run] - self._day[candidates.start] + 1
        before = self._day[candidates.start - 1] + 1
        correlated = ar1_mean_variance(after, self._rule.autocorrelation) + ar1_mean_variance(
            before, self._rule.autocorrelation
        )
        # The slow part as it was known before the shift, which would swell it.
        slow = self._slow_variance[candidates.start, candidates.signal]
        day_variance = np.maximum(self.day_variance[candidates.run, candidates.signal], slow)
        clear = self._clear[candidates.signal]
        sampling = clear.clip(max=self._rule.clear_sampling or np.inf) ** 2 * candidates.variance
        return np.asarray(candidates.shift**2 >= sampling + clear**2 * day_variance * correlated)


def _least_shifts(limits: Sequence[Limits], noise: Floats, items: Ints) -> Floats:
    """By run and signal. They shrink with the series' own noise, and grow for a small panel."""
    table = [(own.least, own.steady_least or own.least, own.least_items) for own in limits]
    usual, steady, in_items = np.array(table).T
    latest = np.arange(len(items))[:, None] - np.arange(BASELINE_RUNS)
    most_items = items[latest.clip(0)].max(axis=1).clip(1)
    return np.asarray(np.maximum(noise.clip(steady, usual), in_items / most_items))
