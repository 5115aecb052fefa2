"""Each probe's score in the baseline and in the present."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct
from textual.app import ComposeResult
from textual.content import Content

from nerfconsole.console.content import MUTED, STATE_STYLES, bar, joined, line, plain, score
from nerfconsole.console.measures import Scale, block
from nerfconsole.console.tabs.tab import SeriesView, Tab, ids
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.reports.wording import span
from nerfconsole.store.connection import Store
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.text import percent, signed

_LONGEST_TREND = 120


class ProbeTrend(Struct, frozen=True):
    probe: str
    baseline: Tally
    present: Tally
    by_run: list[Tally]
    alarm: str  # its style, when the verdict names this probe


class ProbeTable(Table[ProbeTrend]):
    def key(self, row: ProbeTrend) -> str:
        return row.probe

    def columns(self, width: int) -> list[Column[ProbeTrend]]:
        name = min(max((line(row.probe).cell_length for row in self.rows), default=0), 24)
        name, gauge = max(name, 5), width // 7
        trend = max(width - name - gauge - 37, 1)
        return [
            Column("PROBE", name, lambda row: line(row.probe or "–", "bold")),
            Column("BASELINE", 8, lambda row: plain(score(row.baseline.accuracy)), right=True),
            Column("PRESENT", 7, lambda row: plain(score(row.present.accuracy)), right=True, gap=1),
            Column("", gauge, lambda row: bar(row.present.accuracy or 0, gauge)),
            Column("CHANGE", 8, _change, right=True),
            Column("BY RUN", trend, partial(_trend, trend)),
        ]


def _change(row: ProbeTrend) -> Content:
    before, after = row.baseline.accuracy, row.present.accuracy
    if before is None or after is None:
        return plain("–", MUTED)
    change = signed(100 * (after - before), ".0f")
    return plain(f"⚑ {change}", row.alarm) if row.alarm else plain(change, MUTED)


def _trend(width: int, row: ProbeTrend) -> Content:
    # One run holds only a few of a probe's items, so its noise is that of as many coin flips.
    items = max((tally.graded for tally in row.by_run), default=0) or 1
    scale = Scale(row.baseline.accuracy or 0, items**-0.5)
    values = [tally.accuracy for tally in row.by_run[-width:]]
    return plain("".join("·" if v is None else block(v, scale) for v in values), MUTED)


class ProbesTab(Tab):
    TITLE = "Probes"

    def __init__(self) -> None:
        super().__init__()
        self._table, self._about = ProbeTable(), Label()

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._about

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        baseline, present = ids(history.baseline), ids(history.present)
        trend = ids(history.runs[-_LONGEST_TREND:])
        alarmed = {effect.probe for effect in history.verdict.effects if effect.alarmed}
        rows = [
            ProbeTrend(
                probe,
                sum((by_run.get(run, Tally()) for run in baseline), Tally()),
                sum((by_run.get(run, Tally()) for run in present), Tally()),
                [by_run.get(run, Tally()) for run in trend],
                STATE_STYLES[history.verdict.state] if probe in alarmed else "",
            )
            for probe, by_run in sorted(probe_tallies(store, [*baseline, *present, *trend]).items())
        ]
        return partial(self._show, rows, history)

    def _show(self, rows: list[ProbeTrend], history: SeriesView) -> None:
        self._table.show(rows)
        periods = [
            plain(f"{name} {percent(sum(tallies, Tally()).accuracy, 1)}")
            + plain(f", over {span(runs)}", MUTED)
            for name, runs, tallies in (
                ("Baseline", history.baseline, [row.baseline for row in rows]),
                ("Present", history.present, [row.present for row in rows]),
            )
            if runs and any(tally.graded for tally in tallies)
        ]
        if history.open_items:
            periods.append(plain("Prompts with no right answer get no score."))
        self._about.show(
            joined(
                *periods,
                plain("Scores out of 100. A probe has few items: only ⚑ marks an alarm.", MUTED),
                by="\n",
            )
        )
