"""Joins what a file says of a series (its panel, rule and decisions) to what the store knows.

Two stores end up alike in whichever order they trade files: of two decisions, the later wins.
"""

from datetime import datetime

import msgspec

from nerfconsole.errors import NerfError
from nerfconsole.exchange.incoming import IncomingRun
from nerfconsole.graders.grading import check_item
from nerfconsole.panels.freeze import freeze, item_hash
from nerfconsole.panels.library import (
    built_in_hashes,
    corrected_items,
    known_panel,
    listed_name,
    with_target,
)
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.records import Model, Panel, Series
from nerfconsole.runner.locks import is_running
from nerfconsole.runner.regrade import regrade_item, regrade_series
from nerfconsole.runner.series import series_key
from nerfconsole.store import decisions, imports, panels
from nerfconsole.store.connection import Store
from nerfconsole.store.series import (
    ensure_series,
    get_series,
    record_rule,
    replace_rule,
    series_on_panel,
    set_adaptations,
)
from nerfconsole.tables.source import quoted
from nerfconsole.text import counted, date
from nerfconsole.verdicts.judge import judge_series
from nerfconsole.verdicts.signals import RULE


def place_series(store: Store, model: str, first: IncomingRun) -> int:
    """The id of the series that a file's runs join. `first` is the oldest that is new to it."""
    began = datetime.fromisoformat(first.start)
    series = ensure_series(
        store,
        model,
        first.series.key,
        panel=None,
        settings=first.series.settings,
        created_at=began,
        grader_version=first.series.bundled.grader_version,
        imported=True,
    )
    if _has_other_form(store, series, first):
        raise first.mistake(
            f"its runs have the settings of '{model}', but were asked or counted in another form,"
            " so mixing them could look like a change.\nImport them under another --model."
        )
    imports.begin_no_later(store, series.id, began)
    return series.id


def _has_other_form(store: Store, series: Series, run: IncomingRun) -> bool:
    """Of what a series learns from its endpoint, only what moves this panel's figures counts."""
    theirs, panel = run.series.bundled.adaptations, panels.series_panel(store, series)
    ours = series.adaptations
    if not (ours and theirs):
        return False
    items = panel.items if panel else ()
    matters = {
        "isolation": True,
        "no_adaptive_thinking": True,
        "no_effort_check": True,
        "no_inferred_reasoning": ours.reasons or theirs.reasons,
        "open_items_in_accuracy": any(item.open_ended for item in items),
        "reasons": (is_cut := any(item.max_tokens or item.logprobs for item in items)),
        "least_cap": is_cut,
    }
    return any(getattr(ours, name) != getattr(theirs, name) for name in matters if matters[name])


def _is_cli(provider: str) -> bool:
    return provider in PRESETS and PRESETS[provider].kind is Kind.CLI


class SharedSeries:
    """One stored series, and one of the file's. Make it before the file's runs are stored."""

    def __init__(
        self, store: Store, series: int, first: IncomingRun, notices: dict[str, str]
    ) -> None:
        self.has_new_samples = False
        self.restate = False  # whether verdicts that are already stored may have moved
        self._store, self._first, self._notices = store, first, notices
        self._file, self._theirs = first.series, first.series.bundled
        self._ours = get_series(store, series)
        self._earlier_runs = imports.run_ids_by_uid(store, series)

    def join(self, watched: Model | None, *, allow_cli: bool) -> None:
        """Takes in all but the runs, once those are stored, and judges again if anything moved."""
        store, knew_panel = self._store, self._ours.panel is not None
        if self._ours.imported:
            self._describe()
        watched = watched if watched and series_key(store, watched) == self._ours.key else None
        versions = [(rule or {}).get("version", 1) for rule in (self._ours.rule, self._theirs.rule)]
        if self._ours.rule and versions[0] < versions[1] == RULE.version:
            # A file can move a series on to today's rule, but never sets its thresholds.
            replace_rule(store, self._ours.id, msgspec.to_builtins(RULE))
        self._take_accepts()
        self._take_flags()
        if panel := panels.series_panel(store, self._ours):
            self._take_corrections(panel := self._take_items(panel))
            if watched:
                self._take_item_changes(panel, watched, allow_cli)
        if self.has_new_samples or self.restate:
            renumbered = imports.number_in_order(store, self._ours.id)
            judge_series(store, self._ours.id, restate=self.restate or renumbered)
        # A baseline must meet the graders and keys that the runs made here will meet.
        joins_ours = knew_panel and self.has_new_samples
        if (joins_ours or (watched and self._ours.imported)) and self._has_other_grading():
            regrade_series(store, self._ours)

    def _describe(self) -> None:
        """Fills in what an imported series lacks."""
        store, ours, theirs = self._store, self._ours, self._theirs
        panel = known_panel(store, self._file.panel_hash) or self._file.panel or self._questions()
        if panel:
            panels.save_panel(store, panel)
        # A bundle knows the settings that a samples file of the same series did not.
        settings = ours.settings if "source" in self._file.settings else self._file.settings
        imports.describe_series(store, ours.id, panel.hash if panel else None, settings)
        if theirs.adaptations and ours.adaptations is None:
            set_adaptations(store, ours.id, theirs.adaptations)
        if theirs.rule and ours.rule is None:
            record_rule(store, ours.id, theirs.rule)
            if msgspec.json.encode(theirs.rule) != msgspec.json.encode(RULE):
                self._notices["rule"] = (
                    "The file's verdicts follow the rule recorded in it, which is not this"
                    " release's."
                )
        self._ours = get_series(store, ours.id)

    def _questions(self) -> Panel | None:
        """The series' panel so far, with any questions that it lacks."""
        panel = known_panel(self._store, self._ours.panel)
        items = corrected_items(self._store, panel) if panel else {}
        if self._file.items.keys() <= items.keys():
            return panel
        merged = self._file.items | items
        return freeze("imported", (merged[item] for item in sorted(merged)), private=True)

    def _later(self, kind: decisions.Kind) -> dict[str, datetime]:
        """When the file decided on each run or item, where that was after we did."""
        ours = decisions.decision_times(self._store, self._ours, kind)
        theirs = (self._theirs.decided or {}).get(kind, {}).items()
        return {name: time for name, time in theirs if name not in ours or time > ours[name]}

    def _take_accepts(self) -> None:
        store, runs = self._store, imports.run_ids_by_uid(self._store, self._ours.id)
        ours = decisions.accepts(store, self._ours.id)
        theirs = {run.uid for run in self._theirs.runs if run.accepted_at}
        later = {uid: time for uid, time in self._later("accept").items() if uid in runs}
        for uid, time in later.items():
            decisions.set_accept(store, runs[uid], accepts := uid in theirs, time)
            if self._earlier_runs and accepts != (runs[uid] in ours):
                self.restate |= uid in self._earlier_runs
                self._notices[f"accept {accepts}"] = (
                    f"The file brought a new baseline, accepted on {date(time)}."
                    " `nerfconsole accept --undo` takes it back."
                    if accepts
                    else f"The file took back a baseline: it was undone on {date(time)}."
                )

    def _take_flags(self) -> None:
        store, series = self._store, self._ours.id
        flagged = decisions.flags(store, series).keys()
        for item, time in self._later("flag").items():
            decisions.set_flag(store, series, item, self._theirs.flags.get(item), time)
        self.restate |= decisions.flags(store, series).keys() != flagged

    def _take_corrections(self, panel: Panel) -> None:
        store, items = self._store, {item.id: item for item in panel.items}
        later = {item: time for item, time in self._later("correction").items() if item in items}
        ours, theirs = decisions.corrections(store, panel.hash), self._theirs.corrections
        changed = [item for item in later if theirs.get(item) != ours.get(item)]
        keys = f"{counted(len(changed), 'changed answer key')} for the {panel.name} panel"
        # A key belongs to the panel, so only someone who shares a series of ours may change it.
        if changed and self._ours.imported and imports.panel_is_asked_here(store, panel.hash):
            self._notices[panel.hash] = (
                f"The file has {keys}, which you ask too. Your own keys were left as they are."
            )
            return
        for item, time in later.items():
            try:
                if item in theirs:
                    check_item(with_target(items[item], theirs[item]))
            except ValueError as error:
                raise self._first.mistake(f"a corrected key is of no use: {error}.") from None
            decisions.set_correction(store, panel.hash, item, theirs.get(item), time)
        if changed:
            self._notices[panel.hash] = f"The file brought {keys}; see `nerfconsole audit`."
            self._regrade_items(panel, changed)

    def _regrade_items(self, panel: Panel, changed: list[str]) -> None:
        store, items = self._store, corrected_items(self._store, panel)
        for series in (get_series(store, other) for other in series_on_panel(store, panel.hash)):
            if is_running(store.home, series.model):  # it would go on grading with the old key
                raise NerfError(f"{series.model} is running now. Import when its run has ended.")
            # The outcomes of a samples file stand, and a new series has met these keys already.
            if series.grader_version and (series.id != self._ours.id or self._earlier_runs):
                for item in changed:
                    regrade_item(store, series.id, items[item])

    def _take_items(self, panel: Panel) -> Panel:
        """Stores the items that the file's panel has gained, and returns the panel with them."""
        added = self._theirs.added
        for item in panel.items:
            if item.id in added and added[item.id] != item_hash(item):
                raise self._first.mistake(
                    f"its item {quoted(item.id)} is another question than yours of that id, so its"
                    " runs cannot join yours.\nImport it under another NERFCONSOLE_HOME."
                )
        if self._file.added_items and panel.hash not in built_in_hashes():
            panels.add_items(self._store, panel.hash, self._file.added_items)
        return panels.stored_panel(self._store, panel.hash) or panel

    def _take_item_changes(self, panel: Panel, watched: Model, allow_cli: bool) -> None:
        """Has a watched model ask the items that the file's model asks."""
        store, name = self._store, listed_name(self._store, watched.panel)
        ours, known = panels.item_changes(store, name), {item.id for item in panel.items}
        theirs = self._theirs.item_changes.items()
        later = {i: change for i, change in theirs if i not in ours or change.time > ours[i].time}
        if missing := sum(later[item].asked for item in later.keys() - known):
            self._notices["left out"] = (
                f"The export left out or altered {counted(missing, 'item')} that its panel has"
                " gained. Add the same with `nerfconsole panel add --append`."
            )
        if not (changed := later.keys() & known) or name not in panels.panel_names(store):
            return
        asking = [watched, *(m for m in store.home.config().models.values() if m.panel == name)]
        if any(_is_cli(model.provider) for model in asking) and not allow_cli:
            self._notices["items"] = (
                f"The file changes the {name} panel, which a CLI asks, so the panel was left as it"
                " is. If you trust its prompts, import it again with --watch --allow-cli."
            )
            return
        for item in changed:
            panels.set_asked(store, name, item, later[item].asked, later[item].time)
        if not (grown := panels.stored_panel(store, panel.hash, name)):
            raise self._first.mistake(f"it retires the last items of {name}. Add one first.")
        self._notices["items"] = (
            f"The file added or retired {counted(len(changed), 'item')}. The {name} panel now asks"
            f" {len(grown.items):,}; see `nerfconsole panel show`."
        )

    def _has_other_grading(self) -> bool:
        """Whether the file's runs may have met other graders or keys than the series' own."""
        ours, theirs = self._ours, self._theirs
        if not ours.panel or (
            ours.imported and None in (ours.grader_version, theirs.grader_version)
        ):
            return False  # the outcomes of a samples file stand
        held = decisions.corrections(self._store, ours.panel)
        return (theirs.grader_version, theirs.corrections) != (ours.grader_version, held)
