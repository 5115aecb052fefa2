"""Turns what was known after a run into a verdict, with its figures and its sentence."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from nerfconsole.records import (
    ALARMS,
    Incident,
    Mark,
    Run,
    State,
    Verdict,
)
from nerfconsole.text import counted
from nerfconsole.verdicts.alarm_wording import alarm_verdict
from nerfconsole.verdicts.effects import accuracy_band, effect, tokens_band
from nerfconsole.verdicts.phrases import clause, date, listed, reason
from nerfconsole.verdicts.replay import Moment
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS
from nerfconsole.verdicts.stable import StableVerdicts

_LASTING_RUNS = 7
_SATURATED = 0.95
_MOST_NAMED = 3
_ENDINGS = {
    "recovered": "The change of {} is over: runs on three separate days are back at the baseline.",
    "withdrawn": "The provisional alarm of {} is withdrawn as an off day: "
    "later runs did not bear it out.",
    "accepted": "The change of {} was accepted as the new baseline.",
}


class Explainer:
    """`usable` holds the history's runs, and `marks` the changes in what served them."""

    def __init__(self, usable: Sequence[Run], marks: Iterable[Mark]) -> None:
        self._usable, self._marks = usable, list(marks)
        self._scan: Scan | None = None
        self._stable: StableVerdicts
        self._runs: list[Run] = []
        self._accuracies: list[float | None] = []

    def verdict(self, moment: Moment) -> Verdict:
        scan, state = moment.scan, moment.state
        if scan is not self._scan:
            self._scan, self._runs = scan, [self._usable[run] for run in scan.runs]
            self._stable = StableVerdicts(scan, self._usable)
            self._accuracies = [run.summary.accuracy for run in self._runs]
        runs, baseline = self._runs, moment.at + 1
        if state in ALARMS:
            verdict, baseline = alarm_verdict(moment, runs, self._marks), moment.baseline
        elif state is State.WATCH:
            verdict, baseline = _watch(moment, runs)
        else:
            verdict = self._stable.verdict(moment.at)
        band = accuracy_band(scan, runs, self._accuracies, baseline)
        verdict = replace(
            verdict,
            runs=scan.runs[moment.at] + 1,
            since=runs[0].started_at,
            incident=self._incident(moment),
            accuracy_band=band,
            tokens_band=tokens_band(scan, runs, baseline),
            saturated=band is not None and max(band.centre, 1 - band.centre) >= _SATURATED,
        )
        return _with_ending(_with_saturation(verdict))

    def _incident(self, moment: Moment) -> Incident | None:
        if (span := moment.incident) is None:
            return None
        return Incident(
            start_run=self._usable[span.start].number,
            started_at=self._usable[span.start].started_at,
            alarm_run=self._usable[span.alarm].number,
            end_run=self._runs[moment.at].number if span.ended else None,
            ended=span.ended,
        )


def after_unusable(verdict: Verdict, run: Run) -> Verdict:
    """The verdict as it stood before this run, which can neither raise nor end an alarm."""
    lost, due = run.lost, run.due
    cause = f"{lost:,} of its {counted(due, 'sample')} {'is' if lost == 1 else 'are'} missing"
    cause = f"{cause} or ended in an error" if due else "it has no samples"
    notice = f"The latest run is not usable: {cause}."
    why = "latest run not usable"
    if verdict.state in ALARMS:
        return verdict.with_notice(notice, why)
    sentence = f"{notice} That says nothing about the model; run again."
    return replace(verdict, state=State.UNRELIABLE, sentence=sentence, reasons=(why,))


def _watch(moment: Moment, runs: Sequence[Run]) -> tuple[Verdict, int]:
    """Also returns how many runs came before the suspected start."""
    scan, at = moment.scan, moment.at
    suspects = sorted(
        moment.suspects, key=lambda each: not scan.tracks[each.track].signal.can_alarm
    )
    start = suspects[0].start
    if start < at:
        start = int(scan.start_fits(suspects[0], at).argmax()) or start
    suspected = list(dict.fromkeys(suspect.track for suspect in suspects))[:_MOST_NAMED]
    effects = {
        track: moved_by
        for track in dict.fromkeys((ACCURACY, OUTPUT_TOKENS, *suspected))
        if (moved_by := effect(scan, track, start, start, at))
    }
    moved = [effects[track] for track in suspected if track in effects]
    when = f"Since {date(runs[start].started_at)} ({at + 1 - start:,} runs)"
    what = listed([clause(each) for each in moved]) or "something may have moved"
    advice = "That is no alarm yet: run again."
    if not scan.tracks[suspects[0].track].signal.can_alarm:
        advice = "Timing depends on your network too, so alone it raises no alarm."
    elif scan.detection.hint[at, suspects[0].track].max() >= 1 and at - start >= _LASTING_RUNS:
        advice = "That is too small for an alarm: run again, or accept it as the new baseline."
    verdict = Verdict(
        state=State.WATCH,
        sentence=f"{'In the last run' if start == at else when}, {what}. {advice}",
        reasons=tuple(reason(each) for each in moved),
        effects=tuple(effects.values()),
    )
    return verdict, start


def _with_saturation(verdict: Verdict) -> Verdict:
    if not verdict.saturated or not verdict.accuracy_band or verdict.state in ALARMS:
        return verdict
    side = "right" if verdict.accuracy_band.centre > 0.5 else "wrong"
    return verdict.with_notice(
        f"The panel is saturated (nearly all {side}), so it can show little:"
        " `nerfconsole calibrate` builds a better one.",
        "panel saturated",
    )


def _with_ending(verdict: Verdict) -> Verdict:
    if verdict.incident is None or verdict.incident.ended is None:
        return verdict
    ending = _ENDINGS[verdict.incident.ended].format(date(verdict.incident.started_at))
    return replace(
        verdict,
        sentence=f"{ending} {verdict.sentence}",
        reasons=(f"incident {verdict.incident.ended}", *verdict.reasons),
    )
