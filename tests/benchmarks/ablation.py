"""Leaves out each step of the rule in turn, to show what it earns.

python -m tests.benchmarks.ablation [--series 100] [--first-seed 200000] [STEP]...

Each row gives the cases in which the result moved. A step whose row is empty earns nothing.
"""

import argparse
from statistics import mean

import numpy as np
from msgspec.structs import replace

from nerfconsole.verdicts.signals import RULE
from tests.verdicts import trackers
from tests.verdicts.cases import CASES, measure, moments

OFF = 1e9
STEPS = {
    "bound on a small panel's variance": {"few_items": 0},
    "weight of a full day": {"full_day": OFF},
    "cap on each day's z": {"z_cap": OFF},
    "smaller least shift when steady": {"least_run_sds": OFF},
    "lower bar for sampling noise": {"clear_sampling": None},
    "autocorrelated days": {"autocorrelation": 0},
    "slow day effect": {"slow_lag": None},
    "slow day effect from tokens": {"slow_from_tokens": False},
    "whole runs as the null": {"resampling": OFF**-0.5},
    "two runs for a gross shift": {"gross": OFF},
    "a young baseline asks for more": {"young_runs": 0},
    "flips must last": {"lasting_flip": None},
    "alarms within a day": {"same_day": OFF},
    "higher cap within a day": {"same_day_cap": RULE.z_cap},
    "lengths on a log scale": {
        "limits": {name: own for name, own in RULE.limits.items() if name != "item_lengths"}
    },
}
SIMULATED = (
    "off",
    "off10",
    "four",
    "correlated",
    "together",
    "tiny",
    "sameday",
    "sameday_late",
    "broken",
    "drop8",
    "weak16",
    "five",
    "three",
    "steady",
    "burst",
    "burst30",
    "gross",
)


def _alarms(series, rule):
    return [run for run, moment in enumerate(moments(series.history(), rule)) if moment.alarms]


def results(rule, seeds):
    found = {}
    for name in SIMULATED:
        share, delay = measure(CASES[name], seeds, rule)
        found[name] = (
            f"{share:.0%}" if CASES[name].world.change_at is None else f"{delay:g} ({share:.0%})"
        )
    quiet = {"noisy host": trackers.noisy_host, "two lengths": trackers.two_lengths}
    if trackers.FOLDER.is_dir():
        stretches = trackers.quiet_stretches()
        quiet["groq"] = lambda _: stretches["groq"]
        opus = stretches["opus-4-7"], stretches["opus-4-6, April"]
        for name, pairs in {
            "siblings": trackers.spliced_siblings(),
            "opus": [opus],
            "close": trackers.swaps()["close"],
        }.items():
            swaps = (trackers.swap(*pairs[seed % len(pairs)], seed) for seed in seeds)
            firsts = [min(_alarms(series, rule), default=np.inf) - 13 for series in swaps]
            found[name] = (
                f"{np.median(firsts):g} ({mean(0 < first < np.inf for first in firsts):.0%})"
            )
    for name, stretch in quiet.items():
        years = (trackers.quiet_year(stretch(seed), seed) for seed in seeds)
        found[name] = f"{mean(bool(_alarms(year, rule)) for year in years):.0%}"
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", default=list(STEPS))
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=200_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.series)
    print("| the whole rule |", whole := results(RULE, seeds), "|", flush=True)
    for step in options.steps:
        without = results(replace(RULE, **STEPS[step]), seeds)
        moved = [
            f"{name} {whole[name]} → {own}" for name, own in without.items() if own != whole[name]
        ]
        print(f"| {step} | {'; '.join(moved)} |", flush=True)


if __name__ == "__main__":
    main()
