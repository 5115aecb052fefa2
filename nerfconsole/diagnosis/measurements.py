"""What a probe's samples show, beside its score."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from statistics import fmean, median

from nerfconsole.records import GRADED, Item, Outcome, Reply, Sample

Asked = list[tuple[Item, Sample]]
Measurements = dict[str, float | str | None]

_LEAST_STREAM_MS = 20  # a reply that came in one piece has no speed of its own


def by_question(asked: Asked) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for item, sample in asked:
        groups[item.group or item.id].append(sample)
    return groups


def accuracy_by(asked: Asked, label: Callable[[Item], str]) -> Measurements:
    groups = defaultdict(list)
    for item, sample in asked:
        if sample.outcome in GRADED:
            groups[label(item)].append(sample.outcome is Outcome.CORRECT)
    return {name: f"{sum(marks)}/{len(marks)}" for name, marks in groups.items()}


def family(sample: Sample, name: str) -> dict[str, float]:
    """A sample's features of one family, without the family's name."""
    parts = ((key.partition(":"), value) for key, value in (sample.features or {}).items())
    return {rest: value for (first, _, rest), value in parts if first == name}


def timings(reply: Reply) -> dict[str, float]:
    measured = {"latency (ms)": reply.latency_ms, "first token (ms)": reply.first_token_ms}
    written = (reply.output_tokens or 0) - (reply.reasoning_tokens or 0)
    if reply.latency_ms and reply.first_token_ms and written > 1:
        streaming = reply.latency_ms - reply.first_token_ms
        # When thoughts are streamed, the first token is one of them, so they are timed too.
        tokens = (reply.output_tokens or 0) if reply.reasoning else written
        if streaming >= _LEAST_STREAM_MS:
            measured["tokens per second"] = 1000 * (tokens - 1) / streaming
    return {name: value for name, value in measured.items() if value and value > 0}


def brier(sample: Sample) -> float:
    """A reply with no readable answer or confidence is as bad as no forecast at all."""
    stated = family(sample, "confidence").get("stated")
    return 0.25 if stated is None else (stated - (sample.outcome is Outcome.CORRECT)) ** 2


def of_style(asked: Asked) -> Measurements:
    styles = [style for _, sample in asked if (style := family(sample, "style"))]
    features = (
        ("length", "words", math.exp),
        ("sentence_length", "words a sentence", math.exp),
        ("vocabulary", "distinct words (%)", lambda value: 100 * math.exp(value)),
        ("markdown", "markdown per 100 words", math.expm1),
        ("hedging", "hedges per 100 words", math.expm1),
    )
    return {label: _median(undo(style[name]) for style in styles) for name, label, undo in features}


def of_timing(asked: Asked) -> Measurements:
    timed = [timings(sample.reply) for _, sample in asked]
    names = ("first token (ms)", "tokens per second", "latency (ms)")
    return {name: _median(times[name] for times in timed if name in times) for name in names}


def of_fingerprint(asked: Asked) -> Measurements:
    replies = [sample.reply for _, sample in asked]
    counts = [reply.input_tokens for reply in replies if reply.input_tokens is not None]
    tops = [max(reply.logprobs.values()) for reply in replies if reply.logprobs]
    return {
        "served as": _served(replies),
        "input tokens": sum(counts) if counts else None,
        "top logprob": round(fmean(tops), 2) if tops else None,
    }


def of_zeroprint(asked: Asked) -> Measurements:
    picks = [Counter(s.answer for s in group if s.answer) for group in by_question(asked).values()]
    favourites = [counts.most_common(1)[0] for counts in picks if counts]
    made = sum(counts.total() for counts in picks)
    return {
        "favourites": " ".join(word for word, _ in favourites[:8]) or None,
        "favourite picked (%)": round(100 * sum(n for _, n in favourites) / made) if made else None,
    }


def of_calibration(asked: Asked) -> Measurements:
    graded = [sample for _, sample in asked if sample.outcome in GRADED]
    stated = [chance for sample in graded for chance in family(sample, "confidence").values()]
    return {
        "Brier score": round(fmean(map(brier, graded)), 3) if stated else None,
        "mean confidence (%)": round(100 * fmean(stated)) if stated else None,
    }


def of_routing(asked: Asked) -> Measurements:
    measured: Measurements = {}
    for form, looks in enumerate(("easy", "hard"), 1):
        replies = [sample.reply for item, sample in asked if form_of(item) == form]
        measured[f"{looks} tokens"] = _median(r.output_tokens for r in replies if r.output_tokens)
        measured[f"{looks} served as"] = _served(replies)
    if measured["easy served as"] == measured["hard served as"]:
        del measured["easy served as"], measured["hard served as"]
    return measured


def form_of(item: Item) -> int:
    """Counts from 1."""
    return int(item.id.rpartition(".")[2]) if item.group else 1


def _served(replies: list[Reply]) -> str | None:
    return " and ".join(sorted({r.served_model for r in replies if r.served_model})) or None


def _median(values: Iterable[float]) -> float | None:
    known = list(values)
    return round(median(known), 1) if known else None


EXTRAS: dict[str, Callable[[Asked], Measurements]] = {
    "style": of_style,
    "timing": of_timing,
    "fingerprint": of_fingerprint,
    "zeroprint": of_zeroprint,
    "calibration": of_calibration,
    "routing": of_routing,
}
