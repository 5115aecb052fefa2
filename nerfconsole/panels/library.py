"""Panels by name: finding the built-in ones and the user's own, and naming new ones."""

import re
from functools import cache
from itertools import count
from pathlib import Path

import msgspec

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.records import Item, Panel, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import corrections
from nerfconsole.store.housekeeping import compact
from nerfconsole.store.panels import (
    delete_panel,
    name_panel,
    panel_names,
    series_panel,
    stored_panel,
)
from nerfconsole.text import one_line

# The wheel carries the checkout's top-level panels/ inside this package.
_PACKAGED = Path(__file__).parent / "data"
BUILT_IN_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "panels"
# What `calibrate --from` calls the generated probes.
GENERATED = "probes"
_MAX_NAME = 100


@cache
def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("*.json"))


@cache
def built_in_panel(name: str) -> Panel:
    return msgspec.json.decode((BUILT_IN_FOLDER / f"{name}.json").read_bytes(), type=Panel)


def listed_name(store: Store, name: str) -> str:
    """A panel's name as it is stored. Another letter case will do, if only one is meant."""
    names = {*panel_names(store), *built_in_names()}
    alike = [listed for listed in names if listed.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else name


def find_panel_hash(store: Store, name: str) -> str | None:
    # The user's names come first, so that a later release's new panel cannot displace one.
    name = listed_name(store, name)
    own = panel_names(store).get(name)
    return own or (built_in_panel(name).hash if name in built_in_names() else None)


def load_panel(store: Store, name: str) -> Panel:
    name, own = listed_name(store, name), panel_names(store)
    if name in own and (panel := stored_panel(store, own[name], name)):
        return panel
    if name in built_in_names():
        return built_in_panel(name)
    raise InputError(
        f"No panel is named '{name}'. Panels: {', '.join([*built_in_names(), *own])}.\n"
        "Add your own with `nerfconsole panel add`."
    )


def own_panel(store: Store, name: str) -> Panel:
    """Loads a panel that the user may change, and refuses a built-in one."""
    panel = load_panel(store, name)
    if panel.name not in panel_names(store):
        raise InputError(f"The {panel.name} panel is built in, and never changes. Name your own.")
    return panel


def known_panel(store: Store, panel_hash: str | None) -> Panel | None:
    if panel_hash is None:
        return None
    built_in = (p for p in map(built_in_panel, built_in_names()) if p.hash == panel_hash)
    return stored_panel(store, panel_hash) or next(built_in, None)


def built_in_hashes() -> set[str]:
    return {built_in_panel(name).hash for name in built_in_names()}


def corrected_items(store: Store, panel: Panel) -> dict[str, Item]:
    """The panel's items by id, with the user's corrections to the answer key."""
    items = {item.id: item for item in panel.items}
    corrected = corrections(store, panel.hash)
    return items | {
        key: with_target(items[key], corrected[key]) for key in corrected if key in items
    }


def series_items(store: Store, series: Series) -> dict[str, Item]:
    """By id, with corrected keys. An imported series may have none."""
    panel = series_panel(store, series)
    return corrected_items(store, panel) if panel else {}


def with_target(item: Item, target: str) -> Item:
    return msgspec.structs.replace(item, target=target, alternatives=(), solution=None)


def check_name(name: str) -> None:
    if not name or name != name.strip() or not name.isprintable() or len(name) > _MAX_NAME:
        raise InputError(
            f"'{one_line(name, 40)}' cannot name a panel.\n"
            f"Give --name 1 to {_MAX_NAME} printable characters, with no space at either end."
        )
    if name.casefold() in (*built_in_names(), GENERATED):
        raise InputError(f"The name '{name}' is built in. Choose another with --name.")


def free_name(store: Store, wanted: str) -> str:
    """`wanted`, or the first of `wanted-2`, `wanted-3`... that no panel has."""
    taken = panel_names(store)
    if wanted not in taken and len(wanted) <= _MAX_NAME:
        return wanted
    stem = re.sub(r"-[0-9]+$", "", wanted)[: _MAX_NAME - 10]
    return next(name for number in count(2) if (name := f"{stem}-{number}") not in taken)


def watchers(config: Config, name: str) -> list[str]:
    return [
        model.name for model in config.models.values() if model.panel.casefold() == name.casefold()
    ]


def add_panel(store: Store, config: Config, panel: Panel, *, replace: bool = False) -> str | None:
    """Stores a panel under its name. Returns the hash that the name stood for until now, if any."""
    check_name(panel.name)
    with store.transaction():
        former = panel_names(store).get(panel.name)
        if former not in (None, panel.hash) and not replace:
            watching = ", ".join(watchers(config, panel.name)) or "any model that watches it"
            raise InputError(
                f"'{panel.name}' already names other questions, and replacing them starts a new"
                f" series, with a new baseline, for {watching}.\n"
                "Add --append to keep the series going, choose another --name, or add --replace."
            )
        if former != panel.hash or replace:
            name_panel(store, panel)
    return former


def remove_panel(store: Store, config: Config, name: str) -> list[str]:
    """Deletes it with its prompts. Returns the models whose history still has replies to them."""
    name = own_panel(store, name).name
    if watching := watchers(config, name):
        raise InputError(
            f"The {name} panel is watched by {', '.join(watching)}, so it was not removed.\n"
            "Switch each with `nerfconsole panel use`, or `nerfconsole remove` it, first."
        )
    models = delete_panel(store, name, keep=built_in_hashes())
    compact(store)  # or the prompts would stay in the file's free pages
    return models
