"""What the screens that ask one prompt share: its cost, its arriving replies, and stopping."""

import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from nerfconsole.console.actions.runs import caps_notice
from nerfconsole.console.commands import MORE_TIMES
from nerfconsole.console.content import BAD, LIVE, MUTED, explained, line, paragraphs, plain
from nerfconsole.console.dialogs.dialog import Confirm
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import StoppedError, run_until_cancelled
from nerfconsole.console.widgets.labels import Label
from nerfconsole.console.widgets.reply_pane import ReplyPane
from nerfconsole.errors import NerfError
from nerfconsole.privacy import scrubber
from nerfconsole.store.connection import Store
from nerfconsole.transcripts import reply_text

if TYPE_CHECKING:
    from nerfconsole.asking.inquiry import Inquiry

_DEAR_USD = 0.10  # from this cost on, or with no known price, asking waits for the user's word
_FRAME_SECONDS = 0.01


class InquiryPage(Page):
    """A subclass lays out `status` and `panes`, which has one pane for each model."""

    def __init__(self) -> None:
        super().__init__()
        self.status = Label(id="status")
        self.panes: list[ReplyPane] = []
        self.inquiry: Inquiry | None = None
        self.busy = False
        self._stop = threading.Event()

    def on_mount(self) -> None:
        self._frames = self.set_interval(_FRAME_SECONDS, self.draw, pause=True)

    def draw(self) -> None:
        if inquiry := self.inquiry:
            for pane, column in zip(self.panes, inquiry.columns, strict=True):
                pane.follow(inquiry, column)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        can_ask_more = self.inquiry is not None and not self.busy
        return {"more": can_ask_more, "stop": self.busy, "back": not self.busy}.get(action, True)

    def begin(self, asking: Callable[[], Awaitable[object]]) -> None:
        """Escape stops it. If it fails, the cause stays on the screen."""

        async def run() -> None:
            try:
                await asking()
                self.status.show(None)
            except StoppedError:
                self.status.show(plain("Stopped. The replies that had come are kept.", MUTED))
            except (NerfError, OSError) as error:
                self.status.show(plain(f"✕ {explained(error)}", BAD))
            self.busy = False
            self.refresh_bindings()

        self.busy = True
        self._stop.clear()
        self.status.show(plain("Working…", LIVE))
        self.refresh_bindings()
        self.run_worker(run())

    async def agreed(self, inquiry: "Inquiry", times: int) -> bool:
        cost = await self.app.read(lambda store: inquiry.cost(store, times))
        if self._stop.is_set():
            raise StoppedError

        def bill(store: Store) -> Text:
            models = [column.model for column in inquiry.columns]
            return paragraphs(line(f"{cost}."), caps_notice(store, models, detached=False))

        if not cost.free and (cost.cost_usd is None or cost.cost_usd >= _DEAR_USD):
            question = Confirm("Send it?", partial(self.app.read, bill), "send")
            if not await self.app.push_screen_wait(question):
                return False
        self.status.show(plain("Asking: ", LIVE) + line(f"{cost}.", MUTED))
        return True

    async def send(self, inquiry: "Inquiry", times: int) -> None:
        self.inquiry = inquiry
        self._frames.resume()
        try:
            await self.app.read(lambda s: run_until_cancelled(inquiry.ask(s, times), self._stop))
        finally:
            self._frames.pause()
            self.draw()

    def action_more(self) -> None:
        async def more() -> None:
            assert self.inquiry
            if await self.agreed(self.inquiry, MORE_TIMES):
                await self.send(self.inquiry, MORE_TIMES)

        self.begin(more)

    async def action_copy(self) -> None:
        async def copy(text: str) -> None:
            self.app.copy(scrubber(self.board.config)(text), "reply")  # a model can echo a key

        if isinstance(self.focused, ReplyPane) and self.focused.sample:
            await self.app.attempt(copy(reply_text(self.focused.sample.reply)))

    def action_stop(self) -> None:
        self._stop.set()
