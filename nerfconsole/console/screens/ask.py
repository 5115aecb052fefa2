"""The screens that ask one prompt: a typed one of several models, or a stored request again."""

import threading
from math import ceil

import click
from rich.text import Text
from textual import events, on, work
from textual.app import ComposeResult, SuspendNotSupported
from textual.containers import Grid, Horizontal

from nerfconsole.asking.inquiry import Inquiry, earlier_prompts, inquire, inquire_again
from nerfconsole.console import commands
from nerfconsole.console.actions.runs import caps_notice
from nerfconsole.console.commands import MORE_TIMES
from nerfconsole.console.content import (
    GOOD,
    MUTED,
    failure,
    keyed,
    line,
    long_text,
    moment,
    paragraphs,
    plain,
)
from nerfconsole.console.dialogs.dialog import Confirm
from nerfconsole.console.dialogs.keep import KeepDialog, despite_secrets
from nerfconsole.console.dialogs.models import ModelsDialog
from nerfconsole.console.samples import answer_key, mark_differences, text_of
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import StoppedError, explaining, run_until_cancelled
from nerfconsole.console.view import attempted, slow
from nerfconsole.console.widgets.labels import Label, TextPane
from nerfconsole.console.widgets.prompt_box import PromptBox
from nerfconsole.console.widgets.reply_pane import ReplyPane
from nerfconsole.errors import InputError
from nerfconsole.records import Run, Sample
from nerfconsole.store.connection import Store
from nerfconsole.transcripts import prompt_text, reply_text

_CONFIRMED_USD = 0.10  # from this cost on, or with no known price, asking waits for the user's word
_FRAME_SECONDS = 0.01
_NARROWEST = 20  # cells of one model's pane
_NO_MODEL = "`{models}` chooses the models to ask."


class InquiryPage(Page):
    """A subclass lays out `meter`, `status` and `panes`, which has one pane for each model."""

    def __init__(self) -> None:
        super().__init__()
        self.panes: list[ReplyPane] = []
        self.inquiry: Inquiry | None = None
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

    def watch_busy(self) -> None:
        self._stop.clear()

    async def agreed(self, inquiry: Inquiry, times: int) -> bool:
        cost = await self.app.read(inquiry.cost, times)
        if self._stop.is_set():
            return False

        def bill(store: Store) -> Text:
            models = [column.model for column in inquiry.columns]
            return paragraphs(line(f"{cost}."), caps_notice(store, models, detached=False))

        if not cost.free and (cost.cost_usd is None or cost.cost_usd >= _CONFIRMED_USD):
            question = Confirm("Send it?", self.app.read(bill), "send")
            if not await self.app.push_screen_wait(question):
                return False
        self.meter.start(f"Asking: {cost}")
        return True

    async def send(self, inquiry: Inquiry, times: int) -> None:
        self.inquiry = inquiry
        self._frames.resume()
        try:
            await self.app.read(lambda s: run_until_cancelled(inquiry.ask(s, times), self._stop))
        except StoppedError:
            self.tell(plain("Stopped. The replies that had come are kept.", MUTED))
        finally:
            self._frames.pause()
            self.draw()

    @slow("Working")
    async def action_more(self) -> None:
        if self.inquiry and await self.agreed(self.inquiry, MORE_TIMES):
            await self.send(self.inquiry, MORE_TIMES)

    @attempted
    async def action_copy(self) -> None:
        if isinstance(self.focused, ReplyPane) and self.focused.sample:
            self.app.copy(reply_text(self.focused.sample.reply), "reply")

    def action_stop(self) -> None:
        self._stop.set()


class AskScreen(InquiryPage):
    HELP = (
        "In the prompt, `↑` and `↓` bring back earlier ones, and `ctrl+j` begins a line. Letters"
        " are commands only in a reply's pane. `{back}` stops the requests. What you ask here"
        " counts towards your caps, and never as a run of the watch."
    )
    AUTO_FOCUS = ""
    OFFERS = commands.ASK
    # With priority, enter would overtake letters that were typed quickly.
    BINDINGS = commands.bindings(OFFERS, priority=False)

    def __init__(self, specs: list[str]) -> None:
        super().__init__()
        self._specs, self.panes = specs, list(map(ReplyPane, specs))
        self._box, self._columns = PromptBox(), Grid(*self.panes, id="columns")
        self._sent = ""  # the prompt whose replies are on the screen

    def body(self) -> ComposeResult:
        yield from (self._box, self._columns, self.meter, self.status)

    def show_board(self) -> None:
        self.set_heading(["ask"])

    def on_mount(self) -> None:
        self._box.border_title = plain("Prompt")
        self._box.fill(self.app.draft)
        self.set_focus(self._box)  # sooner than AUTO_FOCUS, so that no typed key is lost
        self.tell(None if self._specs else keyed(_NO_MODEL, MUTED))
        self._recall()

    @work
    async def _recall(self) -> None:
        with explaining(self.fail):
            self._box.offer(await self.app.read(earlier_prompts))

    @on(events.Resize)
    def _arrange(self) -> None:
        rows = ceil(len(self.panes) / max(self.app.size.width // _NARROWEST, 1))
        self._columns.styles.grid_size_columns = ceil(len(self.panes) / rows) if rows else 1

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_held = self.busy and action in ("send", "models", "editor")
        return not is_held and super().check_action(action, parameters)

    def action_send(self) -> None:
        self._ask(self._box.prompt)

    @slow("Working")
    async def _ask(self, prompt: str) -> None:
        def prepare(store: Store, allow_secrets: bool) -> Inquiry:
            return inquire(store, prompt, self._specs, allow_secrets=allow_secrets)

        if not (self._specs or await self._choose_models()):
            raise InputError(f"No model is chosen. Press {commands.key_for('models')}.")
        inquiry = await despite_secrets(self.app, prepare, "send and store it")
        if inquiry and await self.agreed(inquiry, 1):
            self._sent = prompt
            self._box.remember(prompt)
            await self.send(inquiry, 1)

    @attempted
    async def action_models(self) -> None:
        await self._choose_models()

    async def _choose_models(self) -> bool:
        specs = await self.app.push_screen_wait(ModelsDialog(self.board.config, self._specs))
        if specs and specs != self._specs:
            self.set_focus(self._box)
            self.inquiry, self._specs, self.panes = None, specs, list(map(ReplyPane, specs))
            self._columns.remove_children()
            self._arrange()
            self.tell(None)
            self.refresh_bindings()
            await self._columns.mount_all(self.panes)
        return bool(specs)

    def action_editor(self) -> None:
        edited = cause = None
        try:
            with self.app.suspend():
                try:  # an error that left this block would leave the console suspended
                    edited = click.edit(self._box.prompt, extension=".md")
                except (click.ClickException, OSError, UnicodeError) as error:
                    cause = f"{error}. Set $EDITOR to an editor that saves UTF-8."
        except SuspendNotSupported:
            cause = "This terminal cannot be handed to an editor. Paste the prompt."
        self.tell(failure(cause) if cause else None)
        if edited is not None:
            self._box.fill(edited.rstrip("\n"))
        self.set_focus(self._box)

    @attempted
    async def action_keep(self) -> None:
        if not (prompt := self._box.prompt).strip():
            self.fail("The prompt is empty. Type one.")
            return
        columns = self.inquiry.columns if self.inquiry and prompt == self._sent else []
        replies = {column.label: list(column.samples) for column in columns}
        if kept := await self.app.push_screen_wait(KeepDialog(prompt, self._specs, replies)):
            self.tell(line(f"✓ {kept}", GOOD))

    def action_back(self) -> None:
        is_stored = self.inquiry and any(column.samples for column in self.inquiry.columns)
        self.app.draft = "" if is_stored and self._box.draft == self._sent else self._box.draft
        super().action_back()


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
        yield from (self._question, self._key, Horizontal(self._then, *self.panes))
        yield from (self.meter, self.status)

    def show_board(self) -> None:
        self.set_heading([self._run.model, "ask again"])

    def on_mount(self) -> None:
        self._then.show_sample(self._sample, text_of(self._sample))
        self._ask()

    @slow("Working")
    async def _ask(self) -> None:
        inquiry = await self.app.read(inquire_again, self._run, self._sample)
        inquiry.columns[0].samples.clear()  # the stored one has its own pane, and is not counted
        item = inquiry.item
        self._question.show("Question", long_text(prompt_text(item)), item.id)
        self._key.show(answer_key(item))
        if await self.agreed(inquiry, 1):
            await self.send(inquiry, 1)
