"""Writes a file that the user names, and never over one without asking."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import DataTable

from nerfconsole.console.content import MUTED, WARN, keyed, line, lines, plain
from nerfconsole.console.dialogs.dialog import Choice, Choices, Dialog, Field
from nerfconsole.console.widgets.labels import Label, Meter
from nerfconsole.errors import InputError
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.comparison.plan import ComparisonPlan
    from nerfconsole.comparison.records import Ranking

_PAGES = [Choice(".md", "to paste into a pull request"), Choice(".html", "a page, in one file")]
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
    BINDINGS: ClassVar[list[BindingType]] = [("up", "format(-1)"), ("down", "format(1)")]

    def __init__(self, title: str, stem: str, formats: Sequence[Choice], write: Write) -> None:
        choosing = "`↑` `↓` format  " if len(formats) > 1 else ""
        super().__init__(title, f"`enter` write  {choosing}`esc` cancel")
        self._stem, self._write = stem, write
        self._suggested = free_name(stem, formats[0].value)
        self._field = self.first_field = Field(self._suggested)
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
        self._formats.step(step)
        self._change_suffix()

    @on(DataTable.RowSelected)
    def _change_suffix(self) -> None:
        suffix, typed = self._choices[self._formats.cursor_row].value, self._field.text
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
            await self.app.read(lambda store: self._write(store, path, overwrite, advance))
        finally:
            self._meter.stop()
        self.answer(path)


def _switch(key: str, what: str, is_on: bool, style: str = "") -> Text:
    state = plain("included", f"bold {style}") if is_on else plain("left out", "bold")
    return keyed(f" `{key}`  {what} are ", MUTED) + state


class _PrivateSaveDialog(SaveDialog):
    """Leaves out what is the user's own, until they switch it in."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+o", "private")]

    def __init__(self, title: str, stem: str, formats: Sequence[Choice], write: Write) -> None:
        super().__init__(title, stem, formats, write)
        self._private, self._contents = False, Label()

    def body(self) -> ComposeResult:
        yield from super().body()
        self._contents.show(self._switches())
        yield self._contents

    def _switches(self) -> Text:
        raise NotImplementedError

    def action_private(self) -> None:
        self._private = not self._private
        self._contents.show(self._switches())


class ComparisonExportDialog(_PrivateSaveDialog):
    def __init__(self, plan: "ComparisonPlan", result: "Ranking", date: str) -> None:
        super().__init__("Export the comparison", f"comparison {date}", _PAGES, self._export)
        self._plan, self._result = plan, result

    def _switches(self) -> Text:
        own = "Your own prompts, their replies and addresses"
        return _switch("ctrl+o", own, self._private, WARN)

    def _export(self, store: Store, path: Path, overwrite: bool, _progress: Progress) -> None:
        from nerfconsole.comparison.documents import write_comparison
        from nerfconsole.documents.files import check_document_path

        check_document_path(path, overwrite)
        write_comparison(store, self._plan, self._result, path, include_private=self._private)


class ExportDialog(_PrivateSaveDialog):
    """A model's report or samples."""

    BINDINGS: ClassVar[list[BindingType]] = [("ctrl+t", "text")]

    def __init__(self, model: str, date: str) -> None:
        super().__init__(f"Export {model}", f"{model} {date}", _FORMATS, self._export)
        self._model, self._text = model, True

    def _switches(self) -> Text:
        own = "In a report, your own prompts, notes and settings"
        return lines(
            _switch("ctrl+t", "Prompts and replies", self._text),
            _switch("ctrl+o", own, self._private, WARN),
        )

    def action_text(self) -> None:
        self._text = not self._text
        self._contents.show(self._switches())

    def _export(self, store: Store, path: Path, overwrite: bool, progress: Progress) -> None:
        from nerfconsole.exchange.export import export

        shown = {"text": self._text, "include_private": self._private, "overwrite": overwrite}
        export(store, store.home.config(), self._model, path, progress=progress, **shown)
