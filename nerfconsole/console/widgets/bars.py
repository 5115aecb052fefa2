"""Labels and one-line bars: a heading with its two ends, and the keys that work now."""

from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from nerfconsole.console.content import FAINT, KEY, MUTED, joined, plain
from nerfconsole.console.keys import PINNED, key_name, live_bindings

_ALWAYS_SHOWN = 2  # the last keys of a screen: help, and the way out


class Bar(Widget):
    """Text at the left, and at the right as many facts as fit, the first ones first."""

    def __init__(self, fill: str = " ", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._fill = fill
        self._parts: list[Content] = [Content("")]

    def show(self, left: Content, *facts: Content | None) -> None:
        parts = [left, *filter(None, facts)]
        if len(parts) != len(self._parts) or not all(map(Content.is_same, parts, self._parts)):
            self._parts = parts
            self.refresh()

    def render(self) -> Content:
        left, *facts = self._parts
        room = self.size.width - left.cell_length - 1
        while facts and joined(*facts).cell_length + 3 > room:
            facts.pop()
        right = joined(*facts).pad_left(1 if facts else 0)
        middle = plain(" " + self._fill * (room - right.cell_length), FAINT)
        return (left + middle + right).truncate(self.size.width, ellipsis=room < -1)


def tab_titles(titles: list[str], current: int) -> Content:
    """For a bar on a screen that has a `show_tab` action."""

    def spell(place: int, title: str) -> Content:
        if place == current:
            return plain(f" {place + 1} {title} ", f"{KEY} reverse")
        text = plain(f" {place + 1}", KEY) + plain(f" {title} ", MUTED)
        return text.stylize(Style.from_meta({"@click": f"screen.show_tab({place})"}))

    return joined(*(spell(place, title) for place, title in enumerate(titles)), by=" ")


class KeyBar(Widget):
    """Textual's Footer mounts a widget for each key, and cuts off the last keys when narrow."""

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        by_action: dict[str, Binding] = {}
        for active in live_bindings(self.screen):
            if active.binding.show:
                by_action.setdefault(active.binding.action, active.binding)
        ordered = sorted(by_action.values(), key=lambda binding: binding.group == PINNED)
        hints = [
            (
                plain(binding.key_display or key_name(binding.key), KEY)
                + plain(f" {binding.description}", MUTED)
            ).stylize(Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"}))
            for binding in ordered
        ]
        while len(hints) > _ALWAYS_SHOWN and joined(*hints, by="  ").cell_length > self.size.width:
            del hints[-_ALWAYS_SHOWN - 1]
        return joined(*hints, by="  ")


class Label(Widget):
    """Takes only `Content`, and redraws only when that differs."""

    def __init__(self, content: Content | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.content = content or Content("")
        self.display = bool(content)

    def show(self, content: Content | None) -> None:
        """With nothing to show, the label gives up its room."""
        before, self.content = self.content, content or Content("")
        self.display = bool(content)
        if not self.content.is_same(before):
            self.refresh(layout=self._lines(before) != self._lines(self.content))

    def render(self) -> Content:
        return self.content

    def _lines(self, content: Content) -> int:
        return content.get_height(self.styles.get_rules(), self.size.width or self.app.size.width)
