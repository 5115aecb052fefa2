"""Lays out a series' history as a chart, in percentages, so that it fits any width."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from nerfconsole.documents.blocks import Chart, Point, Private, Tick
from nerfconsole.records import Band, Run
from nerfconsole.text import date

_MOST_POINTS = 366
_MOST_DOTS = 100  # beyond this, the line alone reads better
_DATE_TICKS = 4


class ChartMeasure(Struct, frozen=True):
    title: str
    of: Callable[[Run], float | None]
    spell: Callable[[float], str]
    # The axis always spans this much, or starts at 0, so that noise looks like noise.
    least_span: float | None = None
    ceiling: float = math.inf


def chart(
    measure: ChartMeasure,
    runs: Sequence[Run],
    usable: set[int],
    *,
    band: Band | None,
    incident: int | None,
    marks: dict[int, str | Private],
) -> Chart | None:
    """Runs stand evenly spaced. `usable`, `incident` and `marks` name them by number."""
    size = math.ceil(len(runs) / _MOST_POINTS) or 1
    groups = [runs[first : first + size] for first in range(0, len(runs), size)]
    values = [_value(measure, group, usable) for group in groups]
    known = [value for value in values if value is not None]
    if not known:
        return None
    levels = _levels(measure, [*known, *((band.low, band.high) if band else ())])
    place_of = {run.number: place / size for place, run in enumerate(runs)}

    def x(place: float) -> float:
        return round(min(100, max(0, 100 * (place + 0.5) / len(groups))), 2)

    def y(value: float) -> float:
        return round(min(100, max(0, 100 * (levels[-1] - value) / (levels[-1] - levels[0]))), 2)

    return Chart(
        title=measure.title,
        points=[
            Point(
                x(place),
                y(value),
                _label(measure, group[0], value),
                any(run.number in usable for run in group),
            )
            for place, (group, value) in enumerate(zip(groups, values, strict=True))
            if value is not None
        ],
        dotted=len(groups) <= _MOST_DOTS,
        step=round(100 / len(groups), 3),
        runs_per_point=size,
        levels=[Tick(y(level), measure.spell(level)) for level in levels],
        dates=[Tick(x(place), label) for place, label in _dates([group[0] for group in groups])],
        band=(y(band.high), y(band.centre), y(band.low)) if band else None,
        incident=x(place_of[incident] - 0.5) if incident in place_of else None,
        marks=[Tick(x(place_of[run]), text) for run, text in marks.items() if run in place_of],
    )


def _value(measure: ChartMeasure, group: Sequence[Run], usable: set[int]) -> float | None:
    counted = [run for run in group if run.number in usable] or group
    values = [value for run in counted if (value := measure.of(run)) is not None]
    return fmean(values) if values else None


def _label(measure: ChartMeasure, run: Run, value: float) -> str:
    return f"Run {run.number}, {date(run.started_at)}: {measure.spell(value)}"


def _levels(measure: ChartMeasure, values: list[float]) -> list[float]:
    """Round numbers that enclose the values."""
    low, high = 0.0, min(measure.ceiling, max(*values, 0.0))
    if measure.least_span is None:
        high = max(high, 4.0)
    else:
        low = max(0.0, min(values))
        spare = max(0.0, measure.least_span - (high - low))
        high = min(measure.ceiling, max(high + spare / 2, measure.least_span))
        low = max(0.0, min(low, high - measure.least_span))
    rough = (high - low) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [count * step for count in range(first, last + 1)]


def _dates(runs: list[Run]) -> list[tuple[int, str]]:
    first, last = runs[0].started_at, runs[-1].started_at
    days = (last - first).days
    spelling = "%H:%M" if first.date() == last.date() else "%b %Y" if days > 300 else "%d %b"
    labels: dict[str, int] = {}
    for tick in range(_DATE_TICKS):
        place = round(tick * (len(runs) - 1) / (_DATE_TICKS - 1))
        labels.setdefault(format(runs[place].started_at, spelling), place)
    return [(place, label) for label, place in labels.items()]
