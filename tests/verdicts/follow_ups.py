"""A simulated series with `follow_up` set: the panel is asked again whenever there is a doubt."""

from dataclasses import replace

import numpy as np

from nerfconsole.records import State
from nerfconsole.verdicts.replay import Replay
from nerfconsole.verdicts.signals import RULE
from tests.verdicts.pulses import ASKS
from tests.verdicts.world import DAY, ITEMS, simulate


def followed_up(world, seed, rule=RULE):
    """The first day that is `degraded` or None, any alarm's first day, and the requests by then."""
    at = world.change_at and world.change_at * ASKS
    every = simulate(
        replace(world, runs=world.runs * ASKS, per_day=ASKS, change_at=at, extras=False), seed
    ).history
    asked, settled = list(range(0, world.runs * ASKS, ASKS)), 0
    while True:
        kept = np.isin(every.run, asked)
        history = replace(
            every,
            seconds=[run // ASKS * DAY + run % ASKS * 600 for run in asked],
            run=np.searchsorted(asked, every.run[kept]),
            measures={name: values[kept] for name, values in every.measures.items()},
            **{name: getattr(every, name)[kept] for name in ("item", "probe", "outcome")},
        )
        replay, alarmed = Replay(rule, history, asked), None
        for place, run in enumerate(asked):
            moment = replay.advance()
            if moment.alarms and alarmed is None:
                alarmed = run // ASKS
            if moment.state is State.DEGRADED:
                return run // ASKS, alarmed, (place + 1) * ITEMS
            if place >= settled and moment.in_doubt and (run + 1) % ASKS:
                asked.insert(settled := place + 1, run + 1)
                break
        else:
            return None, alarmed, len(asked) * ITEMS
