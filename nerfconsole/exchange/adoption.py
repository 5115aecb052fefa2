"""Makes a watched model of a bundle's latest series, so that the series goes on here.

A bundle is someone else's file. It may choose the questions, and a known provider's settings.
Whatever could steer a key or a program must come from the user.
"""

import json
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from nerfconsole.config import checked_model
from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import IncomingRun
from nerfconsole.panels.freeze import content_hash
from nerfconsole.panels.library import (
    built_in_hashes,
    built_in_names,
    check_name,
    find_panel_hash,
    free_name,
    known_panel,
    watchers,
)
from nerfconsole.providers.keys import key_variable
from nerfconsole.providers.presets import Kind, check_model, endpoint, preset_of
from nerfconsole.records import Model, Panel
from nerfconsole.runner.series import series_key, series_settings
from nerfconsole.store.connection import Store
from nerfconsole.store.panels import name_panel, panel_names
from nerfconsole.text import listed, one_line
from nerfconsole.watch.budgets import default_budget

_TAKEN = (
    "provider", "model_id", "effort", "temperature", "top_p", "max_tokens", "system", "host",
    "hermetic",
)  # fmt: skip
_FLAGS = {"endpoint": "--base-url", "extra_body": "--extra-body", "system": "--system"}


class WatchOptions(Struct, frozen=True, kw_only=True):
    """What the user gives, because a bundle may not or does not."""

    settings: dict[str, Any] = {}  # fields of a Model
    allow_cli: bool = False


def adopt(store: Store, name: str, latest: IncomingRun, options: WatchOptions) -> Model:
    """Makes the model that goes on with a bundle's series, and names its panel.

    The caller holds the transaction, and saves the model.
    """
    series, watched = latest.series, store.home.config().models.get(name)
    if "source" in series.settings:
        raise latest.mistake(
            "it does not say how its model was asked.\n--watch needs the .zip export of a model"
            " that nerfconsole ran."
        )
    if watched and series_key(store, watched) != series.key:
        raise InputError(
            f"A model named '{name}' is already watched, with other settings than the file's.\n"
            "Give the file's model another name with --model."
        )
    if watched and not options.settings:
        return watched
    panel = known_panel(store, series.panel_hash) or series.panel
    if panel is None or panel.hash != series.panel_hash:
        raise latest.mistake(
            "its questions were left out or altered by the export, so they cannot be asked.\nAdd"
            " that panel with `nerfconsole panel add`, and import again."
        )
    taken = {field: series.settings[field] for field in _TAKEN if field in series.settings}
    named = (
        watched.panel
        if watched
        else _panel_name(store, panel, grows=bool(series.bundled.item_changes))
    )
    own = to_builtins(watched) if watched else taken | {"name": name, "panel": named}
    try:
        model = checked_model(own | options.settings)
        _check_user_chose(model, panel, series.settings, options)
        check_model(model)
        _check_same_series(model, panel, latest)
    except InputError as error:
        raise latest.mistake(str(error)) from None
    return model if watched else replace(model, budget=default_budget(model))


def _panel_name(store: Store, panel: Panel, *, grows: bool) -> str:
    """A name that it has here, unless the file would change what another model is asked by it."""
    for name in (*built_in_names(), *panel_names(store)):
        in_use = name not in panel_names(store) or watchers(store.home.config(), name)
        if find_panel_hash(store, name) == panel.hash and not (grows and in_use):
            return name
    try:
        check_name(wanted := panel.name)
    except InputError:
        wanted = "imported"
    name_panel(store, replace(panel, name=(name := free_name(store, wanted))))
    return name


def _check_user_chose(
    model: Model, panel: Panel, theirs: dict[str, Any], options: WatchOptions
) -> None:
    preset = preset_of(model.provider)
    if theirs.get("endpoint") not in (None, preset.base_url) and not model.base_url:
        key = f", with any key in {variable}" if (variable := key_variable(model)) else ""
        raise InputError(
            f"it was run against {one_line(str(theirs['endpoint']))}, and a file may not choose"
            f" where requests go.\nTo send yours there{key}, give that address as --base-url."
        )
    # Some gateways take an address to forward to from the body.
    if theirs.get("extra_body") and not model.extra_body:
        raise InputError(
            f"its requests carry {one_line(json.dumps(theirs['extra_body']), 500)}, which a file"
            " may not choose.\nIf you trust those fields, give them as --extra-body."
        )
    is_ours = model.hermetic and not model.system and panel.hash in built_in_hashes()
    if preset.kind is Kind.CLI and not (is_ours or options.allow_cli):
        raise InputError(
            f"it would hand its own prompts or settings to `{preset.title}`, which can act on this"
            " machine.\nRead the manifest and panel inside it; if you trust them, add --allow-cli."
        )


def _check_same_series(model: Model, panel: Panel, latest: IncomingRun) -> None:
    ours, theirs = series_settings(model, panel.hash), latest.series.settings
    if content_hash(ours) == latest.series.key:
        return
    if differing := [flag for name, flag in _FLAGS.items() if ours.get(name) != theirs.get(name)]:
        raise InputError(
            f"it was run with another {listed(differing)}, so your runs would not join its series."
            "\nGive the one in its manifest.json, or leave out --watch and `add` the model."
        )
    raise InputError(
        "its settings were left out or altered by the export, so your runs would not join its"
        " series.\nGive the true --system, --extra-body or --base-url, or ask for a full export."
    )


def describe_watching(model: Model) -> str:
    variable, place = key_variable(model), endpoint(model)
    route = f" at {place}" if place else ""
    key = f", with any key in {variable}" if variable else ""
    return (
        f"Watching {model.name}: {model.provider}/{model.model_id}{route}{key}, on the"
        f" {model.panel} panel. Next: `nerfconsole run --dry-run`, then `nerfconsole run`."
    )
