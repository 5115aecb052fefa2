"""The commands that act on one model, wherever it is shown. Other screens load on first use."""

from collections.abc import Awaitable, Callable

from nerfconsole.console.actions import decisions, models, runs
from nerfconsole.console.commands import key_for
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import Session
from nerfconsole.console.view import attempted
from nerfconsole.watch.status import ModelStatus


def on_model(
    action: Callable[[Session, ModelStatus], Awaitable[object]],
) -> Callable[["ModelPage"], Awaitable[None]]:
    """A page's method that does this to the selected model, if there is one."""

    @attempted
    async def method(page: "ModelPage") -> None:
        if status := page.current:
            await action(page.app, status)

    return method


class ModelPage(Page):
    action_run = on_model(runs.run)
    action_baseline = on_model(runs.build_baseline)
    action_calibrate = on_model(runs.calibrate)
    action_cancel = on_model(runs.cancel)
    action_accept = on_model(decisions.accept)
    action_undo_accept = on_model(decisions.undo_accept)
    action_note = on_model(decisions.note)
    action_export = on_model(decisions.export)
    action_copy = on_model(decisions.copy_report)
    action_edit = on_model(models.edit)

    @property
    def current(self) -> ModelStatus | None:
        raise NotImplementedError

    @attempted
    async def action_view(self) -> None:
        from nerfconsole.console.screens.replies import RepliesScreen

        if (status := self.current) is None:
            return
        if not (status.verdict.lead or status.verdict.findings):
            self.app.notify(f"{status.name} has no change or finding to prove.")
            return
        self.app.push_screen(RepliesScreen.of_proof(status))
        await decisions.mark_looked_at(self.app, status.name)

    def action_ask(self) -> None:
        from nerfconsole.console.screens.ask import AskScreen

        status = self.current
        self.app.push_screen(AskScreen([status.name] if status and status.model else []))

    @attempted
    async def action_compare(self) -> None:
        from nerfconsole.console.dialogs.sides import choose_sides
        from nerfconsole.console.screens.compare import CompareScreen

        if sides := await choose_sides(self.app, self.current):
            self.app.push_screen(CompareScreen(sides))

    @attempted
    async def action_checks(self) -> None:
        from nerfconsole.console.screens.checks import open_checks

        await open_checks(self.app, self.current.model if self.current else None)

    @attempted
    async def action_same_model(self) -> None:
        from nerfconsole.console.screens.checks import open_same_model

        if status := self.current:
            await open_same_model(self.app, status)

    @attempted
    async def action_probe(self) -> None:
        from nerfconsole.console.screens.scores import ScoresScreen

        app, status = self.app, self.current
        if not (status and (scored := await runs.probe(app, status))):
            return
        if app.screen is self:
            app.push_screen(ScoresScreen(status.name, scored))
        else:  # the user has moved on, and must not be pulled away
            app.notify(f"{status.name} is scored. Press {key_for('scores')} on the main screen.")
