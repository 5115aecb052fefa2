"""Turns what was known after a run into a verdict, with its figures and its sentence."""

from collections.abc import Sequence

from msgspec.structs import replace

from nerfconsole.records import (
    ALARMS,
    Incident,
    Run,
    State,
    Verdict,
)
from nerfconsole.text import counted, date, listed
from nerfconsole.verdicts.alarm_wording import alarm_verdict
from nerfconsole.verdicts.effects import accuracy_band, effect, tokens_band
from nerfconsole.verdicts.follow_up import Doubt
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.marks import path_marks
from nerfconsole.verdicts.phrases import CACHE_ADVICE, clause, period, reason
from nerfconsole.verdicts.replay import IncidentSpan, Moment
from nerfconsole.verdicts.scan import Scan, Suspect
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS
from nerfconsole.verdicts.stable import StableVerdicts

_LASTING_RUNS = 7
_SATURATED = 0.95
_MOST_NAMED = 3
_ENDINGS = {
    "recovered": "The change of {} is over: runs on three separate days no longer show it.",
    "withdrawn": "The provisional alarm of {} is withdrawn as an off day: "
    "later runs did not bear it out.",
    "accepted": "The change of {} was accepted as the new baseline.",
}


class Explainer:
    """`usable` holds the history's runs."""

    def __init__(self, history: History, usable: Sequence[Run]) -> None:
        self._history, self._usable, self._marks = history, usable, list(path_marks(usable))
        self._scan: Scan | None = None
        self._stable: StableVerdicts
        self._runs: list[Run] = []
        self._accuracies: list[float | None] = []

    def verdict(self, moment: Moment) -> Verdict:
        scan, state = moment.scan, moment.state
        if scan is not self._scan:
            self._scan, self._runs = scan, [self._usable[run] for run in scan.runs]
            self._stable = StableVerdicts(scan, self._history, self._usable)
            self._accuracies = [run.summary.accuracy for run in self._runs]
        runs, baseline = self._runs, moment.at + 1
        if state in ALARMS:
            verdict = alarm_verdict(moment, self._history, runs, self._marks)
            baseline = moment.baseline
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
        verdict = _with_follow_up(_with_saturation(verdict), moment.doubt)
        return _with_ending(verdict, moment.incident)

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
    advice, why = "That says nothing about the model; run again.", "latest run not usable"
    if 2 * run.summary.cached > lost:
        cause = f"{run.summary.cached:,} of its {counted(due, 'sample')} came from a cache"
        advice, why = f"A repeated reply is no evidence. {CACHE_ADVICE}", "replies from a cache"
    notice = f"The latest run is not usable: {cause}."
    if verdict.state in ALARMS:
        return verdict.with_notice(notice, why)
    sentence = f"{notice} {advice}"
    return replace(verdict, state=State.UNRELIABLE, sentence=sentence, reasons=(why,))


def _watch(moment: Moment, runs: Sequence[Run]) -> tuple[Verdict, int]:
    """Also returns how many runs came before the suspected start."""
    scan, at = moment.scan, moment.at
    suspects = sorted(moment.suspects, key=lambda s: not scan.tracks[s.track].signal.can_alarm)
    if moment.doubt and moment.in_doubt:
        suspects.insert(0, Suspect(ACCURACY, -1, moment.doubt.start))
    names = {scan.tracks[suspect.track].signal.name for suspect in suspects}
    suspects = [s for s in suspects if scan.tracks[s.track].signal.implied_by not in names]
    lead = suspects[0]
    start = lead.start
    if start < at and not moment.in_doubt:
        start = int(scan.start_fits(lead, at).argmax()) or start
    suspected = list(dict.fromkeys(suspect.track for suspect in suspects))[:_MOST_NAMED]
    effects = {
        track: size
        for track in dict.fromkeys((ACCURACY, OUTPUT_TOKENS, *suspected))
        if (size := effect(scan, track, start, start, at))
    }
    moved = [effects[track] for track in suspected if track in effects]
    when = "In the last run" if start == at else period(runs, start, at, ongoing=True)
    what = listed([clause(size) for size in moved]) or "something may have moved"
    advice = "That is no alarm yet: run again."
    if not scan.tracks[lead.track].signal.can_alarm:
        advice = "Timing depends on your network too, so alone it raises no alarm."
    elif scan.detection.hint[at, lead.track].max() >= 1 and at - start >= _LASTING_RUNS:
        advice = (
            "That is too small for an alarm, beside this model's own noise:"
            " run again, or accept it as the new baseline."
        )
    verdict = Verdict(
        state=State.WATCH,
        sentence=f"{when}, {what}. {advice}",
        reasons=tuple(reason(size) for size in moved),
        effects=tuple(effects.values()),
        baseline=scan.stretches(0, start),
        present=scan.stretches(start, at + 1),
    )
    return verdict, start


def _with_follow_up(verdict: Verdict, doubt: Doubt | None) -> Verdict:
    if doubt is None or doubt.fresh is None:
        return verdict
    fresh = f"In {counted(doubt.samples, 'fresh sample')} of the items in doubt"
    result = "proves no fall" if doubt.cleared else "is not settled"
    return verdict.with_notice(
        f"{fresh}, {clause(doubt.fresh)}, so the follow-up {result}.", f"the follow-up {result}"
    )


def _with_saturation(verdict: Verdict) -> Verdict:
    if not verdict.saturated or not verdict.accuracy_band or verdict.state in ALARMS:
        return verdict
    side = "right" if verdict.accuracy_band.centre > 0.5 else "wrong"
    return verdict.with_notice(
        f"The panel is saturated (nearly all {side}), so it can show little:"
        " `nerfconsole calibrate` builds a better one.",
        "panel saturated",
    )


def _with_ending(verdict: Verdict, span: IncidentSpan | None) -> Verdict:
    if span is None or verdict.incident is None or verdict.incident.ended is None:
        return verdict
    began = date(verdict.incident.started_at)
    ending = _ENDINGS[verdict.incident.ended].format(began)
    if span.vanished and span.ended == "withdrawn":
        ending = (
            f"The provisional alarm of {began} is withdrawn unproven:"
            f" later runs gave no figure for {span.vanished}."
        )
    return verdict.led_by(ending, f"incident {verdict.incident.ended}")
