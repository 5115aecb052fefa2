"""Every run with its outcome counts, and its verdict as it stood then."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.content import Content

from nerfconsole.console.content import (
    BAD,
    FAINT,
    LIVE,
    MUTED,
    OUTCOME_MARKS,
    joined,
    line,
    moment,
    plain,
    tokens,
    verdict_label,
)
from nerfconsole.console.tabs.tab import SeriesView, Tab
from nerfconsole.console.widgets.bars import Bar, Label
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.records import Outcome, Run, RunStatus
from nerfconsole.store.connection import Store
from nerfconsole.text import dollars, percent

_ROOMY = 140  # columns from which each outcome is headed by its name


class RunTable(Table[Run]):
    def key(self, row: Run) -> int:
        return row.id

    def columns(self, width: int) -> list[Column[Run]]:
        gap = 2 if width > 90 else 1
        columns: list[Column[Run]] = [
            Column("RUN", 4, lambda run: plain(str(run.number)), right=True),
            Column("STARTED, UTC", 12, lambda run: plain(moment(run.started_at), MUTED)),
            Column("VERDICT THEN", 14, _verdict, gap=gap),
            Column("ACC.", 4, lambda r: plain(percent(r.summary.accuracy)), right=True, gap=gap),
            Column("TOKENS", 6, _tokens, right=True, gap=gap),
        ]
        for outcome, (mark, style) in OUTCOME_MARKS.items():
            title = plain(outcome.upper() if width >= _ROOMY else mark, f"bold {style}")
            cell = partial(_count, outcome)
            columns.append(Column(title, max(len(title), 3), cell, right=True, gap=gap))
        if width > 100:
            columns.append(Column("COST", 8, _cost, right=True))
        return columns


def _verdict(run: Run) -> Content:
    if run.status is RunStatus.RUNNING:
        return plain(f"  {run.summary.samples}/{run.planned}", LIVE)
    return verdict_label(run.verdict) if run.verdict else plain("–", MUTED)


def _tokens(run: Run) -> Content:
    return plain(tokens(run.summary.output_tokens))


def _count(outcome: Outcome, run: Run) -> Content:
    count = run.summary.outcomes[outcome]
    return plain(tokens(count), "" if count else FAINT)


def _cost(run: Run) -> Content:
    return plain(dollars(run.summary.cost_usd) if run.summary.cost_usd else "–", MUTED)


class RunsTab(Tab):
    TITLE = "Runs"

    def __init__(self) -> None:
        super().__init__()
        self.table = RunTable()
        self._rule, self._about = Bar("─"), Label()

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._rule
        yield self._about

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        return partial(self._show, history.runs[::-1])

    def _show(self, runs: list[Run]) -> None:
        self.table.show(runs)
        self.on_table_moved()

    def on_table_moved(self) -> None:
        if (run := self.table.selected) is None:
            return
        summary = run.summary
        self._rule.show(
            plain("─ ", FAINT) + plain(f"Run {run.number}", "bold"),
            plain(run.status, MUTED),
            line(f"served by {summary.served_model}", MUTED, 50) if summary.served_model else None,
            plain(dollars(summary.cost_usd), MUTED) if summary.cost_usd else None,
            plain(f"{summary.latency_ms / 1000:.1f} s a reply", MUTED)
            if summary.latency_ms
            else None,
            line(f"CLI {run.cli_version}", MUTED, 30) if run.cli_version else None,
        )
        answered = summary.open_ended[0]
        counts = (
            plain(f"{OUTCOME_MARKS[outcome][0]} ", OUTCOME_MARKS[outcome][1])
            + plain(f"{count:,} {word}")
            for outcome, total in summary.outcomes.items()
            for word, count in (
                [("correct", total - answered), ("answered, with no right answer", answered)]
                if outcome is Outcome.CORRECT
                else [(outcome, total)]
            )
            if count
        )
        self._about.show(
            joined(
                joined(*counts, by="   "),
                line(f"✕ {run.error}", BAD) if run.error else None,
                line(run.verdict.sentence, MUTED, 2000) if run.verdict else None,
                by="\n",
            )
        )
