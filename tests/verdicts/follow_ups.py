"""A simulated series with `follow_up` set: items are asked again whenever the rule wants it."""

import numpy as np

from nerfconsole.records import State
from nerfconsole.verdicts.follow_up import MOST_ROUNDS, repeats_for, telling_items
from nerfconsole.verdicts.replay import Replay
from nerfconsole.verdicts.signals import RULE
from tests.verdicts.world import ITEMS, simulate


def followed_up(world, seed, rule=RULE):
    """The first run that is `degraded` or None, any alarm's first run, and the requests by then."""
    simulated, random = simulate(world, seed), np.random.default_rng([seed, 1])
    follow_ups, requests, alarmed = {}, 0, None
    replay = Replay(rule, simulated.history, range(world.runs), follow_ups)
    for run in range(world.runs):
        moment, requests = replay.advance(), requests + ITEMS
        for _ in range(MOST_ROUNDS):
            if not moment.worth_following_up:
                break
            items = telling_items(moment.scan, moment.at)
            repeats = repeats_for(ITEMS, len(items))
            tallies = follow_ups.setdefault(run, np.zeros((2, ITEMS)))
            tallies[0, items] += random.binomial(repeats, simulated.chance[run, items])
            tallies[1, items] += repeats
            requests += repeats * len(items)
            moment = replay.follow_up()
        if moment.alarms and alarmed is None:
            alarmed = run
        if moment.state is State.DEGRADED:
            return run, alarmed, requests
    return None, alarmed, requests
