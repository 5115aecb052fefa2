"""Styled text. Every string reaches the screen through `plain`, so none is markup or escapes.

Styles name the terminal's colours, as the shell's do, and `themes.py` gives those their shades.
"""

import re
from datetime import datetime, timedelta

from rich.text import Text

from nerfconsole.console.commands import key_for
from nerfconsole.documents.terminal import TONES
from nerfconsole.records import BASELINE_RUNS, GLYPHS, Outcome, State, Verdict
from nerfconsole.text import printable, short_date

MUTED, FAINT, KEY = "dim", "bright_black", "bold blue"
GOOD, WARN, BAD, LIVE = "green", "yellow", "red", "blue"

OUTCOME_MARKS = {
    Outcome.CORRECT: ("✓", GOOD),
    Outcome.WRONG: ("×", BAD),
    Outcome.UNPARSED: ("?", BAD),
    Outcome.TRUNCATED: ("T", WARN),
    Outcome.REFUSED: ("R", WARN),
    Outcome.OTHER_MODEL: ("M", WARN),
    Outcome.ERROR: ("!", MUTED),
}
_LONGEST = 12_000  # characters of one text; wrapping a megabyte would freeze the keys
_MOST_LINES = 600


def plain(text: str, style: str = "", limit: int = 4000) -> Text:
    safe = printable(text, limit).expandtabs(4)
    return Text.styled(safe, style) if style else Text(safe)


def line(text: str, style: str = "", limit: int = 2000) -> Text:
    """The same on one line."""
    return plain(" ".join(text[: limit * 8].split()), style, limit)


def long_text(text: str, style: str = "") -> Text:
    """Both ends of a very long text, since the answer is usually at the end."""
    if len(text) <= _LONGEST and text.count("\n") <= _MOST_LINES:
        return plain(text, style, _LONGEST)
    half = min(_LONGEST, len(text)) // 2
    start = "\n".join(text[:half].split("\n")[: _MOST_LINES // 2])
    end = "\n".join(text[-half:].split("\n")[-_MOST_LINES // 2 :])
    gap = f"… {len(text) - len(start) - len(end):,} more characters; an export has them all …"
    return lines(plain(start, style, _LONGEST), plain(gap, MUTED), plain(end, style, _LONGEST))


def joined(*parts: Text | None, by: str = " · ") -> Text:
    return Text().join(
        piece
        for place, part in enumerate(filter(None, parts))
        for piece in ((plain(by, MUTED if by.strip() else ""), part) if place else (part,))
    )


def lines(*parts: Text | None) -> Text:
    return joined(*parts, by="\n")


def paragraphs(*parts: Text | None) -> Text:
    return joined(*parts, by="\n\n")


def fitted(text: Text, width: int, *, right: bool = False) -> Text:
    """Cut or padded to exactly this width."""
    text = text.copy()
    text.truncate(max(width, 1), overflow="ellipsis")
    text.align("right" if right else "left", max(width, 0))
    return text


def keyed(text: str, style: str = "") -> Text:
    """Our own words, with each key between backticks picked out. `{run}` is that command's key."""
    parts = [re.sub(r"^{(\w+)}$", lambda id: key_for(id[1]), part) for part in text.split("`")]
    return Text().join(plain(part, KEY if n % 2 else style) for n, part in enumerate(parts))


def state_label(state: State, suffix: str = "") -> Text:
    return plain(f"{GLYPHS[state]} {state}{suffix}", TONES[state])


def verdict_label(verdict: Verdict) -> Text:
    if verdict.state is State.BASELINE:
        return state_label(verdict.state, f" {verdict.baseline_runs}/{BASELINE_RUNS}")
    return state_label(verdict.state, "?" if verdict.provisional else "")


def bar(fraction: float, width: int, style: str = LIVE) -> Text:
    filled = round(min(max(fraction, 0), 1) * width)
    return plain("━" * filled, style) + plain("─" * (width - filled), FAINT)


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    for unit, size, most in (("s", 1, 60), ("min", 60, 60), ("h", 3600, 48)):
        if seconds < size * most:
            return f"{max(seconds // size, 1):.0f} {unit}"
    return f"{length.days} d"


def ago(time: datetime, now: datetime) -> str:
    return "just now" if now - time < timedelta(minutes=1) else f"{span(now - time)} ago"


def moment(time: datetime) -> str:
    return f"{short_date(time)} {time:%H:%M}"


def tokens(count: float | None) -> str:
    if count is None:
        return "–"
    return f"{count:,.0f}" if count < 9999.5 else f"{count / 1000:.0f}k"


def failure(cause: str) -> Text:
    return plain(f"✕ {cause}", BAD)
