"""Writes a model's report or samples to a file, and never over one without asking."""

import os
import re
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from nerfconsole.config import Home
from nerfconsole.console.content import LIVE, MUTED, WARN, bar, keyed, line, plain
from nerfconsole.console.dialogs.dialog import Dialog
from nerfconsole.console.dialogs.pick import Choice, Choices
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field
from nerfconsole.console.workers import with_store
from nerfconsole.errors import InputError
from nerfconsole.store.connection import Store

_FORMATS = [
    Choice(".md", "report, short enough to paste into an issue"),
    Choice(".html", "report with charts, in one file"),
    Choice(".zip", "report, every sample, the panel and checksums"),
    Choice(".csv", "samples, for a spreadsheet"),
    Choice(".jsonl", "samples, with every field"),
]
_HINTS = "`enter` export  `↑` `↓` format  `ctrl+t` prompts and replies  `esc` cancel"


def free_name(model: str, date: str, suffix: str) -> str:
    """A name in the working folder that no file has yet."""
    stem = re.sub(r"[^\w.]+", "-", model).strip("-.")[:60] or "model"
    name, copy = f"{stem}-{date}{suffix}", 1
    while os.path.lexists(name):
        copy += 1
        name = f"{stem}-{date}-{copy}{suffix}"
    return name


class ExportDialog(Dialog[Path]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        ("up", "format(-1)"),
        ("down", "format(1)"),
        ("ctrl+t", "toggle_text"),
    ]

    def __init__(self, home: Home, model: str, date: str) -> None:
        super().__init__(f"Export {model}", _HINTS)
        self._home, self._model, self._date = home, model, date
        self._suggested = free_name(model, date, _FORMATS[0].value)
        self._field = Field(self._suggested)
        self._formats = Choices()
        self._contents = Label()
        self._text = True
        self._replacing: Path | None = None
        self._progress: tuple[int, int | None] = (0, None)

    def body(self) -> ComposeResult:
        yield self._field
        yield self._formats
        yield self._contents

    def on_mount(self) -> None:
        self._formats.show(_FORMATS)
        self._show_contents()

    def _show_contents(self) -> None:
        text = plain("included", "bold") if self._text else plain("left out", f"bold {WARN}")
        self._contents.show(plain("Prompts and replies are ", MUTED) + text + plain(".", MUTED))

    def action_toggle_text(self) -> None:
        self._text = not self._text
        self._show_contents()

    def action_format(self, step: int) -> None:
        self._formats.action_move(step)

    def on_table_moved(self) -> None:
        suffix, typed = _FORMATS[self._formats.cursor].value, self._field.text
        if typed.lower().endswith(suffix):
            return
        if typed == self._suggested:
            self._suggested = free_name(self._model, self._date, suffix)
            self._field.fill(self._suggested)
        else:
            self._field.fill(typed.removesuffix(Path(typed).suffix) + suffix)

    def on_input_changed(self) -> None:
        self._formats.select(Path(self._field.text).suffix.lower())
        if self._replacing and not self.busy:
            self._replacing = None
            self.tell(None)

    def on_input_submitted(self) -> None:
        self.attempt(self._export, "Writing…")

    async def _export(self) -> None:
        if not self._field.text:
            raise InputError("Give the file a name.")
        path = Path(os.path.expanduser(self._field.text)).absolute()  # noqa: PTH111
        overwrite = path == self._replacing
        if path.is_file() and not overwrite:
            self._replacing = path
            exists = line(f"{path.name} exists. ", WARN)
            self.tell(exists + keyed("`enter` replaces it, or type another name.", WARN))
            return

        def write(store: Store) -> None:
            from nerfconsole.exchange.export import export

            config, text = store.home.config(), self._text
            export(
                store, config, self._model, path, text=text, overwrite=overwrite, progress=advance
            )

        def advance(done: int, total: int | None, _label: str) -> None:
            if not self.is_attached:
                raise InputError("The export was cancelled.")  # which removes the half-written file
            self._progress = done, total

        ticker = self.set_interval(0.25, self._show_progress)
        try:
            await with_store(self._home, write)
        finally:
            ticker.stop()
        self.answer(path)

    def _show_progress(self) -> None:
        done, total = self._progress
        if total:
            self.tell(
                plain("Writing ", LIVE) + bar(done / total, 24) + plain(f" {done / total:.0%}")
            )
