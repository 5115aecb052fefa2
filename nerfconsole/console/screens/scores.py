"""Scores by probe, with a column for each model."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from nerfconsole.console.content import FAINT, KEY, MUTED, bar, joined, keyed, line, plain
from nerfconsole.console.keys import key
from nerfconsole.console.loader import Loader
from nerfconsole.console.score_sheet import Cell, Sheet, probed_sheet, watched_sheet
from nerfconsole.console.screens.page import INNER_KEYS, Page
from nerfconsole.console.widgets.bars import Bar, tab_titles
from nerfconsole.console.widgets.label import Label
from nerfconsole.console.widgets.table import Column, Table

_Row = tuple[str, dict[str, Cell]]  # a probe, and its cells by model

_NARROWEST, _WIDEST = 12, 28  # a model's column
_VIEWS = (
    ("Recent runs", watched_sheet, "No model has run yet."),
    ("Probe calls", probed_sheet, "No probe has been scored yet. Press p on a model."),
)


class ScoreTable(Table[_Row]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left,h", "step(-1)", "Previous model"),
        key("right,l", "step(1)", "Next model"),
    ]

    def __init__(self, model: str) -> None:
        super().__init__()
        self.models: list[str] = []
        self.model = model

    def key(self, row: _Row) -> str:
        return row[0]

    def action_step(self, step: int) -> None:
        if self.models:
            place = self.models.index(self.model) + step if self.model in self.models else 0
            self.model = self.models[max(min(place, len(self.models) - 1), 0)]
        self.redraw()
        self.post_message(self.Moved())

    def columns(self, width: int) -> list[Column[_Row]]:
        name = min(max((line(probe).cell_length for probe, _ in self.rows), default=0), 24)
        room = width - max(name, 5) - 2
        fit = max(min(room // (_NARROWEST + 2), len(self.models)), 1)
        each = min(room // fit - 2, _WIDEST)
        first = self.models.index(self.model) // fit * fit if self.model in self.models else 0
        return [
            Column("PROBE", max(name, 5), lambda row: line(row[0] or "–", "bold")),
            *(
                Column(self._title(model), each, partial(self._cell, model, each))
                for model in self.models[first : first + fit]
            ),
        ]

    def _title(self, model: str) -> Content:
        return line(model, f"{KEY} underline" if model == self.model else f"bold {MUTED}")

    def _cell(self, model: str, width: int, row: _Row) -> Content:
        cell = row[1].get(model)
        if cell is None or cell.score is None:
            shown = plain("  –", MUTED)
        else:
            shown = plain(f"{cell.score:3.0f} ") + bar(cell.score / 100, width - 4)
        chosen = model == self.model and row[0] == self.rows[self.cursor][0]
        return shown.stylize("reverse", 0, 3) if chosen else shown


class ScoresScreen(Page):
    HELP = (
        "Recent runs are scored on each model's own panel, so two models compare fairly only if"
        " their panels match. Probe calls ask every model the same items: press `p` on a model to"
        " make one. A probe has few items, so mind the interval."
    )
    AUTO_FOCUS = "ScoreTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("tab,shift+tab", "turn", "Recent runs, or probe calls", "other view"),
        key("1", "show_tab(0)", ""),
        key("2", "show_tab(1)", ""),
        *INNER_KEYS,
    ]
    DEFAULT_CSS = """
    ScoresScreen {
        #about { height: 3; padding: 0 1; }
        &.-short #about { height: 1; }
    }
    """

    def __init__(self, model: str, probe: str | None = None) -> None:
        super().__init__()
        self._view, self._wanted = int(probe is not None), probe
        self._table = ScoreTable(model)
        self._tabs, self._rule, self._about = Bar(id="tabs"), Bar("─"), Label(id="about")
        self._loader: Loader[Sheet] = Loader(self, self._show)

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._table, self._rule, self._about)

    def show_board(self, *, hurry: bool = False) -> None:
        self.head(["scores"], plain("out of 100", MUTED))
        self._loader.load(partial(_VIEWS[self._view][1], self.board.statuses), hurry=hurry)

    def _show(self, sheet: Sheet) -> None:
        table = self._table
        scored = {model for cells in sheet.values() for model in cells}
        table.models = [one.name for one in self.board.statuses if one.name in scored]
        table.empty = _VIEWS[self._view][2]
        table.show(list(sheet.items()))
        table.select(self._wanted)
        self._wanted = None
        table.action_step(0)

    def on_table_moved(self) -> None:
        table = self._table
        place = table.model in table.models and table.models.index(table.model) + 1
        count = keyed(f"`←` `→` model {place} of {len(table.models)}", MUTED) if place else None
        self._tabs.show(tab_titles([title for title, _, _ in _VIEWS], self._view), count)
        self._rule.display = table.selected is not None
        if table.selected is None:
            self._about.show(None)
            return
        probe, cells = table.selected
        cell = cells.get(table.model, Cell(None, [], "This model was not asked this probe."))
        title = joined(line(table.model, "bold", 30), line(probe, "bold", 30))
        self._rule.show(plain("─ ", FAINT) + title, *(line(fact, MUTED) for fact in cell.facts))
        self._about.show(line(cell.details))

    def action_show_tab(self, place: int) -> None:
        self._view = place
        self.show_board(hurry=True)

    def action_turn(self) -> None:
        self.action_show_tab(1 - self._view)
