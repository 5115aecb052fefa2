"""A stored reply, beside the one that its very request gets now."""

from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from nerfconsole.console import commands
from nerfconsole.console.content import long_text, moment
from nerfconsole.console.samples import answer_key, mark_differences, text_of
from nerfconsole.console.screens.inquiry_page import InquiryPage
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.console.widgets.reply_pane import ReplyPane
from nerfconsole.records import Run, Sample
from nerfconsole.store.connection import Store
from nerfconsole.transcripts import prompt_text

if TYPE_CHECKING:
    from nerfconsole.asking.inquiry import Inquiry


class _NowPane(ReplyPane):
    """Marks what differs, here and in the pane of the stored reply."""

    def __init__(self, then: ReplyPane) -> None:
        super().__init__("Now")
        self._then = then

    def written(self, sample: Sample) -> Text:
        assert self._then.sample
        before, now = text_of(self._then.sample), text_of(sample)
        mark_differences(before, now)
        self._then.show_sample(self._then.sample, before)
        return now


class AgainScreen(InquiryPage):
    HELP = (
        "The request is the very one that was sent then, with that day's settings. One reply proves"
        " little, so ask more. None of these counts as a run of the watch."
    )
    AUTO_FOCUS = "_NowPane"
    OFFERS = commands.AGAIN
    BINDINGS = commands.bindings(OFFERS)

    def __init__(self, run: Run, sample: Sample) -> None:
        super().__init__()
        self._run, self._sample = run, sample
        self._question, self._key = TextPane(id="question"), Label(id="answer-key")
        self._then = ReplyPane(f"Then: run {run.number}, {moment(run.started_at)}")
        self.panes = [_NowPane(self._then)]

    def body(self) -> ComposeResult:
        yield from (self._question, self._key, Horizontal(self._then, *self.panes), self.status)

    def show_board(self) -> None:
        self.head([self._run.model, "ask again"])

    def on_mount(self) -> None:
        self._then.show_sample(self._sample, text_of(self._sample))
        self.begin(self._ask)

    async def _ask(self) -> None:
        def prepare(store: Store) -> "Inquiry":
            from nerfconsole.asking.again import inquire_again

            return inquire_again(store, self._run, self._sample)

        inquiry = await self.app.read(prepare)
        inquiry.columns[0].samples.clear()  # the stored one has its own pane, and is not counted
        item = inquiry.item
        self._question.show("Question", long_text(prompt_text(item)), item.id)
        self._key.show(answer_key(item))
        if await self.agreed(inquiry, 1):
            await self.send(inquiry, 1)
