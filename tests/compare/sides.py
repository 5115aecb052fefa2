"""Sides of a comparison, from arrays of outcomes."""

import numpy as np
from msgspec.structs import replace

from nerfconsole.compare.records import OUTCOMES, Origin, Side
from nerfconsole.records import Outcome

_CODES = {1: Outcome.CORRECT, 0: Outcome.WRONG, "e": Outcome.ERROR, "r": Outcome.REFUSED}


def side(days, *, tokens=None, probes=1, ids=None, questions=None, one_day=False, **origin):
    """`days` holds a list of outcomes for each run, one for each item; or just one such list."""
    days = [days] if np.ndim(days) == 1 else days
    runs, items = len(days), len(days[0])
    ids = ids or [f"q{place:05}" for place in range(items)]
    outcomes = [OUTCOMES.index(_CODES[outcome]) for day in days for outcome in day]
    return Side(
        origin=Origin(**{"label": "side", "runs": runs, **origin}),
        probes={item: f"p{place % probes}" for place, item in enumerate(ids)},
        questions=questions or {},
        item=np.tile(np.arange(items), runs),
        day=np.repeat(np.arange(runs), items) * (not one_day),
        outcome=np.array(outcomes, np.int8),
        tokens=np.full(runs * items, np.nan) if tokens is None else np.ravel(tokens).astype(float),
    )


def simulated_pair(random, days, day_sd, drop=0.0, token_change=0.0, history=0, items=78):
    """Two periods of one model: each day shifts every item alike, by `day_sd` on average.

    `history` is how many earlier days of the model the store holds.
    """
    skill = random.beta(2.2, 1.5, items)
    slope = np.mean(skill * (1 - skill))
    logits, length = np.log(skill / (1 - skill)), random.normal(6.4, 0.9, items)

    def period(days, shift, ratio):
        day_effect = (shift + random.normal(0, day_sd, (days, 1))) / slope
        right = random.random((days, items)) < 1 / (1 + np.exp(-logits - day_effect))
        noise = random.normal(0, 0.5, (days, items)) + random.normal(0, 3 * day_sd, (days, 1))
        tokens = ratio * np.exp(length + noise)
        return side(right.astype(int).tolist(), tokens=tokens, probes=6, dated=True)

    a, b = period(days, 0, 1), period(days, -drop, 1 + token_change)
    return replace(a, history=period(history, 0, 1) if history else None), b
