"""A table that draws only the rows in view, and keeps the cursor on its row across refreshes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from nerfconsole.console import keys
from nerfconsole.console.content import KEY, MUTED, plain

Row = TypeVar("Row")

GUTTER = 3  # holds the cursor's mark, which shows where a highlight cannot


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str | Content
    width: int
    cell: Callable[[Row], Content]
    right: bool = False
    gap: int = 2  # before the next column


class Table(ScrollView, Generic[Row], can_focus=True):
    """Subclasses say what `columns` fit a width, and what `key` names a row."""

    BINDINGS = keys.ROWS
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}
    HEADER_LINES = 1

    class Moved(Message):
        """The cursor is on another row."""

    class Chosen(Message):
        """A row was double-clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.empty = "Nothing to show."
        self._columns: list[Column[Row]] | None = None
        self._strips: dict[int, Strip] = {}

    def columns(self, width: int) -> list[Column[Row]]:
        raise NotImplementedError

    def key(self, row: Row) -> Hashable:
        raise NotImplementedError

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: Sequence[Row]) -> None:
        """Replace the rows. The cursor stays on its row, and nothing scrolls."""
        before, self.rows = self.rows, rows
        row_keys = [self.key(row) for row in rows]
        if row_keys == [self.key(row) for row in before] and rows:
            if self._columns and _widths(self._columns) != _widths(self._fitted_columns()):
                self.redraw()
            for index in list(self._strips):
                if index >= 0 and rows[index] != before[index]:
                    self._redraw_row(index)
            return
        if before and (held := self.key(before[self.cursor])) in row_keys:
            self.cursor = row_keys.index(held)
        self.cursor = max(min(self.cursor, len(rows) - 1), 0)
        self.virtual_size = Size(0, max(len(rows), 1) + self.HEADER_LINES)
        self.redraw()
        self.post_message(self.Moved())

    def select(self, key: Hashable) -> None:
        row_keys = [self.key(row) for row in self.rows]
        if key in row_keys:
            self.action_move(row_keys.index(key) - self.cursor)

    def redraw(self) -> None:
        self._columns = None
        self._strips.clear()
        self.refresh()

    def action_move(self, step: int) -> None:
        before, self.cursor = self.cursor, max(min(self.cursor + step, len(self.rows) - 1), 0)
        top = min(max(self.scroll_offset.y, self.cursor - self._page + 1), self.cursor)
        self.scroll_to(y=top, animate=False, immediate=True)
        if self.cursor != before:
            self._redraw_row(before)
            self._redraw_row(self.cursor)
            self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._page)

    def on_click(self, event: events.Click) -> None:
        index = event.y - self.HEADER_LINES + self.scroll_offset.y
        if event.y >= self.HEADER_LINES and index < len(self.rows):
            self.action_move(index - self.cursor)
            if event.chain == 2:
                self.post_message(self.Chosen())

    def on_resize(self) -> None:
        self.redraw()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        index = -1 if y < self.HEADER_LINES else y - self.HEADER_LINES + self.scroll_offset.y
        if index >= len(self.rows):
            return self._strip(plain(f"   {self.empty}" if index == 0 else "", MUTED))
        if index not in self._strips:
            if len(self._strips) > 4 * self.size.height:
                self._strips.clear()
                self.refresh()  # `show` finds the rows in view by what is cached
            self._strips[index] = self._strip(self._line(index), cursor=index == self.cursor)
        return self._strips[index]

    @property
    def _page(self) -> int:
        return max(self.size.height - self.HEADER_LINES, 1)

    def _redraw_row(self, index: int) -> None:
        self._strips.pop(index, None)
        self.refresh_line(index + self.HEADER_LINES)

    def _fitted_columns(self) -> list[Column[Row]]:
        return self.columns(self.size.width - GUTTER - 1)

    def _line(self, index: int) -> Content:
        if self._columns is None:
            self._columns = self._fitted_columns()
        parts = [plain(" ▶ " if index == self.cursor else " " * GUTTER, KEY)]
        for column in self._columns:
            cell = _heading(column.title) if index < 0 else column.cell(self.rows[index])
            if cell.cell_length > column.width:
                cell = cell.truncate(column.width, ellipsis=True)
            room = column.width - cell.cell_length
            cell = cell.pad_left(room) if column.right else cell.pad_right(room)
            parts.append(cell.pad_right(column.gap))
        return Content("").join(parts)

    def _strip(self, content: Content, *, cursor: bool = False) -> Strip:
        style = self.get_visual_style("table--cursor") if cursor else self.visual_style
        width = self.size.width
        fitted = content.truncate(width, pad=True)
        return Visual.to_strips(self, fitted, width, 1, style, apply_selection=False)[0]


def _widths(columns: list[Column[Row]]) -> list[int]:
    return [column.width for column in columns]


def _heading(title: str | Content) -> Content:
    return plain(title, f"bold {MUTED}") if isinstance(title, str) else title
