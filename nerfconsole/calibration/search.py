"""Finds the items that a model sometimes gets right.

What is asked next depends only on the seed and on the answers so far. So a stopped search resumes
by starting over, with the finished steps answered from the store.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence

import numpy as np
from msgspec import Struct

from nerfconsole.calibration.plan import (
    LEVEL_ROUNDS,
    LONGEST_PROMPT,
    ROUND_ITEMS,
    SAMPLES,
    SAMPLES_PER_CANDIDATE,
)
from nerfconsole.panels.freeze import content_hash
from nerfconsole.probes.registry import make_item
from nerfconsole.records import MOST_TURNS, Item

_MOST_LOOKS = 3
_LEAST_BATCH = 12
_FAIR_TRIAL = 12  # items of one probe, after which it is dropped if none was in doubt


_HIGHEST_LEVEL = 256

# The chance of a right answer is taken to be logistic in the log of the level. These are the
# half-way points and steepnesses that are weighed, and how often any answer is a fluke.
_EDGES = np.linspace(np.log(0.25), np.log(2 * _HIGHEST_LEVEL), 240)[:, None]
_SLOPES = np.array([1.5, 3.0, 6.0, 12.0])
_LAPSE_RATE = 0.03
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
    def converged(self) -> bool:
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
            chance = _LAPSE_RATE + (1 - 2 * _LAPSE_RATE) * logistic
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
            turns = item.workspace.most_turns if item.workspace else 1
            if (item.characters <= LONGEST_PROMPT and turns < MOST_TURNS) or level == 1:
                return item
            self._ceiling = level * 3 // 4


class ScreeningTally(Struct, frozen=True):
    right: int = 0
    wrong: int = 0  # unparsed included
    excluded: int = 0  # outcomes that stay out of accuracy

    def __add__(self, other: "ScreeningTally") -> "ScreeningTally":
        return ScreeningTally(
            self.right + other.right, self.wrong + other.wrong, self.excluded + other.excluded
        )

    @property
    def samples(self) -> int:
        return self.right + self.wrong + self.excluded

    @property
    def rarer(self) -> float:
        """The share of the samples that the rarer of right and wrong has."""
        return min(self.right, self.wrong) / self.samples

    @property
    def usable(self) -> bool:
        return self.excluded <= self.samples / 4

    @property
    def undecided(self) -> bool:
        """Most items that are missed once in four are nearly always right: look again."""
        return self.usable and self.rarer == 1 / 4 and self.samples < SAMPLES * _MOST_LOOKS

    @property
    def in_doubt(self) -> bool:
        return self.usable and self.rarer >= 1 / 4


# Takes a step's name, its items, and the samples to take of each.
Ask = Callable[[str, Sequence[Item], int], Awaitable[dict[str, ScreeningTally]]]


class Search:
    def __init__(self, ask: Ask, *, size: int, candidates: int, seed: int) -> None:
        self.tallies: defaultdict[str, ScreeningTally] = defaultdict(ScreeningTally)
        self._ask, self._size, self._seed = ask, size, seed
        self._screened: list[Item] = []
        self._candidates_left = candidates
        self._samples_left = candidates * SAMPLES_PER_CANDIDATE
        self._batches = 0

    async def in_pool(self, pool: Sequence[Item]) -> list[Item]:
        waiting = sorted(pool, key=self._shuffled_place)
        while waiting and (count := self._next_batch()):
            await self._screen(waiting[:count])
            del waiting[:count]
        return [item for item in self._best(self._size // 4) if self.tallies[item.id].rarer]

    async def in_probes(self, probes: Sequence[str]) -> list[Item]:
        ladders = await self._find_levels([Ladder(probe, self._seed) for probe in probes])
        while ladders and (count := self._next_batch()):
            # The probes with the fewest items so far take what does not divide evenly.
            screened = Counter(item.probe for item in self._screened)
            ladders.sort(key=lambda ladder: screened[ladder.probe])
            shares = [len(range(place, count, len(ladders))) for place in range(len(ladders))]
            pairs = zip(ladders, shares, strict=True)
            batch = [item for ladder, share in pairs for item in ladder.items(share)]
            await self._screen(batch)
            _update_ladders(ladders, batch, self.tallies)
            ladders = [ladder for ladder in ladders if self._is_promising(ladder.probe)]
        # A deterministic model leaves no item in doubt. Those at its limit are the first to flip.
        return self._best(
            self._size if self._count_in_doubt() <= self._size // 10 else self._size // 2
        )

    async def _find_levels(self, ladders: list[Ladder]) -> list[Ladder]:
        """The probes of which the model got anything right."""
        answered = set()
        for number in range(1, LEVEL_ROUNDS + 1):
            climbing = [ladder for ladder in ladders if not ladder.converged]
            items = [item for ladder in climbing for item in ladder.items(ROUND_ITEMS)]
            if not items:
                break
            tallies = await self._ask(f"finding levels {number}", items, 1)
            _update_ladders(ladders, items, tallies)
            answered |= {item.probe for item in items if tallies[item.id].right}
        return [ladder for ladder in ladders if ladder.probe in answered]

    def _next_batch(self) -> int:
        """How many more candidates should fill the panel, going by the yield so far."""
        in_doubt = self._count_in_doubt()
        missing = self._size - in_doubt
        if missing <= 0:
            return 0
        likely = math.ceil(missing * (len(self._screened) + 1) / (in_doubt + 1))
        wanted = max(_LEAST_BATCH, min(likely, self._size))
        return min(wanted, self._candidates_left, self._samples_left // SAMPLES)

    async def _screen(self, items: Sequence[Item]) -> None:
        self._batches += 1
        self._screened += items
        self._candidates_left -= len(items)
        name = f"screening {self._batches}"
        for look in range(1, _MOST_LOOKS + 1):
            if not (items := items[: self._samples_left // SAMPLES]):
                break
            self._samples_left -= len(items) * SAMPLES
            step = name if look == 1 else f"{name}, look {look}"
            for item_id, tally in (await self._ask(step, items, SAMPLES)).items():
                self.tallies[item_id] += tally
            items = [item for item in items if self.tallies[item.id].undecided]

    def _is_promising(self, probe: str) -> bool:
        own = [self.tallies[item.id] for item in self._screened if item.probe == probe]
        return len(own) < _FAIR_TRIAL or any(tally.in_doubt for tally in own)

    def _count_in_doubt(self) -> int:
        return sum(self.tallies[item.id].in_doubt for item in self._screened)

    def _best(self, least: int) -> list[Item]:
        """The items in doubt, made up to `least` with the next best."""
        ranked = sorted(
            (item for item in self._screened if self.tallies[item.id].usable),
            key=lambda item: (-self.tallies[item.id].rarer, self._shuffled_place(item)),
        )
        return ranked[: min(self._size, max(self._count_in_doubt(), least))]

    def _shuffled_place(self, item: Item) -> str:
        """A place in a shuffled order that is the same on every Python version."""
        return content_hash([self._seed, item.id])


def _update_ladders(
    ladders: Sequence[Ladder], items: Sequence[Item], tallies: dict[str, ScreeningTally]
) -> None:
    # A level whose replies are cut short or refused is as useless as one that is always missed.
    shares = {item.id: tallies[item.id].right / tallies[item.id].samples for item in items}
    for ladder in ladders:
        if own := [(item, shares[item.id]) for item in items if item.probe == ladder.probe]:
            ladder.learn(own)
