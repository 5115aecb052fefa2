from datetime import UTC, datetime

import click

from nerfconsole.cli.output import (
    output_option,
    print_blocks,
    print_json,
    print_text,
    tell,
)
from nerfconsole.config import Home
from nerfconsole.documents.blocks import Paragraph, state_label
from nerfconsole.store.connection import Store
from nerfconsole.watch.baselines import accept_baseline, undo_accept
from nerfconsole.watch.status import model_status


@click.command()
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
@click.option("--undo", is_flag=True, help="Take back the latest accept.")
@output_option
def command(name: str, undo: bool, output: str) -> None:
    """Take a model's present behaviour as its new baseline.

    An open incident ends, and stays in the history. The runs since the change become the
    baseline for later ones. If nothing has moved, the baseline stays as it is. After --undo, the
    runs since the accept are judged again, against the earlier baseline.
    """
    home = Home.find()
    with Store(home) as store:
        change = (
            undo_accept(store, name) if undo else accept_baseline(store, name, datetime.now(UTC))
        )
        verdict = model_status(store, home.config(), name).verdict
    for warning in change.warnings:
        tell(warning)
    if output == "json":
        print_json(
            {
                "model": name,
                "accepted": change.changed and not undo,
                "undone": undo,
                "verdict": verdict.state,
                "baseline_since": verdict.since and verdict.since.isoformat(),
                "sentence": verdict.sentence,
            }
        )
        return
    tell(change.message)
    print_blocks(
        [Paragraph(state_label(verdict.state, " (provisional)" if verdict.provisional else ""))]
    )
    print_text(verdict.sentence)
