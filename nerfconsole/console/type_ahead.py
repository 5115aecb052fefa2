"""Keeps keys in the order in which they were typed, however fast they come."""

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget

from nerfconsole.console.keys import OPENS_FIELD

# Seconds, for when no field opens after all.
_FOR_A_FIELD = 1.0
_FOR_A_KEY = 0.3


class TypeAheadApp(App[None]):
    """Holds what is typed while a text field opens, or while a key such as enter acts on one.

    A field takes a letter at once, but a binding only once its key has bubbled up to the app. Fast
    letters would otherwise overtake a backspace, or be read as commands.
    """

    class Lap(Message):
        """Bubbles up behind a key, and then once more behind any message that the key caused."""

        def __init__(self, field: Widget, held: list[events.Key], left: int) -> None:
            super().__init__()
            self.field, self.held, self.left = field, held, left

    _held: list[events.Key] | None = None
    _held_at: Widget | None = None
    _hold_timer: Timer

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded:
            await super().on_event(event)
            return
        if self._held is not None:
            self._held.append(event)
            return
        bound, field = self.screen.active_bindings.get(event.key), self.focused
        await super().on_event(event)
        if bound and self.opens_field(bound.binding):
            self._hold(None)
        elif field and _takes_text(field) and not event.is_printable and event.key != "escape":
            field.post_message(self.Lap(field, self._hold(field), left=1))

    def opens_field(self, binding: Binding) -> bool:
        return binding.group == OPENS_FIELD

    async def on_type_ahead_app_lap(self, lap: Lap) -> None:
        if lap.held is not self._held or not lap.field.is_attached:
            return
        if lap.left:
            lap.field.post_message(self.Lap(lap.field, lap.held, lap.left - 1))
        elif lap.field.screen is self.screen:
            await self._release()

    async def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        # The news may come late, when a key in that very field has begun another hold.
        if _takes_text(event.widget) and event.widget is not self._held_at:
            await self._release()

    def _hold(self, field: Widget | None) -> list[events.Key]:
        self._held, self._held_at = [], field
        self._hold_timer = self.set_timer(_FOR_A_KEY if field else _FOR_A_FIELD, self._give_up)
        return self._held

    async def _give_up(self) -> None:
        """On a busy machine, a dialog may still be on its way to its first field."""
        screen = self.screen
        opening = not screen.is_mounted or (screen.focused is None and bool(screen.query("Field")))
        if opening and self._held is not None:
            self._hold_timer = self.set_timer(_FOR_A_FIELD, self._release)
        else:
            await self._release()

    async def _release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            self._hold_timer.stop()
            for event in held:
                await self.on_event(event)


def _takes_text(widget: Widget) -> bool:
    return widget.check_consume_key("a", "a")
