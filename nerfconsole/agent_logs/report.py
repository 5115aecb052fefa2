"""What the logs show, as a document: for their owner, or as a report for the vendor."""

from datetime import datetime

from nerfconsole.agent_logs.logs import LIMIT, headline
from nerfconsole.agent_logs.records import LogSummary, Timeline
from nerfconsole.documents.blocks import (
    Block,
    Bullets,
    Document,
    Paragraph,
    Section,
    Table,
    byline,
)
from nerfconsole.text import date, listed, percent, whole

_LEADING = 8  # findings before the folded details
_METHOD = (
    "The counts come from the agents' own logs. The conversation is the unit of each test, or for"
    " a quota its window, and only those of one model are compared. A shift needs p ≤ 0.005 by"
    " permutation, and a large size. No prompt, reply, path or project name is in this report."
)


def finding_blocks(summary: LogSummary) -> list[Block]:
    findings = (Paragraph(f"{finding.kind}: {finding.text}") for finding in summary.findings)
    return [Paragraph(headline(summary)), *findings]


def vendor_report(summary: LogSummary, now: datetime) -> Document:
    """`summary` has its dates in UTC."""
    findings = sorted(summary.findings, key=lambda f: (not f.warning, f.kind == "client"))
    texts = [finding.text for finding in findings]
    agents = listed([timeline.agent for timeline in summary.timelines]) or "the coding agent"
    header = ("Agent", "Version", "Model", "Effort", "Replies", "From", "To")
    return Document(
        title=f"What changed in {agents}",
        opening=[
            Paragraph(f"{headline(summary)} Dates are in UTC."),
            *([Bullets(texts[:_LEADING])] if texts else []),
            Table(header, [_setup(timeline) for timeline in summary.timelines], frozenset({4})),
            Paragraph(LIMIT, aside=True),
        ],
        sections=[
            Section("More findings", [Bullets(rest)] if (rest := texts[_LEADING:]) else [], True),
            *(Section(f"{t.agent}, day by day", _details(t), True) for t in summary.timelines),
            Section("Method", [Paragraph(_METHOD)], True),
        ],
        byline=byline(now),
    )


def _setup(timeline: Timeline) -> list[str]:
    names = (name or "–" for name in (timeline.client, timeline.model, timeline.effort))
    replies, days = sum(day.replies for day in timeline.days), timeline.days
    return [timeline.agent, *names, whole(replies), date(days[0].date), date(days[-1].date)]


def _details(timeline: Timeline) -> list[Block]:
    days = [
        (
            date(day.date),
            whole(day.replies),
            percent(day.thinking),
            whole(day.output_tokens),
            percent(day.cache_misses),
        )
        for day in reversed(timeline.days)
    ]
    header = ("Day", "Replies", "With thinking", "Mean output tokens", "Cache misses")
    changes = [(date(c.date), c.setting, c.before, c.after) for c in reversed(timeline.changes)]
    changed = [Table(("Day", "Setting", "From", "To"), changes)] if changes else []
    return [Table(header, days, frozenset({1, 2, 3, 4})), *changed]
