"""What a chart or sparkline can follow, scaled so that noise looks flat and a change does not."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from statistics import fmean, median

from msgspec import Struct
from rich.text import Text

from nerfconsole.console.content import plain, tokens
from nerfconsole.records import Band, Effect, Outcome, Run, Verdict
from nerfconsole.reports.wording import seconds
from nerfconsole.text import capitalised, percent, signed

_BLOCKS, _CENTRE = "▁▂▃▄▅▆▇", 3  # the full block is left out, so that rows never touch
_DAY = 86_400
_SLOTS = (60, 600, 3600, 6 * 3600, _DAY)  # seconds that one column may stand for


class Scale(Struct, frozen=True):
    """The usual level of a figure, and how far one step of a sparkline is from it."""

    centre: float
    step: float

    def block(self, value: float) -> str:
        level = _CENTRE + round((value - self.centre) / self.step)
        return _BLOCKS[min(max(level, 0), len(_BLOCKS) - 1)]


class Measure(Struct, frozen=True, kw_only=True):
    title: str
    signal: str
    value: Callable[[Run], float | None]
    spell: Callable[[float | None], str]
    band: Callable[[Verdict], Band | None] = lambda _: None
    is_share: bool = False

    def scale(self, verdict: Verdict, values: Sequence[float]) -> Scale:
        """A step is half the usual band, but no less than a deterministic model's one flip."""
        band = self.band(verdict)
        centre = band.centre if band else median(values or [0])
        least = 0.04 if self.is_share else max(0.12 * centre, 0.5)
        return Scale(centre, max((band.high - band.low) / 2 if band else 3 * least, least))


ACCURACY = Measure(
    title="Accuracy",
    signal="accuracy",
    value=lambda run: run.accuracy,
    spell=percent,
    band=lambda verdict: verdict.accuracy_band,
    is_share=True,
)
TOKENS = Measure(
    title="Output tokens",
    signal="output_tokens",
    value=lambda run: run.output_tokens,
    spell=tokens,
    band=lambda verdict: verdict.tokens_band,
)
_MEASURES = {
    "accuracy": ACCURACY,
    "output_tokens": TOKENS,
    "latency": Measure(
        title="Latency", signal="latency", value=lambda run: run.summary.latency_ms, spell=seconds
    ),
}


def measures_for(verdict: Verdict, runs: Sequence[Run]) -> list[Measure]:
    """The signal that fired first, then the usual two. Open prompts have no accuracy."""
    fired = [_measure_of(verdict.lead.signal, verdict.lead.unit)] if verdict.lead else []
    measures = dict.fromkeys([*fired, ACCURACY, TOKENS])
    return [m for m in measures if any(m.value(run) is not None for run in runs)]


@cache
def _measure_of(signal: str, unit: str) -> Measure:
    def share(run: Run) -> float | None:
        return run.summary.outcomes[Outcome(signal)] / (run.summary.samples or 1)

    def as_judged(run: Run) -> float | None:
        effect = run.verdict.effect_on(signal) if run.verdict else None
        return effect.change if effect else None

    def spell(change: float | None) -> str:
        return "–" if change is None else _change(change, unit)

    title = capitalised(signal.replace("_", " "))
    if signal in list(Outcome):
        return Measure(title=title, signal=signal, value=share, spell=percent, is_share=True)
    # A run keeps no figure of its own for the rest, but its verdict says how far they had moved.
    moved = Measure(title=f"{title}, change as judged", signal=signal, value=as_judged, spell=spell)
    return _MEASURES.get(signal, moved)


def spell_change(effect: Effect) -> str:
    return _change(effect.change, effect.unit)


def _change(change: float, unit: str) -> str:
    if unit == "points":
        return signed(100 * change, ".0f").replace("+0", "0")
    return signed(change, ".0%" if unit == "ratio" else ".2f").replace("+0%", "0%")


class TimeAxis(Struct, frozen=True):
    """Equal slots of time that end now. Every sparkline on a screen shares one."""

    slot: int  # seconds
    last: int  # the slot that holds now
    columns: int
    offset: float  # of the local time, so that a slot of a day is the user's day

    @classmethod
    def over(cls, times: Iterable[datetime], now: datetime, columns: int) -> "TimeAxis":
        """The finest that holds all the times, up to a day a column unless none is that recent."""
        ages = [(now - time).total_seconds() for time in times] or [_DAY * columns]
        room = max(columns - 1, 1)
        slot = next((slot for slot in _SLOTS if max(ages) <= slot * room), _DAY)
        if min(ages) > _DAY * columns:
            slot = _DAY * math.ceil(max(ages) / _DAY / room)
        offset = (now.utcoffset() or timedelta()).total_seconds()
        return cls(slot, int((now.timestamp() + offset) // slot), columns, offset)

    @property
    def length(self) -> timedelta:
        return timedelta(seconds=self.slot * self.columns)

    def column(self, time: datetime) -> int:
        back = self.last - int((time.timestamp() + self.offset) // self.slot)
        return self.columns - 1 - max(back, 0)


class Track(Struct, frozen=True):
    """A figure over time, as a sparkline draws it."""

    points: list[tuple[datetime, float]]
    scale: Scale
    since: datetime | None = None  # when it moved
    tone: str = ""  # and its style from then on

    def sparkline(self, axis: TimeAxis, style: str) -> Text:
        slots = defaultdict(list)
        for time, value in self.points:
            slots[axis.column(time)].append(value)
        turn = axis.column(self.since) if self.since else axis.columns
        stretches = groupby(range(axis.columns), lambda n: self.tone if n >= turn else style)
        return Text().join(
            plain("".join(self.scale.block(fmean(slots[n])) if slots[n] else " " for n in ns), tone)
            for tone, ns in stretches
        )
