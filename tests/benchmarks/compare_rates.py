"""How often `compare` finds a difference between two simulated periods of one model.

python -m tests.benchmarks.compare_rates [--cases 500]
"""

import argparse

import numpy as np

from nerfconsole.compare.comparison import compare
from nerfconsole.records import State
from tests.compare.sides import simulated_pair

WORLDS = [(days, day_sd, 0.0) for days in (1, 3, 10, 30) for day_sd in (0.01, 0.04)]
WORLDS += [(1, 0.01, 0.2), (10, 0.01, 0.083)]


def rates(days, day_sd, drop, cases, seed=7):
    random = np.random.default_rng([seed, days])
    results = [compare(*simulated_pair(random, days, day_sd, drop)) for _ in range(cases)]
    return {
        "degraded": np.mean([result.verdict is State.DEGRADED for result in results]),
        "changed": np.mean([result.verdict is State.CHANGED for result in results]),
        "covers zero": np.mean([result.low <= 0 <= result.high for result in results]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=500)
    cases = parser.parse_args().cases
    for days, day_sd, drop in WORLDS:
        found = ", ".join(f"{k} {v:.1%}" for k, v in rates(days, day_sd, drop, cases).items())
        print(f"{days:2} days a side, day SD {day_sd:.0%}, drop {drop:.1%}: {found}", flush=True)


if __name__ == "__main__":
    main()
