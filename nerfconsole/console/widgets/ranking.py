"""A ranking of three sides or more as text. Importing this module loads the statistics."""

from textual.content import Content

from nerfconsole.comparison.records import Comparison, Figure, Ranking, Standing
from nerfconsole.comparison.wording import MEASURES, figure_text, not_graded, p_value
from nerfconsole.console.content import FAINT, GOOD, LIVE, MUTED, joined, line, plain
from nerfconsole.console.widgets.comparison import finding
from nerfconsole.text import signed

_LABEL, _FIGURE, _SCALE = 30, 25, 20  # columns


def ranking(result: Ranking) -> Content:
    against = line(f"Against {result.comparisons[0].a.origin.label}", "bold")
    return joined(
        plain(result.sentence, "bold"),
        *(_measure(name, result.standings) for name in MEASURES),
        joined(against, *map(_pair, result.comparisons), by="\n"),
        joined(*(line(notice, MUTED, 1000) for notice in result.notices), by="\n"),
        by="\n\n",
    )


def _measure(name: str, standings: list[Standing]) -> Content | None:
    figures: list[tuple[Standing, Figure]] = [
        (side, figure) for side in standings if (figure := getattr(side, name))
    ]
    if not figures:
        return None
    low, high = min(f.low for _, f in figures), max(f.high for _, f in figures)
    rows = (
        _label(side.label)
        + plain(figure_text(side, name).ljust(_FIGURE), GOOD if figure.best_rank == 1 else "")
        + _interval(figure, low, high)
        for side, figure in sorted(figures, key=lambda pair: pair[1].rank)
    )
    return joined(plain(MEASURES[name][0].upper(), f"bold {MUTED}"), *rows, by="\n")


def _label(label: str) -> Content:
    """Sides differ at the end of their labels, so a long one loses its start."""
    short = label if len(label) <= _LABEL else f"…{label[1 - _LABEL :]}"
    return line(short).truncate(_LABEL, pad=True).pad_right(1)


def _interval(figure: Figure, low: float, high: float) -> Content:
    start, at, end = (
        round((_SCALE - 1) * (value - low) / (high - low or 1))
        for value in (figure.low, figure.value, figure.high)
    )
    spread = plain(f"{'━' * (at - start)}●{'━' * (end - at)}", LIVE)
    return plain("·" * start, FAINT) + spread + plain("·" * (_SCALE - 1 - end), FAINT)


def _pair(pair: Comparison) -> Content:
    points = f"{signed(100 * pair.delta)} points ({signed(100 * pair.low)} to"
    points += f" {signed(100 * pair.high)}), p {p_value(pair.p)}"
    figures = joined(
        None if pair.no_accuracy else plain(points, MUTED),
        plain(f"{signed(pair.tokens.change, '.0%')} tokens", MUTED) if pair.tokens else None,
        plain(not_graded(pair.b), MUTED),
    )
    return joined(line(pair.b.origin.label), finding(pair, "it")) + plain("\n  ") + figures
