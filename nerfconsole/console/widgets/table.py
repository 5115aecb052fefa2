"""A DataTable of records. It fits its width, filters its rows, and keeps its cursor on its row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from rich.text import Text
from textual import on
from textual.coordinate import Coordinate
from textual.message import Message
from textual.reactive import var
from textual.widgets import DataTable

from nerfconsole.console import commands
from nerfconsole.console.content import fitted, line, plain

Record = TypeVar("Record")

_MOST_ROWS = 500  # more would hold up the keys; a filter reaches the rest


@dataclass(frozen=True)
class Column(Generic[Record]):
    title: str | Text
    width: int
    cell: Callable[[Record], Text] = field(compare=False)
    right: bool = False
    depends_on: object = None  # what its cells read beside their record


def widest(texts: Iterable[str], least: int, most: int) -> int:
    """The width of a column that holds them."""
    return min(max([least, *(line(text).cell_len for text in texts)]), most)


class Table(DataTable[Text], Generic[Record], inherit_bindings=False):
    """A subclass gives the `layout_for` a width, and the `key` and `words` of a record."""

    BINDINGS = commands.bindings(commands.ROWS)
    ALLOW_MAXIMIZE = True

    filter_text: var[str] = var("", init=False)

    class Moved(Message):
        """The cursor is on another record, or the table holds others."""

    def __init__(self, *, header: bool = True) -> None:
        super().__init__(
            show_header=header, cursor_type="row", cursor_foreground_priority="renderable"
        )
        self.records: Sequence[Record] = ()
        self.shown: list[Record] = []
        self._titles = Text(), Text()
        self._layout: list[Column[Record]] = []

    def layout_for(self, width: int) -> list[Column[Record]]:
        """Each column takes two cells more than its own width."""
        raise NotImplementedError

    def key(self, record: Record) -> object:
        raise NotImplementedError

    def words(self, record: Record) -> str:
        """What a filter searches."""
        return str(self.key(record))

    @property
    def selected(self) -> Record | None:
        return self.shown[self.cursor_row] if self.shown else None

    @property
    def extent(self) -> str:
        """How many rows it shows, and why that is not all."""
        count = f"{len(self.shown):,}"
        if len(self.shown) < len(self.records):
            count += f" of {len(self.records):,}"
        return f"{count} /{self.filter_text}" if self.filter_text else count

    def show(self, records: Sequence[Record]) -> None:
        """Only the cells that changed are drawn again."""
        held, before, wanted = self.selected, self.shown, self.filter_text.casefold().split()
        self.records = records
        self.shown = [
            record
            for record in records
            if all(word in self.words(record).casefold() for word in wanted)
        ][:_MOST_ROWS]
        width = (self.size.width or self.app.size.width - 2) - 1  # less a scroll bar
        layout, keys = self.layout_for(width), list(map(self.key, self.shown))
        if layout != self._layout or len(self.shown) != len(before):
            self._rebuild(layout)
        else:
            self._layout = layout
            for row, (record, old) in enumerate(zip(self.shown, before, strict=True)):
                if record != old:
                    self._update_row(row, record)
        if held is not None and self.key(held) in keys:
            self.move_cursor(row=keys.index(self.key(held)), scroll=False)
        if keys != list(map(self.key, before)):
            self.post_message(self.Moved())

    def frame(self, title: Text, subtitle: Text) -> None:
        """Setting a title draws every row again, so an unchanged one is left alone."""
        if (title, subtitle) != self._titles:
            self.border_title, self.border_subtitle = self._titles = title, subtitle

    def select(self, key: object) -> None:
        if key in (keys := list(map(self.key, self.shown))):
            self.move_cursor(row=keys.index(key))

    def _cells(self, record: Record) -> list[Text]:
        return [fitted(c.cell(record), c.width, right=c.right) for c in self._layout]

    def _update_row(self, row: int, record: Record) -> None:
        for column, cell in enumerate(self._cells(record)):
            if cell != self.get_cell_at(Coordinate(row, column)):
                self.update_cell_at(Coordinate(row, column), cell)

    def _rebuild(self, layout: list[Column[Record]]) -> None:
        self._layout, row, top = layout, self.cursor_row, self.scroll_y
        self.clear(columns=True)
        for column in layout:
            title = plain(column.title) if isinstance(column.title, str) else column.title
            width = max(column.width, 1)
            self.add_column(fitted(title, width, right=column.right), width=width)
        self.add_rows(map(self._cells, self.shown))
        self.scroll_y = self.scroll_target_y = top
        self.move_cursor(row=row, scroll=False)

    def on_resize(self) -> None:
        self.show(self.records)

    def watch_filter_text(self) -> None:
        self.show(self.records)
        self.post_message(self.Moved())

    @on(DataTable.RowHighlighted)
    def _moved(self) -> None:
        self.post_message(self.Moved())
