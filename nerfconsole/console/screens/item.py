"""One item, with a baseline reply beside a current one."""

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content

from nerfconsole.console import keys
from nerfconsole.console.content import BAD, MUTED, OUTCOME_MARKS, WARN, joined, line, moment, plain
from nerfconsole.console.flows import deciding
from nerfconsole.console.keys import key_for
from nerfconsole.console.screens.page import Page
from nerfconsole.console.tabs.tab import SeriesView
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.workers import Loader
from nerfconsole.errors import InputError
from nerfconsole.graders.grading import target_text
from nerfconsole.panels.library import corrected_items
from nerfconsole.records import Item, Run, Sample
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.store.panels import stored_panel
from nerfconsole.store.samples import item_samples
from nerfconsole.text import counted
from nerfconsole.transcripts import prompt_text, reply_text

_LONGEST = 12_000  # characters of one text; wrapping a megabyte would freeze the keys
_MOST_LINES = 600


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

    def __init__(self, history: SeriesView, items: list[str], place: int, runs: list[Run]) -> None:
        """`runs` are those to show first: one for each item, or one for all."""
        super().__init__()
        self._history, self._items, self._place = history, items, place
        self._question, self._key = TextPane(id="question"), Label(id="answer-key")
        self._panes = [TextPane(id="baseline"), TextPane(id="current")]
        self._runs = [[run for run in history.baseline if run.id != runs[0].id], history.runs]
        ids = [run.id for run in history.runs]
        self._first_steps = [ids.index(run.id) for run in runs]
        self._steps = [len(self._runs[0]) - 1, self._first_steps[0]]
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
        self.head([self._history.series.model, self._history.title(self._items[view.place])], count)
        is_chat = item is not None and len(item.messages) > 1
        self._question.show(
            "Conversation" if is_chat else "Question", _question(item), at_end=is_chat
        )
        flag = None if view.flag is None else line(f"⚑ flagged {view.flag}", WARN, 120)
        # A verdict names items by id, and the user's own are listed by their text.
        name = line(item.id, MUTED, 40) if item and item.id in self._history.questions else None
        self._key.show(joined(flag, *(_key(item) if item else ()), name))
        for pane, role, side in zip(self._panes, ("Baseline", "Current"), view.sides, strict=True):
            pane.show_sample(role, *side)

    def action_step(self, step: int) -> None:
        side = 0 if self._panes[0].has_focus else 1
        self._steps[side] = max(min(self._steps[side] + step, len(self._runs[side]) - 1), 0)
        self.show_board(hurry=True)

    def action_turn(self, step: int) -> None:
        self._place = (self._place + step) % len(self._items)
        if len(self._first_steps) > 1:
            self._steps[1] = self._first_steps[self._place]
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
        if item.open_ended:
            raise InputError("This prompt has no right answer, and so no key to correct.")
        await deciding.correct_key(self.app, self._history.series, item.id, item.target)
        self.show_board(hurry=True)


def _key(item: Item) -> list[Content | None]:
    if item.open_ended:
        return [plain("It has no right answer, and is watched for change.", MUTED)]
    target = plain("Key ", MUTED) + line(target_text(item), "bold", 140) if item.target else None
    return [target, line(f"{item.grader} grader", MUTED)]


def _question(item: Item | None) -> Content:
    if item is None or not item.characters:
        return plain("The question was not imported.", MUTED)
    return long_text(prompt_text(item))


class TextPane(VerticalScroll):
    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._label = Label()

    def compose(self) -> ComposeResult:
        yield self._label

    def show(self, title: str, text: Content, subtitle: str = "", *, at_end: bool = False) -> None:
        self.border_title, self.border_subtitle = line(title), line(subtitle)
        if not text.is_same(self._label.content):
            self._label.show(text)
            (self.scroll_end if at_end else self.scroll_home)(animate=False)

    def show_sample(self, role: str, run: Run | None, sample: Sample | None) -> None:
        if run is None:
            self.show(role, plain("There is no such run yet.", MUTED))
            return
        title = f"{role}: run {run.number}, {moment(run.started_at).strip()}"
        if sample is None:
            self.show(title, plain("This run did not ask the item.", MUTED))
        else:
            self.show(title, _sample(sample), sample.reply.request_id or "")


def long_text(text: str, style: str = "") -> Content:
    """Both ends of a very long text, since the answer is usually at the end."""
    if len(text) <= _LONGEST and text.count("\n") <= _MOST_LINES:
        return plain(text, style, _LONGEST)
    half = min(_LONGEST, len(text)) // 2
    start = "\n".join(text[:half].split("\n")[: _MOST_LINES // 2])
    end = "\n".join(text[-half:].split("\n")[-_MOST_LINES // 2 :])
    gap = f"… {len(text) - len(start) - len(end):,} more characters; an export has them all …"
    parts = (
        plain(start, style, _LONGEST),
        plain(gap, f"italic {MUTED}"),
        plain(end, style, _LONGEST),
    )
    return joined(*parts, by="\n")


def _sample(sample: Sample) -> Content:
    reply, (mark, style) = sample.reply, OUTCOME_MARKS[sample.outcome]
    facts = joined(
        plain(f"{mark} {sample.outcome.word(sample.open_ended)}", f"bold {style}"),
        plain(counted(len(reply.turns), "turn"), MUTED) if reply.turns else None,
        plain(counted(reply.output_tokens, "token"), MUTED) if reply.output_tokens else None,
        plain(f"{reply.reasoning_tokens:,} reasoning", MUTED) if reply.reasoning_tokens else None,
        plain(f"{reply.latency_ms / 1000:.1f} s", MUTED) if reply.latency_ms else None,
    )
    answer = plain("Read as ", MUTED) + line(sample.answer, limit=120) if sample.answer else None
    reasoning = None if reply.turns else reply.reasoning
    texts = [
        long_text(sample.error, BAD) if sample.error else None,
        long_text(reply_text(reply, reasoning=True)),
        long_text(f"Reasoning:\n{reasoning}", MUTED) if reasoning else None,
    ]
    body = joined(*texts, by="\n\n") or plain("No text was stored.", MUTED)
    return joined(joined(facts, answer, by="\n"), body, by="\n\n")
