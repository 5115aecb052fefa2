"""Every panel that was ever asked, the names that users gave their own, and how those grew.

A panel keeps the hash of the items that it was made with, so its series go on as it grows. Every
item that was ever added is stored under that hash; which of them are asked belongs to the name.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from nerfconsole.records import Item, Panel, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import after
from nerfconsole.store.format import as_json


class ItemChange(Struct, frozen=True):
    """The latest time that an item was added to a named panel, or retired from it."""

    asked: bool
    time: Annotated[datetime, Meta(tz=True)]


def save_panel(store: Store, panel: Panel) -> None:
    if store.value("SELECT 1 FROM items WHERE panel = ?", panel.hash):
        return
    with store.transaction():
        store.write(
            "INSERT OR IGNORE INTO panels VALUES (?, ?, ?, ?)",
            *(panel.hash, panel.name, panel.description, panel.private),
        )
        _insert_items(store, panel.hash, panel.items, added=False)


def add_items(store: Store, panel_hash: str, items: Iterable[Item]) -> None:
    """Stores them beside the panel's own. They are the user's, so the panel becomes private."""
    if _insert_items(store, panel_hash, items, added=True):
        store.write("UPDATE panels SET private = 1 WHERE hash = ?", panel_hash)


def _insert_items(store: Store, panel_hash: str, items: Iterable[Item], *, added: bool) -> int:
    first = store.value("SELECT max(position) + 1 FROM items WHERE panel = ?", panel_hash) or 0
    rows = (
        (panel_hash, item.id, place, item.probe, item.question, item.target, as_json(item), added)
        for place, item in enumerate(items, first)
    )
    return store.write_many("INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def added_ids(store: Store, panel_hash: str) -> set[str]:
    """The items that its hash does not cover."""
    return {i for (i,) in store.rows("SELECT id FROM items WHERE panel = ? AND added", panel_hash)}


def name_panel(store: Store, panel: Panel) -> None:
    """Saves a panel, and points its name at the items that it was made with."""
    with store.transaction():
        save_panel(store, panel)
        store.write("DELETE FROM item_changes WHERE name = ?", panel.name)
        store.write("INSERT OR REPLACE INTO panel_names VALUES (?, ?)", panel.name, panel.hash)


def panel_names(store: Store) -> dict[str, str]:
    """The hash behind each of the user's panel names."""
    return dict(store.rows("SELECT name, panel FROM panel_names ORDER BY name"))


def item_changes(store: Store, name: str) -> dict[str, ItemChange]:
    rows = store.rows("SELECT item, asked, time FROM item_changes WHERE name = ?", name)
    return {item: ItemChange(bool(on), datetime.fromisoformat(time)) for item, on, time in rows}


def set_asked(
    store: Store, name: str, item: str, asked: bool, time: datetime | None = None
) -> None:
    earlier = store.value("SELECT time FROM item_changes WHERE name = ? AND item = ?", name, item)
    values = name, item, asked, after(earlier, time)
    store.write("INSERT OR REPLACE INTO item_changes VALUES (?, ?, ?, ?)", *values)


def stored_panel(store: Store, panel_hash: str, name: str | None = None) -> Panel | None:
    """With the items that `name` asks now, or else with all it ever held. None once removed."""
    definitions = store.rows(
        "SELECT definition FROM items LEFT JOIN item_changes ON name = ?2 AND item = id"
        " WHERE panel = ?1 AND (?2 IS NULL OR coalesce(asked, NOT added)) ORDER BY position",
        *(panel_hash, name),
    )
    if not definitions:
        return None
    [(first_name, description, private)] = store.rows(
        "SELECT name, description, private FROM panels WHERE hash = ?", panel_hash
    )
    return Panel(
        name=name or first_name,
        hash=panel_hash,
        items=tuple(msgspec.json.decode(definition, type=Item) for (definition,) in definitions),
        description=description,
        private=bool(private),
    )


def series_panel(store: Store, series: Series) -> Panel | None:
    return stored_panel(store, series.panel) if series.panel else None


def delete_panel(store: Store, name: str, keep: Iterable[str]) -> list[str]:
    """Deletes a name, with the prompts that it has or once had, unless another name asks them.

    `keep` lists hashes to spare. Returns the models whose stored runs asked what was deleted.
    """
    with store.transaction():
        current = panel_names(store)[name]
        replaced = store.rows(
            "SELECT hash FROM panels WHERE name = ?"
            " AND NOT EXISTS (SELECT 1 FROM series WHERE panel = hash AND imported)",
            name,
        )
        store.write(
            "DELETE FROM items WHERE panel = ?1 AND added AND id IN"
            " (SELECT item FROM item_changes GROUP BY item HAVING min(name = ?2))",
            *(current, name),
        )
        store.write(
            "DELETE FROM corrections WHERE panel = ?1"
            " AND item NOT IN (SELECT id FROM items WHERE panel = ?1)",
            current,
        )
        store.write("DELETE FROM item_changes WHERE name = ?", name)
        store.write("DELETE FROM panel_names WHERE name = ?", name)
        models: set[str] = set()
        for unused in {current, *(h for (h,) in replaced)} - {*keep, *panel_names(store).values()}:
            for table in ("items", "corrections", "decisions"):
                store.write(f"DELETE FROM {table} WHERE panel = ?", unused)
            if asked_by := store.rows("SELECT model FROM series WHERE panel = ?", unused):
                models.update(model for (model,) in asked_by)
            else:
                store.write("DELETE FROM panels WHERE hash = ?", unused)
    return sorted(models)


def latest_questions(store: Store, probe: str, most: int) -> list[str]:
    """Of the one-item panels of this probe that were asked here, the latest first."""
    rows = store.rows(
        "SELECT question FROM runs JOIN series ON series.id = runs.series"
        " JOIN items ON items.panel = series.panel"
        " WHERE label = ?1 AND probe = ?1 GROUP BY question ORDER BY max(runs.id) DESC LIMIT ?2",
        *(probe, most),
    )
    return [question for (question,) in rows]
