"""The activity pane: live runs, their replies as they arrive, and then what happened lately."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from msgspec import Struct
from rich.text import Text

from nerfconsole.console.board import Board, LiveReply, LiveRun
from nerfconsole.console.content import (
    BAD,
    KEY,
    MUTED,
    OUTCOME_MARKS,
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
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.records import FINDING_NAMES, Run
from nerfconsole.reports.wording import seconds
from nerfconsole.text import dollars, percent, short_date
from nerfconsole.watch.status import ModelStatus

_MOST_EVENTS = 50


class Entry(Struct, frozen=True):
    key: tuple[object, ...]
    model: str
    left: Text
    right: Text
    run: Run | None = None
    item: str | None = None  # of a reply
    repeat: int = 0


class Feed(Table[Entry]):
    DEFAULT_CLASSES = "pane"

    def __init__(self) -> None:
        super().__init__(header=False)
        self._events: list[Entry] = []
        self._statuses: list[ModelStatus] | None = None

    def key(self, record: Entry) -> object:
        return record.key

    def words(self, record: Entry) -> str:
        return f"{record.model} {record.left.plain}"

    def layout_for(self, width: int) -> list[Column[Entry]]:
        def cell(entry: Entry) -> Text:
            right = plain(" ") + entry.right
            return fitted(entry.left, width - 2 - right.cell_len) + right

        return [Column("", width - 2, cell)]

    def show_board(self, board: Board) -> None:
        if board.statuses is not self._statuses:
            runs = max(self.app.size.height // 14 - 1, 1)
            self._statuses, self._events = board.statuses, _events(board, runs)
        # At a glance, replies leave room for the latest events. With the focus, all are listed.
        height = self.size.height - len(board.live)
        room = None if self.has_focus else max(height * 2 // 3, min(height, 3), 1)
        named = len(board.live) > 1
        self.show(
            [
                *(_progress(live, self.size.width) for live in board.live.values()),
                *(_reply(reply, named=named) for reply in board.replies[:room]),
                *self._events,
            ]
        )
        if not self.has_focus:
            self.move_cursor(row=0)


def _progress(live: LiveRun, width: int) -> Entry:
    run = live.run
    left = joined(
        line(run.model, "bold", 14),
        plain(live.doing, MUTED) if live.doing != "run" else None,
        bar(live.done / max(live.planned, 1), min(max(width // 8, 4), 24)),
        plain(f"{live.done:,}/{live.planned:,}", KEY),
        by=" ",
    )
    speed = live.tokens_a_second if width >= 60 else None
    right = joined(
        plain(f"{tokens(speed)} tok/s", MUTED) if speed and speed >= 1 else None,
        plain(f"{span(live.left)} left") if live.left else None,
        plain(dollars(live.cost_usd)) if live.cost_usd else None,
        by="  ",
    )
    return Entry(("live", run.model), run.model, left, right, run)


def _reply(reply: LiveReply, *, named: bool) -> Entry:
    arrival, model = reply.arrival, reply.run.model
    mark, style = OUTCOME_MARKS[arrival.outcome]
    left = joined(
        plain("·" if arrival.outcome.word(arrival.open_ended) == "answered" else mark, style),
        line(model, MUTED, 10) if named else None,
        line(reply.question),
        by=" ",
    )
    right = plain(f"{tokens(arrival.output_tokens):>5} tok {seconds(arrival.latency_ms):>5}", MUTED)
    return Entry(("reply", arrival.id), model, left, right, reply.run, arrival.item, arrival.repeat)


def _events(board: Board, runs: int) -> list[Entry]:
    """Each model's last few `runs`, and older ones only where they failed or its verdict turned."""
    events = [(status, *event) for status in board.statuses for event in _events_of(status, runs)]
    events = sorted(events, key=lambda event: event[1], reverse=True)[:_MOST_EVENTS]
    width = min(max((len(status.name) for status, *_ in events), default=0), 14)
    entries = []
    for status, time, run, text in events:
        local = time.astimezone(board.now.tzinfo)
        when = f"{local:%H:%M}" if local.date() == board.now.date() else short_date(local)
        left = joined(plain(when.rjust(6), MUTED), fitted(line(status.name), width), text, by="  ")
        cost = plain(dollars(run.summary.cost_usd), MUTED) if run and run.summary.cost_usd else None
        entries.append(
            Entry((status.name, time, text.plain), status.name, left, cost or Text(), run)
        )
    return entries


def _events_of(status: ModelStatus, runs: int) -> Iterator[tuple[datetime, Run | None, Text]]:
    ended = [run for run in status.runs if run.ended_at]
    turned = {
        run.id
        for last, run in pairwise(ended)
        if last.verdict and run.verdict and last.verdict.state is not run.verdict.state
    }
    for finding in status.verdict.findings:
        time = ended[-1].ended_at if ended else None
        yield from [(time, None, plain(f"⚑ {FINDING_NAMES[finding.kind]}", WARN))] if time else []
    for fact in status.verdict.facts:
        yield fact.time, None, line(fact.text, "" if fact.kind == "note" else WARN)
    for run in reversed(ended):
        if run.id in turned and run.verdict:
            yield run.ended_at or run.started_at, run, verdict_label(run.verdict)
        elif run.number > ended[-1].number - runs or run.error:
            yield run.ended_at or run.started_at, run, _ending(run)


def _ending(run: Run) -> Text:
    if run.paused:
        return plain(f"paused at {run.summary.samples} of {run.planned}", WARN)
    if run.error:
        return line(f"✕ {run.error}", BAD)
    right = "" if run.accuracy is None else f", {percent(run.accuracy)} right"
    return plain(f"run {run.number}{right}", MUTED)
