"""The keys that act on one model, wherever it is shown. The flows load on first use."""

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.keys import key_for
from nerfconsole.console.screens.page import Page
from nerfconsole.watch.status import ModelStatus


class ModelPage(Page):
    @property
    def current(self) -> ModelStatus | None:
        raise NotImplementedError

    def action_model(self, name: str) -> None:
        from nerfconsole.console.flows import deciding, running, watching

        flows = {
            "run": running.run,
            "baseline": running.build_baseline,
            "probe": _probe,
            "calibrate": running.calibrate,
            "cancel": running.cancel,
            "accept": deciding.accept,
            "undo_accept": deciding.undo_accept,
            "note": deciding.note,
            "export": deciding.export,
            "edit": watching.edit,
            "remove": watching.remove,
        }
        if status := self.current:
            self.app.attempt(flows[name](self.app, status))

    def action_compare(self) -> None:
        from nerfconsole.console.flows.comparing import choose_sides
        from nerfconsole.console.screens.compare import open_comparison

        self.app.attempt(open_comparison(self.app, choose_sides(self.app, self.current)))

    def action_checks(self) -> None:
        from nerfconsole.console.screens.checks import open_checks

        self.app.attempt(open_checks(self.app, self.current.model if self.current else None))


async def _probe(app: BaseConsole, status: ModelStatus) -> None:
    from nerfconsole.console.flows.running import probe
    from nerfconsole.console.screens.scores import ScoresScreen

    page = app.screen
    if not (scored := await probe(app, status)):
        return
    if app.screen is page and page.focused and not page.query("Field"):
        app.push_screen(ScoresScreen(status.name, scored))
    else:  # the user has moved on, and must not be pulled away
        app.notify(f"{status.name} is scored. Press {key_for('scores')} on the main screen.")
