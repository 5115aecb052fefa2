"""Draws a document as one HTML file that loads nothing. Every value is escaped on its way in."""

import re
from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from nerfconsole.documents.blocks import Code, Document, Line, Toned, excerpt, plain, spans
from nerfconsole.documents.disclosure import Disclosure, disclosed

_LONGEST_QUOTE = 30_000
_MOST_ROWS = 200
_COMMAND = re.compile(r"`([^`\s][^`]*)`")


def as_html(document: Document, disclosure: Disclosure, *, in_dashboard: bool = False) -> str:
    return render(
        "report.html", document=disclosed(document, disclosure), in_dashboard=in_dashboard
    )


def render(template: str, **values: object) -> str:
    """The values have been disclosed."""
    return _environment().get_template(template).render(values)


def _with_commands(line: Line) -> Iterator[str | Toned]:
    """Its spans, with each command in backticks as one of its own."""
    for span in spans(line):
        if isinstance(span, Toned | Code):
            yield span
        else:
            parts = _COMMAND.split(span)
            yield from (Code(part) if place % 2 else part for place, part in enumerate(parts))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nerfconsole.documents"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(spans=_with_commands, plain=plain, most_rows=_MOST_ROWS)
    environment.filters["kind"] = lambda value: type(value).__name__
    environment.filters["excerpt"] = lambda quote: excerpt(quote, _LONGEST_QUOTE)
    return environment
