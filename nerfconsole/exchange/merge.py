"""Writes one model's staged runs and series into its history. The caller holds the transaction."""

from datetime import datetime
from statistics import median_low

from msgspec import Struct

from nerfconsole.exchange.incoming import UNKNOWN_MACHINE, IncomingRun, IncomingSeries, Intake
from nerfconsole.exchange.matching import Revision, match_runs, started, uid_of
from nerfconsole.exchange.merge_series import describe, graded_otherwise, place_series
from nerfconsole.privacy import scrub
from nerfconsole.records import RunStatus, Series
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.imports import HeldRun
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import (
    get_series,
    set_listed,
)
from nerfconsole.store.staging import Size, Staging, stored_briefs
from nerfconsole.store.tallies import Tally, follow_up_tallies, set_follow_up_tallies
from nerfconsole.text import date
from nerfconsole.verdicts.judge import judge_series

_RUNS_THAT_SET_THE_SIZE = 9


class Added(Struct, kw_only=True):
    model: str
    runs: int = 0
    samples: int = 0
    already_stored: int = 0  # samples
    differing: int = 0  # those of them whose stored outcome is another
    series: int | None = None  # the id of the one that holds the latest run of the file


class Merge:
    def __init__(self, store: Store, staged: Staging, intake: Intake, model: str) -> None:
        self.added = Added(model=model)
        self._store, self._staged, self._intake, self._model = store, staged, intake, model
        self._series: dict[tuple[int, IncomingSeries], None] = {}
        self._restate: dict[int, bool] = {}  # by series to judge: whether old verdicts may move
        self._latest: dict[int, str] = {}  # by series, the last start that it held before
        self._placed: dict[IncomingSeries, Series] = {}
        self._matches: dict[IncomingRun, HeldRun] = {}
        self._to_regrade: set[int] = set()
        self._is_listed = False

    def match(self, runs: list[IncomingRun]) -> None:
        held = imports.held_runs(self._store, self._model)
        self._matches = match_runs(runs, held)
        for run in held:
            self._latest[run.series] = max(run.started_at, self._latest.get(run.series, ""))

    def add(self, place: int, size: Size) -> None:
        """Runs come oldest first."""
        run = self._intake.runs[place]
        held = self._matches.get(run)
        started_at = datetime.fromisoformat(started(run))
        if held and not held.imported:  # a file never changes the samples that were made here
            self.added.already_stored += size.samples
            self._joined(run, held.id, held.series, is_new=False)
            return
        self._is_listed = True
        if held:
            run_id, series = held.id, held.series
            if size.samples == size.items and self._staged.is_stored(place, run_id):
                self.added.already_stored += size.samples
            else:
                self._grow(place, held, started_at)
            machine = run.machine or UNKNOWN_MACHINE
            if machine != held.machine and not machine.startswith(UNKNOWN_MACHINE):
                imports.set_machine(self._store, run_id, machine)
                self._touch(series, restate=True)
        else:
            series = self._place(run, started_at).id
            run_id = self._create(place, size, started_at)
            self._touch(series, restate=started(run) < self._latest.get(series, ""))
        if run.follow_up:
            tallies = {
                item: Tally(min(counts), counts[1]) for item, counts in run.follow_up.items()
            }
            # A run may have been followed up since an earlier export of it was imported.
            if held and follow_up_tallies(self._store, series).get(held.uid) != tallies:
                self._touch(series, restate=True)
            set_follow_up_tallies(self._store, run_id, tallies)
        self._joined(run, run_id, series, is_new=held is None)

    def _joined(self, run: IncomingRun, run_id: int, series: int, *, is_new: bool) -> None:
        self._series[series, run.series] = None
        self.added.series = series
        if run.accepted_at and run_id not in decisions.accepts(self._store, series):
            decisions.add_accept(self._store, run_id, run.accepted_at)
            self._touch(series, restate=not is_new)
            if series in self._latest:
                self._intake.notices["accept"] = (
                    f"The file brought a new baseline, accepted on {date(run.accepted_at)}."
                    " `nerfconsole accept --undo` takes it back."
                )

    def finish(self) -> None:
        for series, incoming in self._series:
            if describe(self._store, series, incoming, self._intake):
                self._touch(series, restate=True)
            if incoming.unplanned and series in self._restate:
                plan_by_custom(self._store, series)
        for series, restate in self._restate.items():
            renumbered = imports.number_in_order(self._store, series)
            judge_series(self._store, series, restate=restate or renumbered)
        for series in self._to_regrade:
            regrade_series(self._store, get_series(self._store, series))
        if self._is_listed:
            set_listed(self._store, self._model, True)
        # An export scrubs a note, which must not then come back as a second one.
        held = {(time, scrub(text)) for time, text in decisions.notes(self._store, self._model)}
        for note in self._intake.notes:
            if (note.time, note.text) not in held:
                decisions.add_note(self._store, self._model, note.time, note.text)

    def _touch(self, series: int, *, restate: bool) -> None:
        self._restate[series] = restate or self._restate.get(series, False)

    def _place(self, run: IncomingRun, started_at: datetime) -> Series:
        if run.series not in self._placed:
            placed = place_series(self._store, self._model, run, started_at)
            self._placed[run.series] = placed
            if graded_otherwise(self._store, placed, run.series):
                self._to_regrade.add(placed.id)
        return self._placed[run.series]

    def _create(self, place: int, size: Size, started_at: datetime) -> int:
        run, samples = self._intake.runs[place], size.samples
        if samples > size.items:
            revision = Revision(run, self._staged.briefs(place))
            self._staged.revise(revision.dropped, revision.repeats)
            samples = revision.kept
        run_id = begin_run(
            self._store,
            self._placed[run.series],
            started_at=started_at,
            planned=max(run.planned, samples),
            cli_version=run.cli_version,
            digest=run.digest,
            machine=run.machine,
            uid=uid_of(run),
            version=run.version,
            imported=True,
        )
        self.added.runs += 1
        self.added.samples += self._staged.move(place, run_id)
        end_run(self._store, run_id, run.status, run.ended_at or started_at, run.error)
        return run_id

    def _grow(self, place: int, held: HeldRun, started_at: datetime) -> None:
        run = self._intake.runs[place]
        revision = Revision(run, self._staged.briefs(place), stored_briefs(self._store, held.id))
        self.added.already_stored += len(revision.dropped)
        self.added.differing += revision.differing
        # In our own CSV, an id with a control character is spelt out, and only looks new.
        respelt = run.uid and 0 < run.planned <= revision.held
        if not revision.kept or respelt:
            return
        self._staged.revise(revision.dropped, revision.repeats)
        self.added.samples += self._staged.move(place, held.id)
        if run.uid or started(run) < held.started_at:
            imports.set_run_start(self._store, held.id, started_at)
        imports.raise_plan(self._store, held.id, max(run.planned, revision.held + revision.kept))
        end_run(self._store, held.id, run.status, run.ended_at or started_at, run.error)
        self._touch(held.series, restate=True)


def plan_by_custom(store: Store, series_id: int) -> None:
    """A run that does not say what it planned is held to the usual size of the runs before it."""
    sizes = imports.run_sizes(store, series_id)
    plans = []
    for place, (run, samples, items) in enumerate(sizes):
        before = sizes[max(place - _RUNS_THAT_SET_THE_SIZE, 0) : place]
        usual = median_low(size[2] for size in before) if before else items
        planned = max(samples, samples * usual // max(items, 1))
        plans.append((planned, RunStatus.PARTIAL if planned > samples else RunStatus.COMPLETE, run))
    imports.set_plans(store, plans)
