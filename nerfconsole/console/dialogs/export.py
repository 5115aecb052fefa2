"""Writes a file that the user names, and never over one without asking."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from msgspec import Struct
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import DataTable

from nerfconsole.console.content import MUTED, WARN, keyed, line, lines, plain
from nerfconsole.console.dialogs.dialog import MOVING, Choice, Choices, Dialog, Field
from nerfconsole.console.view import slow
from nerfconsole.console.widgets.labels import Label
from nerfconsole.errors import InputError
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

_SWITCHES = {"text": ("ctrl+t", ""), "private": ("ctrl+o", WARN)}  # its key, and its style when on


class Saving(Struct, frozen=True):
    """What the user chose."""

    path: Path
    overwrite: bool
    progress: Progress
    text: bool
    private: bool


class SaveDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVING,
        *((key, f"switch('{name}')") for name, (key, _) in _SWITCHES.items()),
    ]

    def __init__(
        self,
        title: str,
        stem: str,
        formats: dict[str, str],
        write: Callable[[Store, Saving], object],
        **switches: str,
    ) -> None:
        """`formats` has a note for each suffix. A switch, `text` or `private`, names its part."""
        choosing = "`↑` `↓` format  " if len(formats) > 1 else ""
        super().__init__(title, f"`enter` write  {choosing}`esc` cancel")
        self._stem, self._write, self._switches = (
            f"{stem} {self.app.clock():%Y-%m-%d}",
            write,
            switches,
        )
        self._choices = [Choice(suffix, note) for suffix, note in formats.items()]
        self._suggested = _free_name(self._stem, self._choices[0].value)
        self._field = self.first_field = Field(self._suggested)
        self._included = {"text": True, "private": False}
        self._formats, self._contents = Choices[str](), Label(self._describe_contents())
        self._replacing: Path | None = None

    def body(self) -> ComposeResult:
        yield from (self._field, self._formats, self._contents)

    def on_mount(self) -> None:
        self._formats.show(self._choices)

    def action_switch(self, name: str) -> None:
        self._included[name] ^= name in self._switches
        self._contents.show(self._describe_contents())

    def _describe_contents(self) -> Text:
        rows = []
        for name, what in self._switches.items():
            key, style = _SWITCHES[name]
            state = ("included", f"bold {style}") if self._included[name] else ("left out", "bold")
            rows.append(keyed(f" `{key}`  {what} are ", MUTED) + plain(*state))
        return lines(*rows)

    def action_move(self, rows: int) -> None:
        super().action_move(rows)
        self._change_suffix()

    @on(DataTable.RowSelected)
    def _change_suffix(self) -> None:
        suffix, typed = self._choices[self._formats.cursor_row].value, self._field.text
        if typed.lower().endswith(suffix):
            return
        if typed == self._suggested:
            self._suggested = _free_name(self._stem, suffix)
            self._field.fill(self._suggested)
        else:
            self._field.fill(typed.removesuffix(Path(typed).suffix) + suffix)

    def on_input_changed(self) -> None:
        self._formats.select(Path(self._field.text).suffix.lower())
        if self._replacing and not self.busy:
            self._replacing = None
            self.tell(None)

    @slow("Writing")
    async def on_input_submitted(self) -> None:
        if not self._field.text:
            raise InputError("Give the file a name.")
        path = Path(os.path.expanduser(self._field.text)).absolute()  # noqa: PTH111
        overwrite = path == self._replacing
        if path.is_file() and not overwrite:
            self._replacing = path
            exists = line(f"{path.name} exists. ", WARN)
            self.tell(exists + keyed("`enter` replaces it, or type another name.", WARN))
            return
        await self.app.read(self._write, Saving(path, overwrite, self.advance, **self._included))
        self.notify(str(path), title="Written", timeout=10)
        self.answer(None)


def _free_name(wanted: str, suffix: str) -> str:
    """A name in the working folder that no file has yet."""
    stem = re.sub(r"[^\w.]+", "-", wanted).strip("-.")[-70:]
    name, copy = f"{stem}{suffix}", 1
    while os.path.lexists(name):
        copy += 1
        name = f"{stem}-{copy}{suffix}"
    return name
