"""One model's replies to an asked prompt: as the text arrives, whole, and counted."""

import time
from collections.abc import Callable

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from nerfconsole.asking.documents import tally_blocks
from nerfconsole.asking.inquiry import Column, Inquiry
from nerfconsole.console.content import BAD, MUTED, fitted, lines, long_text, paragraphs, plain
from nerfconsole.console.samples import described, text_of
from nerfconsole.console.widgets.labels import TextPane
from nerfconsole.documents.terminal import as_text
from nerfconsole.records import Reply, Sample

_REDRAW_SECONDS = 0.15


class Tail(Widget):
    """The end of a reply that is arriving. Its size is fixed, so more text needs no new layout."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._so_far, self._due = Reply(), 0.0

    def follow(self, arriving: Callable[[], Reply]) -> None:
        """The first text shows at once. The rest is paced, to leave time for another's first."""
        if time.monotonic() >= self._due and (so_far := arriving()) != self._so_far:
            self._so_far = so_far
            self._due = time.monotonic() + _REDRAW_SECONDS * bool(so_far.text or so_far.reasoning)
            self.refresh()

    def clear(self) -> None:
        self._so_far, self._due = Reply(), 0.0
        self.refresh()

    def render(self) -> Text:
        (width, height), reply = self.size, self._so_far
        rows: list[Text] = []
        for text, style in ((reply.text, ""), (reply.reasoning or "", MUTED)):
            for paragraph in reversed(text.split("\n")[-height:] if text else []):
                if len(rows) < height:
                    # Whole panefuls are skipped, so that the words in view seldom move.
                    skipped = max(len(paragraph) // (width * height or 1) - 1, 0) * width * height
                    shown = plain(paragraph[skipped:], style, 3 * width * height)
                    rows[:0] = shown.wrap(self.app.console, width)
        return Text("\n").join(rows[-height:])


class ReplyPane(TextPane):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.sample: Sample | None = None  # the one that is shown in full
        self._drawn: object = None
        self._followed: tuple[Inquiry, Column] | None = None
        self._tail = Tail()

    def compose(self) -> ComposeResult:
        yield from (self.label, self._tail)

    def on_mount(self) -> None:
        self.show(self.title, self.label.text)

    def on_resize(self) -> None:
        if self._followed:
            self.follow(*self._followed)

    def show_sample(self, sample: Sample, text: Text) -> None:
        self.sample = sample
        self.show(self.title, described(sample, text))

    def follow(self, inquiry: Inquiry, column: Column) -> None:
        """Cheap while nothing has changed. Another thread fills the column."""
        arriving, waiting, samples = column.arriving, column.waiting, list(column.samples)
        state = inquiry, bool(arriving), waiting, samples, column.error, self.size.width
        self._followed = inquiry, column
        if arriving:
            self._tail.follow(arriving)
        if state != self._drawn:
            self._drawn, self.sample = state, samples[-1] if samples else None
            # It has its room before the first token, which then waits for no layout.
            self._tail.display = bool(arriving or (waiting and not samples))
            if arriving:
                self.show(self.title, Text(), "arriving")
            else:
                self._tail.clear()
                to_come = f"{waiting} to come" if waiting else ""
                self.show(self.title, self._replies(inquiry, column), to_come)

    def written(self, sample: Sample) -> Text:
        return text_of(sample)

    def _tally(self, inquiry: Inquiry, column: Column) -> Text:
        """Each answer has one line, so that the counts stand in a column."""
        summary, counts = (as_text([block]) for block in tally_blocks(inquiry, column))
        width = self.size.width - 1  # less a scroll bar
        return lines(summary, *(fitted(row, width) for row in counts.split()))

    def _replies(self, inquiry: Inquiry, column: Column) -> Text:
        latest = self.sample and replace(self.sample, open_ended=inquiry.item.open_ended)
        is_told = latest is not None and latest.error == column.error
        return paragraphs(
            long_text(f"✕ {column.error}", BAD) if column.error and not is_told else None,
            self._tally(inquiry, column) if column.samples[1:] else None,
            lines(
                plain("The latest:", MUTED) if column.samples[1:] else None,
                described(latest, self.written(latest)) if latest else None,
            ),
        )
