"""Fills the HTML templates. Every value is scrubbed, made printable and escaped on its way in."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from nerfconsole.privacy import Scrub
from nerfconsole.records import GLYPHS
from nerfconsole.reports.document import Document, Quote, excerpt, spans
from nerfconsole.reports.wording import FINDING_NAMES
from nerfconsole.text import printable

_LONGEST_VALUE = 4000
_LONGEST_QUOTE = 30_000
_MOST_ROWS = 200


def as_html(document: Document, scrub: Scrub, *, in_dashboard: bool = False) -> str:
    return render("report.html", scrub, document=document, in_dashboard=in_dashboard)


def render(template: str, scrub: Scrub, **values: object) -> str:
    def cleaned(value: object) -> object:
        if isinstance(value, str) and not isinstance(value, Markup):
            return printable(scrub(value), _LONGEST_VALUE)
        return value

    def quoted(quote: Quote) -> Markup:
        return Markup.escape(excerpt(quote, scrub, _LONGEST_QUOTE))

    return _environment().get_template(template).render(values, cleaned=cleaned, quoted=quoted)


@pass_context
def _finalize(context: Context, value: object) -> object:
    return context["cleaned"](value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nerfconsole.reports"),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        glyphs=GLYPHS, finding_names=FINDING_NAMES, spans=spans, most_rows=_MOST_ROWS
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment
