"""The selected model: its headline, what moved, one example, and the signal that fired."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from nerfconsole.agent_logs.records import AgentRow
from nerfconsole.console.board import Board
from nerfconsole.console.content import (
    BAD,
    LIVE,
    MUTED,
    OUTCOME_MARKS,
    WARN,
    joined,
    keyed,
    line,
    lines,
    paragraphs,
    plain,
    tokens,
)
from nerfconsole.console.history import history_of_verdict, proofs
from nerfconsole.console.jobs import Jobs
from nerfconsole.console.measures import measures_for
from nerfconsole.console.session import Session, explaining
from nerfconsole.console.widgets.chart import Chart, Plot
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.console.widgets.timeline import TimelineView
from nerfconsole.documents.blocks import Line, Table, Toned
from nerfconsole.documents.terminal import TONES, as_text
from nerfconsole.panels.library import load_panel
from nerfconsole.records import BASELINE_RUNS, Change, Model, Sample, State, Verdict
from nerfconsole.reports.wording import signal_line
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, date, listed, short_date
from nerfconsole.transcripts import reply_text
from nerfconsole.verdicts.wording import fresh_fact, interval, level, new_model_at, size
from nerfconsole.watch.budgets import month_ahead
from nerfconsole.watch.status import ModelStatus

_PAUSE_SECONDS = 0.15  # seconds; a cursor that only passes over a model reads nothing
_ROOMY = 74  # columns from which each change has its date


class Summary(TextPane):
    app: Session

    def __init__(self) -> None:
        super().__init__()
        self._charts, self._example = [Chart(), Chart()], Label(id="example")
        self._charts[1].add_class("-second")
        self._timeline = TimelineView()
        self._timeline.remove_class("pane")
        self._shown: object = None
        self._basis: object = None

    def compose(self) -> ComposeResult:
        yield from (self.label, self._example, Vertical(self._timeline, *self._charts))

    def show_status(self, status: ModelStatus) -> None:
        board, jobs, model = self.app.board, self.app.jobs, status.model
        # Most boards differ only in their live replies, and would draw all of this again.
        doing = (
            jobs.is_waiting(status.name),
            jobs.problem(status),
            board.calibrations.get(status.name),
        )
        basis = status, doing, self.size, board.config.keys
        if basis == self._basis:
            return
        self._basis = basis
        about = [f"{model.provider}/{model.model_id}", f"{model.panel} panel"] if model else []
        facts = (*(about or ["imported"]), counted(status.ended_runs, "run"))
        self.border_title = joined(line(status.name, "bold"), *(line(f, MUTED, 40) for f in facts))
        self.border_subtitle = keyed(_advice(status, jobs), MUTED)
        findings = (line(f"⚑ {finding.text}", WARN) for finding in status.verdict.findings)
        said = lines(trouble(status, jobs), headline(status.verdict), *findings)
        table = changes_table(status.verdict, dated=self.size.width >= _ROOMY)
        gap = paragraphs if self.screen.size.height >= 30 else lines
        self.label.show(gap(said, lines(table, *_remarks(status, board))))
        if (shown := (status.name, model, status.verdict)) == self._shown:
            return
        self._shown = shown
        self._timeline.show(None)
        runs = [run for run in status.runs if run.usable]
        for chart, measure in zip_longest(self._charts, measures_for(status.verdict, runs)[:2]):
            chart.plot = Plot(measure, runs, status.verdict) if measure else None
        self._example.show(None)
        self._find_example(status)

    def show_agent(self, agent: AgentRow) -> None:
        if agent == self._shown:
            return
        self._shown, self._basis, timeline = agent, None, agent.timeline
        about = filter(None, ("its logs", timeline.model, timeline.effort))
        self.border_title = joined(line(timeline.agent, "bold"), *(line(a, MUTED) for a in about))
        self.border_subtitle = keyed("`{open}` its days · `{watch}` watch its model", MUTED)
        news = [line(f"⚑ {f.text}", WARN) if f.warning else line(f.text) for f in agent.news]
        nothing = None if news else plain("No change was found in its logs.", "bold")
        limit = plain("Logs show what changed, and never that answers got worse.", MUTED)
        self.label.show(lines(nothing, *news, limit))
        self.workers.cancel_node(self)
        self._example.show(None)
        for chart in self._charts:
            chart.plot = None
        self._timeline.show(timeline, agent.findings)

    @work(exclusive=True)
    async def _find_example(self, status: ModelStatus) -> None:
        """Or, with no change to show, what the model's budget buys."""
        await asyncio.sleep(_PAUSE_SECONDS)
        self._example.set_class(bool(status.verdict.open_incident), "-cut")
        with explaining(lambda cause: self._example.show(line(cause, BAD))):
            if status.verdict.open_incident:
                self._example.show(await self.app.read(_example, status))
            elif status.model and status.model.budget:
                self._example.show(await self.app.read(_budget, status.model, self.app.clock()))


def headline(verdict: Verdict) -> Text:
    is_quiet = verdict.state in (State.STABLE, State.BASELINE) and not fresh_fact(verdict)
    tone = WARN if verdict.state in (State.STABLE, State.BASELINE) else TONES[verdict.state]
    return line(verdict.headline, "bold" if is_quiet else f"bold {tone}")


def trouble(status: ModelStatus, jobs: Jobs) -> Text | None:
    """Why the latest run is not in the verdict."""
    latest = status.latest
    if jobs.is_waiting(status.name):
        return plain("Starting… It carries on if you quit.", LIVE)
    if latest and latest.paused and not status.live:
        paused = f"Run {latest.number} is paused at {latest.summary.samples} of {latest.planned}."
        return plain(paused, WARN) + keyed(" `{run}` resumes it.", WARN)
    return line(f"✕ {problem}", BAD) if (problem := jobs.problem(status)) else None


def changes_table(verdict: Verdict, *, dated: bool) -> Text | None:
    """A row for each signal that moved or, if none did, for the usual two."""

    moved = [change for change in verdict.changes if change.unit != "size"]

    def row(change: Change) -> list[Line]:
        amount = size(change).replace(" points", " pts")
        return [
            signal_line(change) if change.probe else change.signal.replace("_", " ").capitalize(),
            *(level(change, value) for value in (change.before, change.after)),
            Toned(amount, verdict.state) if moved else amount,
            interval(change),
            *([short_date(change.since)] if dated and moved else []),
        ]

    usual = [verdict.effect_on(signal) for signal in ("accuracy", "output_tokens")]
    changes = moved or list(filter(None, usual))
    header = ["", "before", "now", "change", "95% range", *(["since"] if dated and moved else [])]
    table = Table(header, list(map(row, changes)), frozenset({1, 2, 3, 4}))
    return as_text([table]) if changes else None


def _remarks(status: ModelStatus, board: Board) -> Iterator[Text]:
    verdict, calibration = status.verdict, board.calibrations.get(status.name)
    lead = verdict.lead and verdict.lead.signal
    if unsized := [c for c in verdict.changes if c.unit == "size" and c.signal != lead]:
        names = dict.fromkeys(change.signal.replace("_", " ") for change in unsized)
        also = "Also changed" if verdict.open_incident else "May also have moved"
        yield plain(f"{also}: {listed(list(names))}.", MUTED)
    if fact := fresh_fact(verdict) or (verdict.lead and new_model_at(verdict, verdict.lead)):
        yield line(f"≠ The {fact.text} on {date(fact.time)}.", WARN)
    if verdict.unflagged:
        yield plain(f"Without flagged items it is {verdict.unflagged.state}.", MUTED)
    # How a calibration ended is news until the model's next run.
    is_news = calibration and not (
        status.latest and status.latest.started_at > calibration.started_at
    )
    if calibration and is_news and not status.live:
        if calibration.result:
            yield line(" ".join(calibration.result.sentences))
        elif not calibration.ended:
            stopped = f"Calibration stopped at {calibration.done:,} of {calibration.planned:,}."
            yield plain(stopped, WARN) + keyed(" `{calibrate}` resumes it.", WARN)
    for caveat in sorted(verdict.caveats, key=lambda caveat: not caveat.leads):
        yield line(caveat.sentence if caveat.leads else caveat.text, "" if caveat.leads else MUTED)


def _advice(status: ModelStatus, jobs: Jobs) -> str:
    verdict = status.verdict
    if jobs.is_busy(status):
        return "`{cancel}` pauses"
    if jobs.problem(status):
        return "`{run}` runs again · `{edit}` edits the model and its key"
    if verdict.open_incident:
        return "`{view}` proof · `{copy}` copy the report · `{accept}` accept"
    if verdict.findings:
        return "`{view}` proof · `{copy}` copy the report"
    if status.model and verdict.state is State.BASELINE and verdict.runs < BASELINE_RUNS:
        return "`{baseline}` builds the baseline now · `{checks}` checks it today"
    return "`{calibrate}` calibrates a more sensitive panel" if verdict.saturated else ""


def _budget(store: Store, model: Model, now: datetime) -> Text:
    return line(month_ahead(store, model, load_panel(store, model.panel), now)[1] or "")


def _example(store: Store, status: ModelStatus) -> Text | None:
    def reply(when: str, sample: Sample | None) -> Text | None:
        if sample is None:
            return None
        mark, style = OUTCOME_MARKS[sample.outcome]
        said = line(f"{mark} {sample.answer or reply_text(sample.reply)}", style, 18)
        count = plain(f"{tokens(sample.reply.output_tokens)} tok", MUTED)
        return joined(plain(when, MUTED), said, count, by=" ")

    history = history_of_verdict(store, status)
    if not (pairs := proofs(store, history)):
        return None
    replies = map(reply, ("before", "now"), pairs[0].samples(store))
    return lines(line(history.title(pairs[0].item), "italic"), joined(*replies, by="  →  "))
