"""Joins what a file says of a series to what the store knows, in whichever order they came."""

from datetime import datetime
from typing import Any

import msgspec

from nerfconsole.exchange.incoming import IncomingRun, IncomingSeries, Intake
from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import built_in_names, built_in_panel, corrected_items
from nerfconsole.providers.presets import PRESETS, Kind
from nerfconsole.records import FIRST_RELEASE, Panel, Series
from nerfconsole.runner.requests import adaptations_of, legacy_adaptations
from nerfconsole.store import decisions, imports
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import save_panel, series_panel, stored_panel
from nerfconsole.store.series import (
    ensure_series,
    get_series,
    record_rule,
    replace_rule,
    set_adaptations,
)
from nerfconsole.text import counted
from nerfconsole.verdicts.signals import RULE


def known_panel(store: Store, panel_hash: str | None) -> Panel | None:
    if panel_hash is None:
        return None
    built_in = (
        panel for panel in map(built_in_panel, built_in_names()) if panel.hash == panel_hash
    )
    return stored_panel(store, panel_hash) or next(built_in, None)


def place_series(store: Store, model: str, first: IncomingRun, created_at: datetime) -> Series:
    """`first` is the oldest of the runs that are new to it."""
    series = ensure_series(
        store,
        model,
        first.series.key,
        panel=None,
        settings=first.series.settings,
        created_at=created_at,
        grader_version=first.series.grader_version,
        imported=True,
    )
    if _asked_otherwise(store, series, first):
        raise first.mistake(
            f"its runs have the settings of '{model}', but were asked or counted in another form,"
            " so mixing them could look like a change.\nImport them under another --model."
        )
    imports.begin_no_later(store, series.id, created_at)
    return series


def _asked_otherwise(store: Store, series: Series, run: IncomingRun) -> bool:
    """Of what a series learns from its endpoint, only what moves this panel's figures counts."""
    theirs, panel = run.series.adaptations, series_panel(store, series)
    if theirs is None and run.version == FIRST_RELEASE and "source" not in run.series.settings:
        theirs = legacy_adaptations(run.series.settings)
    ours = None if "source" in series.settings else adaptations_of(store, series)
    if not (ours and theirs):
        return False
    items = panel.items if panel else ()
    provider = str(series.settings.get("provider"))
    thinks = provider == "anthropic" and "effort" in series.settings
    if ours.revised != theirs.revised and (thinks or provider.endswith("-cli")):
        return True
    if ours.legacy != theirs.legacy:  # 0.1 isolated a CLI less, and counted these two otherwise
        preset = PRESETS.get(str(series.settings.get("provider")))
        is_cli = preset is not None and preset.kind is Kind.CLI
        if is_cli or ours.reasons or theirs.reasons or any(item.open_ended for item in items):
            return True
    is_cut = any(item.max_tokens or item.logprobs for item in items)
    return is_cut and (ours.reasons, ours.least_cap) != (theirs.reasons, theirs.least_cap)


def describe(store: Store, series_id: int, incoming: IncomingSeries, intake: Intake) -> bool:
    """Adds what the file knows to a series. Returns whether its verdicts may move."""
    series = get_series(store, series_id)
    if series.imported:
        _describe_imported(store, series, incoming, intake)
    new_flags = incoming.flags.keys() - decisions.flags(store, series.id).keys()
    for item in new_flags:
        decisions.add_flag(store, series.id, item, incoming.flags[item])
    rule = _rule_of_both(series.rule, incoming.rule) if series.rule and incoming.rule else None
    if rule:
        replace_rule(store, series.id, rule)
    return bool(new_flags or rule)


def _describe_imported(
    store: Store, series: Series, incoming: IncomingSeries, intake: Intake
) -> None:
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
        if incoming.rule | {"earlier": None} != msgspec.to_builtins(RULE):
            intake.notices["rule"] = (
                "The file's verdicts follow the rule recorded in it, which is not this release's."
            )


def _rule_of_both(held: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any] | None:
    """The present rule, with 0.1's for the runs of 0.1. A file never replaces our thresholds."""
    versions = held.get("version", 1), theirs.get("version", 1)
    if versions == (1, RULE.version):
        return {**msgspec.to_builtins(RULE), "earlier": held}
    earlier = theirs if versions[1] == 1 else theirs.get("earlier")
    if versions[0] == RULE.version and earlier and not held.get("earlier"):
        return held | {"earlier": earlier}
    return None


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
    """Whether runs that join a series may have met other graders or keys than its own."""
    if series.panel is None:  # it is new, or its questions are unknown
        return False
    if series.imported and None in (series.grader_version, incoming.grader_version):
        return False  # the outcomes of a samples file stand
    return (incoming.grader_version, incoming.corrections) != (
        series.grader_version,
        decisions.corrections(store, series.panel),
    )
