"""Gives an imported series its place in the store: its panel, rule and decisions."""

from datetime import datetime
from statistics import median_low

import msgspec

from nerfconsole.exchange.incoming import Found, FoundSeries
from nerfconsole.graders.grading import GRADER_VERSION
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import built_in_names, built_in_panel, corrected_items
from nerfconsole.records import Panel, RunStatus, Series
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import save_panel, stored_panel
from nerfconsole.store.series import ensure_series, get_series, record_rule
from nerfconsole.text import counted
from nerfconsole.verdicts.signals import RULE

_RUNS_THAT_SET_THE_SIZE = 9


def known_panel(store: Store, panel_hash: str | None) -> Panel | None:
    if panel_hash is None:
        return None
    built_in = (
        panel for panel in map(built_in_panel, built_in_names()) if panel.hash == panel_hash
    )
    return stored_panel(store, panel_hash) or next(built_in, None)


def place_series(store: Store, model: str, found: FoundSeries, created_at: datetime) -> Series:
    return ensure_series(
        store,
        model,
        found.key,
        panel=None,
        settings=found.settings,
        created_at=created_at,
        grader_version=found.grader_version,
        imported=True,
    )


def describe(store: Store, series_id: int, found: FoundSeries, reading: Found) -> bool:
    """Adds what the file knows to an imported series. Returns whether its verdicts may move."""
    series = get_series(store, series_id)
    if not series.imported:
        return False
    panel = known_panel(store, found.panel_hash) or found.panel or _questions(store, series, found)
    if panel:
        save_panel(store, panel)
        _correct_keys(store, panel, found, reading)
    # A bundle knows the settings that a samples file of the same series did not.
    settings = series.settings if "source" in found.settings else found.settings
    imports.describe_series(store, series.id, panel.hash if panel else None, settings)
    if found.rule and series.rule is None:
        record_rule(store, series.id, found.rule)
        if found.rule != msgspec.to_builtins(RULE):
            reading.notices["rule"] = (
                "The file's verdicts follow the rule recorded in it, which is not this release's."
            )
    new_flags = found.flags.keys() - decisions.flags(store, series.id).keys()
    for item in new_flags:
        decisions.add_flag(store, series.id, item, found.flags[item])
    return bool(new_flags)


def _questions(store: Store, series: Series, found: FoundSeries) -> Panel | None:
    """The series' panel so far, with any questions that it lacks."""
    panel = known_panel(store, series.panel)
    items = corrected_items(store, panel) if panel else {}
    if found.items.keys() <= items.keys():
        return panel
    merged = found.items | items
    return freeze("imported", (merged[item] for item in sorted(merged)), private=True)


def _correct_keys(store: Store, panel: Panel, found: FoundSeries, reading: Found) -> None:
    held, ids = decisions.corrections(store, panel.hash), {item.id for item in panel.items}
    new = {item: key for item, key in found.corrections.items() if item in ids and item not in held}
    if not new:
        return
    keys = f"{counted(len(new), 'corrected answer key')} for the {panel.name} panel"
    # A correction belongs to the panel, so it would change how the user's own runs are graded.
    if imports.panel_is_asked_here(store, panel.hash):
        reading.notices[panel.hash] = (
            f"The file has {keys}, which you ask too. Your own keys were left as they are."
        )
        return
    for item, key in new.items():
        decisions.set_correction(store, panel.hash, item, key)
    reading.notices[panel.hash] = f"The file brought {keys}; see `nerfconsole audit`."


def graded_otherwise(store: Store, series: Series, found: FoundSeries) -> bool:
    """Whether runs that join a series asked here may have met other graders or answer keys."""
    if series.imported or series.panel is None:
        return False
    keys = decisions.corrections(store, series.panel)
    return (found.grader_version, found.corrections) != (GRADER_VERSION, keys)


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
