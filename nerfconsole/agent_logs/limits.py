"""Changes in an agent's limits: its context window, and how much work its quota buys."""

import datetime
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from nerfconsole.agent_logs.files import FORMATS
from nerfconsole.agent_logs.records import LogFinding
from nerfconsole.providers.prices import cost
from nerfconsole.records import Model, Reply
from nerfconsole.stats.changepoint import rank_split
from nerfconsole.store.agent_logs import LogEvent, Reading
from nerfconsole.text import counted, date

_PROBE = 1000  # tokens. Few, since some prices rise for very long prompts
_LEAST_SIGHTS = 3  # conversations, where a context window has gone to and fro
_SAME_RESET = 600  # seconds by which the reset time of one window of quota may wander
_LEAST_USED = 10  # percent. The readings are whole numbers, so less would be mostly rounding
_ONE_MODEL = 0.8  # the share of a window's work that one model must have done
_ALPHA, _LEAST_SIDE, _MOST_TESTED = 0.005, 4, 200  # the last two in windows
_LARGEST_RATIO, _LEAST_DAYS = 0.6, 2  # of the work that a percent buys, and for so long


class Prices(NamedTuple):
    """Dollars for each kind of token, at the API's list prices."""

    fresh: float
    cached: float
    minutes_cache: float
    hour_cache: float
    output: float

    def of(self, reply: LogEvent) -> float:
        parts = (reply.cached_tokens, reply.minutes_cache_tokens, reply.hour_cache_tokens)
        cached = [count or 0 for count in parts]
        counts = (
            max(0, (reply.input_tokens or 0) - sum(cached)),
            *cached,
            reply.output_tokens or 0,
        )
        return sum(price * count for price, count in zip(self, counts, strict=True))


# For weighing one kind of token against another, where a model has no list price.
USUAL_PRICES = Prices(3e-6, 0.3e-6, 3.75e-6, 6e-6, 15e-6)


@cache
def list_prices(agent: str, model_id: str | None) -> Prices | None:
    if not (model_id and (vendor := FORMATS[agent].vendor)):
        return None
    model = Model(name="", provider=vendor, model_id=model_id)
    replies = (
        Reply(input_tokens=_PROBE, output_tokens=0),
        Reply(input_tokens=_PROBE, output_tokens=0, cached_tokens=_PROBE),
        Reply(input_tokens=_PROBE, output_tokens=0, cache_writes=(_PROBE, 0)),
        Reply(input_tokens=_PROBE, output_tokens=0, cache_writes=(0, _PROBE)),
        Reply(input_tokens=0, output_tokens=_PROBE),
    )
    known = [price / _PROBE for reply in replies if (price := cost(model, reply)) is not None]
    return Prices(*known) if known else None


def context_changes(
    readings: Sequence[Reading], zone: datetime.tzinfo | None
) -> Iterator[LogFinding]:
    by_model = defaultdict(list)
    for reading in readings:
        if reading.kind == "context":
            by_model[reading.agent, reading.subject].append(reading)
    # Where sizes go to and fro, the user has several profiles, and one sight proves nothing.
    varied = {agent for (agent, _), own in by_model.items() if len(_stretches(own)) > 2}
    for (agent, model), own in by_model.items():
        stretches = _stretches(own)
        if agent in varied:
            stretches = _stretches(r for s in stretches if len(s) >= _LEAST_SIGHTS for r in s)
        for (before, *_), (after, *_) in pairwise(stretches[-3:]):
            day, smaller = _day(after, zone), after.value < before.value
            text = (
                f"On {date(day)}, the context window of {model} in {agent}"
                f" {'fell' if smaller else 'rose'} from {before.value:,.0f} to {after.value:,.0f}"
                " tokens. A change of plan, or a setting of yours, could also do that."
            )
            title = "smaller context" if smaller else "larger context"
            subject = f"{model} {after.value}"
            yield LogFinding("context_window", text, agent, day, title, subject, smaller)


def _stretches(readings: Iterable[Reading]) -> list[list[Reading]]:
    return [list(alike) for _, alike in groupby(readings, lambda reading: reading.value)]


@dataclass
class _Window:
    """One period of a quota, from its first reading to its highest."""

    first: Reading
    last: Reading
    work: defaultdict[str | None, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def used(self) -> float:
        return self.last.value - self.first.value

    @property
    def model(self) -> str | None:
        least = _ONE_MODEL * sum(self.work.values())
        return next((model for model, work in self.work.items() if work > least), None)


class QuotaWindows:
    """Sets the work done in each window, at list prices, beside the quota that it used."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        by_plan: dict[tuple[str, int, str], list[_Window]] = defaultdict(list)
        quotas = (reading for reading in readings if reading.kind == "quota")
        for reading in sorted(quotas, key=lambda reading: reading.period):
            windows = by_plan[reading.agent, reading.minutes, reading.subject]
            if not windows or reading.period - windows[-1].first.period > _SAME_RESET:
                windows.append(_Window(reading, reading))
            window = windows[-1]
            window.first = min(window.first, reading, key=lambda own: own.time)
            window.last = min(window.last, reading, key=lambda own: (-own.value, own.time))
        self._plans = {
            plan: sorted((w for w in own if w.used >= _LEAST_USED), key=lambda w: w.first.time)
            for plan, own in sorted(by_plan.items())
        }

    def counting(self, events: Iterable[LogEvent]) -> Iterator[LogEvent]:
        """Passes the events on, and adds each reply to the windows that it falls in."""
        for event in events:
            for (agent, *_), windows in self._plans.items():
                if event.kind == "reply" and event.agent == agent:
                    place = bisect_left(windows, event.time, key=lambda w: w.first.time)
                    if place and event.time <= windows[place - 1].last.time:
                        prices = list_prices(agent, event.model) or USUAL_PRICES
                        windows[place - 1].work[event.model] += prices.of(event)
            yield event

    def findings(self, zone: datetime.tzinfo | None) -> Iterable[LogFinding]:
        """For each model, from the shortest window that shows one."""
        found: dict[tuple[str, str], LogFinding] = {}
        for (agent, *_), windows in self._plans.items():
            for model in sorted({window.model for window in windows if window.model}):
                own = [window for window in windows if window.model == model][-_MOST_TESTED:]
                if finding := _quota_finding(own, model, zone):
                    found.setdefault((agent, model), finding)
        return found.values()


def _quota_finding(
    windows: list[_Window], model: str, zone: datetime.tzinfo | None
) -> LogFinding | None:
    if len(windows) < 2 * _LEAST_SIDE:
        return None
    bought = np.array([sum(window.work.values()) / window.used for window in windows])
    split, p = rank_split(bought, _LEAST_SIDE)
    before = np.median(bought[:split])
    ratio, latest = (np.median(part) / before for part in (bought[split:], bought[-_LEAST_SIDE:]))
    days = {_day(window.first, zone) for window in windows[split:]}
    if p > _ALPHA or max(ratio, latest) > _LARGEST_RATIO or len(days) < _LEAST_DAYS:
        return None
    agent, hours = windows[0].first.agent, windows[0].first.minutes / 60
    length = f"{hours / 24:g}-day" if hours >= 24 else f"{hours:g}-hour"
    text = (
        f"Since {date(min(days))}, a percent of the {length} quota of {agent} buys {1 - ratio:.0%}"
        f" less work from {model}, with tokens weighed by their list prices"
        f" ({counted(len(windows) - split, 'window')} against {split:,}). Use on the web or on"
        " another machine, a faster tier or a change of plan would look the same."
    )
    return LogFinding("quota", text, agent, min(days), "quota buys less", model)


def _day(reading: Reading, zone: datetime.tzinfo | None) -> datetime.date:
    return datetime.datetime.fromisoformat(reading.time).astimezone(zone).date()
