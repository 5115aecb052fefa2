"""Applies the rule's thresholds to the evidence, on two clocks.

On the day clock each day is one step, so running again and again on one day proves nothing more.
On the run clock each run is a step; it answers at once, but only provisionally.
"""

from collections.abc import Sequence

import numpy as np

from nerfconsole.stats.changepoint import Candidates, Steps
from nerfconsole.stats.day_effect import luck, pooled, spell
from nerfconsole.stats.observations import Floats, Ints, Levels
from nerfconsole.verdicts.rule import Limits, Rule

DIRECTIONS = (-1, 1)


class Detection:
    """Evidence as a multiple of what an alarm needs, by run, signal and direction.

    `levels` has a column for each signal. A shift may begin once a signal has its `baseline` runs,
    and `rivals` says among how many signals each one's budget is split, at each run.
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
    ) -> None:
        self._rule, self._day = rule, day
        table = np.array([(each.least, each.clear, each.luck) for each in limits])
        self._least, self._clear, usual = table.T
        needed = np.array([(each.fall or np.inf, each.rise or np.inf) for each in limits])
        self._needed = needed * rivals[:, :, None]
        # What is building, however small or brief: it can only ask for a second look.
        self.hint = np.zeros(self._needed.shape)
        self.start = np.zeros(self._needed.shape, np.int64)

        days = pooled(levels, day)
        self.luck: Floats = luck(days, usual)[day]
        steps = Steps(levels, day, days, self.luck)
        self.by_day = self._weigh(steps, np.zeros_like(day), baseline, 1.0)
        self.strength = self.by_day
        if day[-1] + 1 < len(day):
            run = np.arange(len(day))
            runs = pooled(levels, run)
            steps = Steps(levels, run, runs, luck(runs, usual / 2))
            yesterday = days.firsts[(day - 1).clip(0)]
            earliest = np.where(run - yesterday > day - day[yesterday], yesterday, len(day))
            by_run = self._weigh(steps, earliest, baseline, rule.same_day)
            self.strength = np.maximum(self.by_day, by_run)
        # How far each run lies from the earlier ones: in SDs, and in the signal's unit.
        self.z, self.move = steps.z, steps.move

    def _weigh(self, steps: Steps, earliest: Ints, baseline: Ints, caution: float) -> Floats:
        strength, hint = np.zeros((2, self._needed.size))
        start = np.zeros(self._needed.size, np.int64)
        for found in steps.candidates(earliest, baseline):
            place = (found.run * len(self._least) + found.signal) * 2 + (found.shift > 0)
            size = np.abs(found.shift) / self._least[found.signal]
            weight = found.weight * (size >= self._rule.watch_size)
            np.add.at(hint, place, weight)
            np.add.at(strength, place, weight * ((size >= 1) & self._clears_luck(found)))
            order = np.argsort(weight)[::-1]
            places, best = np.unique(place[order], return_index=True)
            start[places] = found.start[order[best]]
        needed = self._needed * caution
        scaled = hint.reshape(needed.shape) / needed
        self.start = np.where(scaled > self.hint, start.reshape(needed.shape), self.start)
        self.hint = np.maximum(scaled, self.hint)
        return np.asarray(strength.reshape(needed.shape) / needed)

    def _clears_luck(self, found: Candidates) -> np.ndarray:
        """Whether the shift would still stand out if luck came in spells of several days."""
        after = self._day[found.run] - self._day[found.start] + 1
        before = self._day[found.start - 1] + 1
        spells = spell(after, self._rule.carry) + spell(before, self._rule.carry)
        variance = found.variance + self.luck[found.run, found.signal] * spells
        return np.asarray(found.shift**2 >= self._clear[found.signal] ** 2 * variance)
