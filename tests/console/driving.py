"""Drives the console by key presses, and reads what is on the screen."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual._context import visible_screen_stack
from textual.events import Key
from textual.keys import _character_to_key, key_to_character

from nerfconsole.console.app import ConsoleApp
from nerfconsole.console.widgets.chart import Chart


class Console:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        # As before each of Textual's own paints. Without it, a dialog may cache a blank backdrop.
        visible_screen_stack.set(self.app._background_screens)
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def words(self):
        """The screen with its line breaks and frames taken out, and any notices after it."""
        notices = " ".join(notice.message for notice in self.app._notifications)
        return " ".join(f"{self.text} {notices}".replace("│", " ").split())

    @property
    def selected(self):
        """The key of the row under the cursor of the table that has the focus."""
        table = self.app.screen.table
        return table.selected and table.key(table.selected)

    def burst(self, *keys):
        """With no pause between them, as over a connection that has stalled."""
        for key in keys:
            character = key if len(key) == 1 else key_to_character(key)
            self.app.post_message(Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def press(self, *keys, until=None):
        for key in keys:
            self.burst(key)
            await self.pilot.pause(0)
            await self.pilot.pause(0)
        await self.sees(until or "")

    async def type(self, text, *keys, until=None):
        self.burst(*text)
        await self.waits(lambda: getattr(self.app.focused, "value", "").endswith(text.lstrip("/:")))
        await self.pilot.pause(0)
        await self.press(*keys, until=until)

    async def sees(self, words, seconds=60):
        await self.waits(lambda: words in self.words, seconds)

    async def waits(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        await self.pilot.pause(0)
        while not condition():
            assert time.monotonic() < deadline, f"it never happened:\n{self.text}\n{self.words}"
            assert not self.app.return_code, "the console crashed"
            await asyncio.sleep(0.02)
        await self.pilot.pause(0)

    async def settles(self):
        """Until all that loads in the background is on the screen."""
        while True:
            before = self.text
            await self.waits(lambda: all(worker.node is self.app for worker in self.app.workers))
            await self.waits(lambda: all(c.drawn == c.plot for c in self.app.screen.query(Chart)))
            await self.pilot.pause()
            if self.text == before:
                return


@asynccontextmanager
async def console(home, size=(80, 24), **options):
    async with ConsoleApp(home, **options).run_test(size=size) as pilot:
        driven = Console(pilot)
        await driven.waits(lambda: pilot.app.board.loaded)
        await driven.sees("a add")
        yield driven
