"""What a file cannot say for itself: the options of `import`, `compare` and `panel add`."""

from collections.abc import Callable
from typing import TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., None])

_TABLE_OPTIONS = (
    click.option(
        "--column",
        metavar="NAME=HEADER",
        multiple=True,
        help="Read a column under another header, as in target=Solution. Repeatable.",
    ),
    click.option("--encoding", metavar="NAME", help="Such as windows-1252. The default is UTF-8."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
)
_OPTIONS = (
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


def read_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return table_options(command)


def table_options(command: _Command) -> _Command:
    for option in reversed(_TABLE_OPTIONS):
        command = option(command)
    return command
