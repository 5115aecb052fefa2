"""Tells which of a file's runs and samples the store already holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from operator import attrgetter

from nerfconsole.exchange.incoming import IncomingRun
from nerfconsole.store.format import stamp
from nerfconsole.store.imports import HeldRun
from nerfconsole.store.staging import Brief
from nerfconsole.tables.source import quoted

_SECONDS = len("2026-01-31T14:00:00")
_STAMP = len("2026-01-31T14:00:00.000000+00:00")


def started(run: IncomingRun) -> str:
    return stamp(run.started_at) if run.started_at else ""


def uid_of(run: IncomingRun) -> str:
    """A run from someone else's table is known by its start, and by what that table calls it."""
    return run.uid or started(run) + (f"/{run.label}" if run.label else "")


def match_runs(runs: Sequence[IncomingRun], held: Sequence[HeldRun]) -> dict[IncomingRun, HeldRun]:
    """Both are one model's."""
    by_uid = {stored.uid: stored for stored in held}
    matches = {run: by_uid[uid_of(run)] for run in runs if uid_of(run) in by_uid}
    for length in (_STAMP, _SECONDS):
        free = set(held).difference(matches.values())
        matches |= _by_start([r for r in runs if not r.uid and r not in matches], free, length)
    free = set(held).difference(matches.values())
    return matches | _by_label([r for r in runs if not r.uid and r not in matches], free)


def _label(run: HeldRun) -> str:
    return run.uid[_STAMP + 1 :] if run.uid[_STAMP - 6 : _STAMP + 1] == "+00:00/" else ""


def _by_start(
    runs: list[IncomingRun], held: set[HeldRun], length: int
) -> dict[IncomingRun, HeldRun]:
    """The same runs, from a file that has since lost or gained a column or its microseconds."""
    at = defaultdict(list)
    for stored in held:
        at[stored.started_at[:length]].append(stored)
    matches = {}
    for run in runs:
        start = started(run)
        if length == _SECONDS and run.started_at and run.started_at.microsecond:
            continue
        alike = [
            stored
            for stored in at.get(start[:length], ())
            if not run.label or _label(stored) in ("", run.label)
        ]
        if len(alike) > 1:
            raise _unclear(run)
        if alike:
            matches[run] = alike[0]
    claims = Counter(matches.values())
    if twice := next((run for run, stored in matches.items() if claims[stored] > 1), None):
        raise _unclear(twice)
    return matches


def _unclear(run: IncomingRun) -> Exception:
    return run.mistake(
        f"the history has runs at {started(run)[:_SECONDS]} that this file divides differently.\n"
        "Give it the `run` column that it had before, or import it under another --model."
    )


def _by_label(runs: list[IncomingRun], held: set[HeldRun]) -> dict[IncomingRun, HeldRun]:
    """A named run that has gained samples from before its old start."""
    named = defaultdict(list)
    for stored in sorted(held):
        named[_label(stored)].append(stored)
    return {
        run: stored
        for run in runs
        if run.label and run.ended_at
        for stored in named.get(run.label, ())
        if started(run) <= stored.started_at <= stamp(run.ended_at)
    }


class Revision:
    """What to do with one run's staged samples, so that only new ones are left, each numbered."""

    def __init__(
        self, run: IncomingRun, staged: Iterable[Brief], held: Iterable[Brief] = ()
    ) -> None:
        self.dropped: list[int] = []
        self.repeats: list[tuple[int, int]] = []
        self.kept = self.differing = 0
        self._run = run
        by_item = {item: list(samples) for item, samples in _by_item(held)}
        self.held = sum(map(len, by_item.values()))
        for item, samples in _by_item(staged):
            self._number_repeats(
                list(samples), {stored.repeat: stored for stored in by_item.get(item, ())}
            )

    def _number_repeats(self, samples: list[Brief], held: dict[int | None, Brief]) -> None:
        numbered: dict[int | None, Brief] = {}
        for sample in samples:
            if sample.repeat is None:
                continue
            if (first := numbered.setdefault(sample.repeat, sample)) is not sample:
                self._drop_copy(sample, first)
            elif sample.repeat in held:
                self._drop(sample, held[sample.repeat])
            else:
                self.kept += 1
        unclaimed = [stored for repeat, stored in held.items() if repeat not in numbered]
        new = self._unmatched([sample for sample in samples if sample.repeat is None], unclaimed)
        free = (repeat for repeat in count() if repeat not in held and repeat not in numbered)
        self.kept += len(new)
        self.repeats += [
            (repeat, sample.id) for sample, repeat in zip(new, free, strict=False) if repeat
        ]

    def _unmatched(self, samples: list[Brief], held: list[Brief]) -> list[Brief]:
        """Samples with no repeat number may come in any order, so they are matched by likeness."""
        for likeness in (slice(2, 4), slice(2, 3), slice(0)):  # outcome and tokens; outcome; any
            if not held:
                break
            alike = defaultdict(list)
            for stored in held:
                alike[stored[likeness]].append(stored)
            rest = []
            for sample in samples:
                if same := alike.get(sample[likeness]):
                    self._drop(sample, same.pop())
                else:
                    rest.append(sample)
            samples, held = rest, [stored for same in alike.values() for stored in same]
        return samples

    def _drop(self, sample: Brief, stored: Brief) -> None:
        self.dropped.append(sample.id)
        self.differing += sample.outcome != stored.outcome

    def _drop_copy(self, sample: Brief, first: Brief) -> None:
        if sample.outcome != first.outcome:
            raise self._run.mistake(
                f"rows {first.row} and {sample.row} are both repeat {sample.repeat} of item"
                f" {quoted(sample.item)} in this run, with different outcomes. Remove one."
            )
        self.dropped.append(sample.id)


def _by_item(samples: Iterable[Brief]) -> Iterator[tuple[str, Iterator[Brief]]]:
    return groupby(samples, attrgetter("item"))
