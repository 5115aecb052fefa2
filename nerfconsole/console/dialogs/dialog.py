"""The frame that every dialog shares, and the simple ones: yes or no, and lines of text."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen

from nerfconsole.console.content import BAD, LIVE, MUTED, explained, keyed, line, plain
from nerfconsole.console.widgets.bars import Label
from nerfconsole.console.widgets.field import Field
from nerfconsole.errors import NerfError

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Escape answers None. Subclasses give the `body`."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, title: str, hints: str) -> None:
        super().__init__()
        self._heading = line(title)
        self._hints = Label(keyed(hints, MUTED))
        self._status = Label()
        self.busy = False

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = self._heading
            with VerticalScroll(id="body", can_focus=False):
                yield from self.body()
            yield Vertical(self._status, self._hints, id="foot")

    def tell(self, status: Content | None) -> None:
        self._status.show(status)

    def complain(self, error: str) -> None:
        self.tell(plain(f"✕ {error}", BAD, 600))

    def hint(self, hints: str) -> None:
        self._hints.show(keyed(hints, MUTED))

    def attempt(self, work: Callable[[], Awaitable[None]], doing: str) -> None:
        """Runs slow work, with its progress and its error shown in the dialog."""

        async def run() -> None:
            try:
                await work()
            except (NerfError, OSError) as error:
                self.complain(explained(error))
            finally:
                self.busy = False

        if not self.busy:
            self.busy = True
            self.tell(plain(doing, LIVE))
            self.run_worker(run())

    def answer(self, answer: Answer) -> None:
        """From slow work, which may end after the user has pressed Escape."""
        if self.is_current:
            self.dismiss(answer)


class _Question(Dialog[Answer]):
    """Its text may have to be worked out. Enter does nothing until that is on the screen."""

    def __init__(
        self, title: str, text: Content | Callable[[], Awaitable[Content]], verb: str
    ) -> None:
        super().__init__(title, "`esc` cancel")
        self._text, self._verb = text, verb
        self._label = Label()

    def body(self) -> ComposeResult:
        yield self._label

    def on_mount(self) -> None:
        text = self._text
        if isinstance(text, Content):
            self._show(text)
            return

        async def work_out() -> None:
            self._show(await text())

        self.attempt(work_out, "Working it out…")

    def _show(self, text: Content) -> None:
        self._label.show(text)
        self.tell(None)
        self.hint(f"`enter` {self._verb}  `esc` cancel")


class Confirm(_Question[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("enter", "confirm"),
        ("q", "dismiss"),
        ("up", "scroll(-1)"),
        ("down", "scroll(1)"),
    ]

    def action_confirm(self) -> None:
        if self._label.content:
            self.dismiss(True)

    def action_scroll(self, lines: int) -> None:
        self.query_one("#body").scroll_relative(y=lines, animate=False)


class Prompt(_Question[str]):
    AUTO_FOCUS = "Field"

    def __init__(
        self,
        title: str,
        text: Content | Callable[[], Awaitable[Content]],
        verb: str,
        value: str = "",
    ) -> None:
        super().__init__(title, text, verb)
        self._field = Field(value)

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._field

    def on_input_submitted(self) -> None:
        if self._label.content:
            self.dismiss(self._field.text)
