"""Asks again, straight after a run, for the items that its verdict is in doubt about."""

from nerfconsole.config import Caps
from nerfconsole.records import Model, Panel, Progress, Run, RunKind
from nerfconsole.runner.execute import execute
from nerfconsole.store.connection import Store
from nerfconsole.store.series import current_verdict
from nerfconsole.store.usage import run_usage
from nerfconsole.verdicts.follow_up import MOST_ROUNDS, repeats_for


async def follow_up(
    store: Store, model: Model, panel: Panel, run: Run, caps: Caps, progress: Progress | None
) -> list[Run]:
    """The rounds that were asked. They share one run's caps with `run`."""
    rounds: list[Run] = []
    last = run
    while len(rounds) < MOST_ROUNDS and not last.error:
        verdict = current_verdict(store, run.series)
        items = {item.id for item in panel.items} & set(verdict.follow_up if verdict else ())
        if not items:
            break
        used = run_usage(store, last.id)
        caps = caps.less(used.cost_usd, used.tokens)
        last = await execute(
            store,
            model,
            panel,
            kind=RunKind.FOLLOW_UP,
            label=run.uid,
            only=items,
            repeats=repeats_for(len(panel.items), len(items)),
            progress=progress,
            caps=caps,
        )
        rounds.append(last)
    return rounds
