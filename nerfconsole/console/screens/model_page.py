"""The keys that act on one model, wherever it is shown. Each flow loads on first use."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from textual.binding import BindingType

from nerfconsole.console.keys import key
from nerfconsole.console.screens.page import Page
from nerfconsole.watch.status import ModelStatus

if TYPE_CHECKING:
    from nerfconsole.console.app import ConsoleApp

RUN_KEY = key("r", "model('run')", "Run this model now", "run")
COMPARE_KEY = key("c", "model('compare')", "Compare models or periods", "compare")
EXPORT_KEY = key("e", "model('export')", "Export a report or samples", "export")
RARER_KEYS: list[BindingType] = [
    key("b", "model('baseline')", "Build the baseline now"),
    key("p", "model('probe')", "Run one probe, or all"),
    key("C", "model('calibrate')", "Calibrate a sensitive panel"),
    key("x", "model('cancel')", "Cancel what is running"),
    key("A", "model('accept')", "Accept as the new baseline"),
    key("n", "model('note')", "Put a note on the history"),
    key("E", "model('edit')", "Edit this model or its key"),
]

Flow = Callable[["ConsoleApp", ModelStatus], Awaitable[None]]


class ModelPage(Page):
    @property
    def current(self) -> ModelStatus | None:
        raise NotImplementedError

    def shows_problem_of(self, name: str) -> bool:
        return self.current is not None and self.current.name == name

    def action_model(self, name: str) -> None:
        from nerfconsole.console.flows import (
            comparing,
            deciding,
            exporting,
            probing,
            running,
            watching,
        )

        flows: dict[str, Flow] = {
            "run": running.run,
            "baseline": running.build_baseline,
            "probe": probing.probe,
            "calibrate": running.calibrate,
            "cancel": running.cancel,
            "compare": comparing.compare,
            "accept": deciding.accept,
            "note": deciding.note,
            "export": exporting.export,
            "edit": watching.edit,
            "remove": watching.remove,
        }
        if status := self.current:
            self.app.attempt(flows[name](self.app, status))
