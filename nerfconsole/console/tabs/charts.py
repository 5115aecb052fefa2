"""The verdict, both charts, and what happened along the way."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.content import Content

from nerfconsole.console.content import MUTED, STATE_STYLES, WARN, day, joined, line, plain
from nerfconsole.console.measures import ACCURACY, TOKENS
from nerfconsole.console.tabs.tab import SeriesView, Tab
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.chart import Chart
from nerfconsole.store.connection import Store

_LETTERS = {
    "served_model": "M",
    "host": "H",
    "fingerprint": "F",
    "cli_version": "C",
    "digest": "W",
    "note": "N",
    "accept": "A",
}


class ChartsTab(Tab):
    TITLE = "Charts"

    def __init__(self) -> None:
        super().__init__()
        self._sentence, self._legend = Label(), Label()
        self._charts = [Chart(ACCURACY), Chart(TOKENS)]

    def compose(self) -> ComposeResult:
        yield Container(self._sentence, id="sentence")
        yield Container(*self._charts, id="plots")
        yield VerticalScroll(self._legend)

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        return partial(self._show, history)

    def _show(self, history: SeriesView) -> None:
        self._sentence.show(line(history.verdict.sentence, limit=2000))
        letters = {mark.run: _LETTERS[mark.kind] for mark in history.marks}
        for chart in self._charts:
            chart.show(history.runs, history.verdict, letters)
        marks = (
            plain(f"{_LETTERS[mark.kind]} ", f"bold {WARN}")
            + plain(f"{day(mark.time)}, run {mark.run}: ", MUTED)
            + line(mark.text)
            for mark in reversed(history.marks)
        )
        self._legend.show(joined(_legend(history), *marks, by="\n"))


def _legend(history: SeriesView) -> Content:
    verdict, incident = history.verdict, history.verdict.open_incident
    band = plain("┄ where an unchanged run usually falls", MUTED) if verdict.accuracy_band else None
    if incident is None:
        return joined(band)
    start = f" change began about {day(incident.started_at)}"
    return joined(band, plain("┊", STATE_STYLES[verdict.state]) + plain(start, MUTED), by="   ")
