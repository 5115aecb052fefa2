"""How documents spell a verdict, and the times, spans and effects around it."""

import json
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from nerfconsole.documents.blocks import Block, Bullets, Line, Private, Table, Toned
from nerfconsole.records import (
    FINDING_NAMES,
    GLYPHS,
    Change,
    Effect,
    Finding,
    Reply,
    Run,
    State,
    Verdict,
)
from nerfconsole.text import capitalised, counted, date, dollars, listed, one_line, some
from nerfconsole.verdicts.wording import (
    blind_spot,
    interval,
    level,
    period,
    phrase,
    resized_items,
    signal_name,
    size,
)
from nerfconsole.watch.status import ModelStatus

UNKNOWN = "–"
_NO_BREAK = "\N{NO-BREAK SPACE}"


def moment(time: datetime) -> str:
    return f"{date(time)}, {time:%H:%M}"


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


def sized(effect: Effect | None) -> str:
    """Such as "−8.1 points (−12.3 to −3.9)"."""
    return UNKNOWN if effect is None else f"{size(effect)} ({interval(effect)})"


def reply_figures(reply: Reply) -> list[str]:
    """Those that are known, of its turns, tokens, time and cost."""
    figures = (
        reply.turns and counted(len(reply.turns), "turn"),
        reply.output_tokens and counted(reply.output_tokens, "token"),
        reply.reasoning_tokens and f"{reply.reasoning_tokens:,} reasoning",
        reply.latency_ms and seconds(reply.latency_ms),
        reply.cost_usd and dollars(reply.cost_usd),
    )
    return [str(figure) for figure in figures if figure]


def seconds(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    return f"{milliseconds / 1000:.{int(milliseconds < 9950)}f} s"


def badges(status: ModelStatus) -> list[Toned]:
    """All that `status` says in its verdict's column."""
    verdict = status.verdict
    marks = [f"⚑ {FINDING_NAMES[finding.kind]}" for finding in verdict.findings]
    marks += ["stale"] if status.stale else []
    return [Toned(state(verdict), verdict.state), *(Toned(mark, State.WATCH) for mark in marks)]


def signal_line(effect: Effect) -> Line:
    if effect.unit == "size":  # a distance means nothing to a reader, and its name little more
        return phrase(effect)
    name = capitalised(signal_name(replace(effect, probe=None)).removeprefix("the "))
    if effect.probe is None:
        return name
    return name, " on ", Private(one_line(effect.probe, 40), "name", "one kind of question")


def caveat_lines(verdict: Verdict) -> list[Line]:
    return [
        (
            caveat.text,
            Private(f" They are {some(caveat.items)}." if caveat.items else "", "name"),
            Private(f" {caveat.advice}", "advice"),
        )
        for caveat in sorted(verdict.caveats, key=lambda caveat: not caveat.leads)
        if caveat.text
    ]


def finding_line(finding: Finding) -> Line:
    quoted = f" Among them: {listed([f'“{text}”' for text in finding.excerpts])}."
    return finding.text, Private(quoted if finding.excerpts else "", "text")


def changes_table(changes: Sequence[Change]) -> Table:
    return Table(
        ["Signal", "When", "Before", "After", "Change (95%)"],
        [
            [signal_line(c), period(c), level(c, c.before), level(c, c.after), sized(c)]
            for c in changes
        ],
        frozenset({2, 3}),
    )


def account(verdict: Verdict) -> list[Block]:
    """All of a verdict below its headline."""
    turned = [
        (f"{what}: ", Private(some(items), "name", counted(len(items), "item")), ".")
        for what, items in (
            ("Turned wrong", verdict.turned_wrong),
            ("Turned right", verdict.turned_right),
            ("Changed most in length", resized_items(verdict)),
        )
        if items
    ]
    lines: list[Line] = [
        *(("⚑ ", finding_line(finding)) for finding in verdict.findings),
        *(f"The {fact.text} on {date(fact.time)}." for fact in verdict.facts[-3:]),
        *turned,
        *([f"The pattern fits {verdict.cause}."] if verdict.cause else []),
        *filter(None, [blind_spot(verdict)]),
        *caveat_lines(verdict),
    ]
    table = [changes_table(verdict.changes)] if verdict.changes else []
    return [*table, Bullets(lines)] if lines else [*table]
