"""Sets a document as GitHub-flavoured Markdown that fits in an issue."""

import html
import re
from collections.abc import Iterator, Sequence

from nerfconsole.documents.blocks import (
    Block,
    Bullets,
    Code,
    Document,
    Example,
    Fields,
    Grid,
    Histogram,
    Line,
    Paragraph,
    Quote,
    Table,
    Toned,
    excerpt,
    spans,
)
from nerfconsole.documents.disclosure import Disclosure, disclosed
from nerfconsole.documents.terminal import grid_legend, grid_lines, histogram_lines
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


def as_markdown(document: Document, disclosure: Disclosure) -> str:
    document = disclosed(document, disclosure)
    for room in _ROOM:
        text = "\n\n".join(_Writer(*room).document(document)) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


class _Writer:
    def __init__(self, rows: int, quote: int, cell: int) -> None:
        self._rows, self._quote_size, self._cell_size = rows, quote, cell

    def document(self, document: Document) -> Iterator[str]:
        yield f"# {self._line(document.title)}"
        if document.caution:
            yield f"> **{self._line(document.caution)}**"
        for block in document.opening:
            yield from self._brief(block) if isinstance(block, Example) else self._block(block)
        for section in document.sections:
            if not (parts := [part for block in section.blocks for part in self._block(block)]):
                continue
            if section.folded:
                yield f"<details><summary>{html.escape(section.title)}</summary>"
                yield from (*parts, "</details>")
            else:
                yield from (f"## {self._line(section.title)}", *parts)
        yield self._line(document.byline)

    def _block(self, block: Block) -> Iterator[str]:
        match block:
            case Paragraph():
                yield self._line(block.text)
            case Bullets():
                yield "\n".join(f"- {self._line(line)}" for line in block.lines)
            case Fields():
                yield "\n".join(
                    f"- **{self._line(name)}:** {self._line(value, self._cell_size * 2)}"
                    for name, value in block.rows
                )
            case Table():
                yield from self._table(block)
            case Grid():
                yield self._line(grid_legend(block, self._rows))
                yield _fenced("\n".join(grid_lines(block, self._rows)))
            case Histogram():
                yield _fenced("\n".join(line.plain for line in histogram_lines(block)))
            case Quote():
                yield self._line(block.label, self._cell_size)
                if text := excerpt(block, self._quote_size):
                    yield _fenced(text)
            case Example():
                yield f"### {self._line(block.title, self._cell_size)}"
                yield self._line(block.note, self._cell_size * 2)
                for quote in filter(None, (block.prompt, *block.replies, block.command)):
                    yield from self._block(quote)

    def _brief(self, example: Example) -> Iterator[str]:
        """In the opening, each quote takes one line."""
        lines = [f"{self._line(example.title)}. {self._line(example.note)}"]
        for quote in (example.prompt, *example.replies):
            if isinstance(quote, Quote):
                text = " ".join(excerpt(quote, self._cell_size * 2).split())
                lines.append(f"- {self._line(quote.label)}{f': {_code(text)}' if text else ''}")
        yield "\n".join(lines)
        if isinstance(example.command, Quote):
            command = _fenced(excerpt(example.command, self._quote_size))
            yield f"{self._line(example.command.label)}\n{command}"

    def _table(self, table: Table) -> Iterator[str]:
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

    def _line(self, line: Line, limit: int = _LONGEST_PARAGRAPH) -> str:
        parts = []
        for part in spans(line):
            span = part.text if isinstance(part, Toned) else part
            text = one_line(span, limit)
            if isinstance(span, Code):
                parts.append(_code(text))
            else:
                words = _WORD.sub(_inert, text)
                before, after = (" " if end == " " else "" for end in (span[:1], span[1:][-1:]))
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
