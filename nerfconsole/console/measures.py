"""Accuracy and tokens, scaled to the baseline so that noise looks flat and a change does not."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import median

from msgspec import Struct
from textual.content import Content

from nerfconsole.console.content import LIVE, MUTED, STATE_STYLES, plain, tokens
from nerfconsole.records import Band, Effect, Run, RunStatus, Verdict
from nerfconsole.text import percent, signed

_BLOCKS = "▁▂▃▄▅▆▇█"
_CENTRE = 4
_GAP = "·"


class Scale(Struct, frozen=True):
    """The baseline's centre and the half-width of its band, on a measure's own axis."""

    centre: float
    noise: float


class Measure(Struct, frozen=True, kw_only=True):
    title: str
    signal: str
    value: Callable[[Run], float | None]
    band: Callable[[Verdict], Band | None]
    axis: Callable[[float], float]  # on which noise is even
    spell: Callable[[float | None], str]
    least_noise: float  # or a deterministic model would show one flip as a cliff
    usual_noise: float  # until there is a band
    ceiling: float

    def scale(self, verdict: Verdict | None, values: Sequence[float | None]) -> Scale:
        if verdict and (band := self.band(verdict)):
            centre, low, high = map(self.axis, (band.centre, band.low, band.high))
            return Scale(centre, max(centre - low, high - centre, self.least_noise))
        known = [self.axis(value) for value in values if value is not None]
        return Scale(median(known) if known else 0, self.usual_noise)

    def effect(self, verdict: Verdict) -> Effect | None:
        overall = (e for e in verdict.effects if e.signal == self.signal and e.probe is None)
        return next(overall, None)


ACCURACY = Measure(
    title="Accuracy",
    signal="accuracy",
    value=lambda run: run.summary.accuracy,
    band=lambda verdict: verdict.accuracy_band,
    axis=float,
    spell=percent,
    least_noise=0.04,
    usual_noise=0.12,
    ceiling=1,
)

TOKENS = Measure(
    title="Output tokens",
    signal="output_tokens",
    value=lambda run: run.summary.output_tokens,
    band=lambda verdict: verdict.tokens_band,
    axis=lambda count: math.log(max(count, 1)),
    spell=tokens,
    least_noise=0.1,
    usual_noise=0.25,
    ceiling=math.inf,
)


def spell_change(change: float, unit: str) -> str:
    if unit == "points":
        return signed(change * 100, ".1f" if abs(change) < 0.9995 else ".0f")
    return signed(change, ".0%") if unit == "ratio" else signed(change, ".2f")


def block(value: float, scale: Scale) -> str:
    """One step for each half-width of the band: most unchanged runs get the middle block."""
    level = _CENTRE + round((value - scale.centre) / scale.noise)
    return _BLOCKS[min(max(level, 0), len(_BLOCKS) - 1)]


def sparkline(measure: Measure, runs: Sequence[Run], verdict: Verdict, width: int) -> Content:
    runs = runs[-width:]
    ended = [run for run in runs if run.ended_at]
    scale = measure.scale(verdict, [measure.value(run) for run in ended or runs])
    alarmed = (effect := measure.effect(verdict)) is not None and effect.alarmed

    def glyph(run: Run) -> str:
        value = measure.value(run)
        return _GAP if value is None else block(measure.axis(value), scale)

    def style(run: Run) -> str:
        if run.status is RunStatus.RUNNING:
            return LIVE
        if alarmed and in_incident(run, verdict):
            return STATE_STYLES[verdict.state]
        return MUTED

    stretches = groupby(runs, style)
    return Content("").join(plain("".join(map(glyph, part)), kind) for kind, part in stretches)


def in_incident(run: Run, verdict: Verdict) -> bool:
    incident = verdict.open_incident
    return incident is not None and run.started_at >= incident.started_at
