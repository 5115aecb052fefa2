"""The evidence in one stretch of runs: a baseline, and the runs that follow it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nerfconsole.stats.changepoint import split_fits
from nerfconsole.stats.day_effect import day_numbers
from nerfconsole.stats.observations import Bools, Floats, Levels, run_levels
from nerfconsole.verdicts.detection import DIRECTIONS, Detection
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.signals import OUTPUT_TOKENS, Track


class Suspect(NamedTuple):
    track: int
    direction: int
    start: int  # a place in the scan


class Scan:
    """`runs` picks from the history; everything else here counts places within that pick.

    `muted` lists, by track, further runs of the history that the track does not see.
    """

    def __init__(
        self,
        rule: Rule,
        tracks: Sequence[Track],
        seconds: Sequence[float],
        run_numbers: Sequence[int],
        runs: Sequence[int],
        muted: Mapping[int, range],
    ) -> None:
        self.rule, self.tracks, self.runs = rule, tracks, runs
        self.limits = [rule.limits[track.signal.name] for track in tracks]
        self.seconds = [seconds[run] for run in runs]
        self.numbers = [run_numbers[run] for run in runs]  # as users see them
        self.day = day_numbers(self.seconds)
        numbers = np.full(len(seconds), -1)
        numbers[runs] = np.arange(len(runs))
        self.observations = [
            track.observations(numbers, limits)
            for track, limits in zip(tracks, self.limits, strict=True)
        ]
        # Evidence is weighed without the muted runs, but a figure covers all the runs it names.
        self.heard = list(self.observations)
        for track, unheard in muted.items():
            is_heard = ~np.isin(runs, unheard)
            self.heard[track] = self.heard[track].where(is_heard[self.heard[track].run])
        columns = [
            run_levels(observations, len(runs), limits.floor**2, rule.few_items)
            for observations, limits in zip(self.heard, self.limits, strict=True)
        ]
        self.levels = Levels(*(np.stack(part, axis=1) for part in zip(*columns, strict=True)))
        self._baseline = np.array([track.signal.baseline_runs for track in tracks])
        self._watch_only = np.array([not track.signal.can_alarm for track in tracks])
        items = np.stack(
            [np.bincount(own.run, minlength=len(runs)) for own in self.observations], 1
        )
        self.detection = Detection(
            rule,
            self.limits,
            self.levels,
            self.day,
            baseline=self._baseline,
            rivals=self._rivals(),
            items=items,
            gauge=OUTPUT_TOKENS,
        )
        self._alarming = (self.detection.strength >= 1) & ~self._watch_only[:, None]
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

    def in_doubt(self, at: int) -> bool:
        """Whether more samples are worth their price now. That takes far less than an alarm."""
        harms = np.array([np.sign(limits.collapse or 0) for limits in self.limits])
        hinted = self.detection.hint[at] >= self.rule.doubt
        worrying = self._building[at] | hinted & (harms[:, None] == DIRECTIONS)
        goes_on = self.detection.z[at, :, None] * DIRECTIONS >= self.rule.doubt_z
        return bool((worrying & goes_on | self._far[at])[~self._watch_only].any())

    def far_out(self, at: int) -> list[Suspect]:
        """The signals on which this run is far from the earlier ones, and since which run."""
        if not self._any_far[at]:
            return []
        z = np.abs(self.detection.z[at])[:, None].repeat(2, axis=1)
        suspects = []
        for track, direction, _ in self._suspects(at, self._far[at], z):
            start = at
            while self._far[start - 1, track, DIRECTIONS.index(direction)]:
                start -= 1
            suspects.append(Suspect(track, direction, start))
        return suspects

    def start_fits(self, suspect: Suspect, at: int) -> Floats:
        """How well each run up to `at` fits as the shift's first. The evidence knew it roughly."""
        levels = self.levels.part((slice(at + 1), suspect.track))
        fits = split_fits(levels, suspect.direction)
        fits[np.cumsum(levels.known) <= self._baseline[suspect.track]] = -np.inf
        slack = 1 + (self.day[at] - self.day[suspect.start]) // 4
        fits[self.day[: at + 1] < self.day[suspect.start] - slack] = -np.inf
        fits[: self.after_gap(at)] = -np.inf
        return fits

    def after_gap(self, at: int) -> int:
        """The first run after the latest incident that has ended. No change reaches across one."""
        return max((gap for gap in self.gaps if gap <= at), default=0)

    def time(self, place: int) -> datetime:
        return datetime.fromtimestamp(self.seconds[place], UTC)

    def all_levels(self, track: int) -> Levels:
        """With the muted runs too."""
        if self.heard[track] is self.observations[track]:
            return self.levels.part((slice(None), track))
        floor, few = self.limits[track].floor ** 2, self.rule.few_items
        return run_levels(self.observations[track], len(self.runs), floor, few)

    def day_shares(self, start: int, stop: int) -> float:
        """How much of the day effect these runs' mean keeps: the sum of days' squared shares."""
        if self.day[stop - 1] - self.day[start] == stop - 1 - start:
            return 1 / (stop - start)
        counts = np.bincount(self.day[start:stop] - self.day[start])
        return float(counts @ counts) / (stop - start) ** 2

    def stretches(self, start: int, stop: int) -> tuple[tuple[int, int], ...]:
        """These runs, as the numbers that begin and end each unbroken stretch."""
        edges = [start, *(gap for gap in self.gaps if start < gap < stop), stop]
        return tuple((self.numbers[a], self.numbers[b - 1]) for a, b in pairwise(edges))

    @cached_property
    def gaps(self) -> list[int]:
        """The places that follow the runs of an ended incident."""
        return [int(place) + 1 for place in np.flatnonzero(np.diff(self.runs) > 1)]

    @cached_property
    def echoes(self) -> Bools:
        """The runs that repeat the one before, length for length, though most runs differ.

        Such a model is the same all day, so a second run on that day is no second piece of luck.
        """
        lengths = self.observations[OUTPUT_TOKENS]
        follows = (np.diff(lengths.run, prepend=0) == 1) & (lengths.ages > 0)
        changes = follows & (np.diff(lengths.value, prepend=0) != 0)
        compared, differs = (
            np.bincount(lengths.run, own, len(self.runs)) > 0 for own in (follows, changes)
        )
        varies = 2 * np.cumsum(differs) > np.cumsum(compared)
        return np.asarray(compared & ~differs & varies & (np.diff(self.day, prepend=0) == 0))

    def _suspects(self, at: int, chosen: Bools, strength: Floats) -> list[Suspect]:
        suspects = sorted(zip(*np.nonzero(chosen), strict=True), key=lambda pair: -strength[pair])
        return [
            Suspect(int(track), DIRECTIONS[side], int(self.detection.start[at, track, side]))
            for track, side in suspects
        ]

    def _rivals(self) -> Floats:
        """The probes seen so far share one budget. A lone probe only repeats overall accuracy."""
        is_probe = np.array([track.probe is not None for track in self.tracks])
        seen = np.logical_or.accumulate(self.levels.known[:, is_probe]).sum(axis=1, keepdims=True)
        return np.where(is_probe, np.where(seen > 1, seen, np.inf), 1.0)

    @cached_property
    def _building(self) -> Bools:
        building = self.detection.hint >= self.rule.watch
        # A signal that cannot alarm shows once it has passed, and for as long as evidence builds.
        passed = np.logical_or.accumulate(self.detection.strength >= 1)
        return np.asarray(building & (passed | ~self._watch_only[:, None]))

    @cached_property
    def _far(self) -> Bools:
        far = np.array([limits.far for limits in self.limits])
        watched = np.array([(bool(limits.fall), bool(limits.rise)) for limits in self.limits])
        settled = np.cumsum(self.levels.known, axis=0) > self._baseline
        large = settled & ~self._watch_only & (np.abs(self.detection.move) >= self.detection.least)
        beyond = self.detection.z[:, :, None] * DIRECTIONS >= far[:, None]
        return np.asarray(beyond & large[:, :, None] & watched | self.collapses)

    @cached_property
    def collapses(self) -> Bools:
        """By run, track and direction: a harmful move that is gross, and beyond the usual noise."""
        size = np.array([limits.collapse or np.inf for limits in self.limits])
        settled = np.cumsum(self.levels.known, axis=0) > self._baseline
        gross = (self.detection.move / size >= 1) & (abs(self.detection.z) >= self.rule.collapse_z)
        return np.asarray((gross & settled)[:, :, None] & (np.sign(size)[:, None] == DIRECTIONS))

    @cached_property
    def _any_building(self) -> list[bool]:
        return list(np.asarray(self._building.any(axis=(1, 2))))

    @cached_property
    def _any_far(self) -> list[bool]:
        return list(np.asarray(self._far.any(axis=(1, 2))))
