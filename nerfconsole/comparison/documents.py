"""A comparison as blocks for the shell and the console, and as a page for a pull request."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from nerfconsole.comparison.contrasts import Contrast, contrasts
from nerfconsole.comparison.plan import ComparisonPlan
from nerfconsole.comparison.records import Comparison, Difference, Flip, Ranking, Said, SideCounts
from nerfconsole.comparison.wording import MEASURES, figure_text, not_graded, p_value
from nerfconsole.documents.blocks import (
    Block,
    Bullets,
    Code,
    Document,
    Example,
    Fields,
    Line,
    Paragraph,
    Private,
    Quote,
    Section,
    Table,
    Toned,
    byline,
    state_label,
)
from nerfconsole.documents.disclosure import EVERYTHING, Disclosure
from nerfconsole.documents.files import write_document
from nerfconsole.exchange.date_ranges import span
from nerfconsole.privacy import masker
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, listed, one_line, percent, signed, whole

_MOST_FLIPS = 10
_EXAMPLES = 10  # for each side that is set against the first
_ADDRESS = re.compile(r"(?<= at )https?://\S+?(?=[.,:]?(?:\s|$))|(?<=base-url=)[^,\s]+")
_LEFT_OUT = (
    "Prompts and replies that may be private are left out. Pass --include-private to add them."
)


def result_blocks(result: Ranking, questions: Mapping[str, str]) -> list[Block | Section]:
    return [*detail_blocks(result, questions), Section("Decision", decision_blocks(result))]


def detail_blocks(result: Ranking, questions: Mapping[str, str] | None) -> list[Block | Section]:
    """With no questions, the items that flipped are not listed."""
    if result.standings:
        return _ranking(result)
    return _comparison(result.comparisons[0], questions)


def decision_blocks(result: Ranking) -> list[Block]:
    """Among several sides, each takes its turn as B."""
    return [
        Paragraph(
            (
                f"{pair.b.origin.label}: " if result.standings else "",
                Toned(pair.decision, pair.verdict),
            )
        )
        for pair in result.comparisons
    ]


def contrast_block(contrast: Contrast) -> Example:
    def quote(side: str, said: Said | None) -> Quote:
        graded = "" if said is None or contrast.is_keyless else f": {said.outcome}"
        return Quote(side + graded, Private(said.text, "text") if said else None)

    return Example(
        title=Private(Code(contrast.item), "name", "A prompt"),
        note=contrast.note,
        prompt=Private(Quote("Prompt", contrast.prompt), "text"),
        replies=[quote("A", contrast.a), quote("B", contrast.b)],
    )


def _comparison(result: Comparison, questions: Mapping[str, str] | None) -> list[Block | Section]:
    header = ["Probe", "Items", "A", "B", "Points", "Worse", "Better", "p"]
    rows = [_row(Private(row.probe, "name", "–"), row) for row in result.probes]
    table = Table(header, [*(rows if rows[1:] else []), _row("overall", result)], _after(1, header))
    # It may name the probe that fell most.
    sentence = Private(f" · {result.sentence}", "name") if rows[1:] else f" · {result.sentence}"
    worse, better = result.flipped[: result.worse], result.flipped[result.worse :][::-1]
    return [
        Fields([("A", _side(result.a)), ("B", _side(result.b))]),
        Paragraph((state_label(result.verdict), sentence)),
        *([] if result.no_accuracy else [table]),
        Fields(_tests(result)),
        *([] if questions is None else _flips("Worse in B", worse, questions)),
        *([] if questions is None else _flips("Better in B", better, questions)),
        _notices(result.notices),
    ]


def _ranking(result: Ranking) -> list[Block | Section]:
    shown = [name for name in MEASURES if any(getattr(side, name) for side in result.standings)]
    # Two measures to a table, so that each fits in 80 columns.
    standings = [
        Table(
            ["Side", *(MEASURES[name][0] for name in names)],
            [
                [side.label, *(figure_text(side, name) for name in names)]
                for side in result.standings
            ],
        )
        for names in (shown[:2], shown[2:])
        if names
    ]
    header = ["Side", "Verdict", "Items", "Points", "Interval", "p", "Tokens"]
    rows: list[list[Line]] = [
        [
            pair.b.origin.label,
            state_label(pair.verdict),
            whole(pair.n),
            signed(100 * pair.delta),
            f"{signed(100 * pair.low)} to {signed(100 * pair.high)}",
            p_value(pair.p),
            signed(pair.tokens.change, ".0%") if pair.tokens else "–",
        ]
        for pair in result.comparisons
    ]
    ungraded = [(pair.b.origin.label, not_graded(pair.b)) for pair in result.comparisons]
    against = Table(header, rows, _after(2, header))
    return [
        Paragraph(result.sentence),
        *standings,
        Section(f"Against {result.comparisons[0].a.origin.label}", [against]),
        Section("Not graded", [Fields([(side, counts) for side, counts in ungraded if counts])]),
        _notices(result.notices),
    ]


def _after(column: int, header: Sequence[str]) -> frozenset[int]:
    return frozenset(range(column, len(header)))


def _notices(notices: Sequence[str]) -> Private:
    """They may name items."""
    return Private(Bullets(list(notices)), "name")


def _side(side: SideCounts) -> str:
    origin = side.origin
    when = f" {span([origin.first, origin.last])}" if origin.first and origin.last else ""
    samples = counted(sum(side.outcomes.values()), "sample")
    return f"{origin.label}: {samples} in {counted(origin.runs, 'run')}{when}"


def _row(name: Line, row: Difference) -> list[Line]:
    accuracies = [percent(row.accuracy_a, 1), percent(row.accuracy_b, 1), signed(100 * row.delta)]
    return [name, whole(row.n), *accuracies, whole(row.worse), whole(row.better), p_value(row.p)]


def _tests(result: Comparison) -> list[tuple[str, Line]]:
    tests = {
        result.test: result.p,
        "largest drop": result.p_largest_drop,
        "Fisher": result.p_fisher,
    }
    p_values = ", ".join(f"{name} {p_value(p)}" for name, p in tests.items() if p is not None)
    rows: list[tuple[str, Line]] = [
        ("p, B is worse", f"{p_values} (significant at {result.alpha:.3g})"),
        ("Error", f"{100 * result.se:.1f} points, clustered by item"),
        ("Could find", f"a drop of {100 * result.smallest_drop:.1f} points, four times in five"),
    ]
    if result.no_accuracy:
        rows = []
    if (tokens := result.tokens) and result.p_tokens is not None:
        low, high = (signed(bound or 0.0, ".0%") for bound in (tokens.low, tokens.high))
        medians = f"median {whole(result.a.output_tokens)} to {whole(result.b.output_tokens)}"
        change = f"{signed(tokens.change, '.0%')} an item (95%: {low} to {high})"
        rows.append(("Tokens", f"{change}, p {p_value(result.p_tokens)}; {medians}"))
    return rows


def _flips(title: str, flips: Sequence[Flip], questions: Mapping[str, str]) -> list[Section]:
    rows: list[tuple[str, Line]] = [
        (
            f"{percent(flip.accuracy_a):>4} → {percent(flip.accuracy_b):>4}",
            Private(one_line(questions.get(flip.item) or flip.item, 60), "text"),
        )
        for flip in flips[:_MOST_FLIPS]
    ]
    rows += [("", f"and {len(flips) - len(rows):,} more")] if len(flips) > len(rows) else []
    return [Section(f"{title}: {counted(len(flips), 'item')}", [Fields(rows)])] if flips else []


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
