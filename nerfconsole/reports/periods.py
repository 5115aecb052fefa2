"""Counts the runs before and after a change, item by item."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import exp, log
from statistics import median

from nerfconsole.records import Outcome, Progress, Run, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import sample_rows
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.verdicts.periods import split_runs

_COLUMNS = ("item", "probe", "outcome", "output_tokens")


@dataclass(slots=True)
class ItemTally:
    """One item in one period. Errors say nothing of the model, and are not in it."""

    probe: str
    answered: int = 0
    correct: int = 0
    counted: int = 0  # samples with a token count
    log_tokens: float = 0.0
    last_correct: Run | None = None
    last_other: Run | None = None

    @property
    def tokens(self) -> float | None:
        """The geometric mean."""
        return exp(self.log_tokens / self.counted) if self.counted else None


@dataclass
class Period:
    name: str
    runs: list[Run]  # usable ones
    items: dict[str, ItemTally] = field(default_factory=dict)
    probes: dict[str, Tally] = field(default_factory=dict)  # those with a graded sample

    def count(self, store: Store, progress: Progress | None) -> None:
        """Run by run, so that memory grows with the items and not with the samples."""
        for probe, by_run in probe_tallies(store, [run.id for run in self.runs]).items():
            if (total := sum(by_run.values(), Tally())).graded:
                self.probes[probe] = total
        for done, run in enumerate(self.runs, 1):
            for item, probe, outcome, tokens in sample_rows(store, run.id, _COLUMNS):
                if outcome != "error":
                    tally = self.items.get(item) or self.items.setdefault(item, ItemTally(probe))
                    _add(tally, run, outcome, tokens)
            if progress:
                progress(done, len(self.runs), f"{self.name.lower()} runs read")

    @property
    def accuracy(self) -> float | None:
        return sum(self.probes.values(), Tally()).accuracy

    @property
    def tokens(self) -> float | None:
        """The median of the runs' medians."""
        known = [run.summary.output_tokens for run in self.runs if run.summary.output_tokens]
        return median(known) if known else None


def outcome_counts(runs: Iterable[Run]) -> Counter[Outcome]:
    counts = Counter[Outcome]()
    for run in runs:
        counts.update(run.summary.outcomes)
    return counts


def _add(tally: ItemTally, run: Run, outcome: str, tokens: int | None) -> None:
    tally.answered += 1
    if outcome == "correct":
        tally.correct += 1
        tally.last_correct = run
    else:
        tally.last_other = run
    if tokens and tokens > 0:
        tally.counted += 1
        tally.log_tokens += log(tokens)


def named_periods(runs: Sequence[Run], verdict: Verdict) -> list[Period]:
    """The baseline and the present, of which an empty one is dropped."""
    periods = zip(("Baseline", "Present"), split_runs(runs, verdict), strict=True)
    return [Period(name, own) for name, own in periods if own]
