"""One item, with a baseline reply beside a current one."""

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import MUTED, WARN, joined, line, plain
from nerfconsole.console.flows import deciding
from nerfconsole.console.keys import key_for
from nerfconsole.console.screens.page import Page
from nerfconsole.console.tabs.tab import SeriesView
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.reply import TextPane, long_text
from nerfconsole.console.workers import Loader
from nerfconsole.errors import InputError
from nerfconsole.panels.library import corrected_items
from nerfconsole.records import Item, Run, Sample
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.panels import stored_panel
from nerfconsole.store.samples import item_samples


class _ItemView(Struct, frozen=True):
    place: int
    item: Item | None
    flag: str | None
    sides: list[tuple[Run | None, Sample | None]]


class ItemScreen(Page):
    HELP = (
        "One pair of replies proves nothing, since a model's answers vary: step through the runs"
        " on both sides. If the answer key is at fault, flag the item or correct the key."
    )
    AUTO_FOCUS = "#current"
    BINDINGS = keys.ITEM

    def __init__(self, history: SeriesView, items: list[str], place: int, run: Run) -> None:
        super().__init__()
        self._history, self._items, self._place = history, items, place
        self._question, self._key = TextPane(id="question"), Label(id="answer-key")
        self._panes = [TextPane(id="baseline"), TextPane(id="current")]
        self._runs = [[other for other in history.baseline if other.id != run.id], history.runs]
        current = next(n for n, other in enumerate(history.runs) if other.id == run.id)
        self._steps = [len(self._runs[0]) - 1, current]
        self._view: _ItemView | None = None
        self._loader: Loader[_ItemView] = Loader(self, self._show)

    def body(self) -> ComposeResult:
        yield self._question
        yield self._key
        yield Horizontal(*self._panes)

    def show_board(self, *, hurry: bool = False) -> None:
        series, place, item = self._history.series, self._place, self._items[self._place]
        runs = [side[n] if side else None for side, n in zip(self._runs, self._steps, strict=True)]

        def read(store: Store) -> _ItemView:
            panel = stored_panel(store, series.panel) if series.panel else None
            return _ItemView(
                place,
                corrected_items(store, panel).get(item) if panel else None,
                flags(store, series.id).get(item),
                [
                    (r, next(iter(item_samples(store, r.id, item)), None) if r else None)
                    for r in runs
                ],
            )

        self._loader.load(self.app.home, read, hurry=hurry)

    def _show(self, view: _ItemView) -> None:
        if view == self._view:
            return
        self._view, item = view, view.item
        count = plain(f"{view.place + 1} of {len(self._items)}", MUTED)
        self.head([self._history.series.model, self._items[view.place]], count)
        self._question.show("Question", _question(item))
        flag = None if view.flag is None else line(f"⚑ flagged {view.flag}", WARN, 120)
        self._key.show(joined(flag, *(_key(item) if item else ())))
        for pane, role, side in zip(self._panes, ("Baseline", "Current"), view.sides, strict=True):
            pane.show_sample(role, *side)

    def action_step(self, step: int) -> None:
        side = 0 if self._panes[0].has_focus else 1
        self._steps[side] = max(min(self._steps[side] + step, len(self._runs[side]) - 1), 0)
        self.show_board(hurry=True)

    def action_turn(self, step: int) -> None:
        self._place = (self._place + step) % len(self._items)
        self.show_board(hurry=True)

    def action_flag(self) -> None:
        if view := self._view:
            item, flagged = self._items[view.place], view.flag is not None
            self.app.attempt(self._flag(item, flagged))

    async def _flag(self, item: str, flagged: bool) -> None:
        await deciding.toggle_flag(self.app, self._history.series, item, flagged=flagged)
        self.show_board(hurry=True)

    def action_correct(self) -> None:
        self.app.attempt(self._correct())

    async def _correct(self) -> None:
        if self._view is None or (item := self._view.item) is None:
            raise InputError(
                f"This item was imported without its key. Press {key_for('flag')} to flag it."
            )
        await deciding.correct_key(self.app, self._history.series, item.id, item.target)
        self.show_board(hurry=True)


def _key(item: Item) -> list[Content | None]:
    target = plain("Key ", MUTED) + line(item.target, "bold", 140) if item.target else None
    return [target, line(f"{item.grader} grader", MUTED)]


def _question(item: Item | None) -> Content:
    if item is None or not item.question:
        return plain("The question was not imported.", MUTED)
    if len(item.messages) == 1:
        return long_text(item.question)
    return long_text("\n\n".join(f"{said.role}: {said.content}" for said in item.messages))
