"""A series' usable runs as arrays, and the ways in which a signal reads them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

import msgspec
import numpy as np

from nerfconsole.records import GRADED, IDENTITY, Outcome, Run
from nerfconsole.stats.observations import Bools, Floats, Ints, Observations
from nerfconsole.stats.spikes import LEAST_SIZE, Spike, sharpest_spike
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import all_sample_rows

OUTCOME_CODES = {outcome.value: code for code, outcome in enumerate(Outcome)}

_QUICKEST_MS = 100.0  # below this, a time says more about this machine than about the model
# Short replies share counts for ordinary reasons, and whole replies sooner than their reasoning.
_LEAST_REASONING_PILE, _LEAST_OUTPUT_PILE = 128, 256
_PILE_IN_ONE_RUN = 0.01
_USUAL_LENGTH = 0.03  # in logs, either side of an item's first
_HUGE = 1e100  # keeps sums of features finite
_decode_features = msgspec.json.Decoder(dict[str, float | None]).decode


class Features(NamedTuple):
    """One family's values: which sample each came from, and the number of its name."""

    sample: Ints
    name: Ints
    value: Floats


@dataclass(frozen=True)
class FeatureObservations(Observations):
    item_of: Ints  # each unit's item


@dataclass(frozen=True, kw_only=True)
class History:
    """Apart from the first three, one entry a sample, in order of run. NaN means unknown."""

    seconds: Sequence[float]  # when each run began
    probes: Sequence[str]
    items: Sequence[str]
    run: Ints
    item: Ints
    probe: Ints
    outcome: Ints
    measures: dict[str, Floats]  # by the name of the sample's field, and `stray_text`
    features: dict[str, Features] = field(default_factory=dict)  # by family
    machines: Sequence[str | None] = ()  # where each run was made
    choosing_runs: tuple[int, int] = (0, 0)  # how many chose the pulse, and its first run
    thinking_budget: int | None = None  # the user's own, at which reasoning is meant to stop
    excluded_as: Outcome | None = None  # puts what accuracy leaves out into it, as right or wrong
    _logs: dict[str, Observations] = field(default_factory=dict, init=False)

    def accuracy(self, probe: int | None = None) -> Observations:
        correct, graded = self._has(Outcome.CORRECT), self._has(*GRADED)
        if self.excluded_as:
            correct = np.where(graded, correct, self.excluded_as is Outcome.CORRECT)
            graded = self._has(*Outcome)
        graded &= self.measures["open_ended"] != 1
        return self._observe(correct, graded if probe is None else graded & (self.probe == probe))

    @cached_property
    def graded(self) -> Observations:
        return self._observe(self._has(Outcome.CORRECT), self._has(*GRADED))

    def rate(self, outcome: Outcome) -> Observations:
        return self._observe(self._has(outcome), ~self._has(Outcome.ERROR) & self._of_panel)

    def logs(self, measure: str) -> Observations:
        if measure not in self._logs:  # several signals read the same
            self._logs[measure] = self._observe(self._log(measure), self._written)
        return self._logs[measure]

    def latency(self) -> Observations:
        return self._by_machine(self.logs("latency_ms"))

    def speed(self) -> Observations:
        timed = self._written & (self.measures["latency_ms"] > _QUICKEST_MS)
        speeds = self._log("output_tokens") - self._log("latency_ms")
        return self._by_machine(self._observe(speeds, timed))

    def _by_machine(self, timings: Observations) -> Observations:
        """Each machine has its own network, so an item counts as another unit on each."""
        if len(set(self.machines)) < 2:
            return timings
        machine = np.unique([name or "" for name in self.machines], return_inverse=True)[1]
        unit = machine[timings.run] * len(self.items) + timings.unit
        return Observations.averaged(unit, timings.run, timings.value)

    def share(self, marked: Floats) -> Observations:
        """From 1, 0 or NaN for each sample."""
        return self._observe(marked, self._written)

    @cached_property
    def stops(self) -> Floats:
        """The count at which each reply's reasoning stopped, or else the reply itself.

        It is NaN where the user's own limit may be the cause.
        """
        output, reasoning = self.measures["output_tokens"], self.measures["reasoning_tokens"]
        longest = np.zeros(len(self.seconds))
        np.fmax.at(longest, self.run, output)
        stops = np.where(np.isnan(reasoning), output, reasoning)
        own = (output == longest[self.run]) | ~self._has(*GRADED)
        if self.thinking_budget:
            own |= stops >= 0.95 * self.thinking_budget
        return np.where(own, np.nan, stops)

    def of_runs(self, first: int, last: int) -> slice:
        """The samples of these runs, and of those between them."""
        return slice(*np.searchsorted(self.run, (first, last + 1)))

    def pile_up(self, chosen: slice | Ints) -> Spike | None:
        """The sharpest among these samples. One item that repeats itself is no pile."""
        stops, item = self.stops[chosen], self.item[chosen]
        known = stops > 0
        counts = np.unique(item[known] << 32 | stops[known].astype(np.int64)) & 0xFFFFFFFF
        reasons = np.isfinite(self.measures["reasoning_tokens"][chosen]).any()
        return sharpest_spike(counts, _LEAST_REASONING_PILE if reasons else _LEAST_OUTPUT_PILE)

    @cached_property
    def piled(self) -> Floats:
        """1 for each sample that has left its item's first length for its own run's pile.

        Steady items whose usual lengths happen to be equal would make a pile in many runs.
        """
        known = np.flatnonzero(self.stops > 0)
        _, first, item = np.unique(self.item[known], return_index=True, return_inverse=True)
        moves = np.abs(np.log(self.stops[known] / self.stops[known[first]][item]))
        piled = np.full(len(self.run), np.nan)
        piled[np.delete(known, first)] = 0
        moved = known[(moves > _USUAL_LENGTH) & (self.stops[known] >= _LEAST_REASONING_PILE)]
        keys = self.run[moved] << 32 | self.stops[moved].astype(np.int64)
        keys, sizes = np.unique(keys, return_counts=True)
        for run in np.unique(keys[sizes >= LEAST_SIZE] >> 32):
            span = self.of_runs(run, run)
            own = moved[slice(*np.searchsorted(moved, (span.start, span.stop)))]
            if (spike := self.pile_up(own)) and spike.p <= _PILE_IN_ONE_RUN:
                piled[own[self.stops[own] == spike.at]] = 1
        return piled

    def family(self, name: str) -> FeatureObservations:
        """Each feature of each item is a unit of its own."""
        features = self.features.get(name) or Features(self.run[:0], self.run[:0], np.empty(0))
        own = ~self._has(Outcome.OTHER_MODEL)[features.sample]
        sample, names = features.sample[own], int(features.name.max(initial=0)) + 1
        units, unit = np.unique(self.item[sample] * names + features.name[own], return_inverse=True)
        values = features.value[own].clip(-_HUGE, _HUGE)
        means = Observations.averaged(unit, self.run[sample], values)
        return FeatureObservations(means.unit, means.run, means.value, units // names)

    def _log(self, measure: str) -> Floats:
        values = self.measures[measure]
        if measure == "latency_ms":
            values = values.clip(_QUICKEST_MS)
        elif measure == "input_tokens" and (prompts := self.features.get("prompt")):
            values = values.copy()
            values[prompts.sample] = prompts.value  # a conversation's first request
        elif measure == "output_tokens":
            # An answer takes at least one token, so a count of 0 beside one means "not counted".
            values = np.where((values == 0) & self._has(Outcome.UNPARSED), 1, values)
        return np.log(np.where(values > 0, values, np.nan))

    def _has(self, *outcomes: Outcome) -> Bools:
        return np.array([outcome in outcomes for outcome in Outcome])[self.outcome]

    @cached_property
    def _written(self) -> Bools:
        return self._has(*GRADED, Outcome.TRUNCATED) & self._of_panel

    @cached_property
    def _of_panel(self) -> Bools:
        """A model does not reason about an identity item, so it would only dilute the others."""
        return np.array([probe != IDENTITY for probe in self.probes], bool)[self.probe]

    @cached_property
    def _by_item(self) -> tuple[Ints, Ints, Ints]:
        order = np.argsort(self.item * len(self.seconds) + self.run, kind="stable")
        return order, self.item[order], self.run[order]

    def _observe(self, values: Floats | Bools, keep: Bools) -> Observations:
        if np.isnan(values).all():
            return Observations(self.item[:0], self.run[:0], np.empty(0))
        order, item, run = self._by_item
        kept = slice(None) if keep.all() else keep[order]  # a slice shares its memory
        return Observations.averaged(item[kept], run[kept], values[order[kept]].astype(np.float64))


def load_history(
    store: Store, runs: Sequence[Run], measures: Sequence[str], without: Collection[str] = ()
) -> History:
    """Reads run by run, so that only numbers pile up. `without` names items to leave out."""
    items, probes, names = (defaultdict[str, int](count().__next__) for _ in range(3))
    coded, measured = [np.empty((4, 0), np.int64)], [np.empty((len(measures) + 1, 0))]
    features, samples = [np.empty((3, 0))], 0
    columns = ("item", "probe", "outcome", "features", *measures)
    for number, run in enumerate(runs):
        rows = all_sample_rows(store, run.id, columns)
        if without:
            rows = [row for row in rows if row[0] not in without]
        if not rows:
            continue
        item, probe, outcome, encoded, *values = zip(*rows, strict=True)
        codes = [
            [number] * len(rows),
            list(map(items.__getitem__, item)),
            list(map(probes.__getitem__, probe)),
            list(map(OUTCOME_CODES.__getitem__, outcome)),
        ]
        coded.append(np.array(codes, np.int64))
        block = np.full((len(measures) + 1, len(rows)), np.nan)
        for place, column in enumerate(values):
            if column.count(None) < len(rows):
                block[place] = column
        if run.summary.texts:
            stray = dict(run.summary.stray_text)
            block[-1] = [stray.pop(name, None) is not None for name in item]
        measured.append(block)
        if any(encoded):
            features.append(_feature_block(encoded, samples, names))
        samples += len(rows)
    run_of, item_of, probe_of, outcome_of = np.concatenate(coded, axis=1)
    return History(
        seconds=[run.started_at.timestamp() for run in runs],
        machines=[run.machine for run in runs],
        probes=list(probes),
        items=list(items),
        run=run_of,
        item=item_of,
        probe=probe_of,
        outcome=outcome_of,
        measures=dict(
            zip((*measures, "stray_text"), np.concatenate(measured, axis=1), strict=True)
        ),
        features=_by_family(np.concatenate(features, axis=1), list(names)),
    )


def _feature_block(encoded: Sequence[str | None], first: int, names: dict[str, int]) -> Floats:
    samples: list[int] = []
    codes: list[int] = []
    values: list[float | None] = []
    for sample, text in enumerate(encoded, first):
        if text:
            features = _decode_features(text)
            samples += [sample] * len(features)
            codes += map(names.__getitem__, features)
            values += features.values()
    return np.array([samples, codes, values], np.float64)


def _by_family(table: Floats, names: Sequence[str]) -> dict[str, Features]:
    sample, name = table[:2].astype(np.int64)
    families = np.array([full.partition(":")[0] for full in names], str)
    masks = {str(family): (families == family)[name] for family in np.unique(families)}
    return {
        family: Features(sample[mask], name[mask], table[2, mask]) for family, mask in masks.items()
    }
