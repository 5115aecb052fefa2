"""One series as the screens read it, and the replies that best show what its verdict says."""

from datetime import timedelta

from msgspec import Struct

from nerfconsole.errors import InputError
from nerfconsole.panels.library import series_items
from nerfconsole.probes.identity import IDENTITY_ITEMS
from nerfconsole.records import Item, Outcome, Run, Series, State, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.runs import model_runs, series_runs
from nerfconsole.store.series import get_series
from nerfconsole.store.tallies import outcome_grid
from nerfconsole.text import one_line
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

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


class Pair(Struct, frozen=True):
    """An item, and the runs whose replies to it stand side by side."""

    item: str
    before: Run | None
    now: Run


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
    """An alarm from before the settings changed has its evidence in the series that raised it."""
    series, incident = status.series, status.verdict.incident
    if status.verdict.carried and incident:
        raisers = (
            run for run in model_runs(store, status.name) if run.number == incident.alarm_run
        )
        series = next((get_series(store, run.series) for run in raisers), None)
    if series is None:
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
    is_of_outcomes = verdict.lead.signal == "accuracy" or verdict.lead.signal in list(Outcome)
    if is_of_outcomes or verdict.state is State.DEGRADED:
        pairs = _turned(store, history, rose=verdict.state is State.IMPROVED)
    else:
        pairs = [pair_for(store, history, item) for item in _moved(store, history)[:_MOST_PROOFS]]
    return [*(pair for pair in pairs if pair.item not in history.flags), *found][:_MOST_PROOFS]


def pair_for(store: Store, history: History, item: str, now: Run | None = None) -> Pair:
    """Beside the latest reply, or that of `now`, a right one from the baseline if there is one."""
    earlier = [run for run in history.baseline[-_RUNS_SEARCHED:] if not now or run.id != now.id]
    later = history.present[-_RUNS_SEARCHED:]
    outcomes = outcome_grid(store, ids([*earlier, *later])).get(item, {})
    asked = [run for run in earlier if run.id in outcomes]
    right = [run for run in asked if outcomes[run.id] is Outcome.CORRECT]
    latest = next((run for run in reversed(later) if run.id in outcomes), history.runs[-1])
    return Pair(item, next(reversed(right or asked), None), now or latest)


def _turned(store: Store, history: History, *, rose: bool) -> list[Pair]:
    """Items that were right and are wrong, or the reverse, by how often."""
    periods = history.baseline[-_RUNS_SEARCHED:], history.present[-_RUNS_SEARCHED:]
    weighed = []
    for item, outcomes in outcome_grid(store, ids([*periods[0], *periods[1]])).items():
        before, now = (
            [run for run in runs if outcomes.get(run.id, Outcome.ERROR) is not Outcome.ERROR]
            for runs in periods
        )
        as_it_was = [run for run in before if (outcomes[run.id] is Outcome.CORRECT) != rose]
        as_it_is = [run for run in now if (outcomes[run.id] is Outcome.CORRECT) == rose]
        if as_it_was and as_it_is:
            weight = len(as_it_was) / len(before) + len(as_it_is) / len(now)
            weighed.append((weight, Pair(item, as_it_was[-1], as_it_is[-1])))
    return [pair for _, pair in sorted(weighed, key=lambda entry: -entry[0])]


def _moved(store: Store, history: History) -> list[str]:
    """The items that the verdict names, or else those whose replies changed most in length."""
    from nerfconsole.reports.grid import length_shifts  # loads numpy
    from nerfconsole.reports.lengths import read_lengths

    if (lead := history.verdict.lead) and lead.items:
        return list(lead.items)
    shifts = length_shifts(read_lengths(store, history.baseline, history.present, history.verdict))
    return sorted(shifts, key=lambda item: -abs(shifts[item]))
