"""Scores by probe, with a column for each model."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from textual.app import ComposeResult
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import FAINT, KEY, MUTED, bar, day, joined, keyed, line, plain
from nerfconsole.console.screens.page import Page
from nerfconsole.console.tabs.tab import ids
from nerfconsole.console.widgets.bars import Bar, Label, tab_titles
from nerfconsole.console.widgets.table import Column, Table
from nerfconsole.console.workers import Loader
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.text import counted, signed
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.diagnosis.scores import Score


class ProbeScore(Struct, frozen=True):
    score: float | None  # out of 100
    facts: list[str]
    details: str


Sheet = dict[str, dict[str, ProbeScore]]  # by probe, then by model


def watched_sheet(statuses: list[ModelStatus], store: Store) -> Sheet:
    sheet: Sheet = {}
    for status in statuses:
        baseline, present = split_runs(
            series_runs(store, status.series.id) if status.series else [], status.verdict
        )
        runs = present or baseline
        panel = f"the {status.model.panel} panel" if status.model else "imported items"
        for probe, by_run in probe_tallies(store, ids(runs)).items():
            tally = sum(by_run.values(), Tally())
            right = f"{tally.correct:,} of {counted(tally.graded, 'graded sample')} correct"
            details = f"{right}, over the last {counted(len(runs), 'run')} of {panel}."
            if not tally.graded and any(run.summary.open_ended[1] for run in runs):
                details = "These prompts have no right answer, so they get no score."
            score = None if tally.accuracy is None else 100 * tally.accuracy
            sheet.setdefault(probe, {})[status.name] = ProbeScore(score, [], details)
    return dict(sorted(sheet.items()))


def probed_sheet(statuses: list[ModelStatus], store: Store) -> Sheet:
    from nerfconsole.diagnosis.scores import stored_scores

    sheet: Sheet = {}
    for status in statuses:
        for probe, result in stored_scores(store, status.name).items():
            sheet.setdefault(probe, {})[status.name] = _probed(result)
    return sheet


def _probed(result: "Score") -> ProbeScore:
    facts = [] if result.score is None else [f"95%: {result.low:.0f} to {result.high:.0f}"]
    facts.append(counted(result.samples, "sample"))
    if result.time:
        facts.append(day(result.time))
    parts = [result.reason] if result.reason else []
    if change := result.change:
        clear = (change.low or 0) > 0 or (change.high or 0) < 0
        noise = ", beyond noise" if clear else "" if change.low is None else ", within noise"
        parts.append(f"{signed(change.points, '.0f')} since the last call{noise}")
    parts += [
        f"{name} {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in result.measurements.items()
        if value is not None
    ]
    return ProbeScore(result.score, facts, " · ".join(parts))


_Row = tuple[str, dict[str, ProbeScore]]  # a probe, and its scores by model

_NARROWEST, _WIDEST = 12, 28  # a model's column
_VIEWS = (
    ("Present runs", watched_sheet, "No model has run yet."),
    ("Probe calls", probed_sheet, "No probe has been scored yet. Press {} on a model."),
)


class ScoreTable(Table[_Row]):
    BINDINGS = keys.COLUMNS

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
        column_width = min(room // fit - 2, _WIDEST)
        first = self.models.index(self.model) // fit * fit if self.model in self.models else 0
        return [
            Column("PROBE", max(name, 5), lambda row: line(row[0] or "–", "bold")),
            *(
                Column(self._title(model), column_width, partial(self._cell, model, column_width))
                for model in self.models[first : first + fit]
            ),
        ]

    def _title(self, model: str) -> Content:
        return line(model, f"{KEY} underline" if model == self.model else f"bold {MUTED}")

    def _cell(self, model: str, width: int, row: _Row) -> Content:
        cell = row[1].get(model)
        if cell is None or cell.score is None:
            text = plain("  –", MUTED)
        else:
            text = plain(f"{cell.score:3.0f} ") + bar(cell.score / 100, width - 4)
        chosen = model == self.model and row[0] == self.rows[self.cursor][0]
        return text.stylize("reverse", 0, 3) if chosen else text


class ScoresScreen(Page):
    HELP = (
        "Present runs are scored on each model's own panel, so two models compare fairly only if"
        " their panels match. Probe calls ask every model the same items: press `{probe}` on a"
        " model to make one. A probe has few items, so mind the interval."
    )
    AUTO_FOCUS = "ScoreTable"
    BINDINGS = keys.SCORES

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
        self._loader.load(
            self.app.home, partial(_VIEWS[self._view][1], self.board.statuses), hurry=hurry
        )

    def _show(self, sheet: Sheet) -> None:
        table = self._table
        scored = {model for by_model in sheet.values() for model in by_model}
        table.models = [status.name for status in self.board.statuses if status.name in scored]
        table.empty = _VIEWS[self._view][2].format(keys.key_for("probe"))
        table.show(list(sheet.items()))
        table.select(self._wanted)
        self._wanted = None
        table.action_step(0)

    def on_table_moved(self) -> None:
        table = self._table
        place = table.models.index(table.model) + 1 if table.model in table.models else 0
        count = keyed(f"`←` `→` model {place} of {len(table.models)}", MUTED) if place else None
        self._tabs.show(tab_titles([title for title, _, _ in _VIEWS], self._view), count)
        self._rule.display = table.selected is not None
        if table.selected is None:
            self._about.show(None)
            return
        probe, by_model = table.selected
        cell = by_model.get(
            table.model, ProbeScore(None, [], "This model was not asked this probe.")
        )
        title = joined(line(table.model, "bold", 30), line(probe, "bold", 30))
        self._rule.show(plain("─ ", FAINT) + title, *(line(fact, MUTED) for fact in cell.facts))
        self._about.show(line(cell.details))

    def action_show_tab(self, place: int) -> None:
        self._view = place
        self.show_board(hurry=True)

    def action_turn(self) -> None:
        self.action_show_tab(1 - self._view)
