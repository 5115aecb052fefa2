"""The smallest drop in accuracy that a panel can find, by simulating the shipped rule."""

from collections.abc import Sequence

import numpy as np

from nerfconsole.stats.observations import Floats, Levels
from nerfconsole.verdicts.detection import Detection
from nerfconsole.verdicts.signals import RULE

_SERIES = 400
_STEPS = 9  # of bisection
_EDGE = 1e-3  # keeps a logit finite


def smallest_drop(
    accuracies: Sequence[float], runs: int = 10, *, baseline: int = 10, power: float = 0.8
) -> float | None:
    """The drop, as a fraction, that raises an alarm within `runs` daily runs with this `power`.

    `accuracies` has each item's chance of being right. The drop follows `baseline` daily runs, and
    is the same for every item on the logit scale. None if not even a total loss would be found.
    """
    chances = np.clip(np.asarray(accuracies, np.float64), _EDGE, 1 - _EDGE)
    if not len(chances):
        return None
    noise = np.random.default_rng(0).standard_normal((2, baseline + runs, _SERIES))
    missed, detected = 0.0, float(chances.mean()) * 0.999
    if _power(chances, lowered(chances, detected), baseline, noise) < power:
        return None
    for _ in range(_STEPS):
        drop = (missed + detected) / 2
        if _power(chances, lowered(chances, drop), baseline, noise) < power:
            missed = drop
        else:
            detected = drop
    return round(detected, 4)


def lowered(chances: Floats, drop: float) -> Floats:
    """Moves every chance equally on the logit scale, until their mean falls by `drop`."""
    odds_against = (1 - chances) / chances
    target = chances.mean() - drop
    low, high = -30.0, 30.0
    for _ in range(30):
        middle = (low + high) / 2
        moved: Floats = 1 / (1 + odds_against * np.exp(middle))
        low, high = (middle, high) if moved.mean() > target else (low, middle)
    return moved


def _power(before: Floats, after: Floats, baseline: int, noise: Floats) -> float:
    """Each simulated series is one column, with its runs' accuracy drawn as a normal variable."""
    limits, items = RULE.limits["accuracy"], len(before)
    seen = np.arange(1, noise.shape[1] + 1)[:, None]
    changed = (seen - baseline).clip(0) / seen
    spreads = float(before @ (1 - before)), float(after @ (1 - after))
    sampling = np.sqrt(np.where(changed, spreads[1], spreads[0])) / items
    level = (changed > 0) * (after - before).mean() + noise[0] * sampling + noise[1] * limits.day_sd
    # The rule takes its variance from all runs so far, so the drop itself adds to it.
    mixed = changed * (1 - changed) * ((after - before) ** 2).sum() * seen / (seen - 1).clip(1)
    spread = np.maximum(spreads[0] * (1 - changed) + spreads[1] * changed + mixed, limits.floor**2)
    ones = np.ones(level.shape)
    detection = Detection(
        RULE,
        [limits] * _SERIES,
        Levels(level, ones * spread / items**2, ones > 0),
        np.arange(len(seen)),
        baseline=np.full(_SERIES, 3),
        rivals=ones,
        items=np.full(level.shape, items),
    )
    return float((detection.strength[baseline:, :, 0] >= 1).any(axis=0).mean())
