"""The runs before and after a change, item by item, and the replies that show it best."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import exp, log
from statistics import median

from msgspec import Struct

from nerfconsole.records import Outcome, Progress, Run, Sample, State, Verdict
from nerfconsole.reports.lengths import LENGTH_SIGNALS
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import item_samples, sample_rows
from nerfconsole.store.tallies import Tally, probe_tallies

_COLUMNS = ("item", "repeat", "outcome", "output_tokens")


@dataclass(slots=True)
class ItemTally:
    """One item in one period. Errors say nothing of the model, and are not in it."""

    answered: int = 0
    correct: int = 0
    counted: int = 0  # samples with a token count
    log_tokens: float = 0.0
    # The run and repeat of the latest sample that was correct, that was not, and (None) of either.
    latest: dict[bool | None, tuple[Run, int]] = field(default_factory=dict)

    def add(self, run: Run, repeat: int, outcome: str, tokens: int | None) -> None:
        self.answered += 1
        self.correct += outcome == "correct"
        self.latest[None] = self.latest[outcome == "correct"] = run, repeat
        if tokens and tokens > 0:
            self.counted += 1
            self.log_tokens += log(tokens)

    @property
    def share_right(self) -> float:
        return self.correct / self.answered

    @property
    def tokens(self) -> float | None:
        """The geometric mean."""
        return exp(self.log_tokens / self.counted) if self.counted else None


class Period(Struct, frozen=True):
    name: str
    runs: list[Run]  # usable ones
    items: dict[str, ItemTally] = {}
    probes: dict[str, Tally] = {}  # those with a graded sample

    @property
    def accuracy(self) -> float | None:
        return sum(self.probes.values(), Tally()).accuracy

    @property
    def tokens(self) -> float | None:
        """The median of the runs' medians."""
        known = [run.summary.output_tokens for run in self.runs if run.summary.output_tokens]
        return median(known) if known else None


class Pair(Struct, frozen=True):
    """An item, and the runs whose replies to it stand side by side."""

    item: str
    before: Run | None
    now: Run
    repeats: tuple[int, int] = (0, 0)  # which sample of each, where a run asked it several times

    def samples(self, store: Store) -> list[Sample | None]:
        def sample_in(run: Run | None, repeat: int) -> Sample | None:
            samples = item_samples(store, run.id, self.item) if run else []
            return min(samples, key=lambda sample: sample.repeat != repeat, default=None)

        return list(map(sample_in, (self.before, self.now), self.repeats))


def read_period(
    store: Store, name: str, runs: list[Run], progress: Progress | None = None
) -> Period:
    """Run by run, so that memory grows with the items and not with the samples."""
    period = Period(name, runs)
    for probe, by_run in probe_tallies(store, [run.id for run in runs]).items():
        if (total := sum(by_run.values(), Tally())).graded:
            period.probes[probe] = total
    for done, run in enumerate(runs, 1):
        for item, repeat, outcome, tokens in sample_rows(store, run.id, _COLUMNS):
            if outcome != "error":
                tally = period.items.get(item) or period.items.setdefault(item, ItemTally())
                tally.add(run, repeat, outcome, tokens)
        if progress:
            progress(done, len(runs), f"{name.lower()} runs read")
    return period


def telling_pairs(verdict: Verdict, baseline: Period, present: Period) -> tuple[list[Pair], str]:
    """The pairs that show the verdict's change, the clearest first, and what sets them apart."""
    before, after, lead = baseline.items, present.items, verdict.lead
    paired = sorted(before.keys() & after.keys())
    falls = {item: before[item].share_right - after[item].share_right for item in paired}
    was_right = is_right = None
    if verdict.state is State.IMPROVED:
        weights, why = {item: -fall for item, fall in falls.items()}, "that gained the most"
        was_right, is_right = False, True
    elif verdict.state is State.DEGRADED or not lead or lead.signal in ("accuracy", *Outcome):
        weights, why = falls, "that fell the most"
        was_right, is_right = True, False
    elif lead.items and lead.signal not in LENGTH_SIGNALS:
        ranks = enumerate(reversed(lead.items), 1)
        weights, why = {item: rank for rank, item in ranks if item in falls}, "that moved the most"
    else:
        weights = {item: _stretch(before[item], after[item]) for item in paired}
        why = "whose replies changed the most in length"

    def pair(item: str) -> Pair:
        (then, first), (now, second) = before[item].latest[was_right], after[item].latest[is_right]
        return Pair(item, then, now, (first, second))

    ordered = sorted(weights, key=lambda item: -weights[item])
    return [pair(item) for item in ordered if weights[item] > 0], why


def _stretch(before: ItemTally, after: ItemTally) -> float:
    return abs(log(after.tokens / before.tokens)) if before.tokens and after.tokens else 0.0


def outcome_counts(runs: Iterable[Run]) -> Counter[Outcome]:
    counts = Counter[Outcome]()
    for run in runs:
        counts.update(run.summary.outcomes)
    return counts
