"""The signals that a history carries, each as one value for every item and run."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from nerfconsole.records import BASELINE_RUNS, GRADED, Outcome
from nerfconsole.stats import distances
from nerfconsole.stats.observations import Bools, Floats, Ints, Observations
from nerfconsole.verdicts.history import OUTCOME_CODES, History
from nerfconsole.verdicts.rule import Family

RATES = {
    Family.OTHER_MODEL: Outcome.OTHER_MODEL,
    Family.REFUSED: Outcome.REFUSED,
    Family.TRUNCATED: Outcome.TRUNCATED,
    Family.UNPARSED: Outcome.UNPARSED,
}
DISTANCES: dict[Family, distances.Distance] = {
    Family.TOKEN_PROFILE: distances.centred,
    Family.LOGPROB: distances.bounded,
    Family.PICK: distances.bounded,
    Family.STYLE: distances.bounded,
}
TIMINGS = frozenset({Family.LATENCY, Family.SPEED})  # they depend on the user's network
ACCURACIES = frozenset({Family.ACCURACY, Family.PROBE})

# Every history has these two signals first, however empty they are.
ACCURACY, OUTPUT_TOKENS = 0, 1

_QUICKEST_MS = 100.0  # below this, a time says more about this machine than about the model
_HUGE = 1e100  # keeps sums of features finite


@dataclass(frozen=True)
class Signal:
    family: Family
    raw: Observations
    probe: str | None = None
    item_of: Ints | None = None  # each column's item, where an item has several features

    def cells(self, numbers: Ints) -> Observations:
        """The values in the runs that `numbers` keeps, under their new numbers."""
        cells = self.raw.renumbered(numbers)
        if self.family in DISTANCES:
            cells = distances.distances(cells, DISTANCES[self.family], BASELINE_RUNS)
        if self.item_of is None:
            return cells
        return Observations.averaged(self.item_of[cells.column], cells.run, cells.value)


def signals_of(history: History, excluded_as: Outcome | None = None) -> list[Signal]:
    """`excluded_as` puts the samples that accuracy leaves out into it, as right or wrong."""
    order = np.argsort(history.item * len(history.seconds) + history.run, kind="stable")
    item, run, outcome = history.item[order], history.run[order], history.outcome[order]

    def among(*outcomes: Outcome) -> Bools:
        return np.array([each in outcomes for each in Outcome])[outcome]

    def cells(values: Floats | Bools, keep: Bools) -> Observations:
        kept = slice(None) if keep.all() else keep  # a slice shares its memory
        return Observations.averaged(
            item[kept], run[kept], values[kept].astype(np.float64, copy=False)
        )

    graded, written = among(*GRADED), among(*GRADED, Outcome.TRUNCATED)
    correct, answered = among(Outcome.CORRECT), ~among(Outcome.ERROR)
    if excluded_as:
        correct, graded = np.where(graded, correct, excluded_as is Outcome.CORRECT), among(*Outcome)
    # An answer takes at least one token, so a count of 0 beside one means "not counted".
    counted = history.output_tokens[order]
    tokens = _log(np.where((counted == 0) & among(Outcome.UNPARSED), 1, counted))
    latency = _log(history.latency_ms[order].clip(_QUICKEST_MS))
    lengths = cells(tokens, written)
    signals = [
        Signal(Family.ACCURACY, cells(correct, graded)),
        Signal(Family.OUTPUT_TOKENS, lengths),
    ]
    others = [
        Signal(Family.TOKEN_PROFILE, lengths),
        Signal(Family.INPUT_TOKENS, cells(_log(history.input_tokens[order]), written)),
        Signal(Family.LATENCY, cells(latency, written)),
        Signal(Family.SPEED, cells(tokens - latency, written & (latency > np.log(_QUICKEST_MS)))),
    ]
    rates = (Signal(name, cells(among(kind), answered)) for name, kind in RATES.items())
    signals += filter(_varies, chain(others, rates, _feature_signals(history)))
    probe = history.probe[order]
    for number, name in enumerate(history.probes if len(history.probes) > 1 else ()):
        signals.append(Signal(Family.PROBE, cells(correct, graded & (probe == number)), name))
    return signals


def _varies(signal: Signal) -> bool:
    return bool(signal.raw.offsets().any())


def _feature_signals(history: History) -> Iterator[Signal]:
    for family, features in history.features.items():
        own = history.outcome[features.sample] != OUTCOME_CODES[Outcome.OTHER_MODEL]
        sample, names = features.sample[own], int(features.name.max()) + 1
        columns, column = np.unique(
            history.item[sample] * names + features.name[own], return_inverse=True
        )
        values = features.value[own].clip(-_HUGE, _HUGE)
        raw = Observations.averaged(column, history.run[sample], values)
        yield Signal(family, raw, item_of=columns // names)


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))
