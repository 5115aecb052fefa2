"""Calibrates simulated models, and checks the panel and its stated sensitivity on fresh samples.

python -m tests.benchmarks.calibration [--seeds 3] [--series 300]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from nerfconsole.config import Home
from nerfconsole.panels.library import load_panel
from nerfconsole.records import State
from nerfconsole.store.connection import Store
from nerfconsole.verdicts.history import History
from nerfconsole.verdicts.power import lowered
from nerfconsole.verdicts.signals import measures
from tests.calibration.skilled import Skilled, calibrated
from tests.verdicts.cases import moments

SKILLS = {"weak": 1.5, "middling": 6, "very high": 25}
RUNS, FRESH = 10, 40


def share_found(chances, probes, drop, series):
    """By the whole verdict code, on samples: `calibrate` itself simulates only run totals."""
    doubted, after = chances < 1, chances.copy()
    after[doubted] = lowered(chances[doubted], drop * len(chances) / doubted.sum())
    both = np.repeat([chances, after], RUNS, axis=0)
    slope = (chances * (1 - chances)).mean()
    run, item = np.indices(both.shape).reshape(2, -1)
    names, probe = np.unique(probes, return_inverse=True)
    unknown, found = np.full(len(run), np.nan), 0
    for seed in range(series):
        random = np.random.default_rng(seed)
        odds = np.exp(random.normal(0, 0.01, (2 * RUNS, 1)) / slope)
        wrong = random.random(both.shape) >= both * odds / (both * odds + 1 - both)
        history = History(
            seconds=[86_400 * day for day in range(2 * RUNS)],
            probes=names.tolist(),
            items=[str(number) for number in range(len(probe))],
            run=run,
            item=item,
            probe=probe[item],
            outcome=wrong.ravel().astype(int),
            measures=dict.fromkeys([*measures(), "stray_text"], unknown),
        )
        found += any(moment.state is State.DEGRADED for moment in moments(history)[RUNS:])
    return found / series


def trial(store, skill, seed, series):
    """The share of items in doubt, the stated and the simulated sensitivity, and the requests."""
    model = Skilled(skill, seed)
    result = calibrated(store, model)
    items = load_panel(store, result.panel).items
    chances = np.array([model.chance(item) for item in items])
    fresh = np.random.default_rng(seed).binomial(FRESH, chances) / FRESH
    missed, found = 0.02, 0.3
    for _ in range(6):
        drop = (missed + found) / 2
        enough = share_found(chances, [item.probe for item in items], drop, series) >= 0.8
        missed, found = (missed, drop) if enough else (drop, found)
    in_doubt = np.mean((fresh >= 0.15) & (fresh <= 0.85))
    return in_doubt, result.smallest_drop, (missed + found) / 2, result.requests


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--series", type=int, default=300)
    options = parser.parse_args()
    for name, skill in SKILLS.items():
        for seed in range(options.seeds):
            with (
                tempfile.TemporaryDirectory() as folder,
                Store(Home(Path(folder)), durable=False) as store,
            ):
                in_doubt, stated, found, requests = trial(store, skill, seed, options.series)
            print(
                f"{name}: {in_doubt:.0%} of items between 15% and 85% right; states {stated:.1%},"
                f" simulation finds {found:.1%} ({stated / found - 1:+.0%}); {requests:,} requests",
                flush=True,
            )


if __name__ == "__main__":
    main()
