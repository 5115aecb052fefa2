"""How often `compare` finds a difference between simulated periods or hosts of one model.

python -m tests.benchmarks.compare_rates [--cases 500]
"""

import argparse

import numpy as np

from nerfconsole.comparison.comparison import compare
from nerfconsole.comparison.ranking import rank
from nerfconsole.comparison.wording import MEASURES
from nerfconsole.records import State
from tests.comparison.sides import simulated_hosts, simulated_pair

WORLDS = [{"days": days, "day_sd": sd} for days in (1, 3, 10, 30) for sd in (0.01, 0.04)]
WORLDS += [{"days": 1, "day_sd": 0.01, "drop": 0.2}, {"days": 10, "day_sd": 0.01, "drop": 0.083}]
WORLDS += [{"days": 1, "day_sd": 0.04, "history": days} for days in (10, 30)]
WORLDS += [{"days": 1, "day_sd": 0.01, "token_change": -0.26, "history": n} for n in (0, 10, 30)]


def rates(days, cases, seed=7, **world):
    random = np.random.default_rng([seed, days])
    results = [compare(*simulated_pair(random, days, **world)) for _ in range(cases)]
    return {
        "degraded": np.mean([result.verdict is State.DEGRADED for result in results]),
        "changed": np.mean([result.verdict is State.CHANGED for result in results]),
        "covers zero": np.mean([result.low <= 0 <= result.high for result in results]),
    }


def ranking_rates(hosts, cases, drop=0.0, seed=7):
    """How often any host is set apart on each measure, or is degraded against the first."""
    random = np.random.default_rng([seed, hosts])
    results = [rank(simulated_hosts(random, hosts, drop)) for _ in range(cases)]
    return {
        name: np.mean([any(getattr(s, name).best_rank > 1 for s in r.standings) for r in results])
        for name in MEASURES
    } | {
        "degraded": np.mean([any(c.verdict == "degraded" for c in r.comparisons) for r in results])
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=500)
    cases = parser.parse_args().cases
    for world in WORLDS:
        shares = ", ".join(f"{k} {v:.1%}" for k, v in rates(cases=cases, **world).items())
        print(f"{world}: {shares}", flush=True)
    for hosts, drop in ((3, 0), (6, 0), (12, 0), (6, 0.2), (6, 0.3)):
        shares = ", ".join(f"{k} {v:.1%}" for k, v in ranking_rates(hosts, cases, drop).items())
        print(f"{hosts} hosts, one {drop:.0%} down: {shares}", flush=True)


if __name__ == "__main__":
    main()
