"""Gathers the samples of one side of a comparison, at 20 bytes or so each."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from math import nan

import numpy as np

from nerfconsole.compare.records import OUTCOMES, Origin, Side
from nerfconsole.errors import InputError
from nerfconsole.records import Item

MAX_ITEMS = 1_000_000

_OUTCOME_PLACES = {str(outcome): place for place, outcome in enumerate(OUTCOMES)}


class SideSamples:
    def __init__(self, label: str) -> None:
        self._label = label
        self._items: dict[tuple[str, str], int] = {}  # by id and probe
        self._run, self._item = array("i"), array("i")
        self._outcome, self._tokens = array("b"), array("d")

    def add(
        self,
        runs: Iterable[int],
        items: Sequence[str],
        probes: Sequence[str],
        outcomes: Sequence[str],
        tokens: Sequence[int | None],
    ) -> None:
        known = self._items
        self._run.extend(runs)
        self._item.extend(
            [known.setdefault(k, len(known)) for k in zip(items, probes, strict=True)]
        )
        self._outcome.extend(map(_OUTCOME_PLACES.__getitem__, outcomes))
        self._tokens.extend([nan if count is None else count for count in tokens])
        if len(known) > MAX_ITEMS:
            raise InputError(f"{self._label}: a side may have {MAX_ITEMS:,} items. Split it.")

    def side(
        self, origin: Origin, starts: Mapping[int, datetime | None], items: Mapping[str, Item]
    ) -> Side:
        """Of the runs in `starts` alone. A run with no time counts as a day of its own."""
        days = np.full(max(*starts, max(self._run, default=0)) + 1, -1)
        for run, start in starts.items():
            days[run] = start.toordinal() if start else date.max.toordinal() + run
        day = days[np.asarray(self._run)]
        kept = day >= 0
        if not kept.any():
            raise InputError(f"{self._label} has no samples. Choose another side.")
        item = np.asarray(self._item)[kept]
        keys = list(self._items)
        probes = dict(sorted((keys[place] for place in np.unique(item)), reverse=True))
        places = {name: place for place, name in enumerate(probes)}
        return Side(
            origin=origin,
            probes=probes,
            questions={name: items[name].question for name in probes if name in items},
            item=np.array([places.get(name, -1) for name, _ in keys], np.int64)[item],
            day=day[kept],
            outcome=np.asarray(self._outcome)[kept],
            tokens=np.asarray(self._tokens)[kept],
        )
