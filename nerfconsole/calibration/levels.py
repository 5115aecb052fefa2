"""Follows the level of one probe at which a model is right about half the time."""

from collections.abc import Sequence

import numpy as np

from nerfconsole.probes.registry import make_item
from nerfconsole.records import Item

_HIGHEST_LEVEL = 256
_LONGEST_PROMPT = 20_000  # characters; a level that needs more would make every run costly

# The chance of a right answer is taken to be logistic in the log of the level. These are the
# half-way points and steepnesses that are weighed, and how often any answer is a fluke.
_EDGES = np.linspace(np.log(0.25), np.log(2 * _HIGHEST_LEVEL), 240)[:, None]
_SLOPES = np.array([1.5, 3.0, 6.0, 12.0])
_FLUKES = 0.03
_FIRST_LEVEL = 2
_STEADY_ROUNDS = 3


class Ladder:
    """Makes a probe's items at the likeliest half-way level, given all that was answered."""

    def __init__(self, probe: str, seed: int) -> None:
        self.probe = probe
        self._seed = seed
        self._evidence = np.zeros((len(_EDGES), len(_SLOPES)))
        self._made = 0
        self._highest = 0  # of the levels answered so far
        self._ceiling = _HIGHEST_LEVEL
        self._rounds_since_climb = 0

    @property
    def settled(self) -> bool:
        return self._rounds_since_climb >= _STEADY_ROUNDS

    def items(self, count: int) -> list[Item]:
        # Between two levels, each gets its share of the items.
        edge = self._edge() if self._highest else _FIRST_LEVEL
        return [self._item(int(edge + (place + 0.5) / count)) for place in range(count)]

    def learn(self, results: Sequence[tuple[Item, float]]) -> None:
        """Takes one round: each item, and the share of its samples that were right."""
        levels = [item.level or 1 for item, _ in results]
        for level, (_, right) in zip(levels, results, strict=True):
            logistic = 0.5 + np.tanh(_SLOPES * (_EDGES - np.log(level)) / 2) / 2
            chance = _FLUKES + (1 - 2 * _FLUKES) * logistic
            self._evidence += right * np.log(chance) + (1 - right) * np.log(1 - chance)
        climbed = max(levels) >= 1.5 * self._highest
        self._rounds_since_climb = 0 if climbed else self._rounds_since_climb + 1
        self._highest = max(self._highest, *levels)

    def _edge(self) -> float:
        weights = np.cumsum(np.exp(self._evidence - self._evidence.max()).sum(axis=1))
        median = float(np.exp(_EDGES[np.searchsorted(weights, weights[-1] / 2), 0]))
        # Hard items cost more, so the climb at most doubles.
        return max(1, min(median, 2 * self._highest))

    def _item(self, level: int) -> Item:
        self._made += 1
        while True:
            level = min(level, self._ceiling)
            item = make_item(self.probe, self._seed, level, self._made)
            size = sum(len(message.content) for message in item.messages)
            if size <= _LONGEST_PROMPT or level == 1:
                return item
            self._ceiling = level * 3 // 4
