"""The verdict when no signal has moved. That is `stable` only where runs could be compared."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nerfconsole.records import BASELINE_RUNS, Outcome, Run, State, Verdict
from nerfconsole.text import counted
from nerfconsole.verdicts.effects import effect
from nerfconsole.verdicts.periods import present_length
from nerfconsole.verdicts.phrases import date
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

    def __init__(self, scan: Scan, usable: Sequence[Run]) -> None:
        self._scan, self._usable = scan, usable

    def verdict(self, at: int) -> Verdict:
        first = self._compared_since[at]
        if at + 1 < BASELINE_RUNS:
            verdict = no_baseline(at + 1)
        elif first is None:
            sentence = "No reply of the latest run was graded, so accuracy is unknown."
            verdict = Verdict(
                state=State.UNRELIABLE, sentence=sentence, reasons=("no reply was graded",)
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
        return _with_left_out(verdict, self._usable[self._scan.runs[at]])

    def _stable(self, first: int, at: int) -> Verdict:
        scan = self._scan
        recent = present_length(at + 1 - first)
        start = at + 1 - recent
        accuracy, tokens = (effect(scan, s, start, start, at) for s in (ACCURACY, OUTPUT_TOKENS))
        sentence = f"No evidence of change since {self._date(first)} ({at + 1 - first:,} runs)"
        reasons = ["no evidence of change"]
        if left_out := scan.runs[at] - scan.runs[first] - (at - first):
            last = self._usable[scan.runs[self._gaps[bisect_right(self._gaps, at) - 1]] - 1]
            sentence += f", apart from {counted(left_out, 'run')} under an alarm, the last on"
            sentence += f" {date(last.started_at)}"
            reasons.append("an earlier incident has ended")
        hidden = None
        if accuracy is None or accuracy.low is None:
            sentence += ". Too few items were graded more than once to say anything about accuracy."
        else:
            # Never under the interval's half-width: lucky runs do not make a panel sharper.
            hidden = max(-accuracy.low, accuracy.change - accuracy.low, scan.limits[ACCURACY].least)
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
        )

    def _date(self, place: int) -> str:
        return date(self._usable[self._scan.runs[place]].started_at)

    @cached_property
    def _compared_since(self) -> list[int | None]:
        """For each run, how far back enough of its graded items go. None if it graded nothing."""
        observations, runs = self._scan.observations[ACCURACY], len(self._scan.runs)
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

    @cached_property
    def _gaps(self) -> list[int]:
        """The places that follow the runs of an ended incident."""
        return [int(place) + 1 for place in np.flatnonzero(np.diff(self._scan.runs) > 1)]


def _with_left_out(verdict: Verdict, run: Run) -> Verdict:
    outcomes, samples = run.summary.outcomes, run.summary.samples
    commonest = max(_LEFT_OUT, key=outcomes.__getitem__)
    if outcomes[commonest] <= _WORTH_SAYING * samples:
        return verdict
    share = f"{outcomes[commonest]:,} of {samples:,} replies"
    notice = f"In the latest run, {share} {_LEFT_OUT[commonest]}."
    return verdict.with_notice(notice, f"{share} are {commonest}")
