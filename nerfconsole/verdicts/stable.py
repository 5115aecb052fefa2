"""The verdict when no signal has moved. That is `stable` only where runs could be compared."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nerfconsole.records import BASELINE_RUNS, Outcome, Run, State, Verdict
from nerfconsole.text import counted, date
from nerfconsole.verdicts.effects import effect
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.periods import present_length
from nerfconsole.verdicts.scan import Scan
from nerfconsole.verdicts.signals import ACCURACY, OUTPUT_TOKENS

_LEAST_SHARED = 0.2  # of a run's graded items, for it to be compared with an earlier one
_WORTH_SAYING = 0.2  # the share of a run that is left out of accuracy
_LEFT_OUT = {
    Outcome.TRUNCATED: "were cut off at the token cap; a higher `max_tokens` starts a new series",
    Outcome.REFUSED: "were refused",
    Outcome.OTHER_MODEL: "came from another model",
}


def no_baseline(runs: int) -> Verdict:
    missing = counted(BASELINE_RUNS - runs, "more usable run")
    return Verdict(
        state=State.BASELINE,
        sentence=f"Building the baseline: {missing} needed before a change can be seen.",
        reasons=(f"{runs} of {BASELINE_RUNS} baseline runs",),
        baseline_runs=runs,
    )


class StableVerdicts:
    """For the runs of one scan. `usable` holds all the history's runs."""

    def __init__(self, scan: Scan, history: History, usable: Sequence[Run]) -> None:
        self._scan, self._history, self._usable = scan, history, usable

    def verdict(self, at: int) -> Verdict:
        run, first = self._usable[self._scan.runs[at]], self._compared_since[at]
        if run.summary.outcomes[Outcome.UNPARSED] == run.summary.graded > 0:
            verdict = _unreliable(
                "No reply of the latest run held an answer that could be read, so there is no"
                " verdict on accuracy. The likely cause is a system prompt, chat template or token"
                " cap that keeps the model from the form asked for: read a reply in the console.",
                "every reply is unparsed",
            )
        elif at + 1 < BASELINE_RUNS:
            verdict = no_baseline(at + 1)
        elif first is None:
            sentence = "No reply of the latest run was graded, so accuracy is unknown."
            verdict = _unreliable(sentence, "no reply was graded")
        elif all(self._compared_since[at - back] == at - back for back in range(BASELINE_RUNS)):
            verdict = _unreliable(
                f"The items do not repeat: each of the last {BASELINE_RUNS} runs asked new ones, so"
                " nothing can be compared. Give a question the same `item` id in every run.",
                "the items do not repeat",
            )
        else:
            runs = at + 1 - first
            verdict = no_baseline(runs) if runs < BASELINE_RUNS else self._stable(first, at)
            if first:
                verdict = verdict.with_notice(
                    f"Runs before {self._date(first)} graded few of the same items, so a change"
                    " at that time cannot be seen.",
                    "earlier runs graded other items",
                )
        return _with_left_out(verdict, run)

    def _stable(self, first: int, at: int) -> Verdict:
        scan = self._scan
        recent = present_length(at + 1 - first)
        start = at + 1 - recent
        accuracy, tokens = (effect(scan, s, start, start, at) for s in (ACCURACY, OUTPUT_TOKENS))
        sentence = f"No evidence of change since {self._date(first)} ({at + 1 - first:,} runs)"
        reasons = ["no evidence of change"]
        if left_out := scan.runs[at] - scan.runs[first] - (at - first):
            last = self._usable[scan.runs[scan.gaps[bisect_right(scan.gaps, at) - 1]] - 1]
            sentence += f", apart from {counted(left_out, 'run')} under an alarm, the last on"
            sentence += f" {date(last.started_at)}"
            reasons.append("an earlier incident has ended")
        hidden = None
        if self._usable[scan.runs[at]].summary.accuracy is None:
            sentence += ". Its items have no right answer, so accuracy is not measured."
        elif accuracy is None or accuracy.low is None:
            sentence += ". Too few items were graded more than once to say anything about accuracy."
        else:
            # Never under the interval's half-width: lucky runs do not make a panel sharper.
            least = float(scan.detection.least[at, ACCURACY])
            hidden = min(1.0, max(-accuracy.low, accuracy.change - accuracy.low, least))
            when = "last run" if recent == 1 else f"last {recent} runs"
            sentence += (
                f". A drop of up to {100 * hidden:.1f} points could still hide in the {when}."
            )
        return Verdict(
            state=State.STABLE,
            sentence=sentence,
            reasons=tuple(reasons),
            effects=tuple(filter(None, (accuracy, tokens))),
            hidden_drop=hidden,
            baseline=scan.stretches(0, start),
            present=scan.stretches(start, at + 1),
        )

    def _date(self, place: int) -> str:
        return date(self._usable[self._scan.runs[place]].started_at)

    @cached_property
    def _compared_since(self) -> list[int | None]:
        """For each run, how far back enough of its graded items go. None if it graded nothing."""
        runs = len(self._scan.runs)
        places = np.full(len(self._history.seconds), -1)
        places[self._scan.runs] = np.arange(runs)
        observations = self._history.graded.renumbered(places)
        firsts = (
            np.sort(
                observations.run * runs
                + observations.per_value(observations.run[observations.firsts])
            )
            % runs
        )
        sizes = np.bincount(observations.run, minlength=runs)
        places = np.cumsum(sizes) - sizes + (sizes * _LEAST_SHARED).astype(np.int64)
        return [int(firsts[p]) if size else None for p, size in zip(places, sizes, strict=True)]


def _unreliable(sentence: str, reason: str) -> Verdict:
    return Verdict(state=State.UNRELIABLE, sentence=sentence, reasons=(reason,))


def _with_left_out(verdict: Verdict, run: Run) -> Verdict:
    outcomes, samples = run.summary.outcomes, run.summary.samples
    commonest = max(_LEFT_OUT, key=outcomes.__getitem__)
    if outcomes[commonest] <= _WORTH_SAYING * samples:
        return verdict
    share = f"{outcomes[commonest]:,} of {samples:,} replies"
    notice = f"In the latest run, {share} {_LEFT_OUT[commonest]}."
    return verdict.with_notice(notice, f"{share} are {commonest}")
