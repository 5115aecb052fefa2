"""A stretch of one series, parted into its baseline and its recent runs."""

from datetime import timedelta

from msgspec import Struct

from nerfconsole.records import Mark, Run, Series, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.verdicts.marks import series_marks
from nerfconsole.verdicts.periods import split_runs


class History(Struct, frozen=True, kw_only=True):
    series: Series
    verdict: Verdict
    runs: list[Run]  # those in the chosen time range, oldest first
    marks: list[Mark]
    baseline: list[Run]  # these two take no notice of the range
    recent: list[Run]


def read_history(store: Store, series: Series, verdict: Verdict, days: int | None) -> History:
    """The range counts back from the last run, so that an old series is never empty."""
    every = series_runs(store, series.id)
    runs = [
        run
        for run in every
        if days is None or every[-1].started_at - run.started_at < timedelta(days=days)
    ]
    baseline, recent = split_runs(every, verdict)
    return History(
        series=series,
        verdict=verdict,
        runs=runs,
        marks=series_marks(store, series, runs),
        baseline=baseline,
        recent=recent,
    )


def ids(runs: list[Run]) -> list[int]:
    return [run.id for run in runs]
