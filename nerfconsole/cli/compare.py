import asyncio
import math
from pathlib import Path
from typing import Any

import click

from nerfconsole.cli.options import output_option, read_options
from nerfconsole.cli.output import (
    open_store,
    print_blocks,
    print_json,
    print_text,
    progress_bars,
    tell,
)
from nerfconsole.comparison.documents import result_blocks, write_comparison
from nerfconsole.comparison.plan import MOST_REPEATS, AskOptions, ComparisonPlan, failed_comparison
from nerfconsole.comparison.records import MAX_DROP
from nerfconsole.documents.files import check_document_path
from nerfconsole.errors import InputError
from nerfconsole.exchange.incoming import ReadOptions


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
@click.option(
    "--export",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write it, with the replies that differ most, as .md or .html.",
)
@click.option("--include-private", is_flag=True, help="Put your own prompts in that file.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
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
    export: Path | None,
    include_private: bool,
    force: bool,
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
    if export:
        check_document_path(export, force)
    read = ReadOptions(**{name: given.pop(name) for name in ReadOptions.__struct_fields__})
    store = open_store()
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
    if export:
        write_comparison(store, plan, result, export, include_private=include_private)
        tell(f"Wrote {export}.")
    if output == "json":
        print_json(result.comparisons if plan.ranks else result.comparisons[0])
        tell(*result.warnings)
    else:
        print_blocks(result_blocks(result, plan.questions))
    if check and (failure := failed_comparison(result)):
        raise click.exceptions.Exit(failure.exit_status)
