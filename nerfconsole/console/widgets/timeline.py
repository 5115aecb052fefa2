"""A coding agent's days as three rows of bars, with its changes of setting marked above."""

import math
from collections.abc import Callable, Sequence
from datetime import date

from msgspec import Struct
from rich.text import Text
from textual.widget import Widget

from nerfconsole.agent_logs.records import LogDay, LogFinding, Timeline
from nerfconsole.console.content import (
    FAINT,
    KEY,
    LIVE,
    MUTED,
    WARN,
    fitted,
    joined,
    keyed,
    line,
    lines,
    plain,
    tokens,
)
from nerfconsole.documents.terminal import bar_lines
from nerfconsole.text import percent, short_date

_LEFT = 16  # columns, for a strip's name and figures
_OTHER_LINES = 4  # the marks, the axis, its dates, and the day under the cursor
_TALLEST, _WIDEST = 8, 4


class _Strip(Struct, frozen=True):
    title: str
    finding: str | None  # the kind of finding that colours its bars
    value: Callable[[LogDay], float | None]
    spell: Callable[[float | None], str]
    least_top: float  # so that a few stray misses do not fill the strip


_STRIPS = (
    _Strip("Thinking", "thinking", lambda day: day.thinking, percent, 1),
    _Strip("Tokens", None, lambda day: day.output_tokens, tokens, 1),
    _Strip("Cache misses", "cache", lambda day: day.cache_misses, percent, 0.25),
)


class TimelineView(Widget):
    """A bar is one day with replies, or as many as it takes for the whole history to fit."""

    DEFAULT_CLASSES = "pane"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._timeline: Timeline | None = None
        self._findings: list[LogFinding] = []
        self._back = 0  # bars between the cursor and the latest

    def show(self, timeline: Timeline | None, findings: Sequence[LogFinding] = ()) -> None:
        self._timeline, self._back = timeline, 0
        self._findings = [f for f in findings if timeline and f.agent == timeline.agent]
        self.display = timeline is not None
        self.refresh()

    def step(self, bars: int) -> None:
        self._back = max(min(self._back - bars, len(self._bars()) - 1), 0)
        self.refresh()

    def _bars(self) -> list[list[LogDay]]:
        days = self._timeline.days if self._timeline else []
        size = max(math.ceil(len(days) / max(self.size.width - _LEFT, 1)), 1)
        return [days[start : start + size] for start in range(0, len(days), size)]

    def render(self) -> Text:
        bars, timeline = self._bars(), self._timeline
        if not (bars and timeline) or self.size.height < 4:
            return plain("")
        width = max(min((self.size.width - _LEFT) // len(bars), _WIDEST), 1)
        height = max(min((self.size.height - _OTHER_LINES) // len(_STRIPS), _TALLEST), 1)
        cursor = max(len(bars) - 1 - self._back, 0)
        changes = [
            [change for change in timeline.changes if days[0].date <= change.date <= days[-1].date]
            for days in bars
        ]
        letters = ("".join(dict.fromkeys(c.setting[0].upper() for c in own)) for own in changes)
        marks = "".join((text if len(text) <= width else "+").ljust(width) for text in letters)
        rows = [_named("Changes", MUTED) + plain(marks, f"bold {WARN}")]
        for strip in _STRIPS:
            rows += self._strip(strip, bars, cursor, width, height)
        axis = plain("─" * cursor * width, FAINT) + plain("▲", KEY)
        axis += plain("─" * ((len(bars) - cursor) * width - 1), FAINT)
        chosen = bars[cursor]
        about = joined(
            plain(
                " to ".join(dict.fromkeys(short_date(d.date) for d in (chosen[0], chosen[-1]))), KEY
            ),
            *(line(f"{c.setting} {c.before} → {c.after}", WARN) for c in changes[cursor]),
            plain(f"replies: {sum(one.replies for one in chosen):,}", MUTED),
            keyed("`{left}` `{right}` other days", MUTED) if self.has_class("pane") else None,
        )
        rows += [_named("") + axis, _named("") + plain(_dates(bars, width), MUTED), about]
        return lines(*rows)

    def _strip(
        self, strip: _Strip, bars: list[list[LogDay]], cursor: int, width: int, height: int
    ) -> list[Text]:
        values = [_mean(strip, days) for days in bars]
        top = max(strip.least_top, *(value or 0 for value in values))
        since = min((f.date for f in self._findings if f.kind == strip.finding), default=date.max)
        styles = [WARN if days[-1].date >= since else f"{MUTED} {LIVE}" for days in bars]
        styles[cursor] = KEY
        # The top line stays free, so that one strip's bars never touch the next one's.
        full = max(height - 1, 1) / height
        heights = [0 if value is None else max(value / top, 1e-6) * full for value in values]
        thick = max(width - 1, 1)
        rows = [
            Text().join(
                plain((block * thick).ljust(width), style)
                for block, style in zip(blocks, styles, strict=True)
            )
            for blocks in bar_lines(heights, height, 1)
        ]
        figure = plain(strip.spell(values[cursor]), KEY)
        names = [plain(strip.title, "bold"), figure + plain(f" (top {strip.spell(top)})", FAINT)]
        if height == 1:
            names = [plain(strip.title[:8].ljust(9), "bold") + figure]
        names = [plain("")] * (height - len(names)) + names
        return [fitted(name, _LEFT) + row for name, row in zip(names, rows, strict=True)]


def _named(name: str, style: str = "") -> Text:
    return plain(name.ljust(_LEFT), style)


def _mean(strip: _Strip, days: list[LogDay]) -> float | None:
    known = [(value, day.replies) for day in days if (value := strip.value(day)) is not None]
    weight = sum(replies for _, replies in known)
    return sum(value * replies for value, replies in known) / weight if weight else None


def _dates(bars: list[list[LogDay]], width: int) -> str:
    every = math.ceil(12 / width)
    return "".join(short_date(days[0].date).ljust(every * width) for days in bars[::every])
