"""A comparison as a page for a pull request, with the replies that differ most."""

import re
from datetime import UTC, datetime
from pathlib import Path

from nerfconsole.comparison.contrasts import contrasts
from nerfconsole.comparison.documents import contrast_block, decision_blocks, detail_blocks
from nerfconsole.comparison.plan import ComparisonPlan
from nerfconsole.comparison.records import Ranking
from nerfconsole.documents.blocks import (
    Code,
    Document,
    Paragraph,
    Section,
    byline,
)
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.documents.files import write_document
from nerfconsole.privacy import masker
from nerfconsole.store.connection import Store
from nerfconsole.text import listed

_EXAMPLES = 10  # for each side that is set against the first
_ADDRESS = re.compile(r"(?<= at )https?://\S+?(?=[.,:]?(?:\s|$))|(?<=base-url=)[^,\s]+")
_LEFT_OUT = (
    "Prompts and replies that may be private are left out. Pass --include-private to add them."
)


def write_comparison(
    store: Store,
    plan: ComparisonPlan,
    result: Ranking,
    path: Path,
    *,
    include_private: bool = False,
) -> None:
    """As Markdown or HTML. Callers use `check_document_path` before the plan is carried out."""
    first, *others = plan.sides
    shows = include_private or all(side.is_public for side in plan.sides)
    sections = []
    for other, pair in zip(others, result.comparisons, strict=True):
        found = contrasts(store, first, other, pair, _EXAMPLES) if shows else []
        title = (
            f"Where {other.origin.label} (B) differs most"
            if plan.ranks
            else "Where they differ most"
        )
        sections += [Section(title, list(map(contrast_block, found)))] if found else []
    details = detail_blocks(result, plan.questions if shows else None)
    document = Document(
        title=(
            Code(listed([side.origin.label for side in others])),
            " against ",
            Code(first.origin.label),
        ),
        opening=[
            *decision_blocks(result),
            *(block for block in details if not isinstance(block, Section)),
            *([] if shows else [Paragraph(_LEFT_OUT, aside=True)]),
        ],
        sections=[*(block for block in details if isinstance(block, Section)), *sections],
        byline=byline(datetime.now(UTC)),
    )
    masked = masker(store.home.config())

    def mask(text: str) -> str:
        """A side's label may hold its address."""
        return masked(text if include_private else _ADDRESS.sub("(an address)", text))

    write_document(document, Disclosure(EVERYTHING if shows else frozenset(), mask), path)
