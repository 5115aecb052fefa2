"""Draws blocks as styled text, which the shell prints and the console shows."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from nerfconsole.documents.blocks import (
    Block,
    Bullets,
    Document,
    Example,
    Fields,
    Grid,
    Histogram,
    Line,
    Paragraph,
    Quote,
    Section,
    Table,
    Toned,
    excerpt,
    plain,
    spans,
)
from nerfconsole.documents.disclosure import OWNER, Disclosure, disclosed
from nerfconsole.records import State
from nerfconsole.text import one_line

_BARS = " ▁▂▃▄▅▆▇█"
_NARROWEST = 30
_LONGEST_QUOTE = 2000
TONES = {
    State.BASELINE: "blue",
    State.STABLE: "green",
    State.WATCH: "yellow",
    State.CHANGED: "magenta",
    State.DEGRADED: "red",
    State.IMPROVED: "cyan",
    State.UNRELIABLE: "yellow",
}


def as_text(
    parts: Document | Sequence[Block | Section],
    disclosure: Disclosure = OWNER,
    width: int | None = None,
) -> Text:
    """With a `width`, a table's last column wraps under itself."""
    if isinstance(parts, Document):
        title = Paragraph((parts.title, *(("  ", badge) for badge in parts.badges)))
        parts = [title, Paragraph(parts.caution or ""), *parts.opening, *parts.sections]
    drawn = (_Writer(width).block(part) for part in disclosed(list(parts), disclosure))
    return Text("\n\n").join(text for text in drawn if text)


class _Writer:
    def __init__(self, width: int | None) -> None:
        self._width = width

    def block(self, block: Block | Section | None) -> Text:
        lines: list[Text] = []
        match block:
            case Section() if body := [text for text in map(self.block, block.blocks) if text]:
                lines = [Text(block.title, "bold"), Text("\n\n").join(body)]
            case Paragraph():
                lines = [self._line(block.text, "dim" if block.aside else "")]
            case Bullets():
                lines = [self._line(("• ", line)) for line in block.lines]
            case Fields():
                lines = self._aligned(block.rows, frozenset())
            case Table():
                lines = self._aligned(
                    [list(map(str.upper, block.header)), *block.rows], block.numeric
                )
                lines[0].stylize("dim")
            case Quote():
                quoted = excerpt(block, _LONGEST_QUOTE).splitlines()
                lines = [self._line(block.label, "dim"), *(Text(f"  {line}") for line in quoted)]
            case Example():
                lines = [self._line(block.title, "bold"), self._line(block.note)]
                lines += map(self.block, (block.prompt, *block.replies, block.command))
            case Grid():
                lines = [Text(grid_legend(block), "dim"), *map(Text, grid_lines(block))]
            case Histogram():
                lines = histogram_lines(block)
        return Text("\n").join(line for line in lines if line)

    def _line(self, line: Line, style: str = "") -> Text:
        parts = ((s.text, TONES[s.tone]) if isinstance(s, Toned) else s for s in spans(line))
        return Text.assemble(*parts, style=style)

    def _aligned(self, rows: Sequence[Sequence[Line]], right: frozenset[int]) -> list[Text]:
        cells = [[Text(" ").join(self._line(cell).split("\n")) for cell in row] for row in rows]
        widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
        lines = []
        for row in cells:
            for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
                cell.align("right" if place in right else "left", width)
            row[-1].rstrip()
            lines.append(Text("  ").join([*row[:-1], self._wrapped(row[-1], widths[:-1])]))
            lines[-1].rstrip()
        return lines

    def _wrapped(self, cell: Text, before: list[int]) -> Text:
        if self._width is None:
            return cell
        indent = sum(before) + 2 * len(before)
        parts = cell.wrap(Console(), max(self._width - indent, _NARROWEST))
        for part in parts:
            part.rstrip()
        return Text("\n" + " " * indent).join(parts)


def grid_legend(grid: Grid, rows: int | None = None) -> str:
    legend = ", ".join(f"{mark} {meaning}" for mark, meaning in grid.legend.items())
    shown = len(grid.rows[:rows])
    which = (
        f"the {shown:,} of {grid.items:,} items that fell most" if shown < grid.items else "by item"
    )
    return f"{grid.title}, {which}, {grid.dates[0]} to {grid.dates[-1]}: {legend}."


def grid_lines(grid: Grid, rows: int | None = None) -> list[str]:
    split = grid.baseline_runs
    return [
        f"{marks[:split]}|{marks[split:]}  {one_line(plain(item), 40)}".rstrip()
        for item, marks in grid.rows[:rows]
    ]


def histogram_lines(histogram: Histogram, height: int = 4, stretch: int = 2) -> list[Text]:
    """Each row of bars is `height` lines tall, and each bin `stretch` cells wide."""
    lines, spike = [Text(histogram.title, "bold")], (histogram.spike_bin or 0) * stretch
    for bars in histogram.rows:
        lines.append(Text.assemble(f"{bars.name}: ", (bars.caption, "dim")))
        for text in bar_lines(bars.heights, height, stretch):
            lines.append(Text(text, "blue"))
            if bars.spike:
                lines[-1].stylize("yellow", spike, spike + stretch)
    if histogram.spike_bin is not None:
        lines.append(Text(" " * spike + "^" * stretch, "yellow"))
    return [*lines, Text(_axis_line(histogram, stretch), "dim")]


def bar_lines(heights: Sequence[float], lines: int, stretch: int) -> list[str]:
    """From the top down. A height of 1 fills every line, and any above 0 shows."""
    eighths = [max(round(height * 8 * lines), 1) if height else 0 for height in heights]
    return [
        "".join(_BARS[min(max(bar - 8 * line, 0), 8)] * stretch for bar in eighths)
        for line in reversed(range(lines))
    ]


def _axis_line(histogram: Histogram, stretch: int) -> str:
    axis, width = "", len(histogram.rows[0].heights) * stretch
    for place, label in histogram.ticks.items():
        start = min(place * stretch - (len(label) - 1) // 2, width - len(label))
        axis = axis.ljust(start) + label
    return axis
