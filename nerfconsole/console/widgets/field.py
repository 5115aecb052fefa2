"""One-line text fields."""

from textual.widgets import Input

from nerfconsole.text import printable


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


def _escaped(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")
