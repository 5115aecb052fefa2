"""The spread of token counts, in the baseline and in the present."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget

from nerfconsole.console.content import LIVE, MUTED, WARN, joined, plain
from nerfconsole.console.tabs.tab import SeriesView, Tab
from nerfconsole.console.widgets.bars import Label
from nerfconsole.documents.blocks import Histogram
from nerfconsole.documents.terminal import axis_line, bar_lines
from nerfconsole.reports.lengths import BINS, histograms, read_lengths
from nerfconsole.store.connection import Store

_ABOUT = "A spike fits a limit on the server; a tail, some replies served another way."


class HistogramView(Widget):
    histogram: Histogram | None = None

    def render(self) -> Content:
        if (histogram := self.histogram) is None:
            return plain("")
        stretch = max(self.size.width // BINS, 1)
        height = min(max((self.size.height - 2) // len(histogram.rows) - 1, 1), 12)
        lines = [plain(histogram.title, "bold")]
        for bars in histogram.rows:
            lines.append(plain(f"{bars.name}: ") + plain(bars.caption, MUTED))
            for text in bar_lines(bars, height, stretch):
                line = plain(text, LIVE)
                if histogram.spike_bin is not None and bars.spike:
                    start = histogram.spike_bin * stretch
                    line = line.stylize(WARN, start, start + stretch)
                lines.append(line)
        return joined(*lines, plain(axis_line(histogram, stretch), MUTED), by="\n")


class TokensTab(Tab):
    TITLE = "Tokens"

    def __init__(self) -> None:
        super().__init__()
        self._views, self._about = [HistogramView() for _ in range(3)], Label()

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._views)
        yield self._about

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        lengths = read_lengths(store, history.baseline, history.present, history.verdict)
        return partial(self._show, histograms(lengths))

    def on_resize(self) -> None:
        room = max(self.app.size.width // (BINS + 2), 1)
        for place, view in enumerate(self._views):
            view.display = view.histogram is not None and place < room

    def _show(self, drawn: list[Histogram]) -> None:
        for view, histogram in zip_longest(self._views, drawn):
            view.histogram = histogram
            view.refresh()
        self.on_resize()
        self._about.show(plain(_ABOUT if drawn else "No reply has a token count.", MUTED))
