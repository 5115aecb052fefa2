"""The evidence in one stretch of runs: a baseline, and the runs that follow it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nerfconsole.records import BASELINE_RUNS
from nerfconsole.stats.changepoint import split_fits
from nerfconsole.stats.day_effect import day_numbers
from nerfconsole.stats.observations import Bools, Floats, Levels, run_levels
from nerfconsole.verdicts.detection import DIRECTIONS, Detection
from nerfconsole.verdicts.rule import Family, Rule
from nerfconsole.verdicts.signals import DISTANCES, TIMINGS, Signal


class Suspect(NamedTuple):
    signal: int
    direction: int
    start: int  # a place in the scan


class Scan:
    """`runs` picks from the history; everything else here counts places within that pick.

    `muted` lists, by signal, further runs of the history that the signal does not see.
    """

    def __init__(
        self,
        rule: Rule,
        signals: Sequence[Signal],
        seconds: Sequence[float],
        runs: Sequence[int],
        muted: Mapping[int, range],
    ) -> None:
        self.rule, self.signals, self.runs = rule, signals, runs
        self.limits = [rule.limits[signal.family] for signal in signals]
        self.seconds = [seconds[run] for run in runs]
        self.day = day_numbers(self.seconds)
        numbers = np.full(len(seconds), -1)
        numbers[runs] = np.arange(len(runs))
        self.cells = []
        for number, signal in enumerate(signals):
            heard = numbers.copy()
            heard[muted.get(number, range(0))] = -1
            self.cells.append(signal.cells(heard))
        columns = [
            run_levels(cells, len(runs), limits.floor**2)
            for cells, limits in zip(self.cells, self.limits, strict=True)
        ]
        self.levels = Levels(*(np.stack(part, axis=1) for part in zip(*columns, strict=True)))
        # A distance has no value in the first run.
        self._baseline = np.array([BASELINE_RUNS - (each.family in DISTANCES) for each in signals])
        self._timing = np.array([signal.family in TIMINGS for signal in signals])
        self.detection = Detection(
            rule, self.limits, self.levels, self.day, baseline=self._baseline, rivals=self._rivals()
        )
        self._alarming = (self.detection.strength >= 1) & ~self._timing[:, None]
        self._any_alarming = self._alarming.any(axis=(1, 2)).tolist()

    def alarming(self, at: int) -> list[Suspect]:
        """The signals whose evidence passes their threshold, the strongest first."""
        if not self._any_alarming[at]:
            return []
        return self._suspects(at, self._alarming[at], self.detection.strength[at])

    def building(self, at: int) -> list[Suspect]:
        """The signals whose evidence is worth watching, the strongest first."""
        if not self._any_building[at]:
            return []
        return self._suspects(at, self._building[at], self.detection.hint[at])

    def far_out(self, at: int) -> list[Suspect]:
        """The signals on which this one run is far from the earlier ones."""
        if not self._any_far[at]:
            return []
        z = np.abs(self.detection.z[at])[:, None].repeat(2, axis=1)
        return [found._replace(start=at) for found in self._suspects(at, self._far[at], z)]

    def start_fits(self, suspect: Suspect, at: int) -> Floats:
        """How well each run up to `at` fits as the shift's first. The evidence knew it roughly."""
        levels = self.levels.part((slice(at + 1), suspect.signal))
        fits = split_fits(levels, suspect.direction)
        fits[np.cumsum(levels.known) <= self._baseline[suspect.signal]] = -np.inf
        slack = 1 + (self.day[at] - self.day[suspect.start]) // 4
        fits[self.day[: at + 1] < self.day[suspect.start] - slack] = -np.inf
        return fits

    def _suspects(self, at: int, chosen: Bools, strength: Floats) -> list[Suspect]:
        found = sorted(zip(*np.nonzero(chosen), strict=True), key=lambda pair: -strength[pair])
        return [
            Suspect(int(signal), DIRECTIONS[side], int(self.detection.start[at, signal, side]))
            for signal, side in found
        ]

    def _rivals(self) -> Floats:
        """The probes seen so far share one budget. A lone probe only repeats overall accuracy."""
        is_probe = np.array([signal.family is Family.PROBE for signal in self.signals])
        seen = np.logical_or.accumulate(self.levels.known[:, is_probe]).sum(axis=1, keepdims=True)
        return np.where(is_probe, np.where(seen > 1, seen, np.inf), 1.0)

    @cached_property
    def _building(self) -> Bools:
        building = self.detection.hint >= self.rule.watch
        return np.where(self._timing[:, None], self.detection.strength >= 1, building)

    @cached_property
    def _far(self) -> Bools:
        far, least = np.array([(limits.far, limits.least) for limits in self.limits]).T
        watched = np.array([(bool(limits.fall), bool(limits.rise)) for limits in self.limits])
        settled = np.cumsum(self.levels.known, axis=0) > self._baseline
        large = settled & ~self._timing & (np.abs(self.detection.move) >= least)
        beyond = self.detection.z[:, :, None] * DIRECTIONS >= far[:, None]
        return np.asarray(beyond & large[:, :, None] & watched)

    @cached_property
    def _any_building(self) -> list[bool]:
        return list(np.asarray(self._building.any(axis=(1, 2))))

    @cached_property
    def _any_far(self) -> list[bool]:
        return list(np.asarray(self._far.any(axis=(1, 2))))
