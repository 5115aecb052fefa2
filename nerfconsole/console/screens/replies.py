"""One question, with a reply from before beside one from now, and what differs marked."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from nerfconsole.console import commands
from nerfconsole.console.content import (
    MUTED,
    WARN,
    joined,
    line,
    long_text,
    moment,
    plain,
)
from nerfconsole.console.dialogs.dialog import Prompt
from nerfconsole.console.history import (
    History,
    history_of_verdict,
    ids,
    proofs,
    read_history,
    with_earlier_reply,
)
from nerfconsole.console.samples import answer_key, described, mark_differences, text_of
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import Result, explaining
from nerfconsole.console.view import attempted
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.errors import InputError
from nerfconsole.records import Run, Sample, Series, Verdict
from nerfconsole.reports.periods import Pair
from nerfconsole.runner.reproduce import reproduce
from nerfconsole.runner.series import with_usual_host
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import asked
from nerfconsole.store.series import get_series, still_stored
from nerfconsole.transcripts import prompt_text, reply_text
from nerfconsole.watch.status import ModelStatus

_FLAG = (
    "Flag an item whose answer key is wrong or unclear. The verdict is then given both with and"
    " without it. Why? (optional)"
)
_CORRECT = "Give the right answer. Every stored reply to this item is graded again."

# The history, the pairs to show in turn, and the first. A lone reply is paired when it is reached.
_Finder = Callable[[Store], tuple[History, list[Pair], int]]


class _View(Struct, frozen=True):
    history: History
    pair: Pair
    samples: list[Sample | None]
    texts: list[Text]


class RepliesScreen(Page):
    HELP = (
        "One pair of replies proves nothing, since a model's answers vary: step through the runs"
        " on both sides. If the answer key is at fault, flag the item or correct the key."
    )
    AUTO_FOCUS = "#now"
    OFFERS = commands.REPLIES
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, model: str, find: _Finder) -> None:
        super().__init__()
        self._model, self._find = model, find
        self._question, self._key = TextPane(id="question"), Label(id="answer-key")
        self._panes = [TextPane(id="before"), TextPane(id="now")]
        self._pairs: list[Pair] = []
        self._place = 0
        self._view: _View | None = None

    @classmethod
    def of_proof(cls, status: ModelStatus) -> "RepliesScreen":
        def find(store: Store) -> tuple[History, list[Pair], int]:
            history = history_of_verdict(store, status)
            return history, proofs(store, history), 0

        return cls(status.name, find)

    @classmethod
    def of_run(
        cls,
        run: Run,
        verdict: Verdict,
        item: str | None,
        repeat: int = 0,
        order: list[str] | None = None,
    ) -> "RepliesScreen":
        def find(store: Store) -> tuple[History, list[Pair], int]:
            if not (items := order or sorted({name for name, _ in asked(store, run.id)})):
                raise InputError("This run holds no reply.")
            history = read_history(store, get_series(store, run.series), verdict)
            place = items.index(item) if item in items else 0
            return history, [Pair(name, None, run, (repeat, repeat)) for name in items], place

        return cls(run.model, find)

    def body(self) -> ComposeResult:
        yield from (self._question, self._key, Horizontal(*self._panes))

    def on_mount(self) -> None:
        self._load()

    def show_board(self) -> None:
        count = plain(f"{self._place + 1} of {len(self._pairs)}", MUTED) if self._pairs else None
        self.set_heading([self._model, "replies"], count)

    @work(exclusive=True)
    async def _load(self, *, afresh: bool = False) -> None:
        with explaining(lambda cause: self._question.show("", line(cause, WARN))):
            if self._view:
                history = self._view.history
            else:
                history, self._pairs, self._place = await self.app.read(self._find)
            if not self._pairs:
                raise InputError("No single pair of replies shows this. The charts show the trend.")
            pair = self._pairs[self._place]
            self._view = await self.app.read(_read, history, pair, afresh)
            self._pairs[self._place] = self._view.pair
            self._show(self._view)

    def _show(self, view: _View) -> None:
        self.show_board()
        name, item = view.pair.item, view.history.items.get(view.pair.item)
        is_chat = item is not None and len(item.messages) > 1
        asked = long_text(prompt_text(item)) if item and item.characters else None
        asked = asked or plain("The question was not imported.", MUTED)
        self._question.show("Conversation" if is_chat else "Question", asked, name, at_end=is_chat)
        flag = view.history.flags.get(name)
        flagged = None if flag is None else line(f"⚑ flagged {flag}", WARN, 120)
        self._key.show(joined(flagged, answer_key(item) if item else None))
        sides = zip(("Before", "Now"), (view.pair.before, view.pair.now), view.samples, strict=True)
        for pane, text, (when, run, sample) in zip(self._panes, view.texts, sides, strict=True):
            title = f"{when}: run {run.number}, {moment(run.started_at)}" if run else when
            pane.show(title, text, (sample.reply.request_id or "") if sample else "")
        self._panes[0].display = view.pair.before is not None

    @property
    def _side(self) -> int:
        return 0 if self._panes[0].has_focus else 1

    def action_step(self, step: int) -> None:
        if self._view is None:
            return
        history, pair = self._view.history, self._pairs[self._place]
        runs, run = (history.runs, pair.now) if self._side else (history.baseline, pair.before)
        if run and run.id in ids(runs):
            run = runs[min(max(ids(runs).index(run.id) + step, 0), len(runs) - 1)]
            self._pairs[self._place] = replace(pair, **{"now" if self._side else "before": run})
            self._load()

    def action_turn(self, step: int) -> None:
        if self._view:
            self._place = (self._place + step) % len(self._pairs)
            self._load()

    def action_ask(self) -> None:
        from nerfconsole.console.screens.ask import AgainScreen

        if view := self._view:
            run, sample = (view.pair.before, view.pair.now)[self._side], view.samples[self._side]
            if run and sample:
                self.app.push_screen(AgainScreen(run, sample))

    @attempted
    async def action_flag(self) -> None:
        from nerfconsole.watch.audit import flag_item, unflag_item  # it loads numpy

        if (view := self._view) is None:
            return
        if view.pair.item in view.history.flags:
            await self.app.write(_change, view, unflag_item)
        elif (
            why := await self.app.push_screen_wait(Prompt("Flag this item", _FLAG, "flag"))
        ) is not None:
            await self.app.write(_change, view, flag_item, why)
        self._load(afresh=True)

    @attempted
    async def action_correct(self) -> None:
        from nerfconsole.watch.audit import correct_key

        if (view := self._view) is None:
            return
        if (item := view.history.items.get(view.pair.item)) is None:
            raise InputError("This item was imported without its key. Flag it instead.")
        if item.open_ended:
            raise InputError("This prompt has no right answer, and so no key to correct.")
        prompt = Prompt("Correct this item's key", _CORRECT, "save", item.target)
        if (typed := await self.app.push_screen_wait(prompt)) not in (None, item.target):
            made = await self.app.write(_change, view, correct_key, typed)
            self.notify(f"The key is corrected. Outcomes that changed: {made.changed:,}.")
            self._load(afresh=True)

    @attempted
    async def action_copy(self) -> None:
        if self._view and (sample := self._view.samples[self._side]):
            self.app.copy(reply_text(sample.reply), "reply")

    @attempted
    async def action_copy_command(self) -> None:
        if self._view:
            self.app.copy(await self.app.read(_command, self._view), "line that asks it")


def _change(store: Store, view: _View, change: Callable[..., Result], *typed: object) -> Result:
    _check_stored(store, view.history.series)
    return change(store, view.history.series, view.pair.item, *typed)


def _check_stored(store: Store, series: Series) -> None:
    if not still_stored(store, series):
        raise InputError(f"The history of {series.model} was deleted or renamed meanwhile.")


def _read(store: Store, history: History, pair: Pair, afresh: bool) -> _View:
    _check_stored(store, history.series)
    if afresh:
        history = read_history(store, history.series, history.verdict)
    if pair.before is None:
        pair = with_earlier_reply(store, history, pair)
    samples = pair.samples(store)
    texts = list(map(text_of, samples))
    mark_differences(*texts)
    return _View(history, pair, samples, list(map(described, samples, texts)))


def _command(store: Store, view: _View) -> str:
    series, item = view.history.series, view.history.items.get(view.pair.item)
    model = store.home.config().models.get(series.model)
    if not (model and item and item.messages) or series.imported:
        raise InputError("This reply was imported, so how it was asked is not known.")
    model = with_usual_host(store, model, series.panel)
    return reproduce(model, item, series.adaptations)
