"""A report's content, apart from its format. Every string is plain text, and none is trusted."""

from msgspec import Struct

from nerfconsole.privacy import Scrub
from nerfconsole.records import Verdict
from nerfconsole.reports.charts import ChartLayout
from nerfconsole.reports.grid import ItemGrid
from nerfconsole.reports.lengths import Histogram
from nerfconsole.text import printable


class Literal(str):
    """A name, id or hash, to be set in code type."""


Line = str | tuple[str, ...]


class Paragraph(Struct, frozen=True):
    text: Line
    aside: bool = False  # explains what stands above it


class Bullets(Struct, frozen=True):
    lines: list[Line]


class Facts(Struct, frozen=True):
    rows: list[tuple[str, Line]]


class TableBlock(Struct, frozen=True):
    header: list[str]
    rows: list[list[Line]]  # the most telling first, since a long table is cut
    numeric: frozenset[int] = frozenset()  # columns


class Quote(Struct, frozen=True):
    label: Line
    text: str | None  # None when it is left out, or was never stored
    whole: bool = False  # a command: better left out than cut


class Example(Struct, frozen=True):
    title: Line
    note: Line
    prompt: Quote | None
    replies: list[Quote]
    command: Quote | None


Block = Paragraph | Bullets | Facts | TableBlock | Example | ChartLayout | ItemGrid | Histogram


class Section(Struct, frozen=True):
    title: str
    blocks: list[Block]


class Document(Struct, frozen=True, kw_only=True):
    model: str
    verdict: Verdict | None  # a report of checks has none
    byline: str
    caution: str | None  # to be read before anything else
    finding: str
    sections: list[Section]


def spans(line: Line) -> tuple[str, ...]:
    return (line,) if isinstance(line, str) else line


def excerpt(quote: Quote, scrub: Scrub, limit: int) -> str:
    """Keeps both ends of a long text, since a reply's answer comes last."""
    text = printable(scrub(quote.text or "")).strip("\n")
    if len(text) <= (limit * 5 if quote.whole else limit):
        return text
    if quote.whole:
        return f"(It is {len(text):,} characters long. The .zip export holds the item in full.)"
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
