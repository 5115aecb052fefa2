"""How long the replies are, before and after: the spread in which a tail or a spike shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from math import exp, floor, log
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from nerfconsole.documents.blocks import Bars, Histogram
from nerfconsole.records import Run, Verdict
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import sample_rows
from nerfconsole.text import whole

BINS = 32
LENGTH_MARKS = {"·": "usual", "▾": "under half", "▴": "over twice", "◆": "at the spike"}
LENGTH_SIGNALS = {
    "output_tokens",
    "token_profile",
    "item_lengths",
    "short_replies",
    "long_replies",
    "pile_up",
}
MOST_RUNS = 30  # of each period, the latest

_COLUMNS = ("item", "outcome", "output_tokens", "reasoning_tokens")
_RATIO_TICKS = {1 / 8: "⅛", 1 / 2: "½", 1: "1", 2: "2", 8: "8×"}
_WIDEST_RATIO = log(8)
_LEAST_SPIKE_TOKENS, _LEAST_SPIKE_ITEMS, _LEAST_SPIKE_SHARE = 50, 5, 0.03


class Length(NamedTuple):
    run: int  # by id
    item: str
    tokens: int
    log_ratio: float | None  # to the item's usual length in the baseline


class Lengths(Struct, frozen=True):
    kind: str  # "Reasoning" where it is reported, or else "Output"
    periods: dict[str, list[Length]]
    spike: int | None  # a count at which unusually many replies stop


def read_lengths(
    store: Store, baseline: Sequence[Run], present: Sequence[Run], verdict: Verdict
) -> Lengths:
    runs = {"Baseline": baseline[-MOST_RUNS:], "Present": present[-MOST_RUNS:]}
    rows = {
        name: [
            (run.id, item, output, reasoning)
            for run in own
            for item, outcome, output, reasoning in sample_rows(store, run.id, _COLUMNS)
            if outcome != "error"
        ]
        for name, own in runs.items()
    }
    # Unless both periods report reasoning, it cannot be compared.
    reasons = all(any(row[3] for row in own) for own in rows.values() if own)
    counts = {
        name: [(*row[:2], tokens) for row in own if (tokens := row[3 if reasons else 2])]
        for name, own in rows.items()
    }
    totals, times = defaultdict[str, float](float), Counter[str]()  # of the baseline's log lengths
    for _, item, tokens in counts["Baseline"]:
        totals[item] += log(tokens)
        times[item] += 1

    def length(run: int, item: str, tokens: int, in_baseline: bool) -> Length:
        total, count = totals[item], times[item]
        if in_baseline:  # set against itself, a reply would look more usual than it is
            total, count = total - log(tokens), count - 1
        return Length(run, item, tokens, log(tokens) - total / count if count else None)

    periods = {
        name: [length(*row, name == "Baseline") for row in own]
        for name, own in counts.items()
        if own
    }
    numbers = {run.id: run.number for own in runs.values() for run in own}
    return Lengths("Reasoning" if reasons else "Output", periods, _spike(periods, numbers, verdict))


def _spike(
    periods: dict[str, list[Length]], numbers: dict[int, int], verdict: Verdict
) -> int | None:
    """The count of a pile-up, or else one that the latest period gives on several items."""
    proof = {pair for f in verdict.findings if f.kind == "pile_up" for pair in f.proof}
    latest: list[Length] = []
    for latest in periods.values():
        if piled := [
            length.tokens for length in latest if (numbers[length.run], length.item) in proof
        ]:
            return Counter(piled).most_common(1)[0][0]
    long = [length for length in latest if length.tokens >= _LEAST_SPIKE_TOKENS]
    for tokens, count in Counter(length.tokens for length in long).most_common(1):
        items = {length.item for length in long if length.tokens == tokens}
        if len(items) >= _LEAST_SPIKE_ITEMS and count >= _LEAST_SPIKE_SHARE * len(latest):
            return tokens
    return None


def length_marks(lengths: Lengths) -> dict[str, dict[int, str]]:
    """By item, then by run id. LENGTH_MARKS says what each means."""
    marks: dict[str, dict[int, str]] = defaultdict(dict)
    for length in chain(*lengths.periods.values()):
        ratio = length.log_ratio or 0
        mark = "▴" if ratio > log(2) else "▾" if ratio < -log(2) else "·"
        marks[length.item].setdefault(length.run, "◆" if length.tokens == lengths.spike else mark)
    return marks


def length_shifts(lengths: Lengths) -> dict[str, float]:
    """Each item's mean log ratio in the present."""
    ratios = defaultdict(list)
    for length in lengths.periods.get("Present", ()):
        ratios[length.item].append(length.log_ratio or 0)
    return {item: fmean(own) for item, own in ratios.items()}


def histograms(lengths: Lengths) -> list[Histogram]:
    if not lengths.periods:
        return []
    return list(filter(None, [_around_spike(lengths), _of_counts(lengths), _of_ratios(lengths)]))


def _around_spike(lengths: Lengths) -> Histogram | None:
    """A bin for each count. Among the commonest lengths, wider bins would swallow a spike."""
    if lengths.spike is None:
        return None
    first, rows = lengths.spike - BINS // 2, []
    for name, own in lengths.periods.items():
        counts = Counter(length.tokens for length in own)
        shares = [counts[first + place] / len(own) for place in range(BINS)]
        piled = shares[BINS // 2]
        rows.append(Bars(name, shares, piled, f"{piled:.1%} at exactly {lengths.spike:,}"))
    ticks = {place: whole(first + place) for place in (1, BINS // 2, BINS - 2)}
    return Histogram(f"{lengths.kind} tokens, count by count", _scaled(rows), ticks, BINS // 2)


def _of_counts(lengths: Lengths) -> Histogram:
    ordered = sorted(length.tokens for own in lengths.periods.values() for length in own)
    outliers = len(ordered) // 200  # they go in the end bins, and do not stretch the axis
    ends = [ordered[outliers], ordered[-1 - outliers], lengths.spike or ordered[outliers]]
    low = log(min(ends))
    high = max(log(max(ends)), low + 1, log(4))  # wide enough for four ticks to differ
    rows = []
    for name, own in lengths.periods.items():
        tokens = sorted(length.tokens for length in own)
        piled = tokens.count(lengths.spike or 0) / len(tokens)
        caption = f"median {whole(tokens[len(tokens) // 2])}"
        rows.append(
            Bars(name, _shares([log(count) for count in tokens], low, high), piled, caption)
        )
    places = (0, BINS // 3, 2 * BINS // 3, BINS - 1)
    ticks = {place: whole(exp(low + (place + 0.5) / BINS * (high - low))) for place in places}
    spike_bin = _bin(log(lengths.spike), low, high) if lengths.spike else None
    return Histogram(f"{lengths.kind} tokens, log scale", _scaled(rows), ticks, spike_bin)


def _of_ratios(lengths: Lengths) -> Histogram | None:
    rows = []
    for name, own in lengths.periods.items():
        if ratios := [length.log_ratio for length in own if length.log_ratio is not None]:
            short = sum(ratio < -log(2) for ratio in ratios) / len(ratios)
            long = sum(ratio > log(2) for ratio in ratios) / len(ratios)
            caption = f"{short:.0%} under ½, {long:.0%} over 2"
            rows.append(Bars(name, _shares(ratios, -_WIDEST_RATIO, _WIDEST_RATIO), 0, caption))
    ticks = {_bin(log(r), -_WIDEST_RATIO, _WIDEST_RATIO): text for r, text in _RATIO_TICKS.items()}
    return Histogram("Against each item's usual length", _scaled(rows), ticks) if rows else None


def _bin(value: float, low: float, high: float) -> int:
    return min(max(floor((value - low) / (high - low) * BINS), 0), BINS - 1)


def _shares(values: list[float], low: float, high: float) -> list[float]:
    counts = Counter(_bin(value, low, high) for value in values)
    return [counts[place] / len(values) for place in range(BINS)]


def _scaled(rows: list[Bars]) -> list[Bars]:
    tallest = max(max(row.heights) for row in rows)
    return [
        Bars(row.name, [share / tallest for share in row.heights], row.spike / tallest, row.caption)
        for row in rows
    ]
