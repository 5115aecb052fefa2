"""The turns of conversations that have not ended, from which a stopped run goes on."""

from collections import defaultdict

import msgspec

from nerfconsole.records import Turn
from nerfconsole.store.connection import Store
from nerfconsole.store.format import as_json


def add_open_turn(store: Store, run: int, item: str, repeat: int, turn: Turn) -> None:
    insert = "INSERT INTO open_turns (run, item, repeat, turn) VALUES (?, ?, ?, ?)"
    store.write(insert, run, item, repeat, as_json(turn))


def open_turns(store: Store, run: int) -> dict[tuple[str, int], list[Turn]]:
    """By item and repeat."""
    turns = defaultdict(list)
    query = "SELECT item, repeat, turn FROM open_turns WHERE run = ? ORDER BY id"
    for item, repeat, turn in store.rows(query, run):
        turns[item, repeat].append(msgspec.json.decode(turn, type=Turn))
    return dict(turns)


def close_turns(store: Store, run: int, item: str, repeat: int) -> None:
    """For when the sample that holds them is stored."""
    delete = "DELETE FROM open_turns WHERE run = ? AND item = ? AND repeat = ?"
    store.write(delete, run, item, repeat)
