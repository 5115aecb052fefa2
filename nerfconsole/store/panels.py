"""Every panel that was ever asked, and the names that users gave their own."""

import msgspec

from nerfconsole.records import Item, Panel, Series
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json


def save_panel(store: Store, panel: Panel) -> None:
    if store.value("SELECT 1 FROM panels WHERE hash = ?", panel.hash):
        return
    with store.transaction():
        store.write(
            "INSERT OR IGNORE INTO panels VALUES (?, ?, ?, ?)",
            *(panel.hash, panel.name, panel.description, panel.private),
        )
        store.write_many(
            "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                (panel.hash, item.id, place, item.probe, item.question, item.target, as_json(item))
                for place, item in enumerate(panel.items)
            ),
        )


def name_panel(store: Store, panel: Panel) -> None:
    """Save a panel, and point its name at it."""
    with store.transaction():
        save_panel(store, panel)
        store.write("INSERT OR REPLACE INTO panel_names VALUES (?, ?)", panel.name, panel.hash)


def panel_names(store: Store) -> dict[str, str]:
    """The hash behind each of the user's panel names."""
    return dict(store.rows("SELECT name, panel FROM panel_names ORDER BY name"))


def stored_panel(store: Store, panel_hash: str) -> Panel | None:
    rows = store.rows("SELECT name, description, private FROM panels WHERE hash = ?", panel_hash)
    if not rows:
        return None
    [(name, description, private)] = rows
    definitions = store.rows(
        "SELECT definition FROM items WHERE panel = ? ORDER BY position", panel_hash
    )
    items = tuple(msgspec.json.decode(definition, type=Item) for (definition,) in definitions)
    return Panel(
        name=name, hash=panel_hash, items=items, description=description, private=bool(private)
    )


def series_panel(store: Store, series: Series) -> Panel | None:
    return stored_panel(store, series.panel) if series.panel else None
