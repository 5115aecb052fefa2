"""The shipped rule on public trackers' real daily results.

python -m tests.benchmarks.real_histories [--series 300] [--first-seed 200000]

Seeds below 200,000 are for tuning. The docs report the default ones.
"""

import argparse
import sys
from dataclasses import replace
from itertools import chain, permutations
from statistics import mean

import numpy as np

from nerfconsole.verdicts.effects import item_moves
from nerfconsole.verdicts.signals import ACCURACY
from tests.verdicts import trackers
from tests.verdicts.cases import NEVER, first_finding, moments, summary
from tests.verdicts.trackers import NEW_OPUS, OLD_OPUS, flipped_items, quiet_year, swap


def quiet(seeds):
    print("| stretch | runs drawn singly | drawn in blocks of 14 days | findings, as it was run |")
    noisy = mean(_first_alarm(quiet_year(trackers.noisy_host(s), s)) is not None for s in seeds)
    print(f"| a stand-in for a noisy host | {noisy:.1%} |")
    small = {
        f"{own.name} {n}": own for pair in trackers.spliced_siblings() for n, own in enumerate(pair)
    }
    for name, stretch in (trackers.quiet_stretches() | small).items():
        shares = [
            mean(_first_alarm(quiet_year(stretch, seed, days)) is not None for seed in own)
            for days, own in ((0, seeds), (14, seeds[: len(seeds) // 3]))
        ]
        history = stretch.history()
        _, finding = first_finding(history, moments(history))
        print(
            f"| {name} | {shares[0]:.1%} | {shares[1]:.0%} | {finding and finding.text} |",
            flush=True,
        )


def swaps(seeds):
    kinds = trackers.swaps()
    groups = {
        "8 points apart or more, 35 or 36 items": [p for p in kinds["far"] if len(p[0].items) > 13],
        "8 points apart or more, 13 items": [p for p in kinds["far"] if len(p[0].items) == 13],
        "closer, with three items or more that flip": kinds["close"],
    }
    for pair in (siblings := trackers.spliced_siblings()):
        groups[f"of {pair[0].name}, 7 items"] = [pair, pair[::-1]]
    groups["of any two of those four models"] = list(permutations(chain(*siblings), 2))
    for title, pairs in groups.items():
        delays, named = [], []
        for before, after in pairs:
            for seed in seeds[: len(seeds) // 6]:
                series = swap(before, after, seed)
                delays.append(_delay(series, 14))
                if delays[-1] < NEVER and pairs is kinds["close"]:
                    named.append(len(_turned(series) & set(flipped_items(before, after))) >= 3)
        share, middle = summary(delays)
        naming = f", three items named in {mean(named):.0%} of those" if named else ""
        result = f"{share:.1%} in 5 runs, median {middle:g}{naming}"
        print(f"| a swap {title} ({len(pairs)} pairs) | {result} |")


def opus(seeds):
    old, new = (trackers.models()[name] for name in (OLD_OPUS, NEW_OPUS))
    before, after = new.between("2026-04-17"), old.between("2026-04-17")
    share, middle = summary([_delay(swap(before, after, seed, 6), 14) for seed in seeds])
    later = replace(after, seconds=after.seconds - after.seconds[0] + before.seconds[-1] + 43_200)
    as_run = _delay(before.then(later), len(before.seconds))
    print(f"| Opus 4.7, then 4.6 | {share:.0%} in 6 runs, median {middle:g}; as run, {as_run} |")
    march = old.between(last="2026-03-12")
    starts = range(len(old.between(last="2026-02-26").seconds))
    standing = [
        any(m.alarms and not m.provisional for m in moments(march.pick(slice(s, None)).history()))
        for s in starts
    ]
    print(f"| 5 to 7 March | a standing alarm from {sum(standing)} of {len(standing)} starts |")


def _first_alarm(series):
    return next((run for run, m in enumerate(moments(series.history())) if m.alarms), None)


def _delay(series, change_at):
    run = _first_alarm(series)
    return NEVER if run is None or run < change_at else run + 1 - change_at


def _turned(series):
    """The items that the sentence of the last run names."""
    last = moments(series.history())[-1]
    flips = [a for a, _ in last.alarms if last.scan.tracks[a.track].signal.name == "flips"]
    alarm = (flips or [last.alarms[0][0]])[0] if last.alarms else None
    moves = item_moves(last.scan, ACCURACY, alarm.baseline, alarm.start, last.at) if alarm else {}
    return {series.items[item] for item, move in moves.items() if np.abs(move) >= 0.6}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=200_000)
    options = parser.parse_args()
    if not trackers.FOLDER.is_dir():
        sys.exit("Skipped: set NERFCONSOLE_TEST_TRACKERS to the folder of the trackers' files.")
    for table in (swaps, opus, quiet):
        table(range(options.first_seed, options.first_seed + options.series))


if __name__ == "__main__":
    main()
