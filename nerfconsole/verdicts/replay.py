"""Walks a history run by run, opening and ending incidents as the rule would have at the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nerfconsole.records import BASELINE_RUNS, State
from nerfconsole.verdicts.alarms import Alarm, AlarmCourse, Resolution
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.scan import Scan, Suspect
from nerfconsole.verdicts.signals import tracks_of

_LOOK_AHEAD = 100  # runs scanned at first after an incident, since another may follow


class IncidentSpan(NamedTuple):
    """An incident, by runs of the history."""

    start: int
    alarm: int
    ended: Literal["recovered", "accepted", "withdrawn"] | None = None
    vanished: str | None = None  # the title of a signal that could no longer be read


@dataclass(frozen=True, slots=True)
class Moment:
    """What was known after one usable run, which is at place `at` in the scan."""

    scan: Scan
    at: int
    alarms: tuple[tuple[Alarm, Resolution], ...] = ()
    incident: IncidentSpan | None = None  # the open one, or the one that has just ended

    @property
    def state(self) -> State:
        if states := {self.state_of(alarm) for alarm, _ in self.alarms}:
            return next(s for s in (State.DEGRADED, State.IMPROVED, State.CHANGED) if s in states)
        if self.at + 1 < BASELINE_RUNS:
            return State.BASELINE
        return State.WATCH if self.suspects else State.STABLE

    @property
    def in_doubt(self) -> bool:
        """Whether more samples are worth their price now, to raise an alarm or to settle one."""
        if not self.alarms:
            return self.scan.in_doubt(self.at)
        raised = min(alarm.raised for alarm, _ in self.alarms)
        return not self.borne_out and bool(self.scan.day[self.at] > self.scan.day[raised])

    @property
    def suspects(self) -> list[Suspect]:
        return self.scan.far_out(self.at) + self.scan.building(self.at)

    @property
    def borne_out(self) -> bool:
        """Whether separate days support the alarm's state."""
        state = self.state
        return any(
            self.state_of(alarm) is state and resolution.is_confirmed(self.at)
            for alarm, resolution in self.alarms
        )

    @property
    def baseline(self) -> int:
        """How many runs came before the open incident."""
        return self.alarms[0][0].baseline

    @property
    def one_day_baseline(self) -> bool:
        return bool(self.scan.day[self.baseline - 1] == 0)

    @property
    def provisional(self) -> bool:
        return bool(self.alarms) and (self.one_day_baseline or not self.borne_out)

    def later(self) -> "Moment":
        """The same, for an unusable run that follows: an incident ends only once."""
        return self if self.alarms else Moment(self.scan, self.at)

    def state_of(self, alarm: Alarm) -> State:
        return self.scan.tracks[alarm.track].signal.states[alarm.direction > 0]


class Replay:
    """Call `advance` once for each run, and `accept` wherever the user did."""

    def __init__(self, rule: Rule, history: History, run_numbers: Sequence[int]) -> None:
        self._rule, self._tracks, self._seconds = rule, tracks_of(history, rule), history.seconds
        self._run_numbers, self._choosing = run_numbers, history.choosing_runs
        self._runs: list[int] = []  # those in use, up to the present one
        self._next = 0
        self._ahead = len(self._seconds)
        self._muted: dict[int, range] = {}
        self._open: dict[int, tuple[Alarm, Resolution]] = {}
        self._incident: IncidentSpan | None = None
        self._held_up = False  # whether any alarm of the open incident was ever borne out
        self._rescan()

    def advance(self) -> Moment:
        choosing, first_pulse = self._choosing
        if choosing and self._next == first_pulse and not self._incident:
            # Items that were chosen for how they did in some runs would seem to change after them.
            self._restart([run for run in self._runs if run >= choosing])
        self._runs.append(self._next)
        self._next += 1
        if len(self._runs) > len(self._scan.runs):
            self._ahead *= 2
            self._rescan()
        closed = self._close_alarms()
        for suspect in self._scan.alarming(self._at):
            self._raise(suspect)
        if self._incident and not self._open and closed:
            return self._end(closed)
        return self._moment(self._incident)

    def accept(self) -> Moment:
        """The new baseline is the latest stretch of runs in which nothing changes."""
        incident = self._incident and self._incident._replace(ended="accepted")
        starts = [alarm.start for alarm, _ in self._open.values()]
        returns = (resolution.days_back.get(self._at) for _, resolution in self._open.values())
        starts += [since for _, since in filter(None, returns)]
        starts = starts or self._suspected_starts()
        while starts:
            self._restart(self._runs[max(starts) :])
            starts = self._suspected_starts()
        return self._moment(incident)

    @property
    def _at(self) -> int:
        return len(self._runs) - 1

    def _moment(self, incident: IncidentSpan | None) -> Moment:
        return Moment(self._scan, self._at, tuple(self._open.values()), incident)

    def _suspected_starts(self) -> list[int]:
        building = self._scan.building(self._at)
        starts = [int(self._scan.start_fits(suspect, self._at).argmax()) for suspect in building]
        far_out = [self._at] if self._scan.far_out(self._at) else []
        return [start for start in starts if start] or far_out

    def _raise(self, suspect: Suspect) -> None:
        held = self._open.get(suspect.track)
        if held and held[0].direction == suspect.direction:
            return
        scan, at = self._scan, self._at
        fits = scan.start_fits(suspect, at)
        baseline = start = int(fits.argmax())
        if self._incident:
            baseline = self._runs.index(self._incident.start)
            if (
                start < baseline
                or fits[start] ** 2 - max(fits[baseline], 0) ** 2 < self._rule.own_start
            ):
                start = baseline
            if muted := self._muted.get(suspect.track):  # its earlier alarm lasted until then
                start = max(start, self._runs.index(muted.stop))
        if baseline < BASELINE_RUNS:
            return
        proven = bool(scan.detection.by_day[at, suspect.track, int(suspect.direction > 0)] >= 1)
        alarm = Alarm(suspect.track, suspect.direction, baseline, start, at, proven)
        course = AlarmCourse(scan, alarm)
        if course.stands_out():
            self._open_alarm(alarm, course)

    def _open_alarm(self, alarm: Alarm, course: AlarmCourse) -> None:
        self._open[alarm.track] = alarm, course.resolution()
        span = IncidentSpan(self._runs[alarm.start], self._runs[alarm.raised])
        self._incident = self._incident or span

    def _close_alarms(self) -> list[tuple[Alarm, Resolution]]:
        closed = [pair for pair in self._open.values() if pair[1].end == self._at]
        if not closed or not self._incident:
            return []
        for alarm, resolution in closed:
            del self._open[alarm.track]
            self._muted[alarm.track] = range(
                self._incident.start, self._runs[resolution.normal_from]
            )
            self._held_up = self._held_up or resolution.ending == "recovered"
        self._rescan()
        return closed

    def _end(self, closed: list[tuple[Alarm, Resolution]]) -> Moment:
        assert self._incident
        normal_from = max(resolution.normal_from for _, resolution in closed)
        vanished = [
            self._tracks[alarm.track] for alarm, resolution in closed if resolution.vanished
        ]
        ended = self._incident._replace(
            ended="recovered" if self._held_up else "withdrawn",
            vanished=vanished[0].signal.title if vanished else None,
        )
        baseline = self._runs[: self._runs.index(ended.start)][-self._rule.longest_baseline :]
        self._restart(baseline + self._runs[normal_from:])
        return self._moment(ended)

    def _restart(self, runs: list[int]) -> None:
        self._runs, self._ahead = runs, _LOOK_AHEAD
        self._muted, self._open, self._incident, self._held_up = {}, {}, None, False
        self._rescan()

    def _rescan(self) -> None:
        coming = range(self._next, min(self._next + self._ahead, len(self._seconds)))
        runs = [*self._runs, *coming]
        self._scan = Scan(
            self._rule, self._tracks, self._seconds, self._run_numbers, runs, self._muted
        )
        for track, (alarm, _) in self._open.items():
            self._open[track] = alarm, AlarmCourse(self._scan, alarm).resolution()
