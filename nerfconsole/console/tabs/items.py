"""The item-by-run grid: one mark for each sample."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from msgspec import Struct
from textual.app import ComposeResult
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import (
    BAD,
    KEY,
    LIVE,
    MUTED,
    OUTCOME_MARKS,
    WARN,
    joined,
    line,
    moment,
    plain,
)
from nerfconsole.console.tabs.tab import SeriesView, Tab, ids
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.records import Outcome, Run
from nerfconsole.reports.grid import length_marks, length_shifts
from nerfconsole.reports.lengths import LENGTH_MARKS, read_lengths
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.tallies import Tally, item_tallies, outcome_grid
from nerfconsole.text import percent

_MOST_RUNS = 400
_LENGTH_STYLES = {"·": MUTED, "▾": BAD, "▴": LIVE, "◆": WARN}


class ItemRow(Struct, frozen=True):
    item: str
    title: str
    outcomes: dict[int, Outcome]  # by run id
    baseline: float | None
    present: float | None
    flagged: bool
    lengths: dict[int, str] | None  # marks by run id, shown in place of the outcomes
    length_shift: float
    is_open: bool

    def mark(self, run: Run) -> tuple[str, str]:
        if self.lengths is not None:
            mark = self.lengths.get(run.id, " ")
            return mark, _LENGTH_STYLES.get(mark, "")
        return OUTCOME_MARKS[self.outcomes[run.id]] if run.id in self.outcomes else (" ", "")

    @property
    def change(self) -> float:
        if self.lengths is not None:
            return self.length_shift
        return 0 if self.baseline is None or self.present is None else self.present - self.baseline


class Grid(Table[ItemRow]):
    BINDINGS = keys.COLUMNS

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[Run] = []
        self.first_present: int | None = None
        self._place = 0  # of the run under the cursor

    @property
    def run(self) -> Run | None:
        return self.runs[self._place] if self.runs else None

    def key(self, row: ItemRow) -> str:
        return row.item

    def show_runs(self, runs: list[Run], wanted: int | None) -> None:
        held = wanted or (self.run.id if self.run else None)
        self.runs = runs
        self._place = next((n for n, run in enumerate(runs) if run.id == held), len(runs) - 1)
        self.redraw()

    def action_step(self, step: int) -> None:
        self._place = max(min(self._place + step, len(self.runs) - 1), 0)
        self.redraw()
        self.post_message(self.Moved())

    def columns(self, width: int) -> list[Column[ItemRow]]:
        widest = max(width // 3, width - 21 - 2 * len(self.runs))
        name = min(max((_name(row).cell_length for row in self.rows), default=4), widest)
        room = max(width - name - 21, 2)
        pitch = 2 if len(self.runs) * 2 <= room else 1
        fit = room // pitch
        # Pages count back from the newest run, so the grid holds still until the cursor leaves it.
        end = len(self.runs) - (len(self.runs) - 1 - self._place) // fit * fit
        visible = self.runs[max(end - fit, 0) : end]
        return [
            Column("ITEM", name, _name),
            Column("BASELINE", 8, lambda row: plain(percent(row.baseline), MUTED), True, gap=1),
            Column("PRESENT", 7, lambda row: plain(percent(row.present)), right=True),
            Column(self._heading(visible, pitch), room, partial(self._marks, visible, pitch)),
        ]

    def _heading(self, visible: list[Run], pitch: int) -> Content:
        def mark(run: Run) -> Content:
            if run is self.run:
                return plain("▼", KEY)
            return plain("┊" if run.id == self.first_present else " ", MUTED)

        return Content("").join(mark(run).pad_right(pitch - 1) for run in visible)

    def _marks(self, visible: list[Run], pitch: int, row: ItemRow) -> Content:
        marks = map(row.mark, visible)
        cell = Content("").join(
            plain(mark.ljust(pitch) * len(list(same)), style)
            for (mark, style), same in groupby(marks)
        )
        if row is self.selected and self.run in visible:
            place = visible.index(self.run) * pitch
            return cell.stylize("reverse", place, place + 1)
        return cell


def _name(row: ItemRow) -> Content:
    return (plain("⚑ ", WARN) if row.flagged else plain("")) + line(row.title)


class ItemsTab(Tab):
    TITLE = "Items"
    BINDINGS = keys.ITEMS_TAB

    def __init__(self) -> None:
        super().__init__()
        self.grid, self._about = Grid(), Label()
        self.wanted_run: int | None = None
        self._by_drop, self._by_length = True, False
        self._order: dict[str, int] = {}

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._about

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        runs = history.runs[-_MOST_RUNS:]
        baseline = item_tallies(store, ids(history.baseline))
        present = item_tallies(store, ids(history.present))
        flagged = flags(store, history.series.id)
        marks, shifts = None, {}
        if self._by_length:
            lengths = read_lengths(store, history.baseline, history.present, history.verdict)
            marks, shifts = length_marks(lengths), length_shifts(lengths)
        rows = [
            ItemRow(
                item,
                history.title(item),
                outcomes,
                baseline.get(item, Tally()).accuracy,
                present.get(item, Tally()).accuracy,
                item in flagged,
                None if marks is None else marks.get(item, {}),
                shifts.get(item, 0),
                item in history.open_items,
            )
            for item, outcomes in outcome_grid(store, ids(runs)).items()
        ]
        return partial(self._show, rows, runs, history)

    def _show(self, rows: list[ItemRow], runs: list[Run], history: SeriesView) -> None:
        self.grid.first_present = history.present[0].id if history.present else None
        self.grid.show_runs(runs, self.wanted_run)
        self.wanted_run = None
        old = self.grid.selected
        turned = bool(old and rows and (old.lengths is None) != (rows[0].lengths is None))
        if turned:
            self._order = {}
        self._arrange(rows)
        if turned:
            self.grid.action_move(-len(rows))

    def _arrange(self, rows: list[ItemRow]) -> None:
        """Items keep their places while a live run changes their figures."""
        for row in sorted(rows, key=lambda row: (row.change if self._by_drop else 0, row.title)):
            self._order.setdefault(row.item, len(self._order))
        self.grid.show(sorted(rows, key=lambda row: self._order[row.item]))
        self.on_table_moved()

    async def action_view(self) -> None:
        self._by_length = not self._by_length
        await self.run_action("screen.turn(0)")  # which reads this tab again

    def action_sort(self) -> None:
        self._by_drop, self._order = not self._by_drop, {}
        self._arrange(list(self.grid.rows))
        self.grid.action_move(-len(self.grid.rows))

    def on_table_moved(self) -> None:
        row, run = self.grid.selected, self.grid.run
        if row is None or run is None:
            return
        seen = {outcome for other in self.grid.rows for outcome in other.outcomes.values()}
        legend = [
            plain(mark, style) + plain(f" {outcome.word(row.is_open)}", MUTED)
            for outcome, (mark, style) in OUTCOME_MARKS.items()
            if outcome in seen
        ]
        if row.lengths is not None:
            legend = [
                plain(mark, _LENGTH_STYLES[mark]) + plain(f" {meaning}", MUTED)
                for mark, meaning in LENGTH_MARKS.items()
            ]
        where = f"Run {run.number}, {moment(run.started_at)} UTC: "
        outcome = row.outcomes.get(run.id)
        self._about.show(
            joined(
                plain(where + (outcome.word(row.is_open) if outcome else "not asked"))
                + plain(" · largest drop first" if self._by_drop else "", MUTED),
                joined(*legend, plain("┊ present runs begin", MUTED), by="  "),
                by="\n",
            )
        )
