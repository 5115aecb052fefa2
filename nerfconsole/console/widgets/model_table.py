"""A row for each thing watched: its verdict, two sparklines, and what it is doing."""

from datetime import UTC, datetime, time, timedelta
from functools import partial
from statistics import median

from msgspec import Struct
from rich.text import Text

from nerfconsole.agent_logs.records import AgentRow
from nerfconsole.console.board import Board
from nerfconsole.console.content import (
    BAD,
    FAINT,
    KEY,
    LIVE,
    MUTED,
    WARN,
    bar,
    fitted,
    joined,
    line,
    plain,
    span,
    tokens,
    verdict_label,
)
from nerfconsole.console.jobs import Jobs
from nerfconsole.console.measures import (
    ACCURACY,
    TOKENS,
    Measure,
    Scale,
    TimeAxis,
    Track,
    spell_change,
)
from nerfconsole.console.widgets.table import Column, Table, widest
from nerfconsole.documents.terminal import TONES
from nerfconsole.verdicts.wording import fresh_fact
from nerfconsole.watch.status import ModelStatus

_LAST, _CHANGE = 6, 7  # columns
_NARROW = 95  # below which the latest run's figures are left out
_LONGEST_SPARKLINE = 22
_LEAST_HEADLINE = 80  # so that none is cut


class Figure(Struct, frozen=True):
    track: Track
    last: str
    change: Text | None


class Row(Struct, frozen=True, kw_only=True):
    name: str
    route: str
    verdict: Text
    headline: str
    accuracy: Figure | None
    tokens: Figure | None
    ran: Text = Text()
    agent: AgentRow | None = None


class ModelTable(Table[Row]):
    DEFAULT_CLASSES = "pane"
    now = datetime.now(UTC)

    def key(self, record: Row) -> str:
        return f"{record.name} (logs)" if record.agent else record.name

    def words(self, record: Row) -> str:
        return f"{record.name} {record.route} {record.verdict.plain}"

    def layout_for(self, width: int) -> list[Column[Row]]:
        rows = self.records
        name = widest((row.name for row in rows), 5, max(width // 6, 11))
        verdict = widest((row.verdict.plain for row in rows), 10, 28)
        left: list[Column[Row]] = [
            Column("MODEL", name, lambda row: line(row.name, "bold")),
            Column("VERDICT", verdict, lambda row: row.verdict),
        ]
        ran: Column[Row] = Column("RAN", 7, lambda row: row.ran, right=True)
        room = (width - sum(column.width + 2 for column in (*left, ran))) // 2 - 2
        figures = _CHANGE + (_LAST if width >= _NARROW else 0)
        tracks = [f.track for row in rows for f in (row.accuracy, row.tokens) if f]
        times = (track.points[end][0] for track in tracks for end in (0, -1))
        axis = TimeAxis.over(
            times, self.now, min(room - figures, _LONGEST_SPARKLINE) if room - figures >= 3 else 8
        )
        shown = ("accuracy", "tokens") if room - figures >= 3 else ("accuracy",)
        middle: list[Column[Row]] = [
            Column(
                _title(name.upper(), axis, figures),
                axis.columns + figures,
                partial(_figure, name, axis, figures > _CHANGE),
                depends_on=axis,
            )
            for name in shown
        ]
        columns = [*left, *middle, ran]
        spare = width - sum(column.width + 2 for column in columns) - 2
        if spare >= _LEAST_HEADLINE:
            return [*columns, Column("", spare, lambda row: line(row.headline, MUTED))]
        return [*columns[:-1], Column("RAN", ran.width + max(spare + 2, 0), ran.cell, right=True)]


def _title(name: str, axis: TimeAxis, figures: int) -> str:
    """LAST is the latest run's figure, and CHANGE that of the present from the baseline."""
    long = f"{name}, {span(axis.length)}"
    name = long if len(long) <= axis.columns else name
    ends = f"{'LAST':>{_LAST}}{'CHANGE':>{_CHANGE}}"[-figures:]
    if len(name) > axis.columns:
        name = f"{name[:3]}."[: axis.columns]
    return name.rjust(axis.columns) + ends


def _figure(name: str, axis: TimeAxis, with_last: bool, row: Row) -> Text:
    figure: Figure | None = getattr(row, name)
    if figure is None:
        return plain("–".rjust(axis.columns), FAINT)
    cell = figure.track.sparkline(axis, f"{MUTED} {LIVE}")
    cell += plain(figure.last.rjust(_LAST) if with_last else "")
    return cell + fitted(figure.change or Text(), _CHANGE, right=True)


def model_row(status: ModelStatus, board: Board) -> Row:
    model, verdict, fact = status.model, status.verdict, fresh_fact(status.verdict)
    news = "weights" if fact and fact.kind == "digest" else "snapshot"
    return Row(
        name=status.name,
        route=f"{model.provider}/{model.model_id}" if model else "imported",
        verdict=joined(
            verdict_label(verdict),
            plain("⚑", WARN) if verdict.findings else None,
            plain(f"≠ {news}", WARN) if fact else None,
            plain("new", KEY) if any(a.model == status.name for a in board.alerts) else None,
            by=" ",
        ),
        headline=verdict.headline,
        accuracy=_figure_of(ACCURACY, status),
        tokens=_figure_of(TOKENS, status),
    )


def agent_row(agent: AgentRow, board: Board) -> Row:
    """Logs have no right answers, so it has tokens alone."""
    timeline, warnings = agent.timeline, agent.warnings
    noon = time(12, tzinfo=board.now.tzinfo)
    points = [
        (datetime.combine(d.date, noon), d.output_tokens) for d in timeline.days if d.output_tokens
    ]
    began = min((f.date for f in agent.news if f.kind == "thinking"), default=None)
    since = datetime.combine(began, noon) if began else None
    usual = median([count for day, count in points if not since or day < since] or [1])
    track = Track(points, Scale(usual, usual / 4), since, WARN)
    is_new = any(alert.model == f"{timeline.agent} (logs)" for alert in board.alerts)
    said = line(f"⚑ {warnings[0]}", WARN) if warnings else plain("· no finding", MUTED)
    return Row(
        name=timeline.agent,
        route="logs",
        verdict=joined(said, plain("new", KEY) if is_new else None, by=" "),
        headline=", ".join(warnings),
        accuracy=None,
        tokens=Figure(track, tokens(points[-1][1]), None) if points else None,
        ran=plain(_age(board.now - timeline.last_reply), MUTED),
        agent=agent,
    )


def _age(length: timedelta) -> str:
    return "now" if length < timedelta(minutes=1) else span(length)


def _figure_of(measure: Measure, status: ModelStatus) -> Figure | None:
    verdict = status.verdict
    figures = ((run.started_at, measure.value(run)) for run in status.runs if run.usable)
    if not (points := [(when, value) for when, value in figures if value is not None]):
        return None
    scale = measure.scale(verdict, [value for _, value in points])
    moved = next((c for c in verdict.changes if c.signal == measure.signal and not c.probe), None)
    tone, effect = TONES[verdict.state], verdict.effect_on(measure.signal)
    return Figure(
        Track(points, scale, moved.since if moved and not moved.until else None, tone),
        measure.spell(points[-1][1]),
        plain(spell_change(effect), tone if moved else MUTED) if effect else None,
    )


def activity(status: ModelStatus, board: Board, jobs: Jobs) -> Text:
    if live := board.live.get(status.name):
        count = f"{live.done}/{live.planned}"
        return plain(count, KEY) if len(count) <= 7 else bar(live.done / live.planned, 7)
    if jobs.is_waiting(status.name):
        return plain("starts", LIVE)
    if status.latest and status.latest.paused:
        return plain("paused", WARN)
    if jobs.problem(status):
        return plain("✕ error", BAD)
    if status.stale:
        return plain("stale", WARN)
    if status.latest is None:
        return plain("never", MUTED)
    return plain(_age(board.now - status.latest.started_at), MUTED)
