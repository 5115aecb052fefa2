"""What changed in an agent's logs, and when. The conversation is the unit of every test."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, timedelta, tzinfo
from math import exp
from typing import NamedTuple, get_args

import numpy as np

from nerfconsole.agent_logs.conversations import (
    FIVE_MINUTES,
    Conversations,
    Stint,
    Totals,
    conversations_in,
)
from nerfconsole.agent_logs.files import FORMATS
from nerfconsole.agent_logs.limits import QuotaWindows, context_changes, list_prices
from nerfconsole.agent_logs.records import (
    LogDay,
    LogFinding,
    LogFindingKind,
    LogSummary,
    Setting,
    SettingChange,
    Timeline,
)
from nerfconsole.providers.presets import EFFORTS
from nerfconsole.stats.changepoint import rank_split
from nerfconsole.stats.spikes import sharpest_spike
from nerfconsole.store.agent_logs import LogEvent, Reading
from nerfconsole.text import counted, date, dollars, listed

_ALPHA = 0.005  # for each test, of which there are four for each model and effort
_LEAST_SIDE = 4  # conversations
_LEAST_REPLIES = 3  # for a conversation to count in a test
_MOST_TESTED = 600  # the latest conversations
_USUAL_OF, _LEAST_USUAL, _USUAL_SHARE = 8, 3, 0.75  # so many conversations show what is usual
_NAMED_CHANGES = 3
_PILE_P, _LEAST_PILE, _PILE_CONVERSATIONS = 1e-5, 128, 3
_PILE_DAYS = timedelta(days=60)


class _Shift(NamedTuple):
    before: float
    after: float
    later: list[Stint]
    earlier: int  # conversations


def summarise(
    events: Iterable[LogEvent], readings: Sequence[Reading] = (), zone: tzinfo | None = UTC
) -> LogSummary:
    """Its dates are those of `zone`, or local ones for None."""
    windows = QuotaWindows(readings)
    conversations = conversations_in(windows.counting(events), zone)
    agents = [agent for agent in FORMATS if any(own == agent for own, _ in conversations.days)]
    timelines = [_timeline(agent, conversations) for agent in agents]
    findings = [finding for timeline in timelines for finding in _changes_of_setting(timeline)]
    findings += [*_downgrades(conversations), *_cache_life(conversations)]
    findings += [*context_changes(readings, zone), *windows.findings(zone)]
    alike = defaultdict(list)
    for stint in conversations.stints:
        alike[stint.agent, stint.model, stint.effort].append(stint)
    for stints in alike.values():
        for test in (_thinking, _pile_up, _cache, _errors):
            findings += test(stints)
    everything = conversations.everything
    return LogSummary(
        conversations=conversations.count,
        replies=everything.replies,
        output_tokens=everything.output_tokens if everything.counted else None,
        findings=sorted(findings, key=lambda finding: finding.date, reverse=True),
        timelines=timelines,
    )


def _timeline(agent: str, conversations: Conversations) -> Timeline:
    days = [
        LogDay(
            day,
            totals.replies,
            _ratio(totals.thoughts, totals.observed),
            _ratio(totals.output_tokens, totals.counted),
            _ratio(totals.misses, totals.cacheable),
        )
        for (own, day), totals in sorted(conversations.days.items())
        if own == agent
    ]
    main = [stint for stint in conversations.main if stint.agent == agent]
    changes = [
        SettingChange(first.began.date(), setting, before, getattr(first, setting))
        for setting in get_args(Setting)
        for before, first in _usual_changes(main, setting)
    ]
    latest = Counter((stint.model, stint.effort) for stint in reversed(main[-5:]))
    model, effort = latest.most_common(1)[0][0] if latest else (None, None)
    changes.sort(key=lambda change: change.date)
    client, last_reply = main[-1].client if main else None, conversations.last_reply[agent]
    return Timeline(
        agent, days, changes, FORMATS[agent].provider, model, effort, client, last_reply
    )


def _usual_changes(main: Sequence[Stint], setting: str) -> Iterator[tuple[str, Stint]]:
    """Each old value, with the first stint of one that fills most of the next conversations."""
    known = [stint for stint in main if getattr(stint, setting)]
    values, usual = [getattr(stint, setting) for stint in known], None
    for place, value in enumerate(values):
        coming = values[place : place + _USUAL_OF]
        unbroken = coming[:_LEAST_USUAL] == [value] * _LEAST_USUAL
        # A client is updated for good, and often, so a few conversations are enough for it.
        never_again = usual not in values[place:] and value not in values[:place]
        if (
            value != usual
            and unbroken
            and (never_again or coming.count(value) >= _USUAL_SHARE * len(coming))
        ):
            if usual:
                yield usual, known[place]
            usual = value


def _changes_of_setting(timeline: Timeline) -> Iterator[LogFinding]:
    agent = timeline.agent
    for setting in get_args(Setting):
        changes = [change for change in timeline.changes if change.setting == setting]
        name = "client version" if setting == "client" else setting
        for change in changes[-_NAMED_CHANGES:]:
            text = (
                f"On {date(change.date)}, the usual {name} of {agent} changed from {change.before}"
                f" to {change.after}."
            )
            title = f"{setting} is now {change.after}"
            lowered = setting == "effort" and _is_lower(change.after, change.before)
            yield LogFinding(setting, text, agent, change.date, title, change.before, lowered)


def _is_lower(effort: str, before: str) -> bool:
    return before in EFFORTS and effort in EFFORTS[: EFFORTS.index(before)]


def _cache_life(conversations: Conversations) -> Iterator[LogFinding]:
    for agent in FORMATS:
        main = [stint for stint in conversations.main if stint.agent == agent]
        for before, first in list(_usual_changes(main, "cache_life"))[-_NAMED_CHANGES:]:
            day, shorter = first.began.date(), first.cache_life == FIVE_MINUTES
            text = (
                f"On {date(day)}, the life of the prompt cache of {agent} changed from {before} to"
                f" {first.cache_life}.{_cost_of_expiry(conversations, first) if shorter else ''} A"
                " change of plan, extra usage, an API key or a setting of yours could also do that."
            )
            title = "shorter cache life" if shorter else "longer cache life"
            yield LogFinding("cache_life", text, agent, day, title, "", shorter)


def _cost_of_expiry(conversations: Conversations, first: Stint) -> str:
    tokens, price = 0, 0.0
    for stint in conversations.stints:
        is_later = stint.agent == first.agent and stint.began >= first.began
        if is_later and stint.cache_life == FIVE_MINUTES:
            tokens += stint.totals.expired_tokens
            if prices := list_prices(stint.agent, stint.model):
                price += stint.totals.expired_tokens * (prices.minutes_cache - prices.cached)
    if not tokens:
        return " No pause has outlasted it yet."
    return f" Since then, that has had {tokens:,} tokens read again{_worth(price)}."


def _downgrades(conversations: Conversations) -> Iterator[LogFinding]:
    for agent in FORMATS:
        own = [
            d for d in conversations.downgrades if d.agent == agent and d.replies >= _LEAST_REPLIES
        ]
        if own:
            latest = max(own, key=lambda downgrade: downgrade.time)
            text = (
                f"{counted(len(own), 'conversation')} of {agent} went on with a smaller model, and"
                f" no command asked for that. The latest went from {latest.before} to"
                f" {latest.after} on {date(latest.time.date())}, for {latest.replies:,} replies."
            )
            yield LogFinding("smaller_model", text, agent, latest.time.date(), "smaller model", "")


def _thinking(stints: list[Stint]) -> Iterator[LogFinding]:
    """Thinking follows the work, so only a very large shift is worth a word."""
    often = _shift(stints, lambda totals: (totals.thoughts, totals.observed))
    if often:
        low, high = sorted(often[:2])
        if high >= max(2 * low, low + 0.2):
            words = f"thinks in {often.after:.0%} of its replies, against {often.before:.0%} before"
            title = "thinks less" if often.after < often.before else "thinks more"
            yield _finding("thinking", title, often, words)
    if length := _shift(stints, lambda totals: (totals.log_thinking, totals.thoughts)):
        ratio = exp(length.after - length.before)
        if not 0.55 < ratio < 1 / 0.55:
            size = f"{1 - ratio:.0%} less" if ratio < 1 else f"{ratio:.1f} times as long"
            title = "thinks less" if ratio < 1 else "thinks more"
            yield _finding("thinking", title, length, f"thinks {size} when it does think")


def _cache(stints: list[Stint]) -> Iterator[LogFinding]:
    shift = _shift(stints, lambda totals: (totals.misses, totals.cacheable))
    if shift and shift.after >= max(2 * shift.before, shift.before + 0.08):
        tokens = sum(stint.totals.missed_tokens for stint in shift.later)
        prices = list_prices(stints[0].agent, stints[0].model)
        worth = _worth(tokens * (prices.fresh - prices.cached) if prices else 0)
        yield _finding(
            "cache",
            "misses the cache",
            shift,
            f"misses the cache on {shift.after:.0%} of the prompts that came within five minutes of"
            f" the last, against {shift.before:.0%} before",
            f" That is {tokens:,} tokens read again{worth}.",
        )


def _errors(stints: list[Stint]) -> Iterator[LogFinding]:
    shift = _shift(stints, lambda totals: (totals.errors, totals.errors + totals.replies))
    if shift and shift.after >= max(3 * shift.before, shift.before + 0.03):
        words = f"has an API error or a malformed tool call in {shift.after:.0%} of its turns"
        yield _finding(
            "errors", "more errors", shift, f"{words}, against {shift.before:.0%} before"
        )


def _pile_up(stints: list[Stint]) -> Iterator[LogFinding]:
    recent = [stint for stint in stints if stints[-1].began - stint.began <= _PILE_DAYS]
    counts = np.array([n for stint in recent for n in stint.thinking_tokens], np.int64)
    long = int((counts >= _LEAST_PILE).sum())
    piles: dict[int, int] = {}
    while len(piles) < 3 and (spike := sharpest_spike(counts, _LEAST_PILE)) and spike.p <= _PILE_P:
        if sum(spike.at in stint.thinking_tokens for stint in recent) >= _PILE_CONVERSATIONS:
            piles[spike.at] = spike.size
        counts = counts[counts != spike.at]
    if piles:
        hit = [stint for stint in recent if not piles.keys().isdisjoint(stint.thinking_tokens)]
        text = (
            f"Since {date(hit[0].began.date())}, {_who(hit[0])} has stopped reasoning at exactly"
            f" {listed([f'{count:,}' for count in sorted(piles)])} tokens in"
            f" {sum(piles.values()) / long:.0%} of its longer replies"
            f" ({counted(len(hit), 'conversation')}). That is far beyond chance."
        )
        agent, day = hit[0].agent, hit[0].began.date()
        yield LogFinding("pile_up", text, agent, day, "reasoning stops short", _who(hit[0]))


def _shift(stints: list[Stint], read: Callable[[Totals], tuple[float, int]]) -> _Shift | None:
    """`read` gives a conversation's total and its count. Each conversation then weighs the same."""
    tested = [stint for stint in stints if read(stint.totals)[1] >= _LEAST_REPLIES][-_MOST_TESTED:]
    if len(tested) < 2 * _LEAST_SIDE:
        return None
    values = np.array([total / count for total, count in (read(stint.totals) for stint in tested)])
    split, p = rank_split(values, _LEAST_SIDE)
    if p > _ALPHA:
        return None
    return _Shift(float(values[:split].mean()), float(values[split:].mean()), tested[split:], split)


def _finding(
    kind: LogFindingKind, title: str, shift: _Shift, words: str, more: str = ""
) -> LogFinding:
    first = shift.later[0]
    text = (
        f"Since {date(first.began.date())}, {_who(first)} {words}"
        f" ({counted(len(shift.later), 'conversation')} against {shift.earlier:,}).{more}"
    )
    warning = title != "thinks more"
    return LogFinding(kind, text, first.agent, first.began.date(), title, _who(first), warning)


def _who(stint: Stint) -> str:
    effort = f" at {stint.effort} effort" if stint.effort else ""
    return f"{stint.model or 'the model'}{effort} in {stint.agent}"


def _worth(price: float) -> str:
    return f", about {dollars(price)} more than cached ones at list prices" if price > 0 else ""


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
