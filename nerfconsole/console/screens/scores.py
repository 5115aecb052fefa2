"""Scores by probe, with a column for each model."""

from functools import partial

from msgspec import Struct
from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.widgets import Tab, Tabs

from nerfconsole.console import commands
from nerfconsole.console.content import KEY, LIVE, MUTED, bar, keyed, line, plain
from nerfconsole.console.history import ids
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import explaining
from nerfconsole.console.widgets.labels import TextPane
from nerfconsole.console.widgets.table import Column, Table, widest
from nerfconsole.documents.terminal import as_text
from nerfconsole.store.connection import Store
from nerfconsole.store.runs import series_runs
from nerfconsole.store.tallies import Tally, probe_tallies
from nerfconsole.text import counted
from nerfconsole.verdicts.periods import split_runs
from nerfconsole.watch.status import ModelStatus

_NARROWEST, _WIDEST = 12, 28  # a model's column


class ProbeScore(Struct, frozen=True):
    score: float | None  # out of 100
    details: Text


Sheet = dict[str, dict[str, ProbeScore]]  # by probe, then by model
_Row = tuple[str, dict[str, ProbeScore]]


def watched_sheet(store: Store, statuses: list[ModelStatus]) -> Sheet:
    sheet: Sheet = {}
    for status in statuses:
        every = series_runs(store, status.series.id) if status.series else []
        baseline, present = split_runs(every, status.verdict)
        runs = present or baseline
        panel = f"the {status.model.panel} panel" if status.model else "imported items"
        for probe, by_run in probe_tallies(store, ids(runs)).items():
            tally = sum(by_run.values(), Tally())
            right = f"{tally.correct:,} of {counted(tally.graded, 'graded sample')} correct"
            details = f"{right}, over the last {counted(len(runs), 'run')} of {panel}."
            if not tally.graded and any(run.summary.open_ended[1] for run in runs):
                details = "These prompts have no right answer, so they get no score."
            score = None if tally.accuracy is None else 100 * tally.accuracy
            sheet.setdefault(probe, {})[status.name] = ProbeScore(score, line(details))
    return dict(sorted(sheet.items()))


def probed_sheet(store: Store, statuses: list[ModelStatus]) -> Sheet:
    from nerfconsole.diagnosis.documents import score_blocks
    from nerfconsole.diagnosis.scores import stored_scores

    sheet: Sheet = {}
    for status in statuses:
        for probe, result in stored_scores(store, status.name).items():
            card = as_text(score_blocks([result]), width=76)
            sheet.setdefault(probe, {})[status.name] = ProbeScore(result.score, card)
    return sheet


class ScoreTable(Table[_Row]):
    models: list[str] = []  # noqa: RUF012 (replaced, and never changed)
    model = ""  # the one under the cursor

    def key(self, record: _Row) -> str:
        return record[0]

    def layout_for(self, width: int) -> list[Column[_Row]]:
        name = widest((probe for probe, _ in self.records), 5, 24)
        room = width - name - 2
        fit = max(min(room // (_NARROWEST + 2), len(self.models)), 1)
        each = min(room // fit - 2, _WIDEST)
        first = self.models.index(self.model) // fit * fit if self.model in self.models else 0
        titles = {m: line(m, f"{KEY} underline" if m == self.model else "") for m in self.models}
        return [
            Column("PROBE", name, lambda row: line(row[0] or "–", "bold")),
            *(
                Column(titles[model], each, partial(self._cell, model, each))
                for model in self.models[first : first + fit]
            ),
        ]

    def _cell(self, model: str, width: int, row: _Row) -> Text:
        cell = row[1].get(model)
        if cell is None or cell.score is None:
            return plain("  –", MUTED)
        style = LIVE if model == self.model else f"{MUTED} {LIVE}"
        return plain(f"{cell.score:3.0f} ") + bar(cell.score / 100, width - 4, style)


class ScoresScreen(Page):
    HELP = (
        "Present runs are scored on each model's own panel, so two models compare fairly only if"
        " their panels match. Probe calls ask every model the same items: press `{probe}` on a"
        " model to make one. A probe has few items, so mind the interval."
    )
    AUTO_FOCUS = "ScoreTable"
    OFFERS = commands.SCORES
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, model: str, probe: str | None = None) -> None:
        super().__init__()
        self._scores, self._about, self._wanted = ScoreTable(), TextPane(id="about"), probe
        tabs = Tab("1 Present runs", id="runs"), Tab("2 Probe calls", id="calls")
        self._tabs = Tabs(*tabs, active="calls" if probe else "runs")
        self._scores.model = model
        self._tabs.can_focus = self._about.can_focus = False

    def body(self) -> ComposeResult:
        yield from (self._tabs, self._scores, self._about)

    def show_board(self) -> None:
        self.set_heading(["scores"], plain("out of 100", MUTED))

    @on(Tabs.TabActivated)
    @work(exclusive=True)
    async def _load(self) -> None:
        read, table = probed_sheet if self._tabs.active == "calls" else watched_sheet, self._scores
        with explaining(self.app.complain):
            sheet = await self.app.read(read, self.board.statuses)
            scored = {model for by_model in sheet.values() for model in by_model}
            table.models = [status.name for status in self.board.statuses if status.name in scored]
            table.show(list(sheet.items()))
            table.select(self._wanted)
            self.action_step(0)

    def action_step(self, step: int) -> None:
        table = self._scores
        if table.models:
            place = table.models.index(table.model) + step if table.model in table.models else 0
            table.model = table.models[max(min(place, len(table.models) - 1), 0)]
        table.show(table.records)
        self._describe()

    @on(Table.Moved)
    def _describe(self) -> None:
        table = self._scores
        if table.selected is None or table.model not in table.models:
            self._about.show("", keyed("No score is here. `{probe}` on a model makes one.", MUTED))
            return
        probe, by_model = table.selected
        unasked = ProbeScore(None, plain("This model was not asked this probe.", MUTED))
        place = f"model {table.models.index(table.model) + 1} of {len(table.models)}"
        self._about.show(
            f"{table.model} · {probe}", by_model.get(table.model, unasked).details, place
        )

    def action_show_tab(self, place: int) -> None:
        self._tabs.active = ("runs", "calls")[place]

    def action_turn(self, _step: int) -> None:
        self._tabs.action_next_tab()
