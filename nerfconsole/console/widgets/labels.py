"""Widgets that show text: a label, a one-line bar, a framed pane and a progress meter."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.reactive import reactive
from textual.widget import Widget
from textual.widgets import Static

from nerfconsole.console.content import LIVE, MUTED, bar, fitted, joined, line, plain


class Label(Static):
    """Takes only styled text, and gives up its room when it has none."""

    def __init__(self, text: Text | None = None, *, id: str | None = None) -> None:
        self.text = text or Text()
        super().__init__(self.text, id=id)
        self.display = bool(text)

    def show(self, text: Text | None) -> None:
        if (text := text or Text()) != self.text:
            before, self.text, self.display = self.text, text, bool(text)
            # A new layout draws the whole screen again, so it waits for a change of height.
            self.update(text, layout=self._height(before) != self._height(text))

    def _height(self, text: Text) -> int:
        return (
            len(text.wrap(self.app.console, self.size.width))
            if text and self.size.width
            else -len(text)
        )


class Bar(Widget):
    """Text at both ends of a line. What does not fit is dropped, from the middle outwards."""

    ends: reactive[tuple[list[Text], Text]] = reactive(([], Text()))

    def render(self) -> Text:
        left, right = list(self.ends[0]), self.ends[1]
        room = self.size.width - right.cell_len - 2
        while len(left) > 1 and joined(*left, by="  ").cell_len > room:
            left.pop()
        return fitted(joined(*left, by="  "), room) + plain("  ") + right


class TextPane(VerticalScroll):
    DEFAULT_CLASSES = "pane"
    ALLOW_MAXIMIZE = True

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.label = Label()

    def compose(self) -> ComposeResult:
        yield self.label

    def show(self, title: str, text: Text, subtitle: str = "", *, at_end: bool = False) -> None:
        self.border_title, self.border_subtitle = line(title), line(subtitle, MUTED)
        if text != self.label.text:
            self.label.show(text)
            self.anchor(at_end)
            if not at_end:
                self.scroll_home(animate=False)


class Meter(Label):
    """The progress of work in a thread, which may call `advance` as often as it likes."""

    def __init__(self) -> None:
        super().__init__()
        self._doing = ""
        self._progress: tuple[int, int | None, str] = (0, None, "")

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.2, self._tick, pause=True)

    def start(self, doing: str) -> None:
        self._doing, self._progress = doing, (0, None, "")
        self._tick()
        self._ticker.resume()

    def advance(self, done: int, total: int | None, label: str = "") -> None:
        self._progress = done, total, label

    def stop(self) -> None:
        self._doing = ""
        self._ticker.pause()
        self._tick()

    def _tick(self) -> None:
        done, total, label = self._progress
        if self._doing and total:
            share = plain(f" {done / total:.0%}  ") + line(label, MUTED)
            self.show(plain(f"{self._doing} ", LIVE) + bar(done / total, 24) + share)
        else:
            self.show(plain(self._doing and f"{self._doing}…", LIVE))
