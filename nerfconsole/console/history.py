"""One series as the screens read it, and the replies that best show what its verdict says."""

from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from nerfconsole.errors import InputError
from nerfconsole.panels.library import series_items
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.records import Item, Outcome, Run, Series, Verdict
from nerfconsole.reports.periods import Pair, read_period, telling_pairs
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.runs import series_runs
from nerfconsole.store.tallies import outcome_grid
from nerfconsole.text import one_line
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus, series_of_verdict

_RUNS_SEARCHED, _MOST_PROOFS = 14, 20  # the first is of each period


class History(Struct, frozen=True, kw_only=True):
    series: Series
    verdict: Verdict
    runs: list[Run]  # those in the chosen range of time, oldest first
    baseline: list[Run]  # these two take no notice of the range
    present: list[Run]
    items: dict[str, Item]
    flags: dict[str, str]

    def title(self, item: str) -> str:
        return question_of(self.items[item]) if item in self.items else item


def question_of(item: Item) -> str:
    return one_line(item.question, 200) or item.id


def items_of(store: Store, series: Series) -> dict[str, Item]:
    """A pulse also asks a few items that are in no panel."""
    return {item.id: item for item in IDENTITY_ITEMS} | series_items(store, series)


def ids(runs: list[Run]) -> list[int]:
    return [run.id for run in runs]


def read_history(
    store: Store, series: Series, verdict: Verdict, days: int | None = None
) -> History:
    """The range counts back from the last run, so that an old series is never empty."""
    every = series_runs(store, series.id)
    baseline, present = split_runs(every, verdict)
    return History(
        series=series,
        verdict=verdict,
        runs=[
            r for r in every if not days or every[-1].started_at - r.started_at < timedelta(days)
        ],
        baseline=baseline,
        present=present,
        items=items_of(store, series),
        flags=flags(store, series.id),
    )


def history_of_verdict(store: Store, status: ModelStatus) -> History:
    if (series := series_of_verdict(store, status)) is None:
        raise InputError(f"{status.name} has no runs.")
    return read_history(store, series, status.verdict)


def proofs(store: Store, history: History) -> list[Pair]:
    """The pairs that show a change, the clearest first, and then those that show a finding."""
    verdict, runs = history.verdict, {run.number: run for run in history.runs}
    found = [
        Pair(item, next((r for r in reversed(history.baseline) if r.number < number), None), run)
        for finding in verdict.findings
        for number, item in finding.proof
        if (run := runs.get(number))
    ]
    if not (verdict.lead and history.baseline and history.present):
        return found
    pairs, _ = telling_pairs(
        verdict,
        read_period(store, "Baseline", history.baseline[-_RUNS_SEARCHED:]),
        read_period(store, "Present", history.present[-_RUNS_SEARCHED:]),
    )
    return [*(pair for pair in pairs if pair.item not in history.flags), *found][:_MOST_PROOFS]


def with_earlier_reply(store: Store, history: History, pair: Pair) -> Pair:
    """Sets a reply from the baseline beside a lone one: a right one, if there is any."""
    earlier = [run for run in history.baseline[-_RUNS_SEARCHED:] if run.id != pair.now.id]
    outcomes = outcome_grid(store, ids(earlier)).get(pair.item, {})
    asked = [run for run in earlier if run.id in outcomes]
    right = [run for run in asked if outcomes[run.id] is Outcome.CORRECT]
    return replace(pair, before=next(reversed(right or asked), None))
