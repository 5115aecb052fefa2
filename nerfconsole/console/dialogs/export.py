"""Writes a file that the user names, and never over one without asking."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from nerfconsole.config import Home
from nerfconsole.console.content import MUTED, WARN, keyed, line, plain
from nerfconsole.console.dialogs.dialog import Dialog
from nerfconsole.console.dialogs.pick import Choice, Choices
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field
from nerfconsole.console.widgets.meter import Meter
from nerfconsole.console.workers import with_store
from nerfconsole.errors import InputError
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

_FORMATS = [
    Choice(".md", "report, short enough to paste into an issue"),
    Choice(".html", "report with charts, in one file"),
    Choice(".zip", "report, every sample, the panel and checksums"),
    Choice(".csv", "samples, for a spreadsheet"),
    Choice(".jsonl", "samples, with every field"),
]

Write = Callable[[Store, Path, bool, Progress], object]  # the flag allows it to overwrite


def free_name(wanted: str, suffix: str) -> str:
    """A name in the working folder that no file has yet."""
    stem = re.sub(r"[^\w.]+", "-", wanted).strip("-.")[-70:]
    name, copy = f"{stem}{suffix}", 1
    while os.path.lexists(name):
        copy += 1
        name = f"{stem}-{copy}{suffix}"
    return name


class SaveDialog(Dialog[Path]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [("up", "format(-1)"), ("down", "format(1)")]

    def __init__(
        self, home: Home, title: str, stem: str, formats: Sequence[Choice], write: Write
    ) -> None:
        choosing = "`↑` `↓` format  " if len(formats) > 1 else ""
        super().__init__(title, f"`enter` write  {choosing}`esc` cancel")
        self._home, self._stem, self._write = home, stem, write
        self._suggested = free_name(stem, formats[0].value)
        self._field = Field(self._suggested)
        self._choices, self._formats = formats, Choices()
        self._replacing: Path | None = None
        self._meter = Meter()

    def body(self) -> ComposeResult:
        yield self._field
        yield self._formats
        yield self._meter

    def on_mount(self) -> None:
        self._formats.show(self._choices)

    def action_format(self, step: int) -> None:
        self._formats.action_move(step)

    def on_table_moved(self) -> None:
        suffix, typed = self._choices[self._formats.cursor].value, self._field.text
        if typed.lower().endswith(suffix):
            return
        if typed == self._suggested:
            self._suggested = free_name(self._stem, suffix)
            self._field.fill(self._suggested)
        else:
            self._field.fill(typed.removesuffix(Path(typed).suffix) + suffix)

    def on_input_changed(self) -> None:
        self._formats.select(Path(self._field.text).suffix.lower())
        if self._replacing and not self.busy:
            self._replacing = None
            self.tell(None)

    def on_input_submitted(self) -> None:
        self.attempt(self._save, "Writing…")

    async def _save(self) -> None:
        if not self._field.text:
            raise InputError("Give the file a name.")
        path = Path(os.path.expanduser(self._field.text)).absolute()  # noqa: PTH111
        overwrite = path == self._replacing
        if path.is_file() and not overwrite:
            self._replacing = path
            exists = line(f"{path.name} exists. ", WARN)
            self.tell(exists + keyed("`enter` replaces it, or type another name.", WARN))
            return

        def advance(done: int, total: int | None, _label: str) -> None:
            if not self.is_attached:
                raise InputError("It was cancelled.")  # which removes the half-written file
            self._meter.advance(done, total)

        self.tell(None)
        self._meter.start("Writing")
        try:
            await with_store(self._home, lambda store: self._write(store, path, overwrite, advance))
        finally:
            self._meter.stop()
        self.answer(path)


class ExportDialog(SaveDialog):
    """A model's report or samples."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+t", "toggle_text")]

    def __init__(self, home: Home, model: str, date: str) -> None:
        super().__init__(home, f"Export {model}", f"{model} {date}", _FORMATS, self._export)
        self._model, self._text, self._contents = model, True, Label()

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._contents

    def on_mount(self) -> None:
        self.hint("`enter` export  `↑` `↓` format  `ctrl+t` prompts and replies  `esc` cancel")
        self._show_contents()

    def _show_contents(self) -> None:
        text = plain("included", "bold") if self._text else plain("left out", f"bold {WARN}")
        self._contents.show(plain("Prompts and replies are ", MUTED) + text + plain(".", MUTED))

    def action_toggle_text(self) -> None:
        self._text = not self._text
        self._show_contents()

    def _export(self, store: Store, path: Path, overwrite: bool, progress: Progress) -> None:
        from nerfconsole.exchange.export import export

        config, text = store.home.config(), self._text
        export(store, config, self._model, path, text=text, overwrite=overwrite, progress=progress)
