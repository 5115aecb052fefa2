"""Lays out a series' history as a chart, in percentages, so that it fits any width."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from nerfconsole.documents.blocks import Chart, Point, Private, Tick
from nerfconsole.records import Band, Fact, Run
from nerfconsole.reports.evidence import Evidence
from nerfconsole.text import date, percent, whole

_MOST_POINTS = 366
_MOST_DOTS = 100  # beyond this, the line alone reads better
_DATE_TICKS = 4


class _Measure(Struct, frozen=True):
    title: str
    signal: str
    of: Callable[[Run], float | None]
    spell: Callable[[float], str]
    # The axis always spans this much, or starts at 0, so that noise looks like noise.
    least_span: float | None = None
    ceiling: float = math.inf


_ACCURACY = _Measure("Accuracy", "accuracy", lambda run: run.accuracy, percent, 0.4, ceiling=1.0)
_TOKENS = _Measure(
    "Output tokens, median per sample", "output_tokens", lambda run: run.output_tokens, whole
)


def charts(evidence: Evidence) -> list[Chart]:
    accuracy = _chart(_ACCURACY, evidence, evidence.verdict.accuracy_band)
    return list(filter(None, [accuracy, _chart(_TOKENS, evidence, evidence.verdict.tokens_band)]))


def _chart(measure: _Measure, evidence: Evidence, band: Band | None) -> Chart | None:
    """Runs stand evenly spaced. Each chart shades the change of its own signal."""
    runs, changes = evidence.runs, evidence.verdict.changes
    own = (change for change in changes if change.alarmed and change.signal == measure.signal)
    incident = min((change.runs[0] for change in own), default=None)
    facts = defaultdict(list)
    for fact in evidence.marks:
        facts[fact.run].append(fact)
    size = math.ceil(len(runs) / _MOST_POINTS) or 1
    groups = [runs[first : first + size] for first in range(0, len(runs), size)]
    values = [_value(measure, group) for group in groups]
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
                f"Run {group[0].number}, {date(group[0].started_at)}: {measure.spell(value)}",
                any(run.usable for run in group),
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
        marks=[Tick(x(place_of[run]), _mark(own)) for run, own in facts.items() if run in place_of],
    )


def _value(measure: _Measure, group: Sequence[Run]) -> float | None:
    counted = [run for run in group if run.usable] or group
    values = [value for run in counted if (value := measure.of(run)) is not None]
    return fmean(values) if values else None


def _mark(facts: list[Fact]) -> Private:
    public = "; ".join(fact.text if fact.kind != "note" else "a note" for fact in facts)
    return Private("; ".join(fact.text for fact in facts), "note", public)


def _levels(measure: _Measure, values: list[float]) -> list[float]:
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
