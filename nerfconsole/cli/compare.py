import asyncio
import math
from typing import Any

import click

from nerfconsole.cli.output import (
    output_option,
    print_blocks,
    print_json,
    print_table,
    print_text,
    progress_bars,
    state_label,
    tell,
)
from nerfconsole.cli.read_options import read_options
from nerfconsole.comparison.plan import MOST_REPEATS, AskOptions, ComparisonPlan, failed_comparison
from nerfconsole.comparison.records import MAX_DROP, Comparison, ProbeRow, Ranking, SideCounts
from nerfconsole.comparison.wording import MEASURES, figure_text, not_graded, p_value
from nerfconsole.config import Home
from nerfconsole.documents.blocks import Line, Paragraph
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import span
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, percent, signed, some, whole


@click.command()
@click.argument("sides", nargs=-1, metavar="A B [C]...")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 3 if a verdict is degraded or changed, and 1 if it is undecided or unreliable.",
)
@click.option(
    "--max-drop",
    type=click.FloatRange(0, 100),
    default=100 * MAX_DROP,
    metavar="POINTS",
    help="The loss of accuracy that matters. The default is 10.",
)
@click.option(
    "--excluded-as-wrong", is_flag=True, help="Count errors, refusals and cut replies as wrong."
)
@click.option("--dry-run", is_flag=True, help="Show the cost, and ask nothing.")
@click.option("--all-hosts", is_flag=True, help="Ask an OpenRouter side at each of its hosts.")
@read_options
@click.option("--epoch", type=click.IntRange(1), metavar="K", help="Only this Inspect epoch.")
@click.option("--panel", metavar="P", help="What to ask. The default is the other side's panel.")
@click.option(
    "--repeats", type=click.IntRange(1, MOST_REPEATS), metavar="K", help="Ask each item K times."
)
@click.option("--base-url", metavar="URL", help="The endpoint of each side that is asked.")
@click.option("--base-url-a", metavar="URL", help="The endpoint of A alone.")
@click.option("--base-url-b", metavar="URL", help="The endpoint of B alone.")
@click.option("--key-env", metavar="VAR", help="The variable with the key of each side asked.")
@click.option("--key-env-a", metavar="VAR", help="The variable with the key of A alone.")
@click.option("--key-env-b", metavar="VAR", help="The variable with the key of B alone.")
@click.option("--host-a", metavar="HOST", help="The one host that OpenRouter may use for A.")
@click.option("--host-b", metavar="HOST", help="The one host that OpenRouter may use for B.")
@click.option("--effort", metavar="LEVEL", help="Reasoning effort of each side that is asked.")
@click.option("--effort-a", metavar="LEVEL", help="Reasoning effort of A alone.")
@click.option("--effort-b", metavar="LEVEL", help="Reasoning effort of B alone.")
@click.option("--temperature", type=click.FloatRange(0, 2), metavar="T", help="Sent only if set.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="K", help="The cap on each reply.")
@output_option
def command(
    sides: tuple[str, ...],
    check: bool,
    max_drop: float,
    excluded_as_wrong: bool,
    dry_run: bool,
    output: str,
    **given: Any,
) -> None:
    """Compare each side with A, item by item, and rank three sides or more.

    Each side is a model, MODEL@FROM..TO (dates), a samples file (FILE#MODEL when it holds several),
    an lm-eval or Inspect log or folder, or PROVIDER/MODEL_ID, which is asked now. A side with
    settings of its own, as in MODEL,effort=low,host=groq, is asked now too.
    """
    if math.isnan(max_drop):
        raise InputError("--max-drop must be a number of points, such as 5.")
    read = ReadOptions(**{name: given.pop(name) for name in ReadOptions.__struct_fields__})
    with Store(Home.find()) as store:
        with progress_bars() as new_bar:
            plan = ComparisonPlan(store, sides, AskOptions(**given), read, new_bar)
        if dry_run and output == "json":
            print_json(plan.costs)
            return
        for line in plan.cost_lines() if dry_run or plan.costs else ():
            (print_text if dry_run else tell)(line)
        if dry_run:
            return
        with progress_bars() as new_bar:
            result = asyncio.run(
                plan.carry_out(
                    store,
                    excluded_as_wrong=excluded_as_wrong,
                    max_drop=max_drop / 100,
                    progress_for=new_bar,
                )
            )
    first = result.comparisons[0]
    if output == "json":
        print_json(result.comparisons if plan.ranks else first)
        for notice in result.warnings:
            tell(notice)
    elif plan.ranks:
        _print_ranking(result)
    else:
        _print_comparison(first)
    if check and (failure := failed_comparison(result)):
        raise click.exceptions.Exit(failure.exit_status)


def _print_ranking(result: Ranking) -> None:
    print_text(f"{result.sentence}\n")
    shown = [name for name in MEASURES if any(getattr(side, name) for side in result.standings)]
    print_table(
        ["SIDE", *(MEASURES[name][0].upper() for name in shown)],
        [[side.label, *(figure_text(side, name) for name in shown)] for side in result.standings],
    )
    print_text(f"\nAgainst {result.comparisons[0].a.origin.label}:")
    header = ["SIDE", "VERDICT", "ITEMS", "POINTS", "INTERVAL", "P", "TOKENS", "NOT GRADED"]
    rows: list[list[Line]] = [
        [
            pair.b.origin.label,
            state_label(pair.verdict),
            whole(pair.n),
            signed(100 * pair.delta),
            f"{signed(100 * pair.low)} to {signed(100 * pair.high)}",
            p_value(pair.p),
            signed(pair.tokens.change, ".0%") if pair.tokens else "–",
            not_graded(pair.b),
        ]
        for pair in result.comparisons
    ]
    print_table(header, rows, right=header[2:-1])
    print_text("".join(f"\n{notice}" for notice in result.notices))


_HEADER = ["PROBE", "ITEMS", "A", "B", "POINTS", "WORSE", "BETTER", "P"]


def _print_comparison(result: Comparison) -> None:
    print_text(f"A  {_side(result.a)}\nB  {_side(result.b)}\n")
    print_blocks([Paragraph((state_label(result.verdict), f"  {result.sentence}\n"))])
    rows = [_row(row.probe, row) for row in result.probes if len(result.probes) > 1]
    if not result.no_accuracy:
        print_table(_HEADER, [*rows, _row("overall", result)], right=_HEADER[1:])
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


def _row(name: str, row: ProbeRow | Comparison) -> list[str]:
    accuracies = [percent(row.accuracy_a, 1), percent(row.accuracy_b, 1), signed(100 * row.delta)]
    return [name, whole(row.n), *accuracies, whole(row.worse), whole(row.better), p_value(row.p)]


def _details(result: Comparison) -> list[tuple[str, str]]:
    tests = {
        result.test: result.p,
        "largest drop": result.p_largest_drop,
        "Fisher": result.p_fisher,
    }
    p_values = ", ".join(f"{name} {p_value(p)}" for name, p in tests.items() if p is not None)
    details = [
        ("p, B is worse", f"{p_values} (significant at {result.alpha:.3g})"),
        ("Error", f"{100 * result.se:.1f} points, clustered by item"),
        ("Could find", f"a drop of {100 * result.smallest_drop:.1f} points, four times in five"),
    ]
    if result.no_accuracy:
        details = []
    if (tokens := result.tokens) and result.p_tokens is not None:
        low, high = (signed(bound or 0.0, ".0%") for bound in (tokens.low, tokens.high))
        medians = f"median {whole(result.a.output_tokens)} to {whole(result.b.output_tokens)}"
        change = f"{signed(tokens.change, '.0%')} an item (95%: {low} to {high})"
        details.append(("Tokens", f"{change}, p {p_value(result.p_tokens)}; {medians}"))
    worse = [flip.item for flip in result.flipped[: result.worse]]
    better = [flip.item for flip in reversed(result.flipped[result.worse :])]
    flips = (("Worse in B", worse), ("Better in B", better))
    return details + [(title, some(items)) for title, items in flips if items]
