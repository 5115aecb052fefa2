"""Every screen's keys. The key bar, `?` and the palette are all made from these bindings.

A binding's id is what a user writes under [keys] in config.toml.
"""

import difflib
import re
from typing import Any

from textual.binding import ActiveBinding, Binding, BindingType
from textual.keys import Keys, key_to_character
from textual.screen import Screen

from nerfconsole.errors import InputError

OPENS_FIELD = Binding.Group("opens a text field")  # what is typed next must wait for the field
PINNED = Binding.Group("stays in a narrow key bar")

_SYMBOLS = {"escape": "esc", "slash": "/", "up": "↑", "down": "↓", "left": "←", "right": "→"}


def _key(
    id: str, keys: str, action: str, help: str, hint: str = "", group: Binding.Group | None = None
) -> Binding:
    """A key with a `hint` is shown in the key bar."""
    return Binding(keys, action, hint, tooltip=help, id=id, group=group)


def _tab_numbers(count: int) -> list[Binding]:
    return [_key(f"tab_{n + 1}", str(n + 1), f"show_tab({n})", "") for n in range(count)]


_RUN = _key("run", "r", "model('run')", "Run this model now", "run")
_COMPARE = _key("compare", "c", "compare", "Compare models or hosts", "compare")
_CHECKS = _key("checks", "i", "checks", "Check how it is served", "checks")
_EXPORT = _key(
    "export", "e", "model('export')", "Export a report or samples", "export", OPENS_FIELD
)
_ON_A_MODEL = [
    _key("baseline", "b", "model('baseline')", "Build the baseline now"),
    _key("probe", "p", "model('probe')", "Run one probe, or all", group=OPENS_FIELD),
    _key("calibrate", "C", "model('calibrate')", "Calibrate a sensitive panel"),
    _key("cancel", "x", "model('cancel')", "Cancel what is running"),
    _key("accept", "A", "model('accept')", "Accept as the new baseline"),
    _key("undo_accept", "u", "model('undo_accept')", "Undo the latest accept"),
    _key("note", "n", "model('note')", "Put a note on the history", group=OPENS_FIELD),
    _key("edit", "E", "model('edit')", "Edit this model or its key", group=OPENS_FIELD),
]
_EVERYWHERE = [
    _key("palette", "colon,ctrl+p", "palette", "Search all commands", group=OPENS_FIELD),
    _key("theme", "t", "app.toggle_theme", "Light or dark theme"),
    _key("help", "question_mark", "help", "Help", "help", PINNED),
]
_INNER = [
    *_EVERYWHERE,
    _key("back", "escape", "back", "Go back", "back", PINNED),
    _key("quit", "q", "app.quit", "Quit; runs carry on"),
]

APP: list[BindingType] = [Binding("ctrl+c", "quit", "Quit", show=False, priority=True)]
MODELS: list[BindingType] = [
    _RUN,
    _key("open", "enter", "details", "Charts, runs and replies", "details"),
    _CHECKS,
    _key("logs", "l", "logs", "Your coding agent's logs", "logs"),
    _COMPARE,
    _key("add", "a", "start('add')", "Add a model", "add", OPENS_FIELD),
    _EXPORT,
    _key("run_all", "R", "start('run_all')", "Run all models now", "run all"),
    *_ON_A_MODEL,
    _key("remove", "D", "model('remove')", "Stop watching this model"),
    _key("rename", "m", "keep('rename')", "Rename, with its history", group=OPENS_FIELD),
    _key("forget", "X", "keep('forget')", "Delete this model's history", group=OPENS_FIELD),
    _key("backup", "B", "keep('backup')", "Back up the store", group=OPENS_FIELD),
    _key("scores", "S", "scores", "Scores by probe, all models", "scores"),
    _key("filter", "slash", "filter", "Filter the models", "filter", OPENS_FIELD),
    _key("sort", "s", "sort", "Sort the models", "sort"),
    _key("alerts", "exclamation_mark", "start('alerts')", "Read new alerts"),
    _key("demo", "d", "start('demo')", "Open or leave the demo"),
    Binding("escape", "clear_filter"),
    *_EVERYWHERE,
    _key("quit", "q", "app.quit", "Quit; runs carry on", "quit", PINNED),
]
DETAILS: list[BindingType] = [
    _key("next_tab", "tab", "turn(1)", "Next tab; 1 to 6 jump to one", "next"),
    _key("previous_tab", "shift+tab", "turn(-1)", "Previous tab"),
    *_tab_numbers(6),
    _key("open", "enter", "open", "Open the run, item or proof", "open"),
    _key("range", "w", "range", "Change the time range", "range"),
    _RUN,
    _COMPARE,
    _EXPORT,
    _CHECKS,
    *_ON_A_MODEL,
    *_INNER,
]
ITEMS_TAB: list[BindingType] = [
    _key("sort", "s", "sort", "Sort by drop, or by name", "sort"),
    _key("view", "v", "view", "Fact outcomes, or lengths", "view"),
]
ITEM: list[BindingType] = [
    Binding("left", "step(-1)", tooltip="Earlier run on this side", priority=True),
    Binding(
        "right", "step(1)", "run", key_display="←→", tooltip="Later run on this side", priority=True
    ),
    _key("next_tab", "tab", "app.focus_next", "Next pane, to scroll or step", "pane"),
    _key("next_item", "n", "turn(1)", "Next item", "next item"),
    _key("previous_item", "N", "turn(-1)", "Previous item"),
    _key("flag", "f", "flag", "Flag or unflag the item", "flag"),
    _key("correct", "K", "correct", "Correct the answer key", "fix key", OPENS_FIELD),
    *_INNER,
]
COMPARISON: list[BindingType] = [
    _key("open", "enter", "start", "Ask the sides", "ask them"),
    _key("compare", "c", "choose", "Change the sides or dates", "change sides", OPENS_FIELD),
    _key("swap", "s", "swap", "Make the next side A", "swap"),
    *_INNER,
]
CHECKS: list[BindingType] = [
    _key("open", "enter", "start", "Run the checks", "run the checks"),
    _key("run", "r", "again", "Check again", "again"),
    _key("cancel", "x", "cancel", "Stop the checks", "stop"),
    _key("next_tab", "tab", "evidence", "To the evidence, and back", "evidence"),
    _key("export", "e", "export", "Export a report for the vendor", "report", OPENS_FIELD),
    _key("watch", "w", "watch", "Watch this model", "watch"),
    _key("compare", "c", "compare", "Compare with another host", "compare", OPENS_FIELD),
    _key("add", "a", "another", "Check another endpoint", "another", OPENS_FIELD),
    *_INNER,
]
LOGS: list[BindingType] = [
    _key("watch", "w", "watch", "Watch this model and effort", "watch this model"),
    _key("next_tab", "tab", "turn", "The other agent's timeline", "other agent"),
    _key("folder", "o", "folder", "Read another folder or file", "folder", OPENS_FIELD),
    _key("run", "r", "read", "Read what is new"),
    _key("left", "left,h", "step(-1)", "Previous day"),
    _key("right", "right,l", "step(1)", "Next day"),
    *_INNER,
]
SCORES: list[BindingType] = [
    _key("next_tab", "tab", "turn", "Present runs, or probe calls", "other view"),
    _key("previous_tab", "shift+tab", "turn", "Present runs, or probe calls"),
    *_tab_numbers(2),
    *_INNER,
]
ROWS: list[BindingType] = [
    _key("up", "up,k", "move(-1)", "Previous row"),
    _key("down", "down,j", "move(1)", "Next row"),
    _key("page_up", "pageup", "page(-1)", ""),
    _key("page_down", "pagedown", "page(1)", ""),
    _key("first", "home,g", "move(-1000000)", "First row"),
    _key("last", "end,G", "move(1000000)", "Last row"),
]
COLUMNS: list[BindingType] = [
    _key("left", "left,h", "step(-1)", "Previous column"),
    _key("right", "right,l", "step(1)", "Next column"),
]

# The bindings that are live together, and so cannot share a key.
_TOGETHER = [
    list(Binding.make_bindings(APP + bindings))
    for bindings in (
        MODELS + ROWS,
        DETAILS + ITEMS_TAB + ROWS + COLUMNS,
        SCORES + ROWS + COLUMNS,
        CHECKS + ROWS,
        LOGS,
        ITEM,
        COMPARISON,
    )
]
DEFAULTS = {binding.id: binding.key for live in _TOGETHER for binding in live[::-1] if binding.id}
_NEWER = ("checks", "logs", "undo_accept", "rename", "forget", "backup")
keymap: dict[str, str] = {}  # the user's own keys, by id; the app keeps this up to date


def key_name(key: str) -> str:
    character = key_to_character(key)
    if character and character.isprintable() and not character.isspace():
        return character
    return _SYMBOLS.get(key, key)


def key_for(id: str) -> str:
    """The key to name in a hint."""
    return key_name(keymap.get(id, DEFAULTS[id]).split(",")[0].strip())


def with_room_made(wanted: dict[str, str]) -> dict[str, str]:
    """A key that was free in release 0.1 stays the user's, and the newer command takes alt."""
    taken = {key.strip() for keys in wanted.values() for key in keys.split(",")}
    return {id: f"alt+{DEFAULTS[id]}" for id in _NEWER if DEFAULTS[id] in taken} | wanted


def check_keymap(wanted: dict[str, str]) -> None:
    for id, keys in wanted.items():
        if id not in DEFAULTS:
            close = difflib.get_close_matches(id.lower(), DEFAULTS, n=1)
            hint = f"write '{close[0]}'" if close else f"the ids are {', '.join(sorted(DEFAULTS))}"
            raise InputError(f"'{id}' is not the id of a binding; {hint}")
        for key in keys.split(","):
            if not _is_key(key.strip()):
                raise InputError(f"{id}: '{key}' is not a key; write one such as G, ctrl+r or f5")
    for live in _TOGETHER:
        owners: dict[str, str] = {}
        for binding in live:
            owner = binding.id or binding.action
            keys = wanted.get(binding.id or "", binding.key)
            for key in (key_name(key.strip()) for key in keys.split(",")):
                if owners.setdefault(key, owner) != owner:
                    raise InputError(f"{key} would mean both {owners[key]} and {owner}; move one")


def _is_key(key: str) -> bool:
    name = re.sub(r"^(alt\+)?(ctrl\+)?", "", key)
    if len(name) == 1 or name in _SYMBOLS or name in {known.value for known in Keys}:
        return True
    return name.islower() and key_to_character(name) is not None


def live_bindings(screen: Screen[Any]) -> list[ActiveBinding]:
    """In the order above, the focused widget's first. Textual would put a remapped one last."""
    actions = [binding.action for binding in Binding.make_bindings(screen.BINDINGS)]

    def place(active: ActiveBinding) -> int:
        action = active.binding.action
        return actions.index(action) if active.node is screen and action in actions else -1

    return sorted(screen.active_bindings.values(), key=place)


def explained_keys(screen: Screen[None]) -> list[tuple[str, Binding]]:
    """Each action that works on the screen now, with the names of all its keys."""
    by_action: dict[str, list[Binding]] = {}
    # The screen's own keys come before those of the focused widget, which only move about.
    for active in sorted(live_bindings(screen), key=lambda on: on.node is not screen):
        if active.binding.tooltip and active.node is not screen.app:
            by_action.setdefault(active.binding.action, []).append(active.binding)
    return [
        (" ".join(key_name(binding.key) for binding in bindings), bindings[0])
        for bindings in by_action.values()
    ]
