"""Every string reaches the screen through `plain`, so none is ever read as markup or escapes."""

import re
from datetime import date, datetime, timedelta

from textual.content import Content

from nerfconsole.console.keys import key_for
from nerfconsole.records import BASELINE_RUNS, GLYPHS, Outcome, State, Verdict
from nerfconsole.text import one_line, printable

MUTED = "$muted"
FAINT = "$faint"
KEY = "bold $text-primary"
GOOD = "$text-success"
WARN = "$text-warning"
BAD = "$text-error"
LIVE = "$text-primary"

STATE_STYLES = {
    State.BASELINE: "$text-primary",
    State.STABLE: GOOD,
    State.WATCH: WARN,
    State.CHANGED: "$text-accent",
    State.DEGRADED: BAD,
    State.IMPROVED: "$text-secondary",
    State.UNRELIABLE: WARN,
}

OUTCOME_MARKS = {
    Outcome.CORRECT: ("·", GOOD),
    Outcome.WRONG: ("×", BAD),
    Outcome.UNPARSED: ("?", BAD),
    Outcome.TRUNCATED: ("T", WARN),
    Outcome.REFUSED: ("R", WARN),
    Outcome.OTHER_MODEL: ("M", WARN),
    Outcome.ERROR: ("!", MUTED),
}


def plain(text: str, style: str = "", limit: int = 4000) -> Content:
    safe = printable(text, limit).expandtabs(4)
    return Content.styled(safe, style) if style else Content(safe)


def line(text: str, style: str = "", limit: int = 400) -> Content:
    """The same on one line, for a cell or a title."""
    return plain(" ".join(text[: limit * 8].split()), style, limit)


def joined(*parts: Content | None, by: str = " · ") -> Content:
    return plain(by, MUTED).join(part for part in parts if part)


def keyed(text: str, style: str = "") -> Content:
    """Our own words, with each key between backticks picked out. `{run}` is that binding's key."""
    parts = [re.sub(r"^{(\w+)}$", lambda id: key_for(id[1]), part) for part in text.split("`")]
    return Content("").join(plain(part, KEY if n % 2 else style) for n, part in enumerate(parts))


def state_label(state: State, suffix: str = "") -> Content:
    return plain(f"{GLYPHS[state]} {state}{suffix}", STATE_STYLES[state])


def verdict_label(verdict: Verdict) -> Content:
    if verdict.state is State.BASELINE:
        return state_label(verdict.state, f" {verdict.baseline_runs}/{BASELINE_RUNS}")
    return state_label(verdict.state, "?" if verdict.provisional else "")


def finding_lines(verdict: Verdict) -> list[Content]:
    return [line(f"⚑ {finding.text}", WARN, 600) for finding in verdict.findings]


def bar(fraction: float, width: int, style: str = LIVE) -> Content:
    filled = round(min(max(fraction, 0), 1) * width)
    return plain("━" * filled, style) + plain("─" * (width - filled), FAINT)


def span(length: timedelta) -> str:
    minutes = int(length.total_seconds() // 60)
    if minutes < 60:
        return f"{max(minutes, 1)} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // (24 * 60)} d"


def ago(time: datetime, now: datetime) -> str:
    return "just now" if now - time < timedelta(minutes=1) else f"{span(now - time)} ago"


def day(time: date) -> str:
    return f"{time.day} {time:%b}"


def tokens(count: float | None) -> str:
    if count is None:
        return "–"
    return f"{count:.0f}" if count < 9999.5 else f"{count / 1000:.0f}k"


def explained(error: Exception) -> str:
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}. Fix that and try again."
    return str(error)


def moment(time: datetime) -> str:
    return f"{day(time):>6} {time:%H:%M}"


def score(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.0f}"


def item_title(item: str, question: str | None) -> str:
    """An id that was made from the question's hash says nothing, so the text takes its place."""
    if not question:
        return item
    text = one_line(question, 120)
    return text if re.fullmatch(r"q-[0-9a-f]{10}(-\d+)?", item) else f"{item}: {text}"
