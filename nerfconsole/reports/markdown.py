"""Sets a document as GitHub-flavoured Markdown that fits in an issue."""

import re
from collections.abc import Iterator, Sequence

from nerfconsole.privacy import Scrub
from nerfconsole.records import GLYPHS
from nerfconsole.reports.document import (
    Block,
    Bullets,
    Document,
    Example,
    Facts,
    Line,
    Literal,
    Paragraph,
    Quote,
    TableBlock,
    excerpt,
    spans,
)
from nerfconsole.reports.grid import ItemGrid, evenly
from nerfconsole.reports.lengths import Histogram, axis_line, bar_lines
from nerfconsole.reports.wording import FINDING_NAMES
from nerfconsole.text import one_line

MAX_BYTES = 40_000  # GitHub takes 65,536 characters; the rest is for the sender's own words
# Rows of a table, characters of a quote and of a cell: the first that fits is used.
_ROOM = ((25, 1400, 200), (12, 600, 100), (6, 200, 60), (3, 60, 24))
_LONGEST_PARAGRAPH = 2000

# GitHub finds mentions, references and addresses even behind a backslash, but never in code.
_ACTIVE = re.compile(r"[\\`*~<>\[\]@#&$|]|\b_|_\b|://|www\.|gh-\d|:[\w+-]+:|mailto:|xmpp:", re.I)
# A command in backticks is one word, if spaces keep it from touching another code span.
_WORD = re.compile(r"`(?P<command>[^`\s][^`]*)`(?P<stop>[.,:;]?)(?= |$)|\S+")
_STARTS_BLOCK = re.compile(r"([-+=]+|\d+[.)])(?= |$)")


def as_markdown(document: Document, scrub: Scrub) -> str:
    for room in _ROOM:
        text = "\n\n".join(_Writer(scrub, *room).document(document)) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


class _Writer:
    def __init__(self, scrub: Scrub, rows: int, quote: int, cell: int) -> None:
        self._scrub, self._rows, self._quote_size, self._cell_size = scrub, rows, quote, cell

    def document(self, document: Document) -> Iterator[str]:
        verdict = document.verdict
        state = f"{GLYPHS[verdict.state]} {verdict.label}" if verdict else "checks"
        for finding in verdict.findings if verdict else ():
            state += f", ⚑ {FINDING_NAMES[finding.kind]}"
        yield f"# {self._line(Literal(document.model))}: {state}"
        if document.caution:
            yield f"> **{self._line(document.caution)}**"
        yield self._line(document.finding)
        for section in document.sections:
            if parts := [part for block in section.blocks for part in self._block(block)]:
                yield f"## {section.title}"
                yield from parts
        yield self._line(document.byline)

    def _block(self, block: Block) -> Iterator[str]:
        match block:
            case Paragraph():
                yield self._line(block.text)
            case Bullets():
                yield "\n".join(f"- {self._line(line)}" for line in block.lines)
            case Facts():
                yield "\n".join(
                    f"- **{self._line(name)}:** {self._line(value, self._cell_size * 2)}"
                    for name, value in block.rows
                )
            case TableBlock():
                yield from self._table(block)
            case ItemGrid():
                yield from self._grid(block)
            case Histogram():
                lines = [block.title]
                for bars in block.rows:
                    lines += ["", f"{bars.name}: {bars.caption}", *bar_lines(bars, 4, stretch=2)]
                if block.spike_bin is not None:
                    lines.append(" " * 2 * block.spike_bin + "^^")
                yield _fenced("\n".join([*lines, axis_line(block, stretch=2)]))
            case Example():
                yield f"### {self._line(block.title, self._cell_size)}"
                yield self._line(block.note, self._cell_size * 2)
                for quote in filter(None, (block.prompt, *block.replies, block.command)):
                    yield from self._quote(quote)

    def _table(self, table: TableBlock) -> Iterator[str]:
        rule = ["---:" if place in table.numeric else "---" for place in range(len(table.header))]
        lines: list[Sequence[Line]] = [table.header, *table.rows[: self._rows]]
        header, *rows = (
            # A backslash before a bar is read differently by different parsers.
            [self._line(cell, self._cell_size).replace("|", "¦") for cell in row]
            for row in lines
        )
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        if (more := len(table.rows) - len(rows)) > 0:
            yield f"And {more:,} more."

    def _quote(self, quote: Quote) -> Iterator[str]:
        yield self._line(quote.label, self._cell_size)
        if text := excerpt(quote, self._scrub, self._quote_size):
            yield _fenced(text)

    def _grid(self, grid: ItemGrid) -> Iterator[str]:
        rows, split = evenly(grid.rows, self._rows), grid.baseline_runs
        legend = ", ".join(f"{mark} {meaning}" for mark, meaning in grid.legend.items())
        yield f"{grid.title}, for {len(rows):,} of {grid.items:,} items: {legend}."
        yield _fenced(
            "\n".join(
                f"{marks[:split]}|{marks[split:]}  {one_line(self._scrub(item), 40)}".rstrip()
                for item, marks in rows
            )
        )

    def _line(self, line: Line, limit: int = _LONGEST_PARAGRAPH) -> str:
        parts = []
        for span in spans(line):
            text = one_line(self._scrub(span), limit)
            if isinstance(span, Literal):
                parts.append(_code(text))
            else:
                words = _WORD.sub(_inert, text)
                before, after = (" " if end == " " else "" for end in (span[:1], span[-1:]))
                parts.append(before + words + after)
        joined = "".join(parts).strip()
        return _STARTS_BLOCK.sub(_defused, joined, 1) if _STARTS_BLOCK.match(joined) else joined


def _fenced(text: str) -> str:
    fence = _longer_run(text, at_least=3)
    return f"{fence}text\n{text}\n{fence}"


def _inert(word: re.Match[str]) -> str:
    if word["command"]:
        return _code(word["command"]) + word["stop"]
    return _code(word[0]) if _ACTIVE.search(word[0]) else word[0]


def _defused(start: re.Match[str]) -> str:
    return f"{start[0][:-1]}\\{start[0][-1]}"


def _code(text: str) -> str:
    ticks = _longer_run(text, at_least=1)
    gap = " " if len(ticks) > 1 or not text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}"


def _longer_run(text: str, at_least: int) -> str:
    """More backticks in a row than the text has anywhere, so that it cannot close them."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
