"""One prompt, and the replies of one or more models side by side."""

from functools import partial
from math import ceil
from typing import TYPE_CHECKING

from textual import events, on, work
from textual.app import ComposeResult, SuspendNotSupported
from textual.containers import Grid

from nerfconsole.console import commands
from nerfconsole.console.content import BAD, GOOD, MUTED, keyed, line, plain
from nerfconsole.console.dialogs.keep import KeepDialog, despite_secrets
from nerfconsole.console.dialogs.models import ModelsDialog
from nerfconsole.console.screens.inquiry_page import InquiryPage
from nerfconsole.console.widgets.prompt_box import PromptBox
from nerfconsole.console.widgets.reply_pane import ReplyPane
from nerfconsole.errors import InputError, NerfError
from nerfconsole.store.connection import Store

if TYPE_CHECKING:
    from nerfconsole.asking.inquiry import Inquiry

_NARROWEST = 20  # cells of one model's pane
_NO_MODEL = "`{models}` chooses the models to ask."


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
        yield from (self._box, self._columns, self.status)

    def show_board(self) -> None:
        self.head(["ask"])

    def on_mount(self) -> None:
        self._box.border_title = plain("Prompt")
        self._box.fill(self.app.draft)
        self.set_focus(self._box)  # sooner than AUTO_FOCUS, so that no typed key is lost
        self.status.show(None if self._specs else keyed(_NO_MODEL, MUTED))
        self._recall()

    @work
    async def _recall(self) -> None:
        def earlier(store: Store) -> list[str]:
            from nerfconsole.asking.inquiry import earlier_prompts

            return earlier_prompts(store)

        try:
            self._box.offer(await self.app.read(earlier))
        except (NerfError, OSError) as error:
            self.status.show(plain(f"✕ {error}", BAD))

    @on(events.Resize)
    def _arrange(self) -> None:
        rows = ceil(len(self.panes) / max(self.app.size.width // _NARROWEST, 1))
        self._columns.styles.grid_size_columns = ceil(len(self.panes) / rows) if rows else 1

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_held = self.busy and action in ("send", "models", "editor")
        return not is_held and super().check_action(action, parameters)

    def action_send(self) -> None:
        self.begin(partial(self._ask, self._box.prompt))

    async def _ask(self, prompt: str) -> None:
        def prepare(allow_secrets: bool, store: Store) -> "Inquiry":
            from nerfconsole.asking.inquiry import inquire

            return inquire(store, prompt, self._specs, allow_secrets=allow_secrets)

        if not (self._specs or await self._choose_models()):
            raise InputError(f"No model is chosen. Press {commands.key_for('models')}.")
        inquiry = await despite_secrets(self.app, prepare, "send and store it")
        if inquiry and await self.agreed(inquiry, 1):
            self._sent = prompt
            self._box.remember(prompt)
            await self.send(inquiry, 1)

    async def action_models(self) -> None:
        await self.app.attempt(self._choose_models())

    async def _choose_models(self) -> bool:
        specs = await self.app.push_screen_wait(ModelsDialog(self.board.config, self._specs))
        if specs and specs != self._specs:
            self.set_focus(self._box)
            self.inquiry, self._specs, self.panes = None, specs, list(map(ReplyPane, specs))
            self._columns.remove_children()
            self._arrange()
            self.status.show(None)
            self.refresh_bindings()
            await self._columns.mount_all(self.panes)
        return bool(specs)

    def action_editor(self) -> None:
        import click

        edited = failure = None
        try:
            with self.app.suspend():
                try:  # an error that left this block would leave the console suspended
                    edited = click.edit(self._box.prompt, extension=".md")
                except (click.ClickException, OSError, UnicodeError) as error:
                    failure = f"{error}. Set $EDITOR to an editor that saves UTF-8."
        except SuspendNotSupported:
            failure = "This terminal cannot be handed to an editor. Paste the prompt."
        self.status.show(plain(f"✕ {failure}", BAD) if failure else None)
        if edited is not None:
            self._box.fill(edited.rstrip("\n"))
        self.set_focus(self._box)

    def action_keep(self) -> None:
        def tell(kept: str | None) -> None:
            if kept:
                self.status.show(line(f"✓ {kept}", GOOD))

        if not (prompt := self._box.prompt).strip():
            self.status.show(plain("✕ The prompt is empty. Type one.", BAD))
            return
        columns = self.inquiry.columns if self.inquiry and prompt == self._sent else []
        replies = {column.label: list(column.samples) for column in columns}
        self.app.push_screen(KeepDialog(prompt, self._specs, replies), tell)

    def action_back(self) -> None:
        is_stored = self.inquiry and any(column.samples for column in self.inquiry.columns)
        self.app.draft = "" if is_stored and self._box.draft == self._sent else self._box.draft
        super().action_back()
