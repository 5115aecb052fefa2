"""Turns "each item moved, some up and some down" into one value a sample that only rises.

The value is the mean distance from the item's first few values. If nothing changed, that has the
same expectation in every run, whatever the values' distribution. It is the between-sample term
of the energy distance (Székely and Rizzo, 2013).
"""

from collections.abc import Callable

import numpy as np

from nerfconsole.stats.observations import Floats, Ints, Observations

# Takes each later value less its reference, and the run of each.
Distance = Callable[[Floats, Ints], Floats]


def distances(observed: Observations, distance: Distance, references: int) -> Observations:
    age, first = observed.ages(), observed.per_value(observed.firsts)
    total = np.zeros(len(age))
    for place in range(references):
        later = np.flatnonzero(age > place)
        move = observed.value[later] - observed.value[first[later] + place]
        total[later] += distance(move, observed.run[later])
    return Observations(observed.unit, observed.run, total / age.clip(1, references)).where(age > 0)


def bounded(move: Floats, _run: Ints) -> Floats:
    """min(|move|, 1), so that one wild value cannot speak for its item."""
    return np.minimum(np.abs(move), 1.0)


def centred(move: Floats, run: Ints) -> Floats:
    """|move − the run's mean move|: what is left once the move that all items share is out."""
    shared: Floats = np.bincount(run, move) / np.bincount(run).clip(1)
    return np.abs(move - shared[run])
