"""Asks for the two sides of a comparison."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from nerfconsole.console.content import MUTED, plain
from nerfconsole.console.dialogs.dialog import Dialog
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field

_FORMS = (
    "Each side is a model's name, NAME@FROM..TO (dates in UTC; leave either out), or the path of a"
    " samples file or an lm-eval or Inspect log."
)


class SidesDialog(Dialog[tuple[str, str]]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("up,down", "app.focus_next", priority=True)]

    def __init__(self, a: str, b: str) -> None:
        super().__init__("Compare", "`enter` compare  `↑` `↓` move  `esc` cancel")
        self._a, self._b = Field(a), Field(b)

    def body(self) -> ComposeResult:
        yield Label(plain("A: the reference", "bold"))
        yield self._a
        yield Label(plain("B: the one in doubt", "bold"))
        yield self._b
        yield Label(plain(_FORMS, MUTED))

    def on_input_submitted(self) -> None:
        if empty := next((field for field in (self._a, self._b) if not field.text), None):
            empty.focus()
        else:
            self.dismiss((self._a.text, self._b.text))
