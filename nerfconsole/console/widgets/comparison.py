"""A comparison as text. Importing this module loads the statistics."""

from collections.abc import Sequence

from textual.content import Content

from nerfconsole.comparison.records import Comparison, Flip, ProbeRow, SideCounts
from nerfconsole.comparison.wording import p_value
from nerfconsole.console.content import (
    BAD,
    GOOD,
    KEY,
    MUTED,
    item_title,
    joined,
    line,
    plain,
    state_label,
)
from nerfconsole.exchange.date_ranges import span
from nerfconsole.text import counted, percent, signed, whole

_HEADER = ("ITEMS", "A", "B", "POINTS", "WORSE", "BETTER", "P")
_WIDTHS = (6, 7, 7, 7, 6, 7, 9)
_MOST_FLIPS = 40
_MOST_PROBES = 200


def comparison(result: Comparison, questions: dict[str, str]) -> Content:
    worse, better = result.flipped[: result.worse], result.flipped[result.worse :][::-1]
    return joined(
        joined(_side("A", result.a), _side("B", result.b), by="\n"),
        joined(finding(result), line(result.sentence, limit=2000), by="\n"),
        None if result.no_accuracy else _table(result),
        joined(*(line(notice, MUTED, 1000) for notice in result.notices), by="\n"),
        _flips("Worse in B", worse, BAD, questions),
        _flips("Better in B", better, GOOD, questions),
        by="\n\n",
    )


def finding(result: Comparison, b: str = "B") -> Content:
    return state_label(result.verdict).stylize("bold")


def _side(letter: str, side: SideCounts) -> Content:
    origin = side.origin
    when = f" {span([origin.first, origin.last])}" if origin.first and origin.last else ""
    about = f"{counted(origin.runs, 'run')}{when}"
    name = plain(f"{letter} ", KEY) + line(origin.model or origin.label, "bold")
    return joined(name, plain(about, MUTED), plain(f"{whole(side.output_tokens)} tokens", MUTED))


def _table(result: Comparison) -> Content:
    probes = result.probes[:_MOST_PROBES] if len(result.probes) > 1 else ()
    width = min(max((line(row.probe).cell_length for row in probes), default=0), 24)

    def row(name: str, figures: Sequence[str], style: str = "") -> Content:
        text = "".join(f" {figure:>{n - 1}}" for figure, n in zip(figures, _WIDTHS, strict=True))
        return line(name, style).truncate(max(width, 7), ellipsis=True, pad=True) + plain(
            text, style
        )

    return joined(
        row("PROBE", _HEADER, f"bold {MUTED}"),
        *(row(probe.probe, _figures(probe)) for probe in probes),
        row("overall", _figures(result), "bold"),
        by="\n",
    )


def _figures(row: ProbeRow | Comparison) -> list[str]:
    return [
        whole(row.n),
        percent(row.accuracy_a, 1),
        percent(row.accuracy_b, 1),
        signed(100 * row.delta),
        whole(row.worse),
        whole(row.better),
        p_value(row.p),
    ]


def _flips(
    title: str, flips: Sequence[Flip], style: str, questions: dict[str, str]
) -> Content | None:
    if not flips:
        return None
    lines = [
        plain(f"{percent(flip.accuracy_a):>5} → {percent(flip.accuracy_b):>4}  ", style)
        + line(item_title(flip.item, questions.get(flip.item)), limit=62)
        for flip in flips[:_MOST_FLIPS]
    ]
    rest = (
        plain(f"and {len(flips) - len(lines):,} more", MUTED) if len(flips) > len(lines) else None
    )
    return joined(plain(f"{title}: {counted(len(flips), 'item')}", "bold"), *lines, rest, by="\n")
