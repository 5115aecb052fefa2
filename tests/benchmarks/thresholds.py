"""Derives the evidence that each signal needs from the budget of false alarms.

python -m tests.benchmarks.thresholds [--budget 0.05] [--series 200] [--first-seed 0]

The signals' thresholds keep their proportions, which say how much each kind of alarm is worth
waiting for. They are halved or doubled together, to the least at which every quiet world keeps to
the budget.
"""

import argparse
from statistics import mean

from msgspec.structs import replace

from nerfconsole.verdicts.signals import RULE
from tests.verdicts import trackers
from tests.verdicts.cases import CASES, measure, moments
from tests.verdicts.pulses import simulated_table, watch_on_budget
from tests.verdicts.world import World

QUIET = ("null", "noisy", "off", "off10", "burst", "together", "tails", "tiny")
NOISY_STRETCHES = ("groq", "gpt-4-vision", "gpt-4o-july", "gpt-4o-october")


def scaled(rule, factor):
    limits = {
        name: replace(own, fall=own.fall and own.fall * factor, rise=own.rise and own.rise * factor)
        for name, own in rule.limits.items()
    }
    return replace(rule, limits=limits)


def keeps_to(budget, factor, seeds):
    rule = scaled(RULE, factor)
    shares = {name: measure(CASES[name], seeds, rule)[0] for name in QUIET}
    pulses = (watch_on_budget(simulated_table(World(runs=0), s, 365), 5, rule=rule) for s in seeds)
    shares["pulses"] = mean(bool(year.alarms) for year in pulses)
    stretches = {"noisy host": trackers.noisy_host}
    if trackers.FOLDER.is_dir():
        real = trackers.quiet_stretches()
        stretches |= {name: lambda _, own=real[name]: own for name in NOISY_STRETCHES}
    for name, stretch in stretches.items():
        years = (trackers.quiet_year(stretch(seed), seed).history() for seed in seeds)
        shares[name] = mean(any(m.alarms for m in moments(year, rule)) for year in years)
    print(
        f"× {factor:g}:",
        ", ".join(f"{name} {share:.1%}" for name, share in shares.items()),
        flush=True,
    )
    return max(shares.values()) <= budget


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=0.05)
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.series)
    factor = 1.0
    while factor < 1024 and not keeps_to(options.budget, factor, seeds):
        factor *= 2
    while 1 / 64 < factor <= 1 and keeps_to(options.budget, factor / 2, seeds):
        factor /= 2
    print(f"The thresholds are {factor:g} times the shipped ones:")
    for name, limits in scaled(RULE, factor).limits.items():
        print(f"| {name} | {limits.fall or '–'} | {limits.rise or '–'} |")


if __name__ == "__main__":
    main()
