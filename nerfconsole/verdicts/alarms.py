"""One signal's alarm, and what the later runs make of it."""

from dataclasses import dataclass, field
from math import log, sqrt
from typing import Literal

import numpy as np

from nerfconsole.stats.changepoint import resampled_log_p, start_prior
from nerfconsole.stats.day_effect import day_numbers, group_means
from nerfconsole.stats.observations import departures
from nerfconsole.verdicts.effects import effect, item_moves
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY


@dataclass(frozen=True)
class Alarm:
    """A signal whose evidence passed its threshold, with the run at which the shift began."""

    track: int
    direction: int
    baseline: int  # how many runs came before the incident
    start: int
    raised: int
    proven: bool  # by the evidence of separate days, when it was raised


@dataclass
class Resolution:
    """Looks ahead of the run being judged, but each entry rests on the runs up to it alone."""

    confirmed: int | None = None
    end: int | None = None
    ending: Literal["recovered", "withdrawn"] | None = None
    vanished: bool = False  # it was withdrawn because its signal is no longer reported
    normal_from: int = 0  # the first run that may join the baseline again
    days_back: dict[int, tuple[int, int]] = field(default_factory=dict)  # days, and since when

    def is_confirmed(self, at: int) -> bool:
        return self.confirmed is not None and self.confirmed <= at


class AlarmCourse:
    """An alarm's runs against the baseline, day by day, with the shift counted as positive."""

    def __init__(self, scan: Scan, alarm: Alarm) -> None:
        self._scan, self._alarm, self._rule = scan, alarm, scan.rule
        track, start = alarm.track, alarm.start
        self._limits = scan.limits[track]
        self._least = float(scan.detection.least[alarm.raised, track])
        levels = departures(
            scan.heard[track], len(scan.runs), alarm.baseline, self._limits.floor**2
        )
        self._day_variance = float(scan.detection.day_variance[start, track])
        early = np.flatnonzero(levels.known[: alarm.baseline])
        self._departures = np.where(levels.known, levels.level * alarm.direction, np.nan)
        shares = np.bincount(scan.day[early]) / max(len(early), 1)
        sampling = levels.variance[early].sum() / max(len(early), 1) ** 2
        self._baseline_variance = float(sampling + self._day_variance * shares @ shares)
        # Days are counted afresh from the start, so that one bad night is not taken for two days.
        self._day = day_numbers(scan.seconds[start:])
        self._days = group_means(levels.part(slice(start, None)), self._day)
        self._mean = self._days.mean * alarm.direction

    def stands_out(self) -> bool:
        """Whether, at the alarm, two or more runs differ from the baseline, paired by item."""
        at = self._alarm.raised - self._alarm.start
        shift, error, runs = self._since(0, at)
        if runs < 2 or shift < max(self._near, self._rule.band * error):
            return False
        if self._rule.resampling and not self._beyond_own_runs(shift, runs):
            return False
        alarm = self._alarm
        if self._scan.tracks[alarm.track].signal.name == "flips" and not self._flips_last():
            return False
        size = effect(self._scan, alarm.track, alarm.baseline, alarm.start, alarm.raised)
        return size is not None and size.is_clear and size.change * alarm.direction > 0

    def _flips_last(self) -> bool:
        """A noisy item can agree with itself three times by luck. It then flips now and again."""
        alarm, far = self._alarm, self._rule.lasting_flip or 0
        moves = item_moves(self._scan, ACCURACY, alarm.baseline, alarm.start, alarm.raised)
        turned = sum(abs(move) for move in moves.values() if abs(move) >= far)
        return not far or turned >= self._limits.least_items

    def _beyond_own_runs(self, shift: float, runs: int) -> bool:
        """Failures come together in real runs, so whole runs are the null, and not items."""
        alarm, rule = self._alarm, self._rule
        if shift < rule.gross * self._least:
            runs -= int(self._scan.echoes[alarm.start + 1 : alarm.raised + 1].sum())
            if runs < 3:
                return False
        before = self._departures[: alarm.baseline]
        usual = before[np.isfinite(before)]
        needed = self._limits.rise if alarm.direction > 0 else self._limits.fall
        chance = (
            start_prior(self._scan.day[alarm.baseline]) / (needed or 1) / (rule.resampling or 1)
        )
        return not len(usual) or resampled_log_p(usual, shift, runs) <= log(chance)

    def resolution(self) -> Resolution:
        raised = self._alarm.raised - self._alarm.start
        resolution = Resolution()
        if self._alarm.proven and self._day[raised] > 0:
            resolution.confirmed = self._alarm.raised
        else:
            self._bear_out(resolution, raised)
        if resolution.confirmed is not None:
            self._await_recovery(resolution, resolution.confirmed - self._alarm.start)
        return resolution

    def _bear_out(self, resolution: Resolution, raised: int) -> None:
        """Only later days can settle a provisional alarm: they had no part in raising it."""
        start, fresh = self._alarm.start, int(self._day[raised]) + 1
        claimed = self._since(0, raised)[0]
        first = int(np.searchsorted(self._day, fresh))
        for at in range(first, len(self._day)):
            shift, error, runs = self._since(fresh, at)
            refuted = runs and _odds_of_return(claimed, shift, error**2) >= self._rule.recovery
            needed = max(self._least, self._limits.borne_out * error)
            if runs and shift >= needed and not refuted:
                resolution.confirmed = start + at
                return
            if refuted or self._day[at] + 1 - fresh >= self._rule.days_to_settle:
                resolution.end, resolution.normal_from = start + at, start + first
                resolution.ending, resolution.vanished = "withdrawn", not runs
                return

    def _await_recovery(self, resolution: Resolution, confirmed: int) -> None:
        """A small shift lies inside the band anyway, so a return must also be the likelier story.

        The odds are a cumulative sum over days, which starts again whenever it falls to nothing.
        """
        start, days = self._alarm.start, self._days
        variances, means = (days.variance + self._day_variance).tolist(), self._mean.tolist()
        counts, ends = days.size.tolist(), set(days.lasts.tolist())
        total = weight = odds = 0.0  # of the days so far, and of those that may be a return
        claimed, since, inside, inside_since = self._least, None, 0, 0
        for at, day in enumerate(self._day.tolist()):
            if not counts[at]:
                continue
            mean, variance, first_of_day = means[at], variances[at], int(days.firsts[day])
            odds_now, inside_now = 0.0, 0
            if first_of_day > confirmed:
                odds_now = max(odds + _odds_of_return(claimed, mean, variance), 0.0)
                if mean <= max(
                    self._rule.band * sqrt(variance + self._baseline_variance), self._near
                ):
                    inside_now, inside_since = inside + 1, inside_since if inside else first_of_day
            if inside_now and odds_now >= self._rule.recovery:
                back = max(inside_since, first_of_day if since is None else since)
                resolution.days_back[start + at] = (
                    min(inside_now, self._rule.days_to_settle),
                    start + back,
                )
                if (
                    inside_now >= self._rule.days_to_settle
                    and day - self._day[back] + 1 >= self._rule.days_to_settle
                ):
                    resolution.end, resolution.normal_from = start + at, start + back
                    resolution.ending = "recovered"
                    return
            if at in ends:
                total, weight = total + mean / variance, weight + 1 / variance
                # A return must not be carried for long by one day, nor hidden by many.
                odds, inside = min(odds_now, self._rule.recovery), inside_now
                since = None if not odds else first_of_day if since is None else since
                if not odds:  # one SD less, since the alarm overstated it
                    claimed = max(total / weight - weight**-0.5, self._least)

    @property
    def _near(self) -> float:
        return self._least * self._rule.watch_size

    def _since(self, day: int, at: int) -> tuple[float, float, int]:
        """The shift from `day` to the run `at`, its standard error, and the runs it rests on."""
        ends = np.append(self._days.lasts[day : self._day[at]], at)
        ends = ends[self._days.size[ends] > 0]
        if not len(ends):
            return 0.0, 0.0, 0
        weights = 1 / (self._days.variance[ends] + self._day_variance)
        error = sqrt(1 / weights.sum() + self._baseline_variance)
        runs = int(self._days.size[ends].sum())
        return float(weights @ self._mean[ends] / weights.sum()), error, runs


def _odds_of_return(claimed: float, seen: float, variance: float) -> float:
    """The log likelihood ratio for the baseline, against the shift that was claimed."""
    return claimed * (claimed / 2 - seen) / variance
