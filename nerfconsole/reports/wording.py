"""How a report spells times, spans and effects."""

import json
from collections.abc import Sequence
from datetime import datetime

from nerfconsole import __version__
from nerfconsole.records import GLYPHS, Effect, Run, Verdict
from nerfconsole.text import counted, date, signed

UNKNOWN = "–"
FINDING_NAMES = {"pile_up": "pile-up", "stray_text": "stray text", "time_of_day": "time of day"}
_NO_BREAK = "\N{NO-BREAK SPACE}"


def moment(time: datetime) -> str:
    return f"{date(time)}, {time:%H:%M}"


def byline(time: datetime) -> str:
    return f"Made by nerfconsole {__version__} on {moment(time)} UTC."


def span(runs: Sequence[Run]) -> str:
    """Such as "7 runs, 3 May 2026 to 9 May 2026"."""
    dates = dict.fromkeys(date(run.started_at) for run in (runs[0], runs[-1]))
    return f"{counted(len(runs), 'run')}, {' to '.join(dates)}"


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def state(verdict: Verdict | None) -> str:
    if verdict is None:
        return UNKNOWN
    return f"{GLYPHS[verdict.state]}{_NO_BREAK}{verdict.label}"


def size(effect: Effect | None) -> str:
    """Such as "−8.1 points (−12.3 to −3.9)"."""
    if effect is None:
        return UNKNOWN
    change = _number(effect, effect.change) + (" points" if effect.unit == "points" else "")
    if effect.low is None or effect.high is None:
        return f"{change} (no interval)"
    return f"{change} ({_number(effect, effect.low)} to {_number(effect, effect.high)})"


def effect_on(effects: Sequence[Effect], signal: str, probe: str | None = None) -> Effect | None:
    return next((e for e in effects if (e.signal, e.probe) == (signal, probe)), None)


def _number(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return signed(100 * value)
    return signed(value, ",.0%" if effect.unit == "ratio" else ".2f")
