"""One view of a model's history."""

from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar

from msgspec import Struct
from textual.widget import Widget

from nerfconsole.console.content import item_title
from nerfconsole.records import Fact, Run, Series, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import series_panel
from nerfconsole.store.runs import series_runs
from nerfconsole.verdicts.facts import series_facts
from nerfconsole.verdicts.periods import split_runs


class SeriesView(Struct, frozen=True, kw_only=True):
    """A stretch of one series, with its baseline and its present runs."""

    series: Series
    verdict: Verdict
    runs: list[Run]  # those in the chosen time range, oldest first
    marks: list[Fact]
    baseline: list[Run]  # these two take no notice of the range
    present: list[Run]
    questions: dict[str, str]  # the text of the user's own, by item
    open_items: frozenset[str]  # those with no right answer

    def title(self, item: str) -> str:
        return item_title(item, self.questions.get(item))


def read_history(store: Store, series: Series, verdict: Verdict, days: int | None) -> SeriesView:
    """The range counts back from the last run, so that an old series is never empty."""
    every = series_runs(store, series.id)
    runs = [
        run
        for run in every
        if days is None or every[-1].started_at - run.started_at < timedelta(days=days)
    ]
    baseline, present = split_runs(every, verdict)
    panel = series_panel(store, series)
    own_items = panel.items if panel and panel.private else ()
    return SeriesView(
        questions={item.id: item.question for item in own_items},
        open_items=frozenset(item.id for item in panel.items if item.open_ended)
        if panel
        else frozenset(),
        series=series,
        verdict=verdict,
        runs=runs,
        marks=series_facts(store, series, runs),
        baseline=baseline,
        present=present,
    )


def ids(runs: list[Run]) -> list[int]:
    return [run.id for run in runs]


class Tab(Widget):
    TITLE: ClassVar[str]

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        """Runs in a thread, and touches no widget. What it returns then shows the result."""
        raise NotImplementedError
