"""A comparison as `compare` prints it."""

import click

from nerfconsole.cli.output import print_table, print_text, state_label
from nerfconsole.compare.records import Comparison, ProbeRow, SideCounts
from nerfconsole.compare.wording import p_value, some
from nerfconsole.exchange.date_ranges import span
from nerfconsole.text import counted, percent, printable, signed, whole

_HEADER = ["PROBE", "ITEMS", "A", "B", "POINTS", "WORSE", "BETTER", "P"]


def print_comparison(result: Comparison) -> None:
    print_text(f"A  {_side(result.a)}\nB  {_side(result.b)}\n")
    click.echo(f"{state_label(result.verdict)}  {printable(result.sentence)}\n")
    rows = [_cells(row.probe, row) for row in result.probes if len(result.probes) > 1]
    print_table(_HEADER, [*rows, _cells("overall", result)], right=_HEADER[1:])
    print_text()
    for title, text in _details(result):
        print_text(f"{title:<15}{text}")
    if result.notices:
        print_text("".join(f"\n{notice}" for notice in result.notices))


def _side(side: SideCounts) -> str:
    origin = side.origin
    when = f" {span([origin.first, origin.last])}" if origin.first and origin.last else ""
    samples = counted(sum(side.outcomes.values()), "sample")
    return f"{origin.label}: {samples} in {counted(origin.runs, 'run')}{when}"


def _cells(name: str, row: ProbeRow | Comparison) -> list[str]:
    return [
        *(name, whole(row.n), percent(row.accuracy_a, 1), percent(row.accuracy_b, 1)),
        *(signed(100 * row.delta), whole(row.worse), whole(row.better), p_value(row.p)),
    ]


def _details(result: Comparison) -> list[tuple[str, str]]:
    tests = {
        result.test: result.p,
        "largest drop": result.p_largest_drop,
        "Fisher": result.p_fisher,
    }
    found = ", ".join(f"{name} {p_value(p)}" for name, p in tests.items() if p is not None)
    details = [
        ("p, B is worse", f"{found} (significant at {result.alpha:.3g})"),
        ("Error", f"{100 * result.se:.1f} points, clustered by item"),
        ("Could find", f"a drop of {100 * result.smallest_drop:.1f} points, four times in five"),
    ]
    if (tokens := result.tokens) and result.p_tokens is not None:
        low, high = (signed(bound or 0.0, ".0%") for bound in (tokens.low, tokens.high))
        medians = f"median {whole(result.a.output_tokens)} to {whole(result.b.output_tokens)}"
        change = f"{signed(tokens.change, '.0%')} an item (95%: {low} to {high})"
        details.append(("Tokens", f"{change}, p {p_value(result.p_tokens)}; {medians}"))
    worse = [flip.item for flip in result.flipped[: result.worse]]
    better = [flip.item for flip in reversed(result.flipped[result.worse :])]
    flips = (("Worse in B", worse), ("Better in B", better))
    return details + [(title, some(items)) for title, items in flips if items]
