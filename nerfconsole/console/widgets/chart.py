"""A chart of one measure over a series' runs, with round ticks and a cursor."""

import math
import os
import threading
from collections.abc import Sequence
from statistics import fmean
from typing import ClassVar

from msgspec import Struct
from rich.style import Style
from rich.text import Text
from textual import work
from textual.reactive import reactive
from textual.widget import Widget

from nerfconsole.console.content import FAINT, KEY, LIVE, MUTED, WARN, fitted, joined, lines, plain
from nerfconsole.console.measures import Measure
from nerfconsole.console.session import in_thread
from nerfconsole.documents.terminal import TONES
from nerfconsole.records import Run, Verdict
from nerfconsole.text import short_date

_LEFT = 7  # columns, for a tick and the axis
_AROUND = 2  # lines, for the title and the dates
_SMALLEST = (24, 5)
_FEW_RUNS = 7  # so few are marked one by one, and are not stretched over the whole width
_PLOTEXT = threading.Lock()  # it has one figure for the whole process


class Plot(Struct, frozen=True):
    measure: Measure
    runs: Sequence[Run]
    verdict: Verdict
    marks: dict[int, str] = {}  # a letter to show at a run's number

    def column(self, place: int, width: int) -> int:
        return round(place / max(len(self.runs) - 1, _FEW_RUNS) * (width - 1))

    @property
    def turn(self) -> int | None:
        """The place of the run at which this measure's own change began."""
        own = (c for c in self.verdict.changes if c.signal == self.measure.signal and not c.until)
        change = next(own, None)
        later = (n for n, run in enumerate(self.runs) if change and run.number >= change.runs[0])
        return next(later, None)


class Chart(Widget):
    """Drawn in a thread, so that no key waits for it."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"chart--band", "chart--cursor"}

    plot: reactive[Plot | None] = reactive(None, repaint=False)
    cursor: reactive[int | None] = reactive(None)  # a place among the runs

    def __init__(self) -> None:
        super().__init__()
        self.drawn: Plot | None = None
        self._rows: list[Text] = []
        self._banded = range(0)

    def watch_plot(self) -> None:
        self.display = self.plot is not None
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    @work(exclusive=True)
    async def _draw(self) -> None:
        plot, (width, height) = self.plot, self.size
        self._rows, self._banded = (
            await in_thread(lambda: _drawn(plot, width - _LEFT, height - _AROUND))
            if plot and width >= _SMALLEST[0] and height >= _SMALLEST[1]
            else ([], range(0))
        )
        self.drawn = plot
        self.refresh()

    def render(self) -> Text:
        plot, rows = self.drawn, [row.copy() for row in self._rows]
        if not (plot and rows):
            return Text()
        measure, band = plot.measure, plot.measure.band(plot.verdict)
        for row in self._banded:
            rows[row].stylize(self._shade("chart--band"), _LEFT)
        ends = dict.fromkeys(map(measure.spell, (band.low, band.high))) if band else {}
        title = [
            plain(measure.title, "bold"),
            plain(f"usually {' to '.join(ends)}" * bool(ends), MUTED),
        ]
        if self.cursor is not None and self.cursor < len(plot.runs):
            at = _LEFT + plot.column(self.cursor, self.size.width - _LEFT)
            for text in rows[:-1]:
                text.stylize(self._shade("chart--cursor"), at, at + 1)
            title.insert(1, plain(measure.spell(measure.value(plot.runs[self.cursor])), KEY))
        return lines(joined(*title, by="  "), *rows)

    def _shade(self, part: str) -> Style:
        style = self.get_component_rich_style(part)
        return Style(bgcolor=style.bgcolor, reverse=style.reverse)


def round_levels(low: float, high: float, rows: int) -> list[tuple[float, bool]]:
    """The value of each row from the top, and whether it is a tick: a multiple of 1, 2 or 5."""
    unit = 10.0 ** math.floor(math.log10((high - low) / rows))
    spacings = (1, 2) if rows < 5 else (2, 3) if rows < 12 else (3, 4, 5)  # rows to a tick
    scales = [
        (unit * step / apart, apart) for step in (1, 2, 5, 10, 20, 50, 100) for apart in spacings
    ]
    for per_row, apart in sorted(scales):  # noqa: B007 (the first that fits is used below)
        first, last = math.floor(low / per_row + 1e-9), math.ceil(high / per_row - 1e-9)
        if last - first < rows:
            break
    first = max(last - rows + 1, 0) if low >= 0 else last - rows + 1
    return [(n * per_row, n % apart == 0) for n in reversed(range(first, first + rows))]


def has_braille() -> bool:
    """The Linux console's font and real VT terminals have none."""
    lacking = os.environ.get("TERM", "").startswith(("linux", "vt", "dumb"))
    return os.environ.get("NERFCONSOLE_BRAILLE", "0" if lacking else "1") != "0"


def _drawn(plot: Plot, width: int, height: int) -> tuple[list[Text], range]:
    """The lines of the chart, and which of them lie in the usual band."""
    measure, band = plot.measure, plot.measure.band(plot.verdict)
    figures = ((place, measure.value(run)) for place, run in enumerate(plot.runs))
    # A NaN would abort the whole process inside plotext.
    values = {place: v for place, v in figures if v is not None and math.isfinite(v)}
    if not values:
        return [], range(0)
    edges = [edge for edge in (band.low, band.high) if math.isfinite(edge)] if band else []
    levels = round_levels(*_limits(measure, [*values.values(), *edges]), height)
    low, high = levels[-1][0], levels[0][0]

    def row_of(value: float) -> int:
        share = (high - value) / (high - low)
        return round(min(max(share, 0), 1) * (height - 1))

    canvas = [list(text.ljust(width)) for text in _line(plot, values, (low, high), width, height)]
    turn = width if plot.turn is None else plot.column(plot.turn, width)
    marks = {plot.column(n, width): plot.marks.get(r.number) for n, r in enumerate(plot.runs)}
    labels = {row: measure.spell(value) for row, (value, is_tick) in enumerate(levels) if is_tick}
    rows = []
    for number, cells in enumerate(canvas):
        cells[turn : turn + 1] = ["┊" if cell == " " else cell for cell in cells[turn : turn + 1]]
        row = plain("".join(cells[:turn]), LIVE)
        row += plain("".join(cells[turn:]), TONES[plot.verdict.state])
        row.highlight_regex("⣿+", MUTED)  # the area, under its edge
        tick = fitted(plain(labels.get(number, ""), MUTED), _LEFT - 2, right=True)
        rows.append(tick + plain(" ┤" if number in labels else " │", FAINT) + row)
    for column, letter in marks.items():
        if letter:
            at = _LEFT + column
            rows[0] = rows[0][:at] + plain(letter, f"bold {WARN}") + rows[0][at + 1 :]
    banded = range(row_of(max(edges)), row_of(min(edges)) + 1) if edges else range(0)
    return [*rows, plain(" " * _LEFT + _dates(plot, width), MUTED)], banded


def _limits(measure: Measure, values: list[float]) -> tuple[float, float]:
    """Wide enough for noise to look like noise, and for the ticks to differ."""
    low, high = min(values), max(values)
    if measure.is_share:
        return max(low - 0.03, 0), min(high + 0.02, 1)
    margin = max(0.05 * max(abs(low), abs(high)), 3 if low >= 1 else 0.05)
    return low - margin if low < 0 else max(low - margin, 0), high + margin


def _line(
    plot: Plot, values: dict[int, float], limits: tuple[float, float], width: int, height: int
) -> list[str]:
    import plotext  # slow, so it loads after the first paint

    by_column: dict[int, list[float]] = {}
    for place, value in values.items():
        by_column.setdefault(plot.column(place, width), []).append(value)
    points = list(by_column), list(map(fmean, by_column.values()))
    with _PLOTEXT:
        plotext.terminal.limit(False, False)
        figure = plotext.figure
        figure.clear()
        figure.theme("colorless")
        figure.plot_size(width, height)
        figure.axes(False)
        marker = plotext.marker("braille" if has_braille() else "•")
        curve = figure.signal(*points, marker=marker).lines()
        if has_braille() and len(values) > _FEW_RUNS:
            curve.fill(figure.signal(points[0], [limits[0]] * len(by_column), marker=marker))
            curve.density("full")
        figure.draw(curve)
        if len(values) <= _FEW_RUNS:
            figure.draw(figure.signal(*points, marker=plotext.marker("●")))
        figure.ruler("y").lim(*limits).ticks([])
        figure.ruler("x").lim(0, width - 1).ticks([])
        return Text.from_ansi(figure.build().string()).plain.splitlines()[:height]


def _dates(plot: Plot, width: int) -> str:
    """The day of the change comes first, then both ends, then whichever others fit."""
    count, axis, named = len(plot.runs), " " * width, set()
    for place in (plot.turn or 0, count - 1, 0, *range(0, count, max(count // 6, 1))):
        label = short_date(plot.runs[place].started_at)
        start = min(max(plot.column(place, width) - len(label) // 2, 0), width - len(label))
        if label not in named and not axis[max(start - 4, 0) : start + len(label) + 4].strip():
            axis = axis[:start] + label + axis[start + len(label) :]
            named.add(label)
    return axis
