"""Turns "each item moved, some up and some down" into one value a cell that only rises.

The value is the mean distance from the item's first few values. If nothing changed, its
expectation is the same for every run, whatever the values' distribution.
"""

from collections.abc import Callable

import numpy as np

from nerfconsole.stats.observations import Floats, Ints, Observations

# Takes later values, their references, and the later values' runs.
Distance = Callable[[Floats, Floats, Ints], Floats]


def distances(cells: Observations, distance: Distance, references: int) -> Observations:
    head = cells.spread_out(cells.heads)
    age = np.arange(len(cells.run)) - head
    total = np.zeros(len(age))
    for place in range(references):
        later = np.flatnonzero(age > place)
        reference = cells.value[head[later] + place]
        total[later] += distance(cells.value[later], reference, cells.run[later])
    return Observations(cells.column, cells.run, total / age.clip(1, references)).where(age > 0)


def bounded(value: Floats, reference: Floats, _run: Ints) -> Floats:
    """At most 1, so that one wild value cannot speak for its item."""
    return np.minimum(np.abs(value - reference), 1.0)


def centred(value: Floats, reference: Floats, run: Ints) -> Floats:
    """What is left once the move that the whole run shares is taken out."""
    move = value - reference
    shared: Floats = np.bincount(run, move) / np.bincount(run).clip(1)
    return np.abs(move - shared[run])
