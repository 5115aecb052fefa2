"""The grid of items by runs, with one mark for each sample."""

from functools import partial
from itertools import groupby

from msgspec import Struct
from rich.text import Text
from textual import on
from textual.app import ComposeResult

from nerfconsole.console.content import (
    BAD,
    GOOD,
    KEY,
    LIVE,
    MUTED,
    OUTCOME_MARKS,
    WARN,
    joined,
    line,
    lines,
    moment,
    plain,
)
from nerfconsole.console.history import History, ids
from nerfconsole.console.screens.tabs import HistoryTab
from nerfconsole.console.widgets.labels import Label
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.records import Outcome, Run
from nerfconsole.reports.lengths import LENGTH_MARKS, length_marks, length_shifts, read_lengths
from nerfconsole.store.connection import Store
from nerfconsole.store.tallies import Tally, item_tallies, outcome_grid
from nerfconsole.text import percent

_MOST_RUNS = 400
_MARKS = {**OUTCOME_MARKS, Outcome.CORRECT: ("·", GOOD)}  # so that what went wrong stands out
_STYLES = {**dict(_MARKS.values()), "▾": BAD, "▴": LIVE, "◆": WARN, " ": ""}


class ItemRow(Struct, frozen=True):
    item: str
    title: str
    outcomes: dict[int, Outcome]  # by run id, as are the marks
    marks: dict[int, str]
    baseline: float | None
    present: float | None


class Grid(Table[ItemRow]):
    runs: list[Run] = []  # noqa: RUF012 (replaced, and never changed)
    place = 0  # of the run under the cursor
    first_present: int | None = None

    def key(self, record: ItemRow) -> str:
        return record.item

    def words(self, record: ItemRow) -> str:
        return f"{record.title} {record.item}"

    def layout_for(self, width: int) -> list[Column[ItemRow]]:
        room = max(min(2 * len(self.runs), width * 3 // 5 - 18), 4)
        pitch = 2 if len(self.runs) * 2 <= room else 1
        fit = room // pitch
        # Pages count back from the newest run, so the grid holds still until the cursor leaves it.
        end = len(self.runs) - (len(self.runs) - 1 - self.place) // fit * fit
        visible = ids(self.runs[max(end - fit, 0) : end])
        heading = {self.first_present: "┊", self.runs[self.place].id: "▼"} if self.runs else {}
        return [
            Column("QUESTION", width - room - 18, lambda row: line(row.title)),
            Column("BEFORE", 6, lambda row: plain(percent(row.baseline), MUTED), right=True),
            Column("NOW", 4, lambda row: plain(percent(row.present)), right=True),
            Column(
                plain("".join(heading.get(run, " ").ljust(pitch) for run in visible), KEY),
                room,
                partial(_marks, visible, pitch),
                depends_on=visible,
            ),
        ]


def _marks(runs: list[int], pitch: int, row: ItemRow) -> Text:
    marks = groupby(row.marks.get(run, " ") for run in runs)
    return Text().join(plain(m.ljust(pitch) * len(list(same)), _STYLES[m]) for m, same in marks)


class ItemsTab(HistoryTab):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.grid, self._about = Grid(), Label()
        self.wanted_run: int | None = None
        self.by_drop, self.by_length = True, False
        self._arranged = (self.by_drop, self.by_length)

    def compose(self) -> ComposeResult:
        yield from (self.grid, self._about)

    def _read(self, store: Store, history: History) -> list[ItemRow]:
        before, now = (item_tallies(store, ids(r)) for r in (history.baseline, history.present))
        grid = outcome_grid(store, ids(history.runs[-_MOST_RUNS:]))
        shares = {i: (before.get(i, Tally()).accuracy, now.get(i, Tally()).accuracy) for i in grid}
        shifts = {item: b - a for item, (a, b) in shares.items() if a is not None and b is not None}
        marks = {i: {run: _MARKS[o][0] for run, o in own.items()} for i, own in grid.items()}
        if self.by_length:
            lengths = read_lengths(store, history.baseline, history.present, history.verdict)
            marks, shifts = length_marks(lengths), length_shifts(lengths)
        rows = [
            ItemRow(
                i, "⚑ " * (i in history.flags) + history.title(i), own, marks.get(i, {}), *shares[i]
            )
            for i, own in grid.items()
        ]
        return sorted(rows, key=lambda row: (self.by_drop * shifts.get(row.item, 0), row.title))

    async def show(self, history: History) -> None:
        found = await self.app.read(self._read, history)
        grid, held = self.grid, self.wanted_run or (self.run and self.run.id)
        grid.runs, self.wanted_run = history.runs[-_MOST_RUNS:], None
        grid.place = ids(grid.runs).index(held) if held in ids(grid.runs) else len(grid.runs) - 1
        grid.first_present = history.present[0].id if history.present else None
        grid.show(found)
        if self._arranged != (self.by_drop, self.by_length):
            self._arranged = (self.by_drop, self.by_length)
            grid.move_cursor(row=0)
        self._describe()

    @property
    def run(self) -> Run | None:
        return self.grid.runs[self.grid.place] if self.grid.runs else None

    def step(self, runs: int) -> None:
        self.grid.place = max(min(self.grid.place + runs, len(self.grid.runs) - 1), 0)
        self.grid.show(self.grid.records)
        self._describe()

    @on(Table.Moved)
    def _describe(self) -> None:
        row, run, items = self.grid.selected, self.run, self.history.items if self.history else {}
        if row is None or run is None:
            self._about.show(line(f"items: {self.grid.extent}", MUTED))
            return
        is_open = row.item in items and items[row.item].open_ended
        meanings = {_MARKS[o][0]: o.word(is_open) for o in Outcome if o in row.outcomes.values()}
        legend = [
            plain(mark, _STYLES[mark]) + plain(f" {meaning}", MUTED)
            for mark, meaning in (LENGTH_MARKS if self.by_length else meanings).items()
        ]
        outcome = row.outcomes[run.id].word(is_open) if run.id in row.outcomes else "not asked"
        reading = joined(
            plain(f"Run {run.number}, {moment(run.started_at)} UTC: {outcome}"),
            line(f"items: {self.grid.extent}", MUTED),
            plain("largest drop first", MUTED) if self.by_drop else None,
        )
        self._about.show(
            lines(reading, joined(*legend, plain("┊ present runs begin", MUTED), by="  "))
        )
