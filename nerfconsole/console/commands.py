"""Every command of every screen. The bindings, key bar, help and palette are made from these rows.

A screen carries out a command in its method `action_<id>`. The id is also what a user writes under
[keys] in config.toml.
"""

import difflib
import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace
from textual.binding import Binding, BindingType
from textual.keys import Keys, key_to_character

from nerfconsole.errors import InputError

_SYMBOLS = {"escape": "esc", "slash": "/", "up": "↑", "down": "↓", "left": "←", "right": "→"}


class Command(Struct, frozen=True):
    id: str
    keys: str  # none, for one that only the palette offers
    title: str  # none, for one that neither it nor the help lists
    hint: str = ""  # its word in the key bar, for those that matter most
    topic: str = "This screen"
    call: str = ""  # Textual's action, where that is not the id

    @property
    def action(self) -> str:
        return self.call or self.id


def _tabs(count: int) -> list[Command]:
    return [
        Command("next_tab", "tab", f"Next tab; 1 to {count} jump to one", "next", call="turn(1)"),
        Command("previous_tab", "shift+tab", "Previous tab", call="turn(-1)"),
        *(Command(f"tab_{n + 1}", str(n + 1), "", call=f"show_tab({n})") for n in range(count)),
    ]


def _steps(what: str, hint: str = "") -> list[Command]:
    return [
        Command("left", "left,h", f"Previous {what}", call="step(-1)"),
        Command("right", "right,l", f"Next {what}", hint, call="step(1)"),
    ]


def _shell(name: str, title: str) -> Command:
    return Command(name, "", title, call=f"shell('{name}')")


_FILTER = Command("filter", "slash", "Filter the table", topic="Look")
_PANE = Command("next_tab", "tab", "Next pane", "pane", "Look", "next_pane")
_ZOOM = Command("zoom", "z", "Zoom this pane, or back", topic="Look")
_ASK = Command("ask", "greater_than_sign", "Ask a prompt now", "ask")
_ON_A_MODEL = [
    Command("baseline", "b", "Build the baseline now", topic="Ask"),
    Command("cancel", "x", "Pause what is running", topic="Ask"),
    Command("checks", "i", "Check how it is served", topic="Ask"),
    Command("compare", "c", "Compare models or hosts", topic="Ask"),
    Command("same_model", "equals_sign", "Is it the model it claims?", topic="Ask"),
    Command("probe", "p", "Run one probe, or all", topic="Ask"),
    Command("calibrate", "C", "Calibrate a sensitive panel", topic="Ask"),
    Command("accept", "A", "Accept as the new baseline", topic="Decide"),
    Command("undo_accept", "u", "Undo the latest accept", topic="Decide"),
    Command("note", "n", "Put a note on the history", topic="Decide"),
    Command("edit", "E", "Edit this model or its key", topic="Keep"),
]
_EVERYWHERE = [
    Command("theme", "t", "Light or dark theme", topic="Look", call="app.toggle_theme"),
    Command("palette", "colon,ctrl+p", "Search all commands", topic="Look"),
    Command("help", "question_mark", "Help", "help"),
]
_INNER = [
    *_EVERYWHERE,
    Command("back", "escape", "Go back", "back"),
    Command("quit", "q", "Quit; runs carry on", topic="Look", call="app.quit"),
]

MODELS = [
    Command("run", "r", "Run this model now", "run"),
    Command("open", "enter", "Open the model, run or reply", "open"),
    Command("view", "v", "See the proof: before and now", "proof"),
    Command("copy", "y", "Copy the report", "copy"),
    Command("export", "e", "Export a report or samples", "export"),
    _ASK,
    Command("add", "a", "Add a model", "add"),
    Command("palette", "colon,ctrl+p", "Search all commands", "more"),
    Command("help", "question_mark", "Help", "help"),
    Command("quit", "q", "Quit; runs carry on", "quit", "Look", "app.quit"),
    Command("run_all", "R", "Run all models now", topic="Ask"),
    *_ON_A_MODEL,
    Command("next_tab", "tab", "Next pane", topic="Look", call="next_pane"),
    _ZOOM,
    _FILTER,
    Command("sort", "s", "Sort the models", topic="Look"),
    Command("watch", "w", "Watch this agent's model", topic="Ask"),
    Command("agents", "", "Keep coding agents on the main screen, or stop"),
    Command("logs", "l", "Your coding agent's logs", topic="Look"),
    Command("scores", "S", "Scores by probe, all models", topic="Look"),
    Command("alerts", "exclamation_mark", "Read new alerts", topic="Look"),
    Command("demo", "d", "Open or leave the demo", topic="Look"),
    _EVERYWHERE[0],
    Command("remove", "D", "Stop watching this model", topic="Keep"),
    Command("rename", "m", "Rename, with its history", topic="Keep"),
    Command("forget", "X", "Delete this model's history", topic="Keep"),
    Command("backup", "B", "Back up the store", topic="Keep"),
    Command("back", "escape", ""),
    _shell("schedule", "Schedule daily runs"),
    _shell("show_schedule", "Show the schedule"),
    _shell("unschedule", "Remove the schedule"),
    _shell("panels", "List the panels"),
    _shell("add_panel", "Make a panel from a file"),
    _shell("audit", "Audit this model's answer keys"),
    _shell("import", "Import samples or harness logs"),
    _shell("publish", "Publish a dashboard"),
    _shell("doctor", "Doctor: check keys, endpoints and schedule"),
    _shell("command", "Run any nerfconsole command"),
]
DETAILS = [
    *_tabs(6),
    Command("open", "enter", "Open the run, item or proof", "open"),
    Command("view", "v", "The proof; on Items, lengths", "view"),
    Command("range", "w", "Change the time range", "range"),
    Command("copy", "y", "Copy the report", "copy"),
    Command("export", "e", "Export a report or samples", "export"),
    *_steps("run"),
    Command("sort", "s", "Sort the items"),
    _FILTER,
    Command("run", "r", "Run this model now", topic="Ask"),
    replace(_ASK, hint="", topic="Ask"),
    *_ON_A_MODEL,
    *_INNER,
]
REPLIES = [
    Command("next_item", "n", "Next item", "next", call="turn(1)"),
    Command("previous_item", "N", "Previous item", call="turn(-1)"),
    *_steps("run on this side", "later run"),
    replace(_PANE, hint=""),
    replace(_ASK, title="Send this very request again now", hint="ask again"),
    Command("copy", "y", "Copy this reply", "copy"),
    Command("copy_command", "Y", "Copy the line that asks it again", "curl"),
    Command("flag", "f", "Flag or unflag the item", "flag"),
    Command("correct", "K", "Correct the answer key"),
    _ZOOM,
    *_INNER,
]
MORE_TIMES = 5
_MORE = Command("more", "ctrl+r", f"Ask {MORE_TIMES} more times, and count", f"{MORE_TIMES} more")
_STOP = Command("back", "escape", "Stop the requests", "stop", call="stop")
ASK = [
    Command("send", "enter", "Send the prompt", "ask"),
    _MORE,
    Command("keep", "ctrl+s", "Keep the prompt in a panel", "keep"),
    Command("models", "ctrl+l", "Choose the models", "models"),
    Command("editor", "ctrl+g", "Write it in $EDITOR", "editor"),
    replace(_PANE, hint=""),
    Command("copy", "y", "Copy this reply"),
    _ZOOM,
    _STOP,
    *_INNER,
]
AGAIN = [_MORE, _PANE, Command("copy", "y", "Copy this reply", "copy"), _ZOOM, _STOP, *_INNER]
CONTRASTS = [
    Command("next_item", "n", "Next prompt", "next", call="turn(1)"),
    Command("previous_item", "N", "Previous prompt", "previous", call="turn(-1)"),
    _PANE,
    Command("export", "e", "Export the comparison", "export"),
    _ZOOM,
    *_INNER,
]
COMPARISON = [
    Command("open", "enter", "Ask the sides", "ask them"),
    Command("view", "v", "See where they differ most", "replies"),
    Command("export", "e", "Export it for a pull request", "export"),
    Command("compare", "c", "Change the sides or dates", "sides"),
    Command("swap", "s", "Make the next side A", "swap"),
    Command("copy", "y", "Copy the comparison", "copy"),
    *_INNER,
]
CHECKS = [
    Command("open", "enter", "Run the checks", "run the checks"),
    Command("run", "r", "Check again", "again"),
    Command("cancel", "x", "Stop the checks", "stop"),
    _PANE,
    Command("export", "e", "Export a report for the vendor", "report"),
    Command("watch", "w", "Watch this model", "watch"),
    Command("compare", "c", "Compare with another host", "compare"),
    Command("add", "a", "Check another endpoint"),
    _FILTER,
    _ZOOM,
    *_INNER,
]
LOGS = [
    Command("watch", "w", "Watch this model and effort", "watch this model"),
    Command("next_tab", "tab", "The other agent's timeline", "other agent"),
    Command("folder", "o", "Read another folder or file", "folder"),
    Command("run", "r", "Read what is new"),
    *_steps("day"),
    *_INNER,
]
SCORES = [*_tabs(2), *_steps("model", "next model"), _FILTER, *_INNER]
ROWS = [
    Command("up", "up,k", "", call="cursor_up"),
    Command("down", "down,j", "", call="cursor_down"),
    Command("page_up", "pageup", "", call="page_up"),
    Command("page_down", "pagedown", "", call="page_down"),
    Command("first", "home,g", "", call="scroll_top"),
    Command("last", "end,G", "", call="scroll_bottom"),
]

# The commands that are live together, and so cannot share a key.
_TOGETHER = [
    *(screen + ROWS for screen in (MODELS, DETAILS, SCORES, CHECKS)),
    *(REPLIES, LOGS, COMPARISON, CONTRASTS, ASK, AGAIN),
]
DEFAULTS = {command.id: command.keys for live in _TOGETHER for command in live if command.keys}
keymap: dict[str, str] = {}  # the keys that are not the default, by id; the app keeps it current


def bindings(commands: Iterable[Command], *, priority: bool = True) -> list[BindingType]:
    """With priority, each is carried out before the next key is looked at, however fast it came."""
    return [
        Binding(c.keys, c.action, c.hint, show=bool(c.hint), id=c.id, priority=priority)
        for c in commands
        if c.keys
    ]


def key_name(key: str) -> str:
    character = key_to_character(key)
    if character and character.isprintable() and not character.isspace():
        return character
    return _SYMBOLS.get(key, key)


def key_for(id: str) -> str:
    """The key to name in a hint."""
    return _names(keymap.get(id) or DEFAULTS.get(id, ""))[0]


def resolve_keymap(wanted: dict[str, str]) -> dict[str, str]:
    """The user's keys come first. A command that is left with none takes alt with its own."""
    for id, keys in wanted.items():
        _check(id, keys)
    moved = {}
    for live in _TOGETHER:
        owners = {"ctrl+c": "quit"}
        for id in (command.id for command in live if command.id in wanted):
            for key in _names(wanted[id]):
                if owners.setdefault(key, id) != id:
                    raise InputError(f"{key} would mean both {owners[key]} and {id}; move one")
        for command in (c for c in live if c.keys and c.id not in wanted):
            own = command.keys.split(",")
            if (left := [key for key in own if key_name(key) not in owners]) != own:
                moved[command.id] = ",".join(left) or f"alt+{own[0]}"
    return moved | {id: keys.replace(" ", "") for id, keys in wanted.items()}


def _names(keys: str) -> list[str]:
    return [key_name(key.strip()) for key in keys.split(",")]


def _check(id: str, keys: str) -> None:
    if id not in DEFAULTS:
        close = difflib.get_close_matches(id.lower(), DEFAULTS, n=1)
        hint = f"write '{close[0]}'" if close else f"the ids are {', '.join(sorted(DEFAULTS))}"
        raise InputError(f"'{id}' is not the id of a binding; {hint}")
    for key in keys.split(","):
        name = re.sub(r"^(alt\+)?(ctrl\+)?", "", key.strip())
        is_listed = len(name) == 1 or name in _SYMBOLS or name in {known.value for known in Keys}
        if not (is_listed or (name.islower() and key_to_character(name))):
            raise InputError(f"{id}: '{key}' is not a key; write one such as G, ctrl+r or f5")
