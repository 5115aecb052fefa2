"""Tells which of a file's runs and samples the store already holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from operator import attrgetter

from nerfconsole.exchange.incoming import FoundRun
from nerfconsole.store.format import stamp
from nerfconsole.store.imports import HeldRun
from nerfconsole.store.staging import Brief
from nerfconsole.tables.source import quoted

_SECONDS = len("2026-01-31T14:00:00")
_STAMP = len("2026-01-31T14:00:00.000000+00:00")


def started(run: FoundRun) -> str:
    return stamp(run.started_at) if run.started_at else ""


def uid_of(run: FoundRun) -> str:
    """A run from someone else's table is known by its start, and by what that table calls it."""
    return run.uid or started(run) + (f"/{run.label}" if run.label else "")


def match_runs(runs: Sequence[FoundRun], held: Sequence[HeldRun]) -> dict[FoundRun, HeldRun]:
    """Both are one model's."""
    by_uid = {one.uid: one for one in held}
    matches = {run: by_uid[uid_of(run)] for run in runs if uid_of(run) in by_uid}
    for length in (_STAMP, _SECONDS):
        free = set(held).difference(matches.values())
        matches |= _by_start([r for r in runs if not r.uid and r not in matches], free, length)
    free = set(held).difference(matches.values())
    return matches | _by_label([r for r in runs if not r.uid and r not in matches], free)


def _label(run: HeldRun) -> str:
    return run.uid[_STAMP + 1 :] if run.uid[_STAMP - 6 : _STAMP + 1] == "+00:00/" else ""


def _by_start(runs: list[FoundRun], held: set[HeldRun], length: int) -> dict[FoundRun, HeldRun]:
    """The same runs, from a file that has since lost or gained a column or its microseconds."""
    at = defaultdict(list)
    for one in held:
        at[one.started_at[:length]].append(one)
    matches = {}
    for run in runs:
        start = started(run)
        if length == _SECONDS and run.started_at and run.started_at.microsecond:
            continue
        alike = [
            one
            for one in at.get(start[:length], ())
            if not run.label or _label(one) in ("", run.label)
        ]
        if len(alike) > 1:
            raise _unclear(run)
        if alike:
            matches[run] = alike[0]
    claims = Counter(matches.values())
    if twice := next((run for run, one in matches.items() if claims[one] > 1), None):
        raise _unclear(twice)
    return matches


def _unclear(run: FoundRun) -> Exception:
    return run.mistake(
        f"the history has runs at {started(run)[:_SECONDS]} that this file divides differently.\n"
        "Give it the `run` column that it had before, or import it under another --model."
    )


def _by_label(runs: list[FoundRun], held: set[HeldRun]) -> dict[FoundRun, HeldRun]:
    """A named run that has gained samples from before its old start."""
    named = defaultdict(list)
    for one in sorted(held):
        named[_label(one)].append(one)
    return {
        run: one
        for run in runs
        if run.label and run.ended_at
        for one in named.get(run.label, ())
        if started(run) <= one.started_at <= stamp(run.ended_at)
    }


class Revision:
    """What to do with one run's staged samples, so that only new ones are left, each numbered."""

    def __init__(self, run: FoundRun, staged: Iterable[Brief], held: Iterable[Brief] = ()) -> None:
        self.dropped: list[int] = []
        self.repeats: list[tuple[int, int]] = []
        self.kept = self.differing = 0
        self._run = run
        stored = {item: list(samples) for item, samples in _by_item(held)}
        self.held = sum(map(len, stored.values()))
        for item, samples in _by_item(staged):
            self._settle(list(samples), {one.repeat: one for one in stored.get(item, ())})

    def _settle(self, samples: list[Brief], held: dict[int | None, Brief]) -> None:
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
        unclaimed = [one for repeat, one in held.items() if repeat not in numbered]
        new = self._unmatched([one for one in samples if one.repeat is None], unclaimed)
        free = (repeat for repeat in count() if repeat not in held and repeat not in numbered)
        self.kept += len(new)
        self.repeats += [(repeat, one.id) for one, repeat in zip(new, free, strict=False) if repeat]

    def _unmatched(self, samples: list[Brief], held: list[Brief]) -> list[Brief]:
        """Samples with no repeat number may come in any order, so they are matched by likeness."""
        for likeness in (slice(2, 4), slice(2, 3), slice(0)):  # outcome and tokens; outcome; any
            if not held:
                break
            alike = defaultdict(list)
            for one in held:
                alike[one[likeness]].append(one)
            rest = []
            for sample in samples:
                if same := alike.get(sample[likeness]):
                    self._drop(sample, same.pop())
                else:
                    rest.append(sample)
            samples, held = rest, [one for same in alike.values() for one in same]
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
