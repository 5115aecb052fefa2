"""Adds to a model's history what it lacks of a file's runs. The caller holds the transaction."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import count
from operator import attrgetter
from statistics import median_low

from msgspec import Struct

from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake
from nerfconsole.exchange.manifest import UNKNOWN_MACHINE
from nerfconsole.exchange.shared_series import SharedSeries, place_series
from nerfconsole.privacy import scrub
from nerfconsole.records import Model, Progress, RunStatus
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.format import stamp
from nerfconsole.store.imports import Brief, HeldRun, Staging
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import get_series, set_listed
from nerfconsole.store.tallies import Tally, follow_up_tallies, set_follow_up_tallies
from nerfconsole.store.upgrades import old_stop
from nerfconsole.tables.source import quoted

_RUNS_THAT_SET_THE_SIZE = 9
_START = attrgetter("started_at")


class Added(Struct, kw_only=True):
    model: str
    runs: int = 0
    samples: int = 0
    already_stored: int = 0  # samples
    differing: int = 0  # those of them whose stored outcome is another
    series: int | None = None  # the id of the one that holds the latest run of the file


def merge(
    staged: Staging,
    intake: Intake,
    model: str,
    runs: Sequence[IncomingRun],
    watched: Model | None,
    allow_cli: bool,
    progress: Progress | None,
) -> Added:
    """Adds what is new in one model's runs, which come oldest first, and judges their series.

    `watched` is the model of that name, if it is or is about to be watched.
    """
    store, added = staged.store, Added(model=model)
    held_runs = imports.held_runs(store, model)
    matches = _match_runs(runs, held_runs)
    latest = {held.series: stamp(held.started_at) for held in held_runs}
    placed: dict[IncomingSeries, int] = {}
    joined: dict[tuple[int, IncomingSeries], SharedSeries] = {}
    for done, run in enumerate(runs, 1):
        if not (held := matches.get(run)) and run.series not in placed:
            placed[run.series] = place_series(store, model, run)
        added.series = held.series if held else placed[run.series]
        if (key := (added.series, run.series)) not in joined:
            joined[key] = SharedSeries(store, added.series, run, intake.notices)
        shared = joined[key]
        if held and not held.imported:  # a file never changes the samples that were made here
            added.already_stored += run.samples
        elif _store_run(staged, run, held, added):
            shared.has_new_samples = True
            shared.restate |= held is not None or run.start < latest.get(added.series, "")
        if progress:
            progress(done, len(runs), f"runs stored: {model}")
    for (series, incoming), shared in joined.items():
        if incoming.unplanned and shared.has_new_samples:
            _infer_planned(store, series)
        shared.join(watched, allow_cli=allow_cli)
    if any(run not in matches or matches[run].imported for run in runs):
        set_listed(store, model, True)
    # An export scrubs a note, which must not then come back as a second one.
    notes = {(time, scrub(text)) for time, text in decisions.notes(store, model)}
    for note in intake.notes:
        if (note.time, note.text) not in notes:
            decisions.add_note(store, model, note.time, note.text)
    return added


def _store_run(staged: Staging, run: IncomingRun, held: HeldRun | None, added: Added) -> bool:
    """Stores what the history lacks of a run, in `added.series`. Returns whether that was any."""
    store, started_at = staged.store, datetime.fromisoformat(run.start)
    series = get_series(store, added.series or 0)
    if held:
        run_id = held.id
    else:
        run_id = begin_run(
            store,
            series,
            started_at=started_at,
            planned=run.planned,
            cli_version=run.cli_version,
            digest=run.digest,
            label=run.asked,
            machine=run.machine,
            uid=run.identity,
            version=run.version,
            imported=True,
        )
    earlier = imports.stored_briefs(store, run_id) if held else []
    has_twins = held or run.samples > run.items
    additions = _additions(run, staged.briefs(run.place), earlier) if has_twins else _Additions()
    added.runs += held is None
    added.already_stored += len(additions.dropped) if held else 0
    added.differing += additions.differing
    # In our own CSV, an id with a control character is spelt out, and only looks new.
    respelt = run.uid and 0 < run.planned <= len(earlier)
    if changed := not held or (len(additions.dropped) < run.samples and not respelt):
        new = staged.move(run.place, run_id, additions.dropped, additions.repeats)
        added.samples += new
        start = min(started_at, held.started_at) if held and not run.uid else started_at
        label = None if run.uid else run.label or None
        imports.update_run(store, run_id, start, max(run.planned, len(earlier) + new), label)
        stopped_by = run.stopped_by or old_stop(run.error)
        end_run(store, run_id, run.status, run.ended_at or started_at, run.error, stopped_by)
    # A later export of a run may know its machine, or have its follow-up.
    knows_machine = run.machine and not run.machine.startswith(UNKNOWN_MACHINE)
    if held and knows_machine and run.machine != held.machine:
        imports.set_machine(store, run_id, run.machine)
        changed = True
    tallies = {item: Tally(min(counts), counts[1]) for item, counts in run.follow_up.items()}
    if tallies and not (held and follow_up_tallies(store, series.id).get(held.uid) == tallies):
        set_follow_up_tallies(store, run_id, tallies)
        changed = True
    return changed


def _infer_planned(store: Store, series_id: int) -> None:
    """A run that does not say what it planned is held to the usual size of the runs before it."""
    sizes = imports.run_sizes(store, series_id)
    plans = []
    for place, (run, samples, items) in enumerate(sizes):
        before = sizes[max(place - _RUNS_THAT_SET_THE_SIZE, 0) : place]
        usual = median_low(size[2] for size in before) if before else items
        planned = max(samples, samples * usual // max(items, 1))
        plans.append((planned, RunStatus.PARTIAL if planned > samples else RunStatus.COMPLETE, run))
    imports.set_plans(store, plans)


def _match_runs(runs: Sequence[IncomingRun], held: Sequence[HeldRun]) -> dict[IncomingRun, HeldRun]:
    """The stored run that each of one model's runs is, if any. `held` comes oldest first."""
    by_uid, identities = {stored.uid: stored for stored in held}, {run.identity for run in runs}
    others = [stored for stored in held if stored.uid not in identities]
    matches: dict[HeldRun, IncomingRun] = {}
    for run in runs:
        same = [by_uid[run.identity]] if run.identity in by_uid else _same_by_time(run, others)
        if same and (same[1:] or matches.setdefault(same[0], run) is not run):
            raise run.mistake(
                f"the history has runs at {run.started_at:%Y-%m-%dT%H:%M:%S} that this file divides"
                " differently.\nGive it the `run` column that it had before, or import it under"
                " another --model."
            )
    return {run: stored for stored, run in matches.items()}


def _same_by_time(run: IncomingRun, held: list[HeldRun]) -> list[HeldRun]:
    """Its twins, if the table lost its microseconds or `run` column, or gained early rows."""
    if run.uid or not (start := run.started_at):
        return []
    latest = start if start.microsecond else start + timedelta(microseconds=999_999)
    end = max(latest, run.ended_at or start)
    near = held[bisect_left(held, start, key=_START) : bisect_right(held, end, key=_START)]
    return [
        twin
        for twin in near
        if (run.label == twin.label if run.label and twin.label else twin.started_at <= latest)
    ]


class _Additions(Struct):
    """What leaves only the new among one run's staged samples, each with a repeat number."""

    dropped: list[int] = []  # staged ids
    repeats: list[tuple[int, int]] = []  # a number for each new sample that had none, and its id
    differing: int = 0  # dropped samples whose stored outcome is another


def _additions(run: IncomingRun, staged: Iterable[Brief], held: Iterable[Brief]) -> _Additions:
    result, stored = _Additions(), _by_item(held)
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
        new, pairs = _pair_unnumbered(
            [sample for sample in samples if sample.repeat is None],
            [sample for repeat, sample in earlier.items() if repeat not in numbered],
        )
        pairs += [(numbered[repeat], earlier[repeat]) for repeat in numbered if repeat in earlier]
        result.dropped += [sample.id for sample, _ in pairs]
        result.differing += sum(sample.outcome != twin.outcome for sample, twin in pairs)
        free = (repeat for repeat in count() if repeat not in earlier and repeat not in numbered)
        result.repeats += zip(free, (sample.id for sample in new), strict=False)
    return result


def _pair_unnumbered(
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
