"""A series' usable runs as arrays."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count

import msgspec
import numpy as np

from nerfconsole.records import Outcome, Run
from nerfconsole.stats.observations import Floats, Ints
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import sample_rows
from nerfconsole.verdicts.rule import Family

OUTCOME_CODES = {outcome.value: code for code, outcome in enumerate(Outcome)}
_COLUMNS = ("item", "probe", "outcome", "output_tokens", "input_tokens", "latency_ms", "features")
_WATCHED = {family.value: family for family in (Family.STYLE, Family.PICK, Family.LOGPROB)}
_decode_features = msgspec.json.Decoder(dict[str, float | None]).decode


@dataclass(frozen=True)
class Features:
    """One family's values: which sample each came from, and the number of its name."""

    sample: Ints
    name: Ints
    value: Floats


@dataclass(frozen=True, kw_only=True)
class History:
    """Apart from `seconds` and `probes`, one entry a sample. NaN means unknown."""

    seconds: Sequence[float]  # when each run began
    probes: Sequence[str]
    run: Ints
    item: Ints
    probe: Ints
    outcome: Ints
    output_tokens: Floats
    input_tokens: Floats
    latency_ms: Floats
    features: dict[Family, Features] = field(default_factory=dict)


def load_history(store: Store, runs: Sequence[Run], without: Collection[str] = ()) -> History:
    """Reads run by run, so that only numbers pile up. `without` names items to leave out."""
    items, probes, names = (defaultdict[str, int](count().__next__) for _ in range(3))
    coded, measured = [np.empty((4, 0), np.int64)], [np.empty((3, 0))]
    features, samples = [np.empty((3, 0))], 0
    for number, run in enumerate(runs):
        rows = [row for row in sample_rows(store, run.id, _COLUMNS) if row[0] not in without]
        if not rows:
            continue
        item, probe, outcome, *measures, encoded = zip(*rows, strict=True)
        codes = [
            [number] * len(rows),
            [items[name] for name in item],
            [probes[name] for name in probe],
            [OUTCOME_CODES[name] for name in outcome],
        ]
        coded.append(np.array(codes, np.int64))
        measured.append(np.array(measures, np.float64))
        if any(encoded):
            features.append(_feature_block(encoded, samples, names))
        samples += len(rows)
    run_of, item_of, probe_of, outcome_of = np.concatenate(coded, axis=1)
    output_tokens, input_tokens, latency_ms = np.concatenate(measured, axis=1)
    return History(
        seconds=[run.started_at.timestamp() for run in runs],
        probes=list(probes),
        run=run_of,
        item=item_of,
        probe=probe_of,
        outcome=outcome_of,
        output_tokens=output_tokens,
        input_tokens=input_tokens,
        latency_ms=latency_ms,
        features=_by_family(np.concatenate(features, axis=1), list(names)),
    )


def _feature_block(encoded: Sequence[str | None], first: int, names: dict[str, int]) -> Floats:
    samples: list[int] = []
    codes: list[int] = []
    values: list[float | None] = []
    for sample, text in enumerate(encoded, first):
        if text:
            found = _decode_features(text)
            samples += [sample] * len(found)
            codes += map(names.__getitem__, found)
            values += found.values()
    return np.array([samples, codes, values], np.float64)


def _by_family(table: Floats, names: Sequence[str]) -> dict[Family, Features]:
    sample, name = table[:2].astype(np.int64)
    prefixes = np.array([each.partition(":")[0] for each in names], str)
    masks = {family: (prefixes == prefix)[name] for prefix, family in _WATCHED.items()}
    return {
        family: Features(sample[mask], name[mask], table[2, mask])
        for family, mask in masks.items()
        if mask.any()
    }
