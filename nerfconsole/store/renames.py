"""Renames a model in config.toml and in the store, as one change.

No transaction spans both files. So the intent is stored first, and replacing config.toml decides:
whoever opens the store next finishes a rename that got so far, and drops one that did not.
"""

import sqlite3
from contextlib import suppress

from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.store.format import MODEL_TABLES


def rename_watched(db: sqlite3.Connection, home: Home, old: str, new: str) -> None:
    with home.lock("rename"):
        db.execute("INSERT INTO renames VALUES (?, ?)", (old, new))
        try:
            home.rename_model(old, new)
        finally:
            _settle(db, home)


def finish_renames(db: sqlite3.Connection, home: Home) -> None:
    if db.execute("SELECT 1 FROM renames").fetchall():
        # A config.toml that cannot be read decides nothing yet, and is reported by its readers.
        with home.lock("rename"), suppress(InputError):
            _settle(db, home)


def move_history(db: sqlite3.Connection, old: str, new: str) -> None:
    """Inside a transaction. The two names must share no series key, run number or run."""
    names = {"old": old, "new": new}
    db.execute(
        "INSERT INTO models SELECT :new, listed FROM models WHERE name = :old"
        " ON CONFLICT DO UPDATE SET listed = max(listed, excluded.listed)",
        names,
    )
    db.execute(
        "UPDATE calibrations SET result = json_set(result, '$.model', :new) WHERE model = :old",
        names,
    )
    for table in MODEL_TABLES:
        conflict = "REPLACE" if table in ("notes", "alerts") else "ABORT"
        db.execute(f"UPDATE OR {conflict} {table} SET model = :new WHERE model = :old", names)
    db.execute("DELETE FROM models WHERE name = :old", names)


def _settle(db: sqlite3.Connection, home: Home) -> None:
    watched = home.config().models
    db.execute("BEGIN IMMEDIATE")
    with db:
        for old, new in db.execute("SELECT old, new FROM renames").fetchall():
            if new in watched and old not in watched:
                move_history(db, old, new)
        db.execute("DELETE FROM renames")
