"""What pages and dialogs share: two ways to do slow work without holding up the keys."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from rich.text import Text
from textual import events
from textual.reactive import var
from textual.screen import Screen

from nerfconsole.console.content import failure
from nerfconsole.console.session import Result, Session, explaining, stop_if_cancelled
from nerfconsole.console.widgets.labels import Label, Meter

_Args = ParamSpec("_Args")
_View = TypeVar("_View", bound="View[Any]")
_Method = Callable[Concatenate[_View, _Args], Result]


class View(Screen[Result]):
    """A page or a dialog. One that has `slow` methods lays out `meter` and `status`."""

    app: Session
    busy = var(False, bindings=True)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.meter, self.status = Meter(), Label(id="status")

    def tell(self, text: Text | None) -> None:
        self.status.show(text)

    def fail(self, cause: str) -> None:
        self.tell(failure(cause))

    def advance(self, done: int, total: int | None, label: str = "") -> None:
        """The progress of a thread, which ends here if the user has left the screen."""
        stop_if_cancelled()
        self.meter.advance(done, total, label)

    def on_resize(self, resize: events.Resize) -> None:
        # Two sizes that wait for a busy screen would each make it post the other again, for ever.
        if resize.size != self.app.size:
            resize.prevent_default()


def attempted(
    action: _Method[_View, _Args, Awaitable[object]],
) -> _Method[_View, _Args, Awaitable[None]]:
    """Runs an action beside the keys, and past its screen's end. A failure becomes a notice."""

    @wraps(action)
    async def begin(view: _View, /, *args: _Args.args, **kwargs: _Args.kwargs) -> None:
        async def run(app: Session) -> None:
            with explaining(app.complain):
                await action(view, *args, **kwargs)

        view.app.run_worker(run(view.app))
        await asyncio.sleep(0)  # its dialog opens now, and takes whatever is typed next

    return begin


def slow(
    doing: str = "",
) -> Callable[[_Method[_View, _Args, Awaitable[object]]], _Method[_View, _Args, None]]:
    """Runs a method as its screen's one piece of work, which shows its progress and its failure.

    It does nothing while the screen is busy, and leaving the screen cancels it.
    """

    def decorate(method: _Method[_View, _Args, Awaitable[object]]) -> _Method[_View, _Args, None]:
        @wraps(method)
        def begin(view: _View, /, *args: _Args.args, **kwargs: _Args.kwargs) -> None:
            async def run() -> None:
                with explaining(view.fail):
                    await method(view, *args, **kwargs)
                view.meter.stop()
                view.busy = False

            if not view.busy:
                view.busy = True
                view.tell(None)
                view.meter.start(doing)
                view.run_worker(run())

        return begin

    return decorate
