"""What a command works with: the store, stdout for results, and stderr for all else."""

import json
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any

import click
import msgspec

from nerfconsole.config import Home
from nerfconsole.documents.blocks import Block, Document, Line, Section, Table
from nerfconsole.records import Progress
from nerfconsole.store.connection import Store
from nerfconsole.text import printable


def open_store() -> Store:
    """It is closed when the command ends."""
    return click.get_current_context().with_resource(Store(Home.find()))


def print_json(value: object) -> None:
    """Takes records, times and plain values. NaN becomes null, and the output is ASCII."""
    click.echo(json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2))


def print_records(records: Iterable[object]) -> None:
    """Dataclasses, whose times end in +00:00: Python read no Z until 3.11."""
    print_json(_with_iso_times(list(records)))


def _with_iso_times(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_iso_times, value))
    if is_dataclass(value):
        return {name: _with_iso_times(inner) for name, inner in vars(value).items()}
    return value.isoformat() if isinstance(value, datetime) else value


def print_text(text: str = "") -> None:
    click.echo(printable(text))


def tell(*messages: str | None) -> None:
    for message in filter(None, messages):
        click.echo(printable(message), err=True)


def print_blocks(parts: Document | Sequence[Block | Section], *, wrap: bool = False) -> None:
    from rich.console import Console

    from nerfconsole.documents.terminal import as_text

    width = shutil.get_terminal_size((120, 24)).columns if wrap else None
    Console(soft_wrap=True).print(as_text(parts, width=width))


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[Line]], right: Collection[str] = ()
) -> None:
    """`right` names the columns to align on the right."""
    print_blocks([Table(header, rows, frozenset(map(header.index, right)))])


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
