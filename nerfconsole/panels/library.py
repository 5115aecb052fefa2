"""Panels by name: finding the built-in ones and the user's own, and naming new ones."""

import re
from functools import cache
from itertools import count
from pathlib import Path

import msgspec

from nerfconsole.config import Config
from nerfconsole.errors import InputError
from nerfconsole.records import Item, Panel
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import corrections
from nerfconsole.store.panels import name_panel, panel_names, stored_panel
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


def _as_listed(store: Store, name: str) -> str:
    """A name in another letter case is taken, unless several panels could be meant."""
    names = {*panel_names(store), *built_in_names()}
    alike = [listed for listed in names if listed.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else name


def find_panel_hash(store: Store, name: str) -> str | None:
    # The user's names come first, so that a later release's new panel cannot displace one.
    name = _as_listed(store, name)
    own = panel_names(store).get(name)
    return own or (built_in_panel(name).hash if name in built_in_names() else None)


def load_panel(store: Store, name: str) -> Panel:
    name, own = _as_listed(store, name), panel_names(store)
    if name in own and (panel := stored_panel(store, own[name])):
        return msgspec.structs.replace(panel, name=name)
    if name in built_in_names():
        return built_in_panel(name)
    raise InputError(
        f"No panel is named '{name}'. Panels: {', '.join([*built_in_names(), *own])}.\n"
        "Add your own with `nerfconsole panel add`."
    )


def corrected_items(store: Store, panel: Panel) -> dict[str, Item]:
    """The panel's items by id, with the user's corrections to the answer key."""
    items = {item.id: item for item in panel.items}
    for item, target in corrections(store, panel.hash).items():
        items[item] = msgspec.structs.replace(
            items[item], target=target, alternatives=(), solution=None
        )
    return items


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
    return [model.name for model in config.models.values() if model.panel == name]


def add_panel(store: Store, config: Config, panel: Panel, *, replace: bool = False) -> str | None:
    """Returns the hash that the name stood for until now, if any."""
    check_name(panel.name)
    with store.transaction():
        former = panel_names(store).get(panel.name)
        if former not in (None, panel.hash) and not replace:
            watching = ", ".join(watchers(config, panel.name)) or "any model that watches it"
            raise InputError(
                f"'{panel.name}' already names other questions, and replacing them starts a new"
                f" series, with a new baseline, for {watching}.\n"
                "Choose another --name, or add --replace."
            )
        name_panel(store, panel)
    return former
