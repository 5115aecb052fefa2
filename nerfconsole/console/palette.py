"""The command palette's entries: every key of the screen, every model, and the themes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.screen import Screen

from nerfconsole.console.base import BaseConsole
from nerfconsole.console.content import KEY, line, plain
from nerfconsole.console.keys import explained_keys


class Commands(Provider):
    async def startup(self) -> None:
        self._entries = list(self._list())

    async def discover(self) -> Hits:
        for title, keys, command in self._entries:
            yield DiscoveryHit(_entry(title, keys), command, text=title.plain)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for title, keys, command in self._entries:
            # Not matcher.highlight, which reads its text as markup.
            score, offsets = matcher.fuzzy_search.match(query, title.plain)
            for offset in offsets:
                title = title.stylize("bold underline", offset, offset + 1)
            if score:
                yield Hit(score, _entry(title, keys), command, text=title.plain)

    def _list(self) -> Iterator[tuple[Content, str, Callable[[], object]]]:
        page, app = cast(Screen[None], self.screen), cast(BaseConsole, self.app)
        for keys, binding in explained_keys(page):
            if page.active_bindings[binding.key].node is page and binding.action != "palette":
                yield line(binding.tooltip), keys, partial(page.run_action, binding.action)
        for status in app.board.statuses:
            yield line(f"Open {status.name}"), "", partial(app.open_model, status.name)
        yield plain("Choose another theme"), "", app.search_themes


def _entry(title: Content, keys: str) -> Content:
    return plain(keys.ljust(7), KEY) + title
