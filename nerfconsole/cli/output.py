"""How commands print: results on stdout, messages and progress on stderr."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

import click
import msgspec

from nerfconsole.records import GLYPHS, Progress, State
from nerfconsole.text import printable

_COLOURS = {
    State.BASELINE: "blue",
    State.STABLE: "green",
    State.WATCH: "yellow",
    State.CHANGED: "magenta",
    State.DEGRADED: "red",
    State.IMPROVED: "cyan",
    State.UNRELIABLE: "yellow",
}

output_option = click.option(
    "--output",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Print for people (the default) or for scripts.",
)


class Styled(str):
    """Our own coloured text. Every other cell of a table is made printable first."""


def print_json(value: object) -> None:
    """Takes records, times and plain values. NaN becomes null, and the output is ASCII."""
    click.echo(json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2))


def print_records(records: Iterable[object]) -> None:
    """Dataclasses, whose times end in +00:00: Python read no Z until 3.11."""
    print_json(
        [
            {k: v.isoformat() if isinstance(v, datetime) else v for k, v in vars(record).items()}
            for record in records
        ]
    )


def print_text(text: str = "") -> None:
    click.echo(printable(text))


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def state_label(state: State, suffix: str = "") -> Styled:
    label = f"{GLYPHS[state]} {state}{suffix}"
    return Styled(label if os.environ.get("NO_COLOR") else click.style(label, fg=_COLOURS[state]))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str] = ()
) -> None:
    """`right` names the columns to align on the right."""
    from rich.cells import cell_len

    lines = [
        [
            entry if isinstance(entry, Styled) else printable(" ".join(entry.split()))
            for entry in row
        ]
        for row in (header, *rows)
    ]
    sizes = [[cell_len(click.unstyle(entry)) for entry in line] for line in lines]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    for line, line_sizes in zip(lines, sizes, strict=True):
        padded = (
            " " * (width - size) + entry if title in right else entry + " " * (width - size)
            for title, entry, size, width in zip(header, line, line_sizes, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())


@contextmanager
def progress_bars() -> Iterator[Callable[[str], Progress]]:
    """Yields a maker of named bars. They show only on a terminal, and vanish at the end."""
    if not sys.stderr.isatty():
        yield lambda _name: lambda _done, _total, _label: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[label]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as display:

        def new_bar(name: str) -> Progress:
            task = display.add_task(printable(name), total=None, label="")
            return lambda done, total, label: display.update(
                task, completed=done, total=total, label=printable(label, 60)
            )

        yield new_bar
