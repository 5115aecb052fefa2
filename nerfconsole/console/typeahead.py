"""Holds what is typed while a text field is opening. Each letter would otherwise be a command."""

from textual import events
from textual.app import App
from textual.timer import Timer

from nerfconsole.console.keys import OPENS_FIELD

_LONGEST_HOLD = 1.0  # seconds, for when no field opens after all


class TypeAheadApp(App[None]):
    _held: list[events.Key] | None = None
    _hold_timer: Timer

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            if self._held is not None:
                self._held.append(event)
                return
            bound = self.screen.active_bindings.get(event.key)
            if bound and bound.binding.group == OPENS_FIELD:
                self._held = []
                self._hold_timer = self.set_timer(_LONGEST_HOLD, self._release)
        await super().on_event(event)

    async def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if self._held is not None and event.widget.check_consume_key("a", "a"):
            self._hold_timer.stop()
            await self._release()

    async def _release(self) -> None:
        held, self._held = self._held or [], None
        for event in held:
            await self.on_event(event)
