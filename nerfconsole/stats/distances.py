"""Turns "each item moved, some up and some down" into one value a sample that only rises.

Each value is set against its item's first three, the references. If nothing changed, the result
has the same distribution in every later run, whatever the distribution of the values.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nerfconsole.stats.observations import Floats, Ints, Observations

REFERENCES, WEEK = 3, 7

_HUBER_STEPS = 3
_RESOLUTION = 0.1  # a far smaller distance counts for next to nothing
_TAIL = 0.04  # the share of usual values that lies beyond the gap, on each side


def mean_distance(observed: Observations, cap: float | None) -> Observations:
    """The mean of min(|x − reference|, cap), so that one wild value cannot speak for its item.

    It is the between-sample term of the energy distance (Székely and Rizzo, 2013).
    """
    return _mean_loss(observed, lambda move, _run: np.abs(move).clip(max=cap or 1))


def centred_distance(observed: Observations, cap: float | None) -> Observations:
    """As `mean_distance`, once the move that a run's items share is taken out.

    With a cap, the shared move is Huber's (1964) estimate, which a few wild values hardly shift.
    """
    return _mean_loss(
        observed, lambda move, run: np.abs(_centred(move, run, cap)).clip(max=cap or np.inf)
    )


def log_distance(observed: Observations, cap: float | None) -> Observations:
    """The mean of ½ ln(1 + (d / 0.1)²), for d = min(|x − reference|, cap): the Cauchy loss.

    In logs, an item that moves by twice its own spread counts alike whether it is steady or
    erratic, so no spread has to be estimated, and erratic items do not drown the steady ones.
    It takes a week of references, since an item may have two usual values and three can miss one.
    """

    def loss(move: Floats, _run: Ints) -> Floats:
        return np.asarray(np.log1p((np.abs(move).clip(max=cap or 1) / _RESOLUTION) ** 2) / 2)

    return _mean_loss(observed, loss, WEEK)


def least_distance(observed: Observations, cap: float | None) -> Observations:
    """The distance to the nearest reference. For 0 and 1, whether a steady item has flipped."""
    least = np.full(len(observed.run), cap or np.inf)
    for later, move in _moves(observed):
        least[later] = np.minimum(least[later], np.abs(move))
    return _after(observed, 1, least)


def in_tail(observed: Observations, least_gap: float | None, side: int) -> Observations:
    """How far into the lower (side −1) or upper tail of its item each value lies, from 0 to 1.

    The score rises evenly from 0.6 gaps beyond the references' mean to 2 gaps, which is close to
    the locally most powerful score for a few values from a wider distribution.
    The gap is the 4% point of the residuals in the first three runs, over all items: a
    difference of two values has variance 2σ², and one less a mean of three has 4σ²/3.
    """
    residual, early = np.zeros(len(observed.run)), []
    for later, move in _moves(observed):
        residual[later] += move / REFERENCES
        early.append(move[observed.run[later] < REFERENCES])
    differences = np.abs(np.concatenate(early))
    gap = np.quantile(differences, 1 - 2 * _TAIL) * (2 / 3) ** 0.5 if len(differences) else np.inf
    gaps = side * residual / max(gap, least_gap or 0)
    return _after(observed, REFERENCES, np.interp(gaps, (0.6, 2), (0, 1)))


def _mean_loss(
    observed: Observations, loss: Callable[[Floats, Ints], Floats], references: int = REFERENCES
) -> Observations:
    """Over the references that precede each value. `loss` takes the moves and their runs."""
    total = np.zeros(len(observed.run))
    for later, move in _moves(observed, references):
        total[later] += loss(move, observed.run[later])
    return _after(observed, 1, total / observed.ages.clip(1, references))


def _moves(observed: Observations, references: int = REFERENCES) -> Iterator[tuple[Ints, Floats]]:
    """For each reference in turn, the indices of the later values, and each less the reference."""
    age, first = observed.ages, observed.per_value(observed.firsts)
    for place in range(references):
        later = np.flatnonzero(age > place)
        yield later, observed.value[later] - observed.value[first[later] + place]


def _after(observed: Observations, age: int, values: Floats) -> Observations:
    return Observations(observed.unit, observed.run, values).where(observed.ages >= age)


def _centred(moves: Floats, run: Ints, cap: float | None) -> Floats:
    """Less the move that each run's items share: their mean, or with a cap, Huber's estimate."""
    moves = moves - _run_means(moves, run)
    if cap:
        for _ in range(_HUBER_STEPS):
            moves -= _run_means(moves.clip(-cap, cap), run)
    return moves


def _run_means(values: Floats, run: Ints) -> Floats:
    means: Floats = np.bincount(run, values) / np.bincount(run).clip(1)
    return means[run]
