"""False findings of a worse back end in a quiet year, and the runs that a real one takes.

python -m tests.benchmarks.backends [YEARS]
"""

import sys
from statistics import median

import numpy as np
from scipy.special import expit

from nerfconsole.verdicts.backends import Served, worst_gap
from nerfconsole.verdicts.signals import RULE


def first_finding(random, items, shares, runs, logits=0.0, tokens=1.0):
    """The first back end is the bad one. Days differ too, and token counts have heavy tails."""
    run, item = np.repeat(np.arange(runs), items), np.tile(np.arange(items), runs)
    backend = random.choice(len(shares), len(run), p=shares)
    skill = random.normal(0.8, 1.5, items)[item] + random.normal(0, 0.15, runs)[run]
    correct = random.random(len(run)) < expit(skill + logits * (backend == 0))
    length = random.normal(6, 1, items)[item] + random.normal(0, 0.05, runs)[run]
    length += 0.3 * random.standard_t(4, len(run)) + np.log(tokens) * (backend == 0)
    for last in range(2, runs + 1):
        recent = slice(max(0, last - RULE.backend_runs) * items, last * items)
        columns = (run, item, backend, correct.astype(float), length)
        if gap := worst_gap(
            Served(*(column[recent] for column in columns)), range(len(shares)), RULE
        ):
            return last, gap.backend
    return None, None


def main(years):
    random = np.random.default_rng(0)
    for items in (80, 20):
        for shares in ((0.5, 0.5), (0.1, 0.2, 0.3, 0.4)):
            false = sum(bool(first_finding(random, items, shares, 365)[0]) for _ in range(years))
            print(f"{items} items, shares {shares}: {false} of {years} quiet years", flush=True)
        cases = {
            "-15 points": (-0.9, 1),
            "-30 points": (-1.8, 1),
            "-26% tokens": (0, 0.74),
            "-62% tokens": (0, 0.38),
        }
        for name, effect in cases.items():
            tries = [first_finding(random, items, (0.25, 0.75), 30, *effect) for _ in range(40)]
            found = [runs for runs, backend in tries if runs and backend == 0]
            when = median(found + [np.inf] * (40 - len(found)))
            print(
                f"{items} items, a quarter at {name}: {len(found)} of 40 in 30 runs, median {when}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
