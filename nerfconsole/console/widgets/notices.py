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

_ABOUT = (
    "nerfconsole asks a model the same questions again and again, keeps every reply, and tells"
    " you when the answers change by more than chance."
)
_START = """\
  `{add}`  add a model: an API, a local server or a CLI
  `{demo}`  open the demo: simulated models, no key needed"""
_NO_BASELINE = (
    "Changes from before your first run cannot be seen. What works today: add the same model"
    " twice, by another route, host or dated snapshot, run both, and press `{compare}` to compare"
    " them."
)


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
        yield Label(
            joined(
                joined(
                    plain("Is it still the model you started with?", "bold"),
                    plain(_ABOUT, MUTED),
                    by="\n",
                ),
                keyed(_START),
                plain("Suspect a drop right now?\n", "bold") + keyed(_NO_BASELINE, MUTED),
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
