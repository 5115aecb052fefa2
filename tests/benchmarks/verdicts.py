"""The shipped rule on simulated histories, beside LiveNerf's rule and a daily McNemar test.

python -m tests.benchmarks.verdicts [--series 600] [--first-seed 200000] [CASE]...

Seeds below 200,000 are for tuning. The docs report the default ones.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import mean, median

from tests.benchmarks.verdict_rivals import daily_mcnemar, livenerf
from tests.verdicts.cases import (
    CASES,
    HARDER,
    HOURS,
    LOOK_ALIKES,
    NEVER,
    TARGETS,
    alarms,
    coverage,
    delay,
    first_finding,
    meets,
    moments,
    summary,
)
from tests.verdicts.follow_ups import followed_up
from tests.verdicts.world import CLIP, ITEMS, simulate


def row(name, seeds):
    if name in SPECIAL:
        return SPECIAL[name](seeds)
    if name in HOURS:
        return _hours(HOURS[name], seeds)
    case, delays, findings = CASES[name], [], []
    if case.world.runs > 1000:
        seeds = seeds[: len(seeds) // 3]
    for seed in seeds:
        simulated = simulate(case.world, seed)
        seen = moments(simulated.history)
        raised = [alarms(case, seen)]
        if name in TARGETS | HARDER:
            raised[:0] = daily_mcnemar(simulated.correct), livenerf(simulated.correct)
        delays.append([delay(case, runs) for runs in raised])
        if name in ("null", "clipped", *LOOK_ALIKES):
            findings.append(first_finding(simulated.history, seen, case.world.per_day))
    results = [summary(column) for column in zip(*delays, strict=True)]
    figures = [_figure(case, *result) for result in results]
    if findings and case.world.change_at is None:
        figures.append(f"findings {mean(run is not None for run, _ in findings):.1%}")
    elif findings:
        named = (run == case.world.change_at and f"{CLIP} tokens" in f.text for run, f in findings)
        figures.append(f"named in the first run {mean(named):.1%}")
    missed = "" if meets(case, *results[-1]) else " MISSED"
    return f"| {case.title} | {' | '.join(figures)} | {_target(case)}{missed} |"


def _hours(case, seeds):
    days = []
    for seed in seeds:
        history = simulate(case.world, seed).history
        run, finding = first_finding(history, moments(history), case.world.per_day)
        named = finding and "between 06:00 and 07:00" in finding.text
        days.append((run + 1) / case.world.per_day if named else NEVER)
    share, middle = summary(days)
    return f"| {case.title}, hours named | {middle:g} days ({share:.0%}) | {_target(case)} |"


def _coverage(seeds):
    share, count = coverage(seeds)
    return f"| the confirmed interval holds the true drop | {share:.1%} of {count} | ≥ 93% |"


def _follow_up(seeds):
    case, quiet = CASES["drop8"], CASES["null"].world
    at, drops = case.world.change_at, [followed_up(case.world, seed) for seed in seeds]
    share, days = summary([delay(case, [] if run is None else [run]) for run, _, _ in drops])
    requests = median(count - at * ITEMS for _, _, count in drops)
    years = [followed_up(quiet, seed) for seed in seeds]
    ratio = mean(
        count / ITEMS / (quiet.runs if run is None else run + 1) for run, _, count in years
    )
    false = mean(alarmed is not None for _, alarmed, _ in years)
    return (
        f"| −8.3 points, with follow-ups | {days:g} days ({share:.0%}), {requests:g} requests;"
        f" a quiet year takes {ratio:.2f}× the requests, with {false:.1%} false alarms |"
    )


def _watches(seeds):
    years = (moments(simulate(CASES["null"].world, seed).history) for seed in seeds[:100])
    days = mean(sum(moment.state == "watch" for moment in year) for year in years)
    return f"| days of `watch` in a quiet year | {days:.1f} |"


SPECIAL = {"coverage": _coverage, "follow-up": _follow_up, "watches": _watches}


def _figure(case, share, middle):
    if case.world.change_at is None:
        return f"{share:.1%}"
    return f"{middle:g} ({share:.0%})" if share > 0.5 else f"– ({share:.0%})"


def _target(case):
    targets = [] if case.least is None else [f"≥ {case.least:.0%}"]
    if case.most is not None:
        targets.append(f"≤ {case.most:.0%}" if case.most < 1 else f"≤ {case.most:g}")
    return ", ".join(targets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, *HOURS, *SPECIAL])
    parser.add_argument("--series", type=int, default=600)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.series)
    with ProcessPoolExecutor(options.jobs) as pool:
        for line in pool.map(partial(row, seeds=seeds), options.cases):
            print(line, flush=True)


if __name__ == "__main__":
    main()
