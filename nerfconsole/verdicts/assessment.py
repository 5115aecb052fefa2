"""Turns what the engine knew after a run into the record of a verdict."""

from collections.abc import Sequence
from functools import cached_property
from math import log1p

import numpy as np
from msgspec.structs import replace

from nerfconsole.records import (
    ALARMS,
    BASELINE_RUNS,
    Band,
    Caveat,
    Change,
    Fact,
    Incident,
    Outcome,
    Run,
    State,
    Verdict,
)
from nerfconsole.text import counted, date
from nerfconsole.verdicts.caveats import CACHE_ADVICE
from nerfconsole.verdicts.effects import RunLevels, accuracy_band, effect, own_levels, tokens_band
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.incidents import alarm_verdict
from nerfconsole.verdicts.periods import present_length
from nerfconsole.verdicts.replay import IncidentSpan, Moment
from nerfconsole.verdicts.rule import Limits
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS

# A run can be compared with an earlier one if they share this part of its items, or this many.
_LEAST_SHARED, _ENOUGH_SHARED = 0.2, 5
_WORTH_SAYING = 0.2  # the share of a run that is left out of accuracy
_LASTING_RUNS = 7
_SATURATED = 0.95
_MOST_SUSPECTS = 3
_MOST_FACTS = 8
_LEFT_OUT = {
    Outcome.TRUNCATED: "were cut off at the token cap",
    Outcome.REFUSED: "were refused",
    Outcome.OTHER_MODEL: "came from another model",
}
_ENDINGS = {
    "recovered": "The change of {} is over: runs on three separate days no longer show it.",
    "withdrawn": "The provisional alarm of {} is withdrawn as an off day: "
    "later runs did not bear it out.",
    "accepted": "The change of {} was accepted as the new baseline.",
}


class Assessor:
    """Gives the verdicts of one scan. `usable` holds all the history's runs."""

    def __init__(
        self,
        scan: Scan,
        history: History,
        usable: Sequence[Run],
        facts: Sequence[Fact],
        levels: Sequence[RunLevels],
    ) -> None:
        self.scan, self._history, self._usable, self._facts = scan, history, usable, facts
        self._runs = [usable[run] for run in scan.runs]
        self._levels = [levels[run] for run in scan.runs]
        self._accuracies, self._tokens = ([pair[side] for pair in self._levels] for side in (0, 1))

    def verdict(self, moment: Moment) -> Verdict:
        scan, at, runs = self.scan, moment.at, self._runs
        if moment.state in ALARMS:
            verdict, baseline = alarm_verdict(moment, self._history, self._facts), moment.baseline
        elif moment.state is State.WATCH:
            verdict, baseline = self._watch(moment)
        else:
            verdict, baseline = self._unmoved(at).with_caveats(_left_out(runs[at])), at + 1
        band = accuracy_band(scan, runs, self._accuracies, baseline)
        lengths = tokens_band(scan, self._tokens, baseline)
        verdict = replace(
            verdict,
            changes=tuple(_in_medians(change, lengths) for change in verdict.changes),
            effects=tuple(_in_medians(change, lengths) for change in verdict.effects),
            runs=scan.runs[at] + 1,
            since=verdict.since or runs[0].started_at,
            collapsed=verdict.collapsed or bool(scan.collapses[at].any()),
            facts=self._facts_until(at),
            levels=None if self._levels[at] == own_levels(runs[at]) else self._levels[at],
            incident=self._incident(moment),
            accuracy_band=band,
            tokens_band=lengths,
            saturated=band is not None and max(band.centre, 1 - band.centre) >= _SATURATED,
        )
        return verdict.with_caveats(_saturation(verdict), _ending(verdict, moment.incident))

    def _facts_until(self, at: int) -> tuple[Fact, ...]:
        numbers = self.scan.numbers
        own = [fact for fact in self._facts if numbers[0] < fact.run <= numbers[at]]
        settled = numbers[max(at + 1 - BASELINE_RUNS, 0)]
        return tuple(replace(fact, fresh=fact.run > settled) for fact in own[-_MOST_FACTS:])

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

    def _watch(self, moment: Moment) -> tuple[Verdict, int]:
        """Also returns how many runs came before the suspected start."""
        scan, at = self.scan, moment.at
        suspects = sorted(moment.suspects, key=lambda s: not scan.tracks[s.track].signal.can_alarm)
        names = {scan.tracks[suspect.track].signal.name for suspect in suspects}
        suspects = [s for s in suspects if names.isdisjoint(scan.tracks[s.track].signal.implied_by)]
        lead = suspects[0]
        start = max(lead.start, scan.after_gap(at))
        if start < at:
            start = int(scan.start_fits(lead, at).argmax()) or start
        suspected = list(dict.fromkeys(suspect.track for suspect in suspects))[:_MOST_SUSPECTS]
        effects = {
            track: size
            for track in dict.fromkeys((ACCURACY, OUTPUT_TOKENS, *suspected))
            if (size := effect(scan, track, start, start, at))
        }
        moved = {track: effects[track] for track in suspected if track in effects}
        caveat = Caveat("That is no alarm yet.", advice="Run again.")
        if not scan.tracks[lead.track].signal.can_alarm:
            caveat = Caveat("Timing depends on your network too, so alone it raises no alarm.")
        elif scan.detection.hint[at, lead.track].max() >= 1 and at - start >= _LASTING_RUNS:
            caveat = Caveat(
                "That is too small for an alarm, beside this model's own noise.",
                advice="Run again, or accept it as the new baseline.",
            )
        verdict = Verdict(
            state=State.WATCH,
            changes=tuple(moved.values()),
            effects=tuple(effects.values()),
            collapsed=any(_is_gross(size, scan.limits[track]) for track, size in moved.items()),
            caveats=(caveat,),
            baseline=scan.stretches(0, start),
            present=scan.stretches(start, at + 1),
        )
        return verdict, start

    def _unmoved(self, at: int) -> Verdict:
        """No signal has moved. That is `stable` only where runs could be compared."""
        summary, first = self._runs[at].summary, self._compared_since[at]
        if summary.outcomes[Outcome.UNPARSED] == summary.graded > 0:
            return _unreliable(
                "No reply of the latest run held an answer that could be read, so there is no"
                " verdict on accuracy. The likely cause is a system prompt, chat template or token"
                " cap that keeps the model from the form asked for.",
                "every reply is unparsed",
                "Read a reply in the console.",
            )
        if at + 1 < BASELINE_RUNS:
            return Verdict(state=State.BASELINE, baseline_runs=at + 1)
        if first is None:
            text = "No reply of the latest run was graded, so accuracy is unknown."
            return _unreliable(text, "no reply was graded")
        if all(self._compared_since[at - back] == at - back for back in range(BASELINE_RUNS)):
            return _unreliable(
                f"The items do not repeat: each of the last {BASELINE_RUNS} runs asked new ones, so"
                " nothing can be compared.",
                "the items do not repeat",
                "Give a question the same `item` id in every run.",
            )
        verdict = Verdict(state=State.BASELINE, baseline_runs=at + 1 - first)
        if verdict.baseline_runs >= BASELINE_RUNS:
            verdict = self._stable(first, at)
        if first:
            text = (
                f"Runs before {date(self._runs[first].started_at)} graded few of the same items,"
                " so a change at that time cannot be seen."
            )
            verdict = verdict.with_caveats(Caveat(text, "earlier runs graded other items"))
        return verdict

    def _stable(self, first: int, at: int) -> Verdict:
        scan, caveats, hidden = self.scan, [], None
        start = at + 1 - present_length(at + 1 - first)
        accuracy, tokens = (effect(scan, s, start, start, at) for s in (ACCURACY, OUTPUT_TOKENS))
        if left_out := scan.runs[at] - scan.runs[first] - (at - first):
            last = self._usable[scan.runs[scan.after_gap(at)] - 1]
            text = f"That is apart from {counted(left_out, 'run')} under an alarm, the last on"
            text += f" {date(last.started_at)}."
            caveats.append(Caveat(text, "an earlier incident has ended"))
        if self._runs[at].summary.accuracy is None:
            caveats.append(Caveat("Its items have no right answer, so accuracy is not measured."))
        elif accuracy is None or accuracy.low is None:
            text = "Too few items were graded more than once to say anything about accuracy."
            caveats.append(Caveat(text))
        else:
            # Never under the interval's half-width: lucky runs do not make a panel sharper.
            least = float(scan.detection.least[at, ACCURACY])
            hidden = min(1.0, max(-accuracy.low, accuracy.change - accuracy.low, least))
        return Verdict(
            state=State.STABLE,
            since=self._runs[first].started_at,
            baseline_runs=at + 1 - first,
            effects=tuple(filter(None, (accuracy, tokens))),
            caveats=tuple(caveats),
            hidden_drop=hidden,
            baseline=scan.stretches(0, start),
            present=scan.stretches(start, at + 1),
        )

    @cached_property
    def _compared_since(self) -> list[int | None]:
        """For each run, how far back enough of its graded items go. None if it graded nothing."""
        runs = len(self.scan.runs)
        places = np.full(len(self._history.seconds), -1)
        places[self.scan.runs] = np.arange(runs)
        observations = self._history.graded.renumbered(places)
        firsts = (
            np.sort(
                observations.run * runs
                + observations.per_value(observations.run[observations.firsts])
            )
            % runs
        )
        sizes = np.bincount(observations.run, minlength=runs)
        places = (
            np.cumsum(sizes)
            - sizes
            + (sizes * _LEAST_SHARED).clip(max=_ENOUGH_SHARED - 1).astype(np.int64)
        )
        return [int(firsts[p]) if size else None for p, size in zip(places, sizes, strict=True)]


def after_unusable(verdict: Verdict, run: Run) -> Verdict:
    """The verdict as it stood before this run, which can neither raise nor end an alarm."""
    lost, due, verdict = run.lost, run.due, replace(verdict, levels=None)
    if run.paused:
        paused = f"paused at {run.summary.samples:,} of {due:,}"
        return verdict.with_caveats(Caveat(f"The latest run is {paused}.", paused))
    cause = f"{lost:,} of its {counted(due, 'sample')} {'is' if lost == 1 else 'are'} missing"
    cause = f"{cause} or ended in an error" if due else "it has no samples"
    meaning, advice = "That says nothing about the model.", "Run again."
    reason = "latest run not usable"
    if 2 * run.summary.cached > lost:
        cause = f"{run.summary.cached:,} of its {counted(due, 'sample')} came from a cache"
        meaning, advice = "A repeated reply is no evidence.", CACHE_ADVICE
        reason = "replies from a cache"
    text = f"The latest run is not usable: {cause}."
    if verdict.state in ALARMS:
        return verdict.with_caveats(Caveat(text, reason))
    caveats = _unreliable(f"{text} {meaning}", reason, advice).caveats
    return replace(verdict, state=State.UNRELIABLE, changes=(), caveats=caveats)


def _unreliable(text: str, reason: str, advice: str = "") -> Verdict:
    return Verdict(state=State.UNRELIABLE, caveats=(Caveat(text, reason, advice, leads=True),))


def _in_medians(change: Change, band: Band | None) -> Change:
    """Charts and tables give a run's median tokens, so a change's levels are put on that scale."""
    if band is None or change.signal != "output_tokens":
        return change
    return replace(change, before=band.centre, after=round(band.centre * (1 + change.change), 6))


def _is_gross(size: Change, limits: Limits) -> bool:
    move = log1p(max(size.change, -0.99)) if size.unit == "ratio" else size.change
    return limits.collapse is not None and size.is_clear and move / limits.collapse >= 1


def _left_out(run: Run) -> Caveat | None:
    outcomes, samples = run.summary.outcomes, run.summary.samples
    commonest = max(_LEFT_OUT, key=outcomes.__getitem__)
    if outcomes[commonest] <= _WORTH_SAYING * samples:
        return None
    share = f"{outcomes[commonest]:,} of {samples:,} replies"
    advice = "A higher `max_tokens` starts a new series." if commonest is Outcome.TRUNCATED else ""
    text = f"In the latest run, {share} {_LEFT_OUT[commonest]}."
    return Caveat(text, f"{share} are {commonest}", advice)


def _saturation(verdict: Verdict) -> Caveat | None:
    if not verdict.saturated or not verdict.accuracy_band or verdict.state in ALARMS:
        return None
    side = "right" if verdict.accuracy_band.centre > 0.5 else "wrong"
    text = f"The panel is saturated (nearly all {side}), so it can show little."
    return Caveat(text, "panel saturated", "`nerfconsole calibrate` builds a better one.")


def _ending(verdict: Verdict, span: IncidentSpan | None) -> Caveat | None:
    if span is None or verdict.incident is None or verdict.incident.ended is None:
        return None
    began = date(verdict.incident.started_at)
    text = _ENDINGS[verdict.incident.ended].format(began)
    if span.vanished and span.ended == "withdrawn":
        text = (
            f"The provisional alarm of {began} is withdrawn unproven:"
            f" later runs gave no figure for {span.vanished}."
        )
    return Caveat(text, f"incident {verdict.incident.ended}", leads=True)
