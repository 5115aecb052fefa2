"""Draws one measure over a series' runs with plotext. Importing this module loads plotext."""

import math
from collections.abc import Sequence
from statistics import fmean

import plotext
from rich.text import Text
from textual.content import Content

from nerfconsole.console.content import FAINT, LIVE, MUTED, STATE_STYLES, WARN, day, plain
from nerfconsole.console.measures import in_incident
from nerfconsole.console.widgets.chart import Drawing
from nerfconsole.records import Run, RunStatus

# plotext is given these as colour numbers, and each is mapped back to a style of the theme.
_BAND, _USUAL, _INCIDENT, _LIVE, _MARK = range(1, 6)
_AXIS_LINES = 2
_LABEL_WIDTH = 4
_FEWEST_SLOTS = 7  # so that the first few runs are not stretched over the whole width

Point = tuple[float, float]


def plot(drawing: Drawing, width: int, height: int) -> Content:
    measure, runs = drawing.measure, drawing.runs
    # A NaN would abort the whole process inside plotext.
    values = {
        place: value
        for place, run in enumerate(runs)
        if (value := measure.value(run)) is not None and math.isfinite(value)
    }
    if not values:
        return plain("No samples to draw yet.", MUTED)
    band = measure.band(drawing.verdict)
    edges = [edge for edge in (band.low, band.high) if math.isfinite(edge)] if band else []
    low, high = _limits(drawing, [*values.values(), *edges])
    last = max(len(runs) - 1, _FEWEST_SLOTS)

    plotext.terminal.limit(False, False)
    figure = plotext.figure
    figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, height)
    figure.axes(False, side=1)
    for edge in edges:
        level = min(max(edge, low), high)
        figure.draw(figure.segment((0, last), (level, level), marker=_marker("┄", _BAND)))
    _draw_marks(drawing, low, high)
    _draw_runs(drawing, values, width - _LABEL_WIDTH - 1)
    levels = _spread(low, high, 5 if height > 14 else 3 if height > 6 else 2)
    labels = [measure.spell(level).rjust(_LABEL_WIDTH) for level in levels]
    figure.ruler("y").lim(low, high).ticks(levels, labels)
    figure.ruler("x").lim(0, last).ticks(*_dates(runs, width * len(runs) // (last + 1)))
    return _themed(figure.build().string(), STATE_STYLES[drawing.verdict.state])


def _limits(drawing: Drawing, values: Sequence[float]) -> tuple[float, float]:
    """Wide enough for noise to look like noise, and on round numbers."""
    low, high = min(values), max(values)
    if drawing.measure.ceiling == 1:
        step, margin = 0.1, 0.04
    else:
        step, margin = max(10 ** math.floor(math.log10(max(high, 1) / 2)) / 5, 4), high * 0.1
    low = math.floor(max(low - margin, 0) / step) * step
    high = min(math.ceil((high + margin) / step) * step, drawing.measure.ceiling)
    high = max(high, low + step)
    if drawing.measure.ceiling == 1 and round((high - low) / step) % 2:  # or ticks fall on halves
        return (low - step, high) if low > step / 2 else (low, high + step)
    return low, high


def _draw_marks(drawing: Drawing, low: float, high: float) -> None:
    figure = plotext.figure
    starts = [n for n, run in enumerate(drawing.runs) if in_incident(run, drawing.verdict)][:1]
    for place in starts:
        figure.draw(figure.segment((place, place), (low, high), marker=_marker("┊", _INCIDENT)))
    for place, run in enumerate(drawing.runs):
        if letter := drawing.marks.get(run.number):
            figure.draw(figure.signal([place], [high], marker=_marker(letter, _MARK)))


def _draw_runs(drawing: Drawing, values: dict[int, float], columns: int) -> None:
    figure = plotext.figure
    stretches: dict[int, list[Point]] = {_USUAL: [], _INCIDENT: [], _LIVE: []}
    for place, value in values.items():
        run = drawing.runs[place]
        role = _INCIDENT if in_incident(run, drawing.verdict) else _USUAL
        stretches[_LIVE if run.status is RunStatus.RUNNING else role].append((place, value))
    size = math.ceil(len(drawing.runs) / columns)
    previous: list[Point] = []
    for role, points in stretches.items():
        if not points:
            continue
        path = [*previous, *_averaged(points, size)]
        figure.draw(figure.signal(*_axes(path), marker=_marker("braille", role)).lines())
        previous = path[-1:]
    for role, points in stretches.items():
        if points and (role == _LIVE or len(values) <= _FEWEST_SLOTS):
            figure.draw(figure.signal(*_axes(points), marker=_marker("●", role)))


def _averaged(points: list[Point], size: int) -> list[Point]:
    groups = (_axes(points[start : start + size]) for start in range(0, len(points), size))
    return [(fmean(places), fmean(values)) for places, values in groups]


def _axes(points: list[Point]) -> tuple[list[float], list[float]]:
    return [place for place, _ in points], [value for _, value in points]


def _dates(runs: Sequence[Run], width: int) -> tuple[list[int], list[str]]:
    places: dict[str, int] = {}
    for place in _spread(0, len(runs) - 1, max(width // 16, 1) + 1):
        places.setdefault(day(runs[round(place)].started_at), round(place))
    return list(places.values()), list(places)


def _spread(low: float, high: float, count: int) -> list[float]:
    return [low + (high - low) * n / (count - 1) for n in range(count - 1)] + [high]


def _marker(symbol: str, role: int) -> object:
    return plotext.marker(symbol, plotext.pixel(foreground=role))


def _themed(drawn: str, incident: str) -> Content:
    styles = {
        _BAND: FAINT,
        _USUAL: "$foreground",
        _INCIDENT: incident,
        _LIVE: LIVE,
        _MARK: f"bold {WARN}",
    }
    lines = Text.from_ansi(drawn.rstrip("\n")).split("\n")
    banded = [n for n, text in enumerate(lines) if "┄" in text.plain]
    themed = []
    for n, text in enumerate(lines):
        content = plain(text.plain, MUTED)
        if n == len(lines) - _AXIS_LINES:
            content = content.stylize(FAINT)
        elif n < len(lines) - _AXIS_LINES:
            content = content.stylize(FAINT, _LABEL_WIDTH, _LABEL_WIDTH + 1)
        if banded and banded[0] <= n <= banded[-1]:
            content = content.stylize("on $band", _LABEL_WIDTH + 1)
        for start, end, style in text.spans:
            if not isinstance(style, str) and style.color and style.color.number in styles:
                content = content.stylize(styles[style.color.number], start, end)
        themed.append(content)
    return Content("\n").join(themed)
