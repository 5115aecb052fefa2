"""Writes one model's staged runs and series into its history. The caller holds the transaction."""

from datetime import datetime
from statistics import median_low

import msgspec
from msgspec import Struct

from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake
from nerfconsole.exchange.matching import Revision, match_runs, started, uid_of
from nerfconsole.graders.grading import GRADER_VERSION
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import built_in_names, built_in_panel, corrected_items
from nerfconsole.records import Panel, RunStatus, Series
from nerfconsole.runner.regrade import regrade_series
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.imports import HeldRun
from nerfconsole.store.panels import save_panel, stored_panel
from nerfconsole.store.runs import begin_run, end_run
from nerfconsole.store.series import (
    ensure_series,
    get_series,
    record_rule,
    set_adaptations,
    set_listed,
)
from nerfconsole.store.staging import Size, Staging, stored_briefs
from nerfconsole.store.tallies import Tally, follow_up_tallies, set_follow_up_tallies
from nerfconsole.text import counted
from nerfconsole.verdicts.judge import judge_series
from nerfconsole.verdicts.signals import RULE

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
        self._latest: dict[int, str] = {}
        self._placed: dict[IncomingSeries, Series] = {}
        self._matches: dict[IncomingRun, HeldRun] = {}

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
        if run.follow_up:
            tallies = {
                item: Tally(min(counts), counts[1]) for item, counts in run.follow_up.items()
            }
            # A run may have been followed up since an earlier export of it was imported.
            if held and follow_up_tallies(self._store, series).get(held.uid) != tallies:
                self._touch(series, restate=True)
            set_follow_up_tallies(self._store, run_id, tallies)
        if run.accepted_at and run_id not in decisions.accepts(self._store, series):
            decisions.add_accept(self._store, run_id, run.accepted_at)
            self._touch(series, restate=held is not None)

    def finish(self) -> None:
        for series, incoming in self._series:
            if describe(self._store, series, incoming, self._intake):
                self._touch(series, restate=True)
            if incoming.unplanned and series in self._restate:
                plan_by_custom(self._store, series)
        for series, restate in self._restate.items():
            renumbered = imports.number_in_order(self._store, series)
            judge_series(self._store, series, restate=restate or renumbered)
        for incoming, placed in self._placed.items():
            if graded_otherwise(self._store, placed, incoming):
                regrade_series(self._store, placed)
        if self._series:
            set_listed(self._store, self._model, True)
            for note in self._intake.notes:
                decisions.add_note(self._store, self._model, note.time, note.text)

    def _touch(self, series: int, *, restate: bool) -> None:
        self._restate[series] = restate or self._restate.get(series, False)

    def _place(self, series: IncomingSeries, first_run_at: datetime) -> Series:
        if series not in self._placed:
            placed = place_series(self._store, self._model, series, first_run_at)
            self._placed[series] = placed
        return self._placed[series]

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


def known_panel(store: Store, panel_hash: str | None) -> Panel | None:
    if panel_hash is None:
        return None
    built_in = (
        panel for panel in map(built_in_panel, built_in_names()) if panel.hash == panel_hash
    )
    return stored_panel(store, panel_hash) or next(built_in, None)


def place_series(
    store: Store, model: str, incoming: IncomingSeries, created_at: datetime
) -> Series:
    return ensure_series(
        store,
        model,
        incoming.key,
        panel=None,
        settings=incoming.settings,
        created_at=created_at,
        grader_version=incoming.grader_version,
        imported=True,
    )


def describe(store: Store, series_id: int, incoming: IncomingSeries, intake: Intake) -> bool:
    """Adds what the file knows to an imported series. Returns whether its verdicts may move."""
    series = get_series(store, series_id)
    if not series.imported:
        return False
    panel = (
        known_panel(store, incoming.panel_hash)
        or incoming.panel
        or _questions(store, series, incoming)
    )
    if panel:
        save_panel(store, panel)
        _correct_keys(store, panel, incoming, intake)
    # A bundle knows the settings that a samples file of the same series did not.
    settings = series.settings if "source" in incoming.settings else incoming.settings
    imports.describe_series(store, series.id, panel.hash if panel else None, settings)
    if incoming.adaptations and series.adaptations is None:
        set_adaptations(store, series.id, incoming.adaptations)
    if incoming.rule and series.rule is None:
        record_rule(store, series.id, incoming.rule)
        if incoming.rule != msgspec.to_builtins(RULE):
            intake.notices["rule"] = (
                "The file's verdicts follow the rule recorded in it, which is not this release's."
            )
    new_flags = incoming.flags.keys() - decisions.flags(store, series.id).keys()
    for item in new_flags:
        decisions.add_flag(store, series.id, item, incoming.flags[item])
    return bool(new_flags)


def _questions(store: Store, series: Series, incoming: IncomingSeries) -> Panel | None:
    """The series' panel so far, with any questions that it lacks."""
    panel = known_panel(store, series.panel)
    items = corrected_items(store, panel) if panel else {}
    if incoming.items.keys() <= items.keys():
        return panel
    merged = incoming.items | items
    return freeze("imported", (merged[item] for item in sorted(merged)), private=True)


def _correct_keys(store: Store, panel: Panel, incoming: IncomingSeries, intake: Intake) -> None:
    held, ids = decisions.corrections(store, panel.hash), {item.id for item in panel.items}
    new = {
        item: key for item, key in incoming.corrections.items() if item in ids and item not in held
    }
    if not new:
        return
    keys = f"{counted(len(new), 'corrected answer key')} for the {panel.name} panel"
    # A correction belongs to the panel, so it would change how the user's own runs are graded.
    if imports.panel_is_asked_here(store, panel.hash):
        intake.notices[panel.hash] = (
            f"The file has {keys}, which you ask too. Your own keys were left as they are."
        )
        return
    for item, key in new.items():
        decisions.set_correction(store, panel.hash, item, key)
    intake.notices[panel.hash] = f"The file brought {keys}; see `nerfconsole audit`."


def graded_otherwise(store: Store, series: Series, incoming: IncomingSeries) -> bool:
    """Whether runs that join a series asked here may have met other graders or answer keys."""
    if series.imported or series.panel is None:
        return False
    keys = decisions.corrections(store, series.panel)
    return (incoming.grader_version, incoming.corrections) != (GRADER_VERSION, keys)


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
