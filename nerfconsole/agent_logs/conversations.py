"""Reduces a stream of events to what each conversation, and each day, amounts to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from itertools import groupby
from math import log

from nerfconsole.store.agent_logs import LogEvent

_CACHE_LIFE = timedelta(minutes=5)  # the shortest that either vendor keeps a prompt
_LONG_CACHE_LIFE = timedelta(hours=1)
_LEAST_CACHED_PROMPT = 4_096  # shorter ones may not be cached at all
_SAME_SITTING = timedelta(minutes=30)
_COUNTS_KEPT = 50  # of one conversation, so that a long one cannot make a pile-up alone
AN_HOUR, FIVE_MINUTES = "an hour", "five minutes"
_SIZES = (("nano", "haiku"), ("mini", "sonnet"))  # words in the names of smaller models


@dataclass(slots=True)
class Totals:
    replies: int = 0
    errors: int = 0
    observed: int = 0  # replies of which it is known whether they thought
    thoughts: int = 0
    log_thinking: float = 0.0
    counted: int = 0  # replies with a count of output tokens
    output_tokens: int = 0
    cacheable: int = 0  # prompts that extend one of a few minutes before
    misses: int = 0
    missed_tokens: int = 0
    minutes_cache_tokens: int = 0
    hour_cache_tokens: int = 0
    expired_tokens: int = 0  # that a cache of an hour would still have held

    def add(self, reply: LogEvent, reusable: int) -> None:
        """`reusable` is how much of its prompt the cache should have held."""
        self.replies += 1
        self.observed += reply.thinking_size is not None
        if reply.thinking_size:
            self.thoughts += 1
            self.log_thinking += log(reply.thinking_size)
        if reply.output_tokens is not None:
            self.counted += 1
            self.output_tokens += reply.output_tokens
        self.minutes_cache_tokens += reply.minutes_cache_tokens or 0
        self.hour_cache_tokens += reply.hour_cache_tokens or 0
        if reusable:
            self.cacheable += 1
            if (reply.cached_tokens or 0) < reusable / 2:
                self.misses += 1
                self.missed_tokens += reusable - (reply.cached_tokens or 0)


@dataclass(slots=True)
class Stint:
    """The replies of one conversation that had one model and effort. Subagents are left out."""

    agent: str
    model: str | None
    effort: str | None
    client: str | None
    began: datetime
    totals: Totals = field(default_factory=Totals)
    thinking_tokens: list[int] = field(default_factory=list)

    @property
    def cache_life(self) -> str | None:
        minutes, hour = self.totals.minutes_cache_tokens, self.totals.hour_cache_tokens
        return AN_HOUR if hour > minutes else FIVE_MINUTES if minutes else None


@dataclass(frozen=True)
class Downgrade:
    agent: str
    time: datetime
    before: str
    after: str
    replies: int


@dataclass
class Conversations:
    count: int = 0
    everything: Totals = field(default_factory=Totals)  # with subagents, as are the days
    days: defaultdict[tuple[str, date], Totals] = field(default_factory=lambda: defaultdict(Totals))
    stints: list[Stint] = field(default_factory=list)
    main: list[Stint] = field(default_factory=list)  # the longest stint of each conversation
    downgrades: list[Downgrade] = field(default_factory=list)
    last_reply: dict[str, datetime] = field(default_factory=dict)  # by agent


def conversations_in(events: Iterable[LogEvent], zone: tzinfo | None) -> Conversations:
    """`events` come by conversation and then by time. Both lists of stints are in order of time."""
    result = Conversations()
    for _, own in groupby(events, lambda event: event.conversation):
        _add_conversation(result, own, zone)
    for stints in (result.stints, result.main):
        stints.sort(key=lambda stint: stint.began)
    return result


def _add_conversation(
    result: Conversations, events: Iterable[LogEvent], zone: tzinfo | None
) -> None:
    stints: dict[tuple[str | None, str | None], Stint] = {}
    before, before_time, stint = None, datetime.min, None  # noqa: DTZ901
    replies_before, asked, errors = result.everything.replies, False, 0
    unasked: dict[str, tuple[datetime, str]] = {}  # when a smaller model took over, and from which
    since_then: Counter[str] = Counter()
    for event in events:
        time = datetime.fromisoformat(event.time).astimezone(zone)
        if event.kind != "reply":
            asked, errors = asked or event.kind == "command", errors + (event.kind == "error")
            continue
        reusable = 0
        if not event.subagent:
            key = event.model, event.effort
            stint = stints.get(key) or Stint(event.agent, *key, event.client, time)
            stints[key], stint.totals.errors, errors = stint, stint.totals.errors + errors, 0
            if before and key == (before.model, before.effort):
                if time - before_time < _CACHE_LIFE:
                    reusable = _reusable(before, event)
                elif time - before_time < _LONG_CACHE_LIFE:
                    lost = _reusable(before, event) - (event.cached_tokens or 0)
                    stint.totals.expired_tokens += max(0, lost)
            if before and time - before_time < _SAME_SITTING and not asked:
                _note_downgrade(unasked, before, event, time)
            since_then[event.model or ""] += event.model in unasked
            stint.totals.add(event, reusable)
            if event.thinking_tokens and len(stint.thinking_tokens) < _COUNTS_KEPT:
                stint.thinking_tokens.append(event.thinking_tokens)
            before, before_time, asked = event, time, False
        result.everything.add(event, reusable)
        result.days[event.agent, time.date()].add(event, reusable)
        result.last_reply[event.agent] = max(time, result.last_reply.get(event.agent, time))
    result.count += result.everything.replies > replies_before
    if stint and before:
        stint.totals.errors += errors
        result.stints += stints.values()
        result.main.append(max(stints.values(), key=lambda own: own.totals.replies))
        first, last = next(iter(stints))[0], before.model or ""
        if last in unasked and _size(last) < _size(first):
            result.downgrades.append(
                Downgrade(before.agent, *unasked[last], last, since_then[last])
            )


def _reusable(before: LogEvent, reply: LogEvent) -> int:
    """A prompt that has shrunk was compacted, and rightly misses the cache."""
    old, new = before.input_tokens or 0, reply.input_tokens or 0
    known = reply.cached_tokens is not None
    return min(old, new) if known and old >= _LEAST_CACHED_PROMPT and new >= 0.9 * old else 0


def _note_downgrade(
    unasked: dict[str, tuple[datetime, str]], before: LogEvent, reply: LogEvent, time: datetime
) -> None:
    new, old = reply.model, before.model
    if new and old and new != old and _size(new) < _size(old):
        unasked.setdefault(new, (time, old))


def _size(model: str | None) -> int:
    words = set(re.split(r"\W+", (model or "").lower()))
    return next((size for size, names in enumerate(_SIZES) if words & set(names)), len(_SIZES))
