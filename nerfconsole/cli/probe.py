import asyncio
from typing import Any

import click

from nerfconsole.cli.output import print_blocks, print_json, progress_bars
from nerfconsole.cli.score_card import STOPPED_BY_HAND, announce, card_options
from nerfconsole.config import Home
from nerfconsole.diagnosis.documents import score_blocks
from nerfconsole.diagnosis.probe_runs import Card, ProbeOptions, estimate_probes, run_probes
from nerfconsole.errors import NerfError
from nerfconsole.probes.registry import PROBES
from nerfconsole.store.connection import Store
from nerfconsole.watch.models import resolve_model

_LISTED = "\n".join(f"{name:<13} {probe.asks}" for name, probe in PROBES.items())


@click.command(epilog=f"\b\nProbes:\n{_LISTED}")
@click.argument("name", metavar="PROBE", type=click.Choice(list(PROBES), case_sensitive=False))
@card_options
def command(name: str, spec: str, dry_run: bool, output: str, **given: Any) -> None:
    """Score one probe from 0 to 100, with an interval and the change since the last call.

    The samples are stored, but stay out of the model's watched series.
    """
    options = ProbeOptions(**{field: given.pop(field) for field in ProbeOptions.__struct_fields__})
    home = Home.find()
    model = resolve_model(home.config(), spec, **given)
    with Store(home) as store:
        announce(model, estimate_probes(store, model, [name], options), dry_run, output)
        if dry_run:
            return
        card = Card()
        try:
            with progress_bars() as new_bar:
                bar = new_bar(model.name)
                asyncio.run(run_probes(store, model, [name], options, progress=bar, card=card))
        except KeyboardInterrupt:
            card.error = STOPPED_BY_HAND
    if card.scores and output == "json":
        print_json(card.scores[0])
    elif card.scores:
        print_blocks(score_blocks(card.scores), wrap=True)
    if card.error:
        raise NerfError(card.error)
