import asyncio
import io
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import click

from nerfconsole.asking.documents import column_blocks
from nerfconsole.asking.inquiry import (
    MOST_CHARACTERS,
    MOST_TIMES,
    Column,
    Inquiry,
    check_keepable,
    columns_for,
    inquire,
)
from nerfconsole.cli.options import output_option
from nerfconsole.cli.output import open_store, print_blocks, print_json, tell
from nerfconsole.documents.blocks import Section
from nerfconsole.errors import InputError, NerfError
from nerfconsole.panels.exposure import SecretError
from nerfconsole.records import Reply
from nerfconsole.store.connection import Store
from nerfconsole.text import printable

_TAIL_LINES = 8  # of a reply that is arriving


@click.command()
@click.argument("prompt", required=False)
@click.option(
    "--model",
    "specs",
    multiple=True,
    required=True,
    metavar="N",
    help="A model's name, or PROVIDER/MODEL_ID. Give it once for each model.",
)
@click.option("--target", metavar="T", help="The right answer, by which replies are graded.")
@click.option(
    "--times",
    type=click.IntRange(1, MOST_TIMES),
    default=1,
    metavar="K",
    help="Ask K times, and count each answer.",
)
@click.option("--keep", metavar="PANEL", help="Add it to a panel of yours, made if need be.")
@click.option("--include-private", is_flag=True, help="Send and store what looks like a secret.")
@output_option
def command(
    prompt: str | None,
    specs: tuple[str, ...],
    target: str | None,
    times: int,
    keep: str | None,
    include_private: bool,
    output: str,
) -> None:
    """Ask one prompt of each model at once. It never counts as a run of the watch.

    PROMPT may be - for stdin. With none, it is read from a pipe, or written in $EDITOR.
    """
    store = open_store()
    columns_for(store.home.config(), specs)  # before a prompt is typed in vain
    if keep is not None:
        check_keepable(store, keep)
    is_typed = prompt in (None, "-") and sys.stdin.isatty()
    text = _read(prompt)
    try:
        inquiry = _agreed(store, text, specs, target, include_private)
        if keep is not None:
            growth = inquiry.keep(store, keep, target)
            kept = "Kept in" if growth.added else "It is already in"
            tell(f"{kept} {growth.panel.name}, as {growth.items[0].id}.")
    except (NerfError, click.Abort):
        if is_typed and text.strip():
            tell(f"What you wrote:\n{text}")
        raise
    try:
        with _tails(inquiry):
            asyncio.run(inquiry.ask(store, times))
        failure = inquiry.failure()
    except KeyboardInterrupt:
        failure = NerfError("Interrupted. The replies so far are kept.")
    if output == "json":
        print_json(inquiry.answers())
    else:
        print_blocks([Section(c.label, column_blocks(inquiry, c)) for c in inquiry.columns])
    if failure:
        raise failure


def _read(prompt: str | None) -> str:
    if prompt is None and sys.stdin.isatty():
        return click.edit(extension=".md") or ""
    if prompt not in (None, "-"):
        return prompt or ""
    try:
        return io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError("The prompt is not UTF-8 text. Save it as that, and try again.") from None


def _agreed(
    store: Store, prompt: str, specs: Sequence[str], target: str | None, allowed: bool
) -> Inquiry:
    try:
        return inquire(store, prompt, specs, target, allow_secrets=allowed)
    except SecretError as error:
        if not sys.stdin.isatty():
            raise SecretError(f"{error}\nTake it out, or pass --include-private.") from None
        click.confirm(f"{error}\nSend and store it all the same?", abort=True, err=True)
    return inquire(store, prompt, specs, target, allow_secrets=True)


def _tails(inquiry: Inquiry) -> AbstractContextManager[object]:
    """On a terminal, the end of each reply as it arrives. It vanishes when all are in."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True)

    def tail(column: Column) -> Text:
        arriving, samples = column.arriving, column.samples
        reply = arriving() if arriving else samples[-1].reply if samples else Reply()
        text = column.error or reply.text or reply.reasoning or f"{column.waiting} to come…"
        lines = Text(printable(text[-2000:])).wrap(
            console, console.width // len(inquiry.columns) - 3
        )
        return Text("\n").join(lines[-_TAIL_LINES:])

    def side_by_side() -> Table:
        table = Table(box=None, expand=True)
        for column in inquiry.columns:
            table.add_column(Text(printable(column.label)), ratio=1)
        table.add_row(*map(tail, inquiry.columns))
        return table

    return Live(console=console, transient=True, refresh_per_second=20, get_renderable=side_by_side)
