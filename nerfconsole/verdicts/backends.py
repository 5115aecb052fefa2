"""Finds a back end that answers worse than the others which share a model's traffic."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import log, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nerfconsole.graders.grading import grade
from nerfconsole.panels.library import series_items
from nerfconsole.records import GRADED, IDENTITY, Finding, Outcome, Run
from nerfconsole.stats.observations import Floats, Ints
from nerfconsole.store.connection import Store
from nerfconsole.store.samples import run_samples
from nerfconsole.store.series import get_series
from nerfconsole.store.tallies import mixed_runs
from nerfconsole.text import listed, one_line
from nerfconsole.verdicts.effects import normal_effect
from nerfconsole.verdicts.rule import Rule
from nerfconsole.verdicts.wording import interval, reason

_LATEST_RUNS = 3  # one of these must still be mixed
_LEAST_REPLIES = 8  # of a back end
_SIGNALS = ("accuracy", "output_tokens")
_SWEEPS = 4  # of centring by run and by item; runs that ask the same items need only one
_NAMED, _PROOFS = 6, 5
_FIELDS = {"host": "hosts", "served_model": "served names", "fingerprint": "fingerprints"}


class Served(NamedTuple):
    """Replies, with the back end of each. NaN means unknown."""

    run: Ints
    item: NDArray[np.str_]
    backend: NDArray[np.str_]
    correct: Floats
    log_tokens: Floats


class Gap(NamedTuple):
    """How one back end stands against the rest, in one signal."""

    backend: str
    signal: str
    change: float
    se: float

    @property
    def z(self) -> float:
        return self.change / self.se


def backends(
    store: Store, runs: Sequence[Run], rule: Rule, without: Collection[str]
) -> Finding | None:
    """`runs` are usable runs of one series, oldest first."""
    found = []
    for field, plural in _FIELDS.items():
        if not mixed_runs(store, [run.id for run in runs[-_LATEST_RUNS:]], field):
            continue
        mixed = mixed_runs(store, [run.id for run in runs[-rule.backend_runs :]], field)
        served = _served(store, [run for run in runs if run.id in mixed], field, without)
        present = served.backend[served.run >= runs[-_LATEST_RUNS:][0].number]
        if gap := worst_gap(served, set(present), rule):
            found.append((gap.z, _finding(served, gap, plural)))
    return min(found, key=lambda each: each[0])[1] if found else None


def worst_gap(served: Served, among: Collection[str], rule: Rule) -> Gap | None:
    """The clearest shortfall that is proven, in accuracy before tokens."""
    for signal in _SIGNALS:
        least = rule.least_finding(signal)
        gaps = filter(None, (_gap(served, backend, signal) for backend in sorted(among)))
        if proven := [gap for gap in gaps if gap.z <= -rule.backend_z and gap.change <= -least]:
            return min(proven, key=lambda gap: gap.z)
    return None


def _gap(served: Served, backend: str, signal: str) -> Gap | None:
    """A regression with an effect for each item and each run, so that neither a harder share of
    the items nor a bad day is laid at a back end's door. A replacement leaves nothing to fit."""
    values = served.correct if signal == "accuracy" else served.log_tokens
    known = np.isfinite(values)
    is_its = served.backend[known] == backend
    item, run = (np.unique(by[known], return_inverse=True)[1] for by in (served.item, served.run))
    freedom = known.sum() - item.max(initial=0) - run.max(initial=0) - 2
    shared_runs = np.intersect1d(run[is_its], run[~is_its])
    if min(is_its.sum(), (~is_its).sum(), freedom) < _LEAST_REPLIES or len(shared_runs) < 2:
        return None
    x, y = (_residuals(column, item, run) for column in (is_its.astype(float), values[known]))
    if (weight := x @ x) < 1:  # each item always goes to the same back end
        return None
    # The larger of two estimates: each reply's own noise, and that of its item.
    noise = max(x**2 @ y**2, x**2 @ _means(y**2, item)) * known.sum() / freedom
    return Gap(backend, signal, float(x @ y / weight), max(float(np.sqrt(noise) / weight), 1e-6))


def _residuals(values: Floats, item: Ints, run: Ints) -> Floats:
    for _ in range(_SWEEPS):
        values = values - _means(values, run)
        values = values - _means(values, item)
    return values


def _means(values: Floats, group: Ints) -> Floats:
    means: Floats = np.bincount(group, values) / np.bincount(group)
    return means[group]


def _served(store: Store, runs: Sequence[Run], field: str, without: Collection[str]) -> Served:
    rows, items = [], None
    for run in runs:
        strangers = run.summary.outcomes[Outcome.OTHER_MODEL] > 0
        if strangers and items is None:
            items = series_items(store, get_series(store, run.series))
        for sample in run_samples(store, run.id, text=strangers):
            outcome, reply = sample.outcome, sample.reply
            backend = getattr(reply, field)
            if (
                not backend
                or outcome is Outcome.ERROR
                or sample.probe == IDENTITY
                or sample.item in without
            ):
                continue
            # The verdict sets aside what another model wrote. Here it is the point.
            if outcome is Outcome.OTHER_MODEL and reply.text and items and sample.item in items:
                outcome = grade(items[sample.item], reply).outcome
            correct = (
                outcome is Outcome.CORRECT if outcome in GRADED and not sample.open_ended else nan
            )
            tokens = log(reply.output_tokens) if reply.output_tokens else nan
            rows.append((run.number, sample.item, backend, float(correct), tokens))
    return Served(*(np.array([row[place] for row in rows]) for place in range(5)))


def _finding(served: Served, worst: Gap, plural: str) -> Finding:
    counts = Counter(served.backend.tolist())
    shares = [
        f"{one_line(name, 60)} ({count / counts.total():.0%})"
        for name, count in counts.most_common(_NAMED)
    ]
    shares += [f"{len(counts) - _NAMED} more"] if len(counts) > _NAMED else []
    gaps = filter(None, (_gap(served, worst.backend, signal) for signal in _SIGNALS))
    sizes = (normal_effect(gap.signal, gap.change, gap.se) for gap in gaps)
    figures = listed([f"{reason(size)} ({interval(size)})" for size in sizes])
    stands = "is worse than" if worst.signal == "accuracy" else "writes less than"
    text = (
        f"{one_line(worst.backend, 60)} {stands} the rest on the same items:"
        f" {figures}. The replies of {len(set(served.run))} recent"
        f" runs came from {len(counts)} {plural}: {listed(shares)}."
    )
    own = np.flatnonzero(served.backend == worst.backend)
    values = served.correct if worst.signal == "accuracy" else served.log_tokens
    own = own[np.isfinite(values[own])]
    below = [values[i] - np.nanmean(values[served.item == served.item[i]]) for i in own]
    proof = ((int(served.run[i]), str(served.item[i])) for i in own[np.argsort(below)[:_PROOFS]])
    return Finding("backends", text, tuple(proof))
