from contextlib import suppress
from typing import Any

import click

from nerfconsole.cli.output import (
    output_option,
    print_json,
    print_table,
    print_text,
    progress_bars,
    state_label,
    tell,
)
from nerfconsole.cli.read_options import read_options
from nerfconsole.compare.comparison import compare
from nerfconsole.compare.records import Comparison, ProbeRow, Side, SideCounts
from nerfconsole.compare.sides import NotStoredError, resolve_side, without_overlap
from nerfconsole.compare.wording import p_value
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.exchange.date_ranges import span
from nerfconsole.exchange.incoming import ReadOptions
from nerfconsole.records import State
from nerfconsole.store.connection import Store
from nerfconsole.text import counted, percent, printable, signed, some, whole
from nerfconsole.watch.models import parse_model


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--check",
    is_flag=True,
    help="Exit 3 if the verdict is degraded or changed, and 1 if unreliable.",
)
@click.option(
    "--excluded-as-wrong", is_flag=True, help="Count errors, refusals and cut replies as wrong."
)
@read_options
@click.option("--epoch", type=click.IntRange(1), metavar="K", help="Only this Inspect epoch.")
@click.option("--panel", metavar="P", help="What to ask. The default is the other side's panel.")
@click.option("--repeats", type=click.IntRange(1, 100), metavar="K", help="Ask each item K times.")
@click.option("--base-url", metavar="URL", help="The endpoint of each side that is asked.")
@click.option("--base-url-a", metavar="URL", help="The endpoint of A alone.")
@click.option("--base-url-b", metavar="URL", help="The endpoint of B alone.")
@click.option("--key-env", metavar="VAR", help="The variable with the key of each side asked.")
@click.option("--key-env-a", metavar="VAR", help="The variable with the key of A alone.")
@click.option("--key-env-b", metavar="VAR", help="The variable with the key of B alone.")
@click.option("--host-a", metavar="HOST", help="The one host that OpenRouter may use for A.")
@click.option("--host-b", metavar="HOST", help="The one host that OpenRouter may use for B.")
@click.option("--effort", metavar="LEVEL", help="Reasoning effort of each side that is asked.")
@click.option("--temperature", type=click.FloatRange(0, 2), metavar="T", help="Sent only if set.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="K", help="The cap on each reply.")
@output_option
def command(
    a: str, b: str, check: bool, excluded_as_wrong: bool, output: str, **given: Any
) -> None:
    """Compare B with A, item by item.

    Each side is a model, MODEL@FROM..TO (dates), a samples file (FILE#MODEL when it holds several),
    an lm-eval or Inspect log or folder, or PROVIDER/MODEL_ID, which is asked now.
    """
    options = ReadOptions(**{name: given.pop(name) for name in ReadOptions.__struct_fields__})
    specs = {"a": a, "b": b}
    home = Home.find()
    with Store(home) as store:
        sides = _stored_sides(store, specs, options)
        unasked = {letter: spec for letter, spec in specs.items() if letter not in sides}
        _refuse_unused(given, unasked)
        if unasked:
            sides |= _asked_sides(store, unasked, next(iter(sides.values()), None), given)
        pair = without_overlap(store, home.config(), sides["a"], sides["b"], options)
    result = compare(*pair, excluded_as_wrong=excluded_as_wrong)
    if output == "json":
        print_json(result)
        for notice in (*result.a.origin.notices, *result.b.origin.notices):
            tell(notice)
    else:
        print_comparison(result)
    if check and result.verdict in (State.DEGRADED, State.CHANGED):
        raise click.exceptions.Exit(3)
    if check and result.verdict is State.UNRELIABLE:
        raise click.exceptions.Exit(1)


def _stored_sides(store: Store, specs: dict[str, str], options: ReadOptions) -> dict[str, Side]:
    sides, config = {}, store.home.config()
    with progress_bars() as new_bar:
        for letter, spec in specs.items():
            with suppress(NotStoredError):
                sides[letter] = resolve_side(store, config, spec, options, new_bar(spec))
    return sides


def _refuse_unused(given: dict[str, Any], unasked: dict[str, str]) -> None:
    for name, value in given.items():
        letter = name[-1] if name[-2] == "_" else None
        if value is not None and not (letter in unasked if letter else unasked):
            raise InputError(
                f"--{name.replace('_', '-')} is for a side that is asked now, as"
                " PROVIDER/MODEL_ID.\nLeave it out to compare stored samples."
            )


def _asked_sides(
    store: Store, specs: dict[str, str], other: Side | None, given: dict[str, Any]
) -> dict[str, Side]:
    # Imported here because comparing files needs no HTTP client and no price table.
    from nerfconsole.compare.asked_sides import ask_sides, panel_to_ask
    from nerfconsole.runner.budget import estimate

    names = ("base_url", "key_env", "host", "effort", "temperature", "max_tokens")
    models = [
        parse_model(spec, spec, **{n: given.get(f"{n}_{letter}") or given.get(n) for n in names})
        for letter, spec in specs.items()
    ]
    panel, repeats = panel_to_ask(store, given["panel"], other), given["repeats"] or 1
    for model in models:
        tell(
            f"Asking {model.name} the {panel.name} panel: {estimate(store, model, panel, repeats)}."
        )
    with progress_bars() as new_bar:
        return dict(zip(specs, ask_sides(store, models, panel, repeats, new_bar), strict=True))


_HEADER = ["PROBE", "ITEMS", "A", "B", "POINTS", "WORSE", "BETTER", "P"]


def print_comparison(result: Comparison) -> None:
    print_text(f"A  {_side(result.a)}\nB  {_side(result.b)}\n")
    click.echo(f"{state_label(result.verdict)}  {printable(result.sentence)}\n")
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
