"""The help and the palette, both made from the commands of the screen behind them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider

from nerfconsole.console.commands import Command, key_for
from nerfconsole.console.content import (
    KEY,
    MUTED,
    WARN,
    fitted,
    keyed,
    line,
    lines,
    paragraphs,
    plain,
    state_label,
)
from nerfconsole.console.dialogs.dialog import SCROLLING, Dialog
from nerfconsole.console.session import Session, ShowModel
from nerfconsole.console.widgets.labels import Label
from nerfconsole.records import State

_MEANINGS = [
    (state_label(State.BASELINE), "too few runs to judge yet"),
    (state_label(State.STABLE), "no evidence of change since the series began"),
    (state_label(State.WATCH), "evidence is building; not an alarm"),
    (state_label(State.CHANGED), "alarm: behaviour shifted, with no proven loss"),
    (state_label(State.DEGRADED), "alarm: accuracy fell"),
    (state_label(State.IMPROVED), "alarm: accuracy rose"),
    (state_label(State.UNRELIABLE), "the latest run gave too little to judge"),
    (plain("?"), "provisional, until another day bears it out"),
    (plain("⚑", WARN), "a finding: a fault that needs no baseline to be seen"),
    (plain("≠", WARN), "a fact: other weights or another snapshot answered"),
]
_FIRST, _COLUMN = "Start here", 37


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("question_mark,enter", "dismiss"), *SCROLLING]

    def __init__(self, about: str, commands: Sequence[Command]) -> None:
        super().__init__("Help", "`↑` `↓` scroll  `esc` close")
        self._about = about
        self._topics: dict[str, list[Command]] = {_FIRST: []}
        for command in commands:
            if command.keys and command.title and command.id != "help":
                self._topics.setdefault(_FIRST if command.hint else command.topic, []).append(
                    command
                )

    def body(self) -> ComposeResult:
        legend = lines(*(fitted(mark, 14) + plain(meaning) for mark, meaning in _MEANINGS))
        topics = (self._topic(name, commands) for name, commands in self._topics.items())
        yield Label(paragraphs(*topics, keyed(self._about, MUTED), legend))

    def _topic(self, name: str, commands: list[Command]) -> Text:
        entries = [plain(f"{key_for(c.id):>5} ", KEY) + plain(c.title) for c in commands]
        half = (len(entries) + 1) // 2 if self.app.size.width >= 80 else len(entries)
        rows = zip_longest(entries[:half], entries[half:], fillvalue=Text())
        return lines(plain(name, "bold"), *(fitted(a, _COLUMN) + b for a, b in rows))


def palette(app: Session, commands: Sequence[Command]) -> CommandPalette:
    """Searches these commands of the present screen, every model, and the themes."""
    page = app.screen

    def entries() -> Iterator[tuple[str, str, Callable[[], object]]]:
        for command in commands:
            if command.title and command.id != "palette":
                run = partial(app.run_action, command.action, page)
                yield command.title, key_for(command.id), run
        for status in app.board.statuses:
            show = partial(app.post_message, ShowModel(status.name, in_detail=True))
            yield line(f"Open {status.name}").plain, "", show
        yield "Choose another theme", "", app.search_themes

    class Entries(Provider):
        async def discover(self) -> Hits:
            for title, key, run in entries():
                yield DiscoveryHit(_entry(plain(title), key), run, text=title)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for title, key, run in entries():
                # Not matcher.highlight, which reads its text as markup.
                score, offsets = matcher.fuzzy_search.match(query, title)
                text = plain(title)
                for offset in offsets:
                    text.stylize("bold underline", offset, offset + 1)
                if score:
                    yield Hit(score, _entry(text, key), run, text=title)

    return CommandPalette([Entries], placeholder="Search commands and models…")


def _entry(title: Text, key: str) -> Text:
    return plain(f"{key:>9}  ", KEY) + title
