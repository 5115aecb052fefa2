"""Writes one model's staged runs into its history. The caller holds the transaction."""

from collections.abc import Sequence
from datetime import datetime
from statistics import median_low

from msgspec import Struct

from nerfconsole.exchange.identity import Revision, match_runs, revision
from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake
from nerfconsole.exchange.manifest import UNKNOWN_MACHINE
from nerfconsole.exchange.shared_series import SharedSeries, place_series
from nerfconsole.privacy import scrub
from nerfconsole.records import Model, Progress, RunStatus
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.format import stamp
from nerfconsole.store.imports import HeldRun, Staging
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import get_series, set_listed
from nerfconsole.store.tallies import Tally, follow_up_tallies, set_follow_up_tallies
from nerfconsole.store.upgrades import old_stop

_RUNS_THAT_SET_THE_SIZE = 9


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
    matches, latest = (
        match_runs(runs, held_runs),
        {h.series: stamp(h.started_at) for h in held_runs},
    )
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
            _plan_by_custom(store, series)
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
    run_id = (
        held.id
        if held
        else begin_run(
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
    )
    earlier = imports.stored_briefs(store, run_id) if held else []
    has_twins = held or run.samples > run.items
    revised = revision(run, staged.briefs(run.place), earlier) if has_twins else Revision()
    added.runs += held is None
    added.already_stored += len(revised.dropped) if held else 0
    added.differing += revised.differing
    # In our own CSV, an id with a control character is spelt out, and only looks new.
    respelt = run.uid and 0 < run.planned <= len(earlier)
    if changed := not held or (len(revised.dropped) < run.samples and not respelt):
        new = staged.move(run.place, run_id, revised.dropped, revised.repeats)
        added.samples += new
        start = min(started_at, held.started_at) if held and not run.uid else started_at
        label = None if run.uid else run.label or None
        imports.update_run(store, run_id, start, max(run.planned, len(earlier) + new), label)
        stopped_by = run.stopped_by or old_stop(run.error)
        end_run(store, run_id, run.status, run.ended_at or started_at, run.error, stopped_by)
    # A later export of a run may know its machine, or have its follow-up.
    if (
        held
        and run.machine not in (None, held.machine)
        and not str(run.machine).startswith(UNKNOWN_MACHINE)
    ):
        imports.set_machine(store, run_id, run.machine)
        changed = True
    tallies = {item: Tally(min(counts), counts[1]) for item, counts in run.follow_up.items()}
    if tallies and not (held and follow_up_tallies(store, series.id).get(held.uid) == tallies):
        set_follow_up_tallies(store, run_id, tallies)
        changed = True
    return changed


def _plan_by_custom(store: Store, series_id: int) -> None:
    """A run that does not say what it planned is held to the usual size of the runs before it."""
    sizes = imports.run_sizes(store, series_id)
    plans = []
    for place, (run, samples, items) in enumerate(sizes):
        before = sizes[max(place - _RUNS_THAT_SET_THE_SIZE, 0) : place]
        usual = median_low(size[2] for size in before) if before else items
        planned = max(samples, samples * usual // max(items, 1))
        plans.append((planned, RunStatus.PARTIAL if planned > samples else RunStatus.COMPLETE, run))
    imports.set_plans(store, plans)
