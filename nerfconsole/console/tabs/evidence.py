"""What the series holds fixed, and each signal's effect."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from nerfconsole.console.content import (
    MUTED,
    STATE_STYLES,
    finding_lines,
    joined,
    keyed,
    line,
    plain,
)
from nerfconsole.console.tabs.tab import SeriesView, Tab
from nerfconsole.console.widgets.bars import Label
from nerfconsole.reports.wording import setting
from nerfconsole.store.connection import Store
from nerfconsole.store.decisions import flags
from nerfconsole.text import date
from nerfconsole.verdicts.wording import clause


class EvidenceTab(Tab):
    TITLE = "Evidence"

    def __init__(self) -> None:
        super().__init__()
        self._text = Label()

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._text)

    def read(self, store: Store, history: SeriesView) -> Callable[[], None]:
        sections = _sections(history, flags(store, history.series.id))
        text = (joined(plain(title, "bold"), *lines, by="\n") for title, lines in sections if lines)
        return partial(self._text.show, joined(*text, by="\n\n"))


def _sections(history: SeriesView, flagged: dict[str, str]) -> Iterator[tuple[str, list[Content]]]:
    verdict, series = history.verdict, history.series
    alarm = STATE_STYLES[verdict.state]
    findings = finding_lines(verdict)
    if any(finding.proof for finding in verdict.findings):
        findings.append(keyed("`{open}` shows the replies that prove it.", MUTED))
    yield "Findings", findings
    yield "Verdict", [line(verdict.sentence, limit=2000)]
    for title, effects in (
        ("Against the baseline", verdict.effects),
        (
            "Confirmed by the runs after the alarm",
            [c.confirmed for c in verdict.changes if c.confirmed],
        ),
    ):
        marks = (plain("⚑ ", alarm) if effect.alarmed else plain("  ") for effect in effects)
        yield title, [mark + line(clause(e)) for mark, e in zip(marks, effects, strict=True)]
    yield "Flagged items", [line(f"{history.title(item)} ⚑ {why}") for item, why in flagged.items()]
    if verdict.unflagged:
        yield "Without them", [line(verdict.unflagged.sentence, limit=2000)]
    settings = {**series.settings, "series": series.key}
    yield (
        f"Held fixed since {date(series.created_at)}",
        [
            line(name, MUTED).truncate(13, pad=True) + line(setting(v))
            for name, v in settings.items()
        ],
    )
