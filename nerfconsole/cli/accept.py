from datetime import UTC, datetime

import click

from nerfconsole.alerts.events import raise_alerts
from nerfconsole.cli.output import output_option, print_json, print_text, state_label, tell
from nerfconsole.config import Home
from nerfconsole.errors import InputError
from nerfconsole.store.connection import Store
from nerfconsole.verdicts.judge import accept, acceptance
from nerfconsole.watch.status import model_status


@click.command()
@click.option("--model", "name", required=True, metavar="N", help="The model's name.")
@output_option
def command(name: str, output: str) -> None:
    """Take a model's present behaviour as its new baseline.

    An open incident ends, and stays in the history. The runs since the change become the
    baseline for later ones. This cannot be undone, so export any report first. If nothing has
    moved, the baseline stays as it is.
    """
    home = Home.find()
    config = home.config()
    with Store(home) as store:
        before = model_status(store, config, name)
        if before.series is None or before.latest is None:
            raise InputError(f"'{name}' has no runs to accept. Run it with `nerfconsole run`.")
        accepted = accept(store, before.series.id, datetime.now(UTC))
        for warning in raise_alerts(store, config, before.latest) if accepted else ():
            tell(warning)
        verdict = model_status(store, config, name).verdict
    if output == "json":
        print_json(
            {
                "model": name,
                "accepted": accepted is not None,
                "verdict": verdict.state,
                "baseline_since": verdict.since and verdict.since.isoformat(),
                "sentence": verdict.sentence,
            }
        )
        return
    tell(acceptance(name, accepted))
    click.echo(state_label(verdict.state))
    print_text(verdict.sentence)
