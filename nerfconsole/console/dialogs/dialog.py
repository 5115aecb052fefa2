"""The frame that every dialog shares, and the simple ones: yes or no, a line of text, a choice."""

from collections.abc import Awaitable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from msgspec import Struct
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Input

from nerfconsole.console.content import MUTED, keyed, line, plain
from nerfconsole.console.view import View, slow
from nerfconsole.console.widgets.labels import Label
from nerfconsole.console.widgets.table import Column, Table, widest
from nerfconsole.text import printable

Answer = TypeVar("Answer")
Value = TypeVar("Value")

_FEW = 7  # choices that need no filter
_AROUND = 9  # lines of frame, filter and hints


class Field(Input):
    """Shows its value made printable, and gives back untouched text exactly as it came."""

    def __init__(
        self, text: str = "", hint: str = "", *, id: str | None = None, secret: bool = False
    ) -> None:
        super().__init__(_escaped(text), _escaped(hint), id=id, password=secret, compact=True)
        self._given = text
        self.cursor_blink = False  # a blink would wake the process twice a second

    @property
    def text(self) -> str:
        return self._given if self.value == _escaped(self._given) else self.value.strip()

    def fill(self, text: str) -> None:
        self._given = self.value = text
        self.cursor_position = len(self.value)

    def suggest(self, hint: str) -> None:
        self.placeholder = _escaped(hint)

    def validate_value(self, value: str) -> str:
        return _escaped(value)  # a paste can hold escape codes

    def labelled(self, label: str) -> Horizontal:
        return Horizontal(Label(plain(label)), self, classes="field")


def _escaped(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


class Dialog(ModalScreen[Answer | None], View[Answer | None]):
    """Escape answers None. A subclass gives the `body`."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, hints: str) -> None:
        super().__init__()
        self._heading, self._hints = line(title), Label(keyed(hints, MUTED))
        self.first_field: Field | None = None

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = self._heading
            with VerticalScroll(id="body", can_focus=False):
                yield from self.body()
            yield Vertical(self.meter, self.status, self._hints, id="foot")

    def on_mount(self) -> None:
        self.set_focus(self.first_field)  # sooner than AUTO_FOCUS, so that no typed key is lost

    def on_resize(self, resize: events.Resize) -> None:
        for choices in self.query(Choices):
            # In cells: a frame of automatic height ignores a limit in any other unit.
            choices.styles.max_height = max(resize.size.height - _AROUND, 3)

    def hint(self, hints: str) -> None:
        self._hints.show(keyed(hints, MUTED))

    def answer(self, answer: Answer) -> None:
        """From slow work, which may end after the user has pressed Escape."""
        if self.is_active:
            self.dismiss(answer)

    def action_move(self, rows: int) -> None:
        choices = self.query_one(Choices)
        choices.move_cursor(row=choices.cursor_row + rows)

    def action_scroll(self, lines: int) -> None:
        self.query_one("#body").scroll_relative(y=lines, animate=False)


MOVING: list[BindingType] = [("up", "move(-1)"), ("down", "move(1)")]
SCROLLING: list[BindingType] = [
    ("up,k", "scroll(-1)"),
    ("down,j", "scroll(1)"),
    ("pageup", "scroll(-12)"),
    ("pagedown", "scroll(12)"),
    ("q", "dismiss"),
]


class _Question(Dialog[Answer]):
    """Its text may have to be worked out. Enter does nothing until that is on the screen."""

    def __init__(self, title: str, text: str | Text | Awaitable[Text], verb: str) -> None:
        super().__init__(title, "`esc` cancel")
        self._text, self._verb, self._label = text, verb, Label()

    def body(self) -> ComposeResult:
        yield self._label

    def on_mount(self) -> None:
        if isinstance(text := self._text, str | Text):
            self._show(plain(text) if isinstance(text, str) else text)
        else:
            self._work_out(text)

    @slow("Working")
    async def _work_out(self, text: Awaitable[Text]) -> None:
        self._show(await text)

    def _show(self, text: Text) -> None:
        self._label.show(text)
        self.hint(f"`enter` {self._verb}" + ("" if self._verb == "close" else "  `esc` cancel"))


class Confirm(_Question[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("enter", "confirm"), *SCROLLING]

    def action_confirm(self) -> None:
        if self._label.text:
            self.answer(True)


class Output(Confirm):
    """Wide enough for what a command prints."""


class Prompt(_Question[str]):
    def __init__(
        self, title: str, text: str | Text | Awaitable[Text], verb: str, value: str = ""
    ) -> None:
        super().__init__(title, text, verb)
        self._field = self.first_field = Field(value)

    def body(self) -> ComposeResult:
        yield from (self._label, self._field)

    def on_input_submitted(self) -> None:
        if self._label.text:
            self.answer(self._field.text)


class Choice(Struct, Generic[Value], frozen=True):
    value: Value
    note: str = ""
    title: str = ""  # where it is not the value
    style: str = MUTED  # of the note

    def __str__(self) -> str:
        return self.title or str(self.value)


class Choices(Table[Choice[Value]], can_focus=False):
    def __init__(self) -> None:
        super().__init__(header=False)

    def key(self, record: Choice[Value]) -> Value:
        return record.value

    def words(self, record: Choice[Value]) -> str:
        return f"{record} {record.note}"

    def layout_for(self, width: int) -> list[Column[Choice[Value]]]:
        title = widest(map(str, self.records), 0, width * 2 // 3)
        return [
            Column("", title, lambda choice: line(str(choice))),
            Column("", width - title - 4, lambda choice: line(choice.note, choice.style)),
        ]


class Pick(Dialog[Value]):
    """One of a list, which typing narrows. The list may have to be worked out."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("enter", "choose"),  # with priority, it would overtake letters that were typed quickly
        ("up,k", "move(-1)"),
        ("down,j", "move(1)"),
        ("pageup", "move(-8)"),
        ("pagedown", "move(8)"),
    ]

    def __init__(
        self,
        title: str,
        choices: Sequence[Choice[Value]],
        text: Text | None = None,
        *,
        more: Awaitable[Sequence[Choice[Value]]] | None = None,
    ) -> None:
        """What `more` finds is listed first, once it comes."""
        super().__init__(title, "`↑` `↓` move  `enter` choose  `esc` cancel")
        self._choices, self._text, self._more, self._table = choices, text, more, Choices[Value]()
        self.first_field = Field(hint="type to filter") if len(choices) > _FEW else None

    def body(self) -> ComposeResult:
        yield from filter(None, (Label(self._text), self.first_field))
        yield self._table

    def on_mount(self) -> None:
        self._narrow()
        if self._more:
            self._add(self._more)

    @slow("Looking")
    async def _add(self, more: Awaitable[Sequence[Choice[Value]]]) -> None:
        self._choices = [*await more, *self._choices]
        self._narrow(to_top=not self._table.cursor_row)

    def on_input_changed(self) -> None:
        self._narrow()

    def _narrow(self, *, to_top: bool = True) -> None:
        wanted = self.first_field.value.casefold() if self.first_field else ""
        # A name that starts with what was typed comes before one that only holds it.
        self._table.show(sorted(self._choices, key=lambda c: not str(c).startswith(wanted)))
        self._table.filter_text = wanted
        if to_top:
            self._table.move_cursor(row=0)

    @on(Input.Submitted)
    @on(DataTable.RowSelected)
    def action_choose(self) -> None:
        if choice := self._table.selected:
            self.answer(choice.value)


class FilterBar(ModalScreen[None]):
    """A line over the key bar, which narrows a table as it is typed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "clear")]

    def __init__(self, table: Table[Any]) -> None:
        super().__init__()
        self._table = table
        self._field = Field(table.filter_text, "Type to filter. Enter keeps it, and esc clears it.")

    def compose(self) -> ComposeResult:
        yield self._field

    def on_mount(self) -> None:
        self.set_focus(self._field)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._table.filter_text = event.value

    def on_input_submitted(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_clear(self) -> None:
        self._table.filter_text = ""
        self.on_input_submitted()
