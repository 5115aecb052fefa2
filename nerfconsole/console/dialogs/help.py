"""Help for the screen behind it, made from that screen's own text and keys."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content

from nerfconsole.console.content import KEY, MUTED, joined, keyed, plain, state_label
from nerfconsole.console.dialogs.dialog import Dialog
from nerfconsole.console.widgets.bars import Label
from nerfconsole.records import State

_MEANINGS = {
    State.BASELINE: "too few runs to judge yet",
    State.STABLE: "no evidence of change since the series began",
    State.WATCH: "evidence is building; not an alarm",
    State.CHANGED: "alarm: behaviour shifted, with no proven loss",
    State.DEGRADED: "alarm: accuracy fell",
    State.IMPROVED: "alarm: accuracy rose",
    State.UNRELIABLE: "the latest run gave too little to judge",
}
_PROVISIONAL = "? is provisional, until another day bears it out. ⚑ is a finding."


class Help(Dialog[None]):
    AUTO_FOCUS = "#body"
    BINDINGS: ClassVar[list[BindingType]] = [("question_mark,q,enter", "dismiss")]

    def __init__(self, about: str, keys: list[tuple[str, Binding]]) -> None:
        super().__init__("Help", "`↑` `↓` scroll  `esc` close")
        self._about = about
        self._keys = [
            plain(f"{names:>8} ", KEY) + plain(binding.tooltip) for names, binding in keys
        ]

    def body(self) -> ComposeResult:
        half = (len(self._keys) + 1) // 2
        columns = (self._keys[:half], self._keys[half:])
        if self.app.size.width < 80:
            columns = (self._keys, [])
        yield Horizontal(*(Label(_lines(column)) for column in columns))
        meanings = [
            state_label(state).truncate(14, pad=True) + plain(meaning)
            for state, meaning in _MEANINGS.items()
        ]
        legend = _lines([*meanings, plain(_PROVISIONAL, MUTED)])
        yield Label(joined(keyed(self._about), legend, by="\n\n"))

    def on_mount(self) -> None:
        body = self.query_one("#body")
        body.can_focus = True
        body.focus()


def _lines(lines: list[Content]) -> Content:
    return joined(*lines, by="\n")
