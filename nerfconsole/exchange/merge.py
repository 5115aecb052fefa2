"""Writes one model's staged runs into its history. The caller holds the transaction."""

from datetime import datetime

from msgspec import Struct

from nerfconsole.exchange import series as found_series
from nerfconsole.exchange.incoming import Found, FoundRun, FoundSeries
from nerfconsole.exchange.matching import Revision, match_runs, started, uid_of
from nerfconsole.records import Series
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.imports import HeldRun
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import set_listed
from nerfconsole.store.staging import Size, Staging, stored_briefs
from nerfconsole.verdicts.judge import judge_series


class Added(Struct, kw_only=True):
    model: str
    runs: int = 0
    samples: int = 0
    already_stored: int = 0  # samples
    differing: int = 0  # those of them whose stored outcome is another
    series: int | None = None  # the id of the one that holds the latest run of the file


class Merge:
    def __init__(self, store: Store, staged: Staging, found: Found, model: str) -> None:
        self.added = Added(model=model)
        self._store, self._staged, self._found, self._model = store, staged, found, model
        self._series: dict[tuple[int, FoundSeries], None] = {}
        self._restate: dict[int, bool] = {}  # by series to judge: whether old verdicts may move
        self._latest: dict[int, str] = {}
        self._placed: dict[FoundSeries, Series] = {}
        self._matches: dict[FoundRun, HeldRun] = {}

    def match(self, runs: list[FoundRun]) -> None:
        held = imports.held_runs(self._store, self._model)
        self._matches = match_runs(runs, held)
        for one in held:
            self._latest[one.series] = max(one.started_at, self._latest.get(one.series, ""))

    def add(self, place: int, size: Size) -> None:
        """Runs come oldest first."""
        run = self._found.runs[place]
        held = self._matches.get(run)
        started_at = datetime.fromisoformat(started(run))
        if held and not held.imported:  # what was made here is never changed by a file
            self.added.series = held.series
            self.added.already_stored += size.samples
            return
        if held:
            run_id, series = held.id, held.series
            if size.samples == size.items and self._staged.is_stored(place, run_id):
                self.added.already_stored += size.samples
            else:
                self._grow(place, held, started_at)
        else:
            series = self._place(run.series, started_at).id
            run_id = self._create(place, size, started_at)
            self._touch(series, restate=started(run) < self._latest.get(series, ""))
        self._series[series, run.series] = None
        self.added.series = series
        if run.accepted_at and run_id not in decisions.accepts(self._store, series):
            decisions.add_accept(self._store, run_id, run.accepted_at)
            self._touch(series, restate=held is not None)

    def finish(self) -> None:
        for series, found in self._series:
            if found_series.describe(self._store, series, found, self._found):
                self._touch(series, restate=True)
            if found.unplanned and series in self._restate:
                found_series.plan_by_custom(self._store, series)
        for series, restate in self._restate.items():
            renumbered = imports.number_in_order(self._store, series)
            judge_series(self._store, series, restate=restate or renumbered)
        for found, placed in self._placed.items():
            if found_series.graded_otherwise(self._store, placed, found):
                regrade_series(self._store, placed)
        if self._series:
            set_listed(self._store, self._model, True)
            for note in self._found.notes:
                decisions.add_note(self._store, self._model, note.time, note.text)

    def _touch(self, series: int, *, restate: bool) -> None:
        self._restate[series] = restate or self._restate.get(series, False)

    def _place(self, series: FoundSeries, first_run_at: datetime) -> Series:
        if series not in self._placed:
            placed = found_series.place_series(self._store, self._model, series, first_run_at)
            self._placed[series] = placed
        return self._placed[series]

    def _create(self, place: int, size: Size, started_at: datetime) -> int:
        run, samples = self._found.runs[place], size.samples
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
            uid=uid_of(run),
            version=run.version,
            imported=True,
        )
        self.added.runs += 1
        self.added.samples += self._staged.move(place, run_id)
        end_run(self._store, run_id, run.status, run.ended_at or started_at, run.error)
        return run_id

    def _grow(self, place: int, held: HeldRun, started_at: datetime) -> None:
        run = self._found.runs[place]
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
