"""The commands that act on one model, wherever it is shown. Other screens load on first use."""

from collections.abc import Awaitable, Callable

from nerfconsole.console.actions import decisions, models, runs
from nerfconsole.console.commands import key_for
from nerfconsole.console.screens.page import Page
from nerfconsole.console.session import Session
from nerfconsole.watch.status import ModelStatus


class ModelPage(Page):
    @property
    def current(self) -> ModelStatus | None:
        raise NotImplementedError

    async def act(self, action: Callable[[Session, ModelStatus], Awaitable[object]]) -> None:
        if status := self.current:
            await self.app.attempt(action(self.app, status))

    async def action_run(self) -> None:
        await self.act(runs.run)

    async def action_baseline(self) -> None:
        await self.act(runs.build_baseline)

    async def action_calibrate(self) -> None:
        await self.act(runs.calibrate)

    async def action_cancel(self) -> None:
        await self.act(runs.cancel)

    async def action_probe(self) -> None:
        await self.act(self._probe)

    async def action_accept(self) -> None:
        await self.act(decisions.accept)

    async def action_undo_accept(self) -> None:
        await self.act(decisions.undo_accept)

    async def action_note(self) -> None:
        await self.act(decisions.note)

    async def action_export(self) -> None:
        await self.act(decisions.export)

    async def action_copy(self) -> None:
        await self.act(decisions.copy_report)

    async def action_edit(self) -> None:
        await self.act(models.edit)

    async def action_view(self) -> None:
        from nerfconsole.console.screens.replies import RepliesScreen

        if (status := self.current) is None:
            return
        if not (status.verdict.lead or status.verdict.findings):
            self.app.notify(f"{status.name} has no change or finding to prove.")
            return
        self.app.push_screen(RepliesScreen.of_proof(status))
        await self.app.attempt(decisions.mark_looked_at(self.app, status.name))

    def action_ask(self) -> None:
        from nerfconsole.console.screens.ask import AskScreen

        status = self.current
        self.app.push_screen(AskScreen([status.name] if status and status.model else []))

    async def action_compare(self) -> None:
        from nerfconsole.console.actions.comparisons import choose_sides
        from nerfconsole.console.screens.compare import open_comparison

        await self.app.attempt(open_comparison(self.app, choose_sides(self.app, self.current)))

    async def action_checks(self) -> None:
        from nerfconsole.console.screens.checks import open_checks

        await self.app.attempt(open_checks(self.app, self.current.model if self.current else None))

    async def action_same_model(self) -> None:
        from nerfconsole.console.screens.checks import open_same_model

        await self.act(open_same_model)

    async def _probe(self, app: Session, status: ModelStatus) -> None:
        from nerfconsole.console.screens.scores import ScoresScreen

        if not (scored := await runs.probe(app, status)):
            return
        if app.screen is self:
            app.push_screen(ScoresScreen(status.name, scored))
        else:  # the user has moved on, and must not be pulled away
            app.notify(f"{status.name} is scored. Press {key_for('scores')} on the main screen.")
