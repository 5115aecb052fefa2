"""Options that several commands take."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

_Option = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: _Option) -> _Option:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


output_option = click.option(
    "--output",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Print for people (the default) or for scripts.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Estimate requests and cost, and send nothing."
)
# What a file cannot say for itself.
table_options = together(
    click.option(
        "--column",
        metavar="NAME=HEADER",
        multiple=True,
        help="Read a column under another header, as in target=Solution. Repeatable.",
    ),
    click.option("--encoding", metavar="NAME", help="Such as windows-1252. The default is UTF-8."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
)
read_options = together(
    table_options,
    click.option(
        "--dates",
        type=click.Choice(["day-first", "month-first", "year-first"], case_sensitive=False),
        help="How to read 01/02/2026, when no other date shows it.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="The decimal mark, when no number shows it.",
    ),
    click.option("--metric", metavar="NAME", help="The lm-eval metric or Inspect scorer to use."),
    click.option("--filter", metavar="NAME", help="The lm-eval filter to use."),
)
