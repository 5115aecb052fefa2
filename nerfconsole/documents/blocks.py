"""What a document is made of. Every string is plain text, and none is trusted.

A feature builds one document and wraps what is the user's own in `Private`. A back end draws only
what `disclosure.disclosed` has let through.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from nerfconsole import __version__
from nerfconsole.records import GLYPHS, State
from nerfconsole.text import date

# What a field may give away: the name of an item, probe or panel; a prompt or reply; a note
# or header; an address; and advice that is meant for the model's owner.
Secret = Literal["name", "text", "note", "address", "advice"]


class Private(Struct, frozen=True):
    """A span or a block that is shown only where its kind of secret may be."""

    content: Any
    kind: Secret
    instead: Any = None  # what stands in its place


class Code(str):
    """A name, id or hash, to be set in code type."""


class Toned(Struct, frozen=True):
    """Text in the colour of a state."""

    text: str
    tone: State


Span = str | Toned | Private
Line = Span | tuple["Line", ...]


class Paragraph(Struct, frozen=True):
    text: Line
    aside: bool = False  # explains what stands above it


class Bullets(Struct, frozen=True):
    lines: Sequence[Line]


class Fields(Struct, frozen=True):
    rows: Sequence[tuple[str, Line]]


class Table(Struct, frozen=True):
    header: Sequence[str]
    rows: Sequence[Sequence[Line]]  # the most telling first, since a long table is cut
    numeric: frozenset[int] = frozenset()  # columns


class Quote(Struct, frozen=True):
    label: Line
    text: str | Private | None  # None when it was never stored
    whole: bool = False  # a command: better left out than cut
    # Of a huge text, disclosure leaves only the start in `text`, and puts the rest here.
    left_out: int = 0
    end: str = ""


class Example(Struct, frozen=True):
    """One prompt with its replies, side by side where there is room."""

    title: Line
    note: Line
    prompt: Quote | Private | None
    replies: Sequence[Quote]
    command: Quote | Private | None = None


class Tick(Struct, frozen=True):
    at: float  # a percentage of the chart's width or height
    label: str | Private


class Point(Struct, frozen=True):
    x: float
    y: float
    label: str
    usable: bool


class Chart(Struct, frozen=True, kw_only=True):
    """A history, laid out in percentages so that it fits any width. HTML alone draws it."""

    title: str
    points: list[Point]
    dotted: bool
    step: float  # between two points
    runs_per_point: int
    levels: list[Tick]
    dates: list[Tick]
    band: tuple[float, float, float] | None  # top, centre, bottom
    incident: float | None  # where its signal's change starts
    marks: list[Tick]

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points if point.usable)


class Grid(Struct, frozen=True):
    """Items by runs, with one mark for each sample. The items that fell most come first."""

    title: str
    rows: list[tuple[str | Private, str]]  # the item, and a mark or a space for each run
    items: int  # more than the rows, when those are the worst alone
    baseline_runs: int
    legend: dict[str, str]
    dates: list[str]  # of each run


class Bars(Struct, frozen=True):
    name: str
    heights: list[float]  # 1 is the tallest of the histogram
    spike: float  # how much of the spike's bar is at that very count
    caption: str


class Histogram(Struct, frozen=True):
    title: str
    rows: list[Bars]
    ticks: dict[int, str]  # by bin
    spike_bin: int | None = None


Block = Paragraph | Bullets | Fields | Table | Quote | Example | Chart | Grid | Histogram | Private


class Section(Struct, frozen=True):
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # a page shows its title, and the rest on request


class Document(Struct, frozen=True, kw_only=True):
    title: Line
    badges: Sequence[Toned] = ()
    caution: str | None = None  # to be read before anything else
    opening: Sequence[Block] = ()
    sections: Sequence[Section] = ()
    byline: str = ""


def state_label(state: State, suffix: str = "") -> Toned:
    return Toned(f"{GLYPHS[state]} {state}{suffix}", state)


def spans(line: Line | None) -> list[str | Toned]:
    """Of a line that has been disclosed."""
    if isinstance(line, tuple):
        return [span for part in line for span in spans(part)]
    assert not isinstance(line, Private)
    return [] if line is None else [line]


def plain(line: Line | None) -> str:
    return "".join(span.text if isinstance(span, Toned) else span for span in spans(line))


def excerpt(quote: Quote, limit: int) -> str:
    """Keeps both ends of a long text, since a reply's answer comes last."""
    text = plain(quote.text).strip("\n")
    length = len(text) + quote.left_out + len(quote.end)
    if length <= (limit * 5 if quote.whole else limit):
        return text
    if quote.whole:
        return f"(It is {length:,} characters long. The .zip export holds the item in full.)"
    start, end = text[: limit // 2], (quote.end if quote.left_out else text)[-(limit // 2) :]
    return f"{start}\n[… {length - len(start) - len(end):,} characters left out …]\n{end}"


def byline(time: datetime) -> str:
    return f"Made by nerfconsole {__version__} on {date(time)}, {time:%H:%M} UTC."
