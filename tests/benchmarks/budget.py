"""A watch on a budget: days to an alarm against dollars a month, and its false alarms.

python -m tests.benchmarks.budget [--series 100] [--first-seed 200000] [TABLE]...

Each watch begins on a day of the month that its seed picks. Seeds below 200,000 are for tuning.
"""

import argparse
from collections import Counter, defaultdict
from datetime import date
from itertools import chain
from statistics import mean, median

import numpy as np

from nerfconsole.records import ALARMS, State
from nerfconsole.verdicts.signals import RULE
from nerfconsole.watch.pulse import promise
from tests.verdicts import trackers
from tests.verdicts.cases import NEVER, moments
from tests.verdicts.pulses import OUTPUT, real_table, simulated_table, watch_on_budget
from tests.verdicts.world import World

BEFORE = 21
CHANGES = {
    "low effort": {"drop": 0.083, "tokens": -0.62},
    "medium effort": {"drop": 0.042, "tokens": -0.26},
    "−25 points": {"drop": 0.25},
    "−15 points": {"drop": 0.15},
    "−8.3 points": {"drop": 0.083},
    "16% misrouted": {"weaker": 0.16},
    "other picks alone": {"new_picks": True},
}


def began(seed):
    return date(2027, 1, 1 + seed % 28)


def delays(change, budget, seeds, rule=RULE):
    """For each series: days to the first alarm, to one that stands, and what was promised."""
    wanted = {State.DEGRADED} if list(change) == ["drop"] else ALARMS
    for seed in seeds:
        table = simulated_table(World(runs=0, change_at=BEFORE, **change), seed, BEFORE + 40)
        watched = watch_on_budget(table, budget, began(seed), rule, wanted)
        days = [
            (day + 1 - BEFORE, provisional)
            for day, state, provisional, _ in watched.alarms
            if state in wanted
        ]
        first, standing = (
            min((d for d, p in days if any_kind or not p), default=NEVER)
            for any_kind in (True, False)
        )
        size = len(watched.pulse)
        yield (
            *(d if first > 0 else NEVER for d in (first, standing)),
            promise(size, size, watched.doubt, 0.5),
        )


def _cell(days):
    return f"{median(days):g} ({mean(day < NEVER for day in days):.0%})"


def targets(seeds, rule=RULE):
    for title, change in CHANGES.items():
        first, standing, _ = zip(*delays(change, 5, seeds, rule), strict=True)
        print(f"| {title} | first alarm {_cell(first)} | standing {_cell(standing)} |", flush=True)


def curve(seeds):
    for budget in (1, 2, 3, 5, 10, 20):
        cells = []
        for title, field in (("medium effort", "effort_days"), ("−15 points", "drop_days")):
            _, days, promises = zip(*delays(CHANGES[title], budget, seeds), strict=True)
            promised = median(getattr(own, field) or NEVER for own in promises)
            cells.append(f"{_cell(days)}, promised {promised:g}")
        print(
            f"| ${budget} | {median(p.items for p in promises):g} items | {' | '.join(cells)} |",
            flush=True,
        )


def quiet(seeds, rule=RULE):
    for title, world in {"plain": {}, "day effect doubled": {"day_effect": 2}}.items():
        years = [
            watch_on_budget(simulated_table(World(runs=0, **world), s, 365), 5, began(s), rule)
            for s in seeds
        ]
        print(
            f"| {title} | false alarms {mean(bool(year.alarms) for year in years):.1%}"
            f" {dict(Counter(year.alarms[0][3] for year in years if year.alarms))}"
            f" | dearest month ${max(usd for year in years for usd in year.spent.values()):.2f}"
            f" | {mean(year.rounds for year in years):.0f} rounds a year |",
            flush=True,
        )


def _tenth(stretch):
    """The budget that is a tenth of what a daily run of the whole panel takes."""
    return 30 * np.nan_to_num(stretch.tokens, nan=100).sum(axis=1).mean() * OUTPUT / 10


def real_quiet(seeds, rule=RULE):
    for name, stretch in trackers.quiet_stretches().items():
        budget = max(_tenth(stretch), 10 * _tenth(stretch) * 12 / len(stretch.items))
        cells = []
        for same_day in (False, True):
            tables = ((real_table([stretch], [366], s, same_day), began(s)) for s in seeds)
            years = [watch_on_budget(table, budget, day, rule).alarms for table, day in tables]
            stood = mean(any(not provisional for _, _, provisional, _ in year) for year in years)
            cells.append(f"{mean(map(bool, years)):.0%}, and {stood:.0%} stood")
        print(f"| {name} | {cells[0]} | with one run a day replayed {cells[1]} |", flush=True)


def real_swaps(seeds, rule=RULE):
    called = defaultdict(list)
    for before, after in chain(*trackers.swaps().values(), trackers.spliced_siblings()):
        if np.isfinite(before.tokens).any():
            for seed in seeds[: max(len(seeds) // 5, 1)]:
                if any(
                    m.alarms
                    for m in moments(trackers.swap(before, after, seed).history(), rule)[14:]
                ):
                    table = real_table([before, after], [BEFORE + 1, 5], seed)
                    for tenths in (1, 2, 4):
                        watched = watch_on_budget(table, tenths * _tenth(before), began(seed), rule)
                        found = bool(watched.alarms) and watched.alarms[0][0] >= BEFORE
                        called[before.tracker, tenths].append((found, len(watched.pulse)))
    for (tracker, tenths), results in called.items():
        found, items = zip(*results, strict=True)
        print(
            f"| {tracker}, at {tenths}/10 of the tokens | {sum(found)} of {len(found)} in 5 days",
            f"| {median(items):g} items |",
        )


def main():
    tables = {table.__name__: table for table in (targets, quiet, curve, real_swaps, real_quiet)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=200_000)
    options = parser.parse_args()
    for name in options.tables:
        tables[name](range(options.first_seed, options.first_seed + options.series))


if __name__ == "__main__":
    main()
