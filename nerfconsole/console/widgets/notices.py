"""Around the table of models: a broken config, alerts, missed runs, and the first welcome."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from nerfconsole.console.board import Board
from nerfconsole.console.content import (
    BAD,
    MUTED,
    WARN,
    ago,
    joined,
    keyed,
    line,
    plain,
    state_label,
)
from nerfconsole.console.widgets.bars import Label
from nerfconsole.records import State
from nerfconsole.text import counted

_TODAY = """\
  `{checks}`  check an endpoint: is it doing what you ask?
  `{logs}`  read Claude Code's or Codex's logs: what changed, and when?
  `{compare}`  compare hosts or settings: which is best?"""
_ABOUT = (
    "nerfconsole asks a model the same questions again and again, and tells you when the answers"
    " change by more than chance. It cannot see changes from before your first run."
)
_START = """\
  `{add}`  add a model: an API, a local server or a CLI
  `{demo}`  open the demo: simulated models, no key needed"""


def notices(board: Board, width: int) -> Content:
    problem = plain(f"✕ {board.problem}", BAD, 600) if board.problem else None
    return joined(problem, _alerts(board, width), _missed(board, width), by="\n")


def _alerts(board: Board, width: int) -> Content | None:
    if not board.alerts:
        return None
    newest, count = board.alerts[-1], len(board.alerts)
    hint = keyed("  `{alerts}` reads " + ("it" if count == 1 else f"all {count}"), MUTED)
    text = line(f"⚑ {newest.text}", WARN)
    return text.truncate(max(width - hint.cell_length, 1), ellipsis=True) + hint


def _missed(board: Board, width: int) -> Content | None:
    if not board.missed:
        return None
    count = counted(len(board.missed), "scheduled run")
    missed = plain(f"⚑ {count} missed, the last {ago(board.missed[-1], board.now)}.", WARN)
    step = keyed(" `{run_all}` runs now; `nerfconsole doctor` says why.", MUTED)
    return missed + step if missed.cell_length + step.cell_length <= width else missed


class Welcome(VerticalScroll, can_focus=False):
    def compose(self) -> ComposeResult:
        today = plain("Suspect a drop? Get an answer today, with no baseline.\n", "bold")
        watch = plain("Is it still the model you started with? Watch it from now on.\n", "bold")
        yield Label(
            joined(
                today + keyed(_TODAY),
                watch + keyed(_START),
                plain(_ABOUT, MUTED),
                _example(),
                by="\n\n",
            )
        )


def _example() -> Content:
    return joined(
        plain("A verdict looks like this:", MUTED),
        plain("  ▅▅▄▅▅▆▅▅▅▅▄▅▅▅  ", MUTED) + state_label(State.STABLE),
        plain("  ▅▅▆▅▅▄▅▅▅", MUTED) + plain("▂▃▂▂▁  ", BAD) + state_label(State.DEGRADED),
        by="\n",
    )
