"""Tells which of a file's runs and samples the store already holds, so that none is added twice."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import count
from operator import attrgetter

from msgspec import Struct

from nerfconsole.exchange.incoming import IncomingRun
from nerfconsole.store.imports import Brief, HeldRun
from nerfconsole.tables.source import quoted

_START = attrgetter("started_at")


def match_runs(runs: Sequence[IncomingRun], held: Sequence[HeldRun]) -> dict[IncomingRun, HeldRun]:
    """The stored run that each of one model's runs is, if any. `held` comes oldest first."""
    by_uid, identities = {stored.uid: stored for stored in held}, {run.identity for run in runs}
    others = [stored for stored in held if stored.uid not in identities]
    matches: dict[HeldRun, IncomingRun] = {}
    for run in runs:
        same = [by_uid[run.identity]] if run.identity in by_uid else _saved_otherwise(run, others)
        if same and (same[1:] or matches.setdefault(same[0], run) is not run):
            raise run.mistake(
                f"the history has runs at {run.started_at:%Y-%m-%dT%H:%M:%S} that this file divides"
                " differently.\nGive it the `run` column that it had before, or import it under"
                " another --model."
            )
    return {run: stored for stored, run in matches.items()}


def _saved_otherwise(run: IncomingRun, held: list[HeldRun]) -> list[HeldRun]:
    """Its twins, if the table lost its microseconds or `run` column, or gained early rows."""
    if run.uid or not (start := run.started_at):
        return []
    latest = start if start.microsecond else start + timedelta(microseconds=999_999)
    end = max(latest, run.ended_at or start)
    return [
        stored
        for stored in held[
            bisect_left(held, start, key=_START) : bisect_right(held, end, key=_START)
        ]
        if (
            run.label == stored.label if run.label and stored.label else stored.started_at <= latest
        )
    ]


class Revision(Struct):
    """What leaves only the new among one run's staged samples, each with a repeat number."""

    dropped: list[int] = []  # staged ids
    repeats: list[tuple[int, int]] = []  # a number for each new sample that had none, and its id
    differing: int = 0  # dropped samples whose stored outcome is another


def revision(run: IncomingRun, staged: Iterable[Brief], held: Iterable[Brief]) -> Revision:
    result, stored = Revision(), _by_item(held)
    for item, samples in _by_item(staged).items():
        earlier = {sample.repeat: sample for sample in stored.get(item, ())}
        numbered: dict[int | None, Brief] = {}
        for sample in (sample for sample in samples if sample.repeat is not None):
            if (first := numbered.setdefault(sample.repeat, sample)).outcome != sample.outcome:
                raise run.mistake(
                    f"rows {first.row} and {sample.row} are both repeat {sample.repeat} of item"
                    f" {quoted(item)} in this run, with different outcomes. Remove one."
                )
            if first is not sample:
                result.dropped.append(sample.id)
        new, pairs = _paired(
            [sample for sample in samples if sample.repeat is None],
            [sample for repeat, sample in earlier.items() if repeat not in numbered],
        )
        pairs += [(numbered[repeat], earlier[repeat]) for repeat in numbered if repeat in earlier]
        result.dropped += [sample.id for sample, _ in pairs]
        result.differing += sum(sample.outcome != twin.outcome for sample, twin in pairs)
        free = (repeat for repeat in count() if repeat not in earlier and repeat not in numbered)
        result.repeats += zip(free, (sample.id for sample in new), strict=False)
    return result


def _paired(
    samples: list[Brief], held: list[Brief]
) -> tuple[list[Brief], list[tuple[Brief, Brief]]]:
    """The samples that are new, and the others with their likeliest twins: order says nothing."""
    pairs = []
    for likeness in map(attrgetter, ("figures", "outcome", "item")):
        alike, rest = defaultdict(list), []
        for stored in held:
            alike[likeness(stored)].append(stored)
        for sample in samples:
            if twins := alike.get(likeness(sample)):
                pairs.append((sample, twins.pop()))
            else:
                rest.append(sample)
        samples, held = rest, [stored for twins in alike.values() for stored in twins]
        if not (samples and held):
            break
    return samples, pairs


def _by_item(samples: Iterable[Brief]) -> dict[str, list[Brief]]:
    by_item = defaultdict(list)
    for sample in samples:
        by_item[sample.item].append(sample)
    return by_item
