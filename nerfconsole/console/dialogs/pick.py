"""Picks one of a list, which typing narrows."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from nerfconsole.console.content import MUTED, line
from nerfconsole.console.dialogs.dialog import Dialog
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field
from nerfconsole.console.widgets.table import Column, Table

_FEW = 6  # choices that need no filter
_AROUND = 9  # lines of frame, filter and hints


class Choice(Struct, frozen=True):
    value: str
    note: str = ""
    title: str | None = None  # when it is not the value


class Choices(Table[Choice], can_focus=False):
    HEADER_LINES = 0

    def key(self, row: Choice) -> str:
        return row.value

    def columns(self, width: int) -> list[Column[Choice]]:
        widest = min(max(_title(row).cell_length for row in self.rows), width)
        return [
            Column("", widest, _title),
            Column("", max(width - widest - 1, 0), lambda row: line(row.note, MUTED)),
        ]


def _title(choice: Choice) -> Content:
    return line(choice.title or choice.value)


class Pick(Dialog[str]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("enter", "choose"),  # with priority, it would overtake letters that were typed quickly
        ("up,k", "move(-1)"),
        ("down,j", "move(1)"),
        ("pageup", "move(-8)"),
        ("pagedown", "move(8)"),
    ]

    def __init__(self, title: str, choices: Sequence[Choice], text: Content | None = None) -> None:
        super().__init__(title, "`↑` `↓` move  `enter` choose  `esc` cancel")
        self._choices = choices
        self._text = text
        self._table = Choices()
        self._table.empty = "Nothing matches."

    def body(self) -> ComposeResult:
        yield Label(self._text)
        if len(self._choices) > _FEW:
            yield Field(hint="type to filter")
        yield self._table

    def on_mount(self) -> None:
        self._table.show(self._choices)

    def on_resize(self) -> None:
        # In cells: a frame of automatic height ignores a limit in any other unit.
        self._table.styles.max_height = max(self.size.height - _AROUND, 3)

    def on_input_changed(self, event: Field.Changed) -> None:
        wanted = event.value.casefold()
        # A name that starts with what was typed comes before one that only holds it.
        matching = [
            c for c in self._choices if wanted in f"{c.title or c.value} {c.note}".casefold()
        ]
        self._table.show(sorted(matching, key=lambda c: not c.value.casefold().startswith(wanted)))
        self._table.action_move(-len(self._choices))

    def action_move(self, step: int) -> None:
        self._table.action_move(step)

    def on_input_submitted(self) -> None:
        self.action_choose()

    def on_table_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if choice := self._table.selected:
            self.dismiss(choice.value)
