"""How often `status --check` and `compare --check` fail a sound model, and pass a broken one.

python -m tests.benchmarks.gate [--series 100] [--first-seed 200000]
"""

import argparse
from datetime import UTC, datetime
from itertools import product
from statistics import mean
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from nerfconsole.comparison.comparison import compare, is_undecided
from nerfconsole.records import State
from nerfconsole.verdicts.assessment import Assessor
from nerfconsole.verdicts.power import lowered
from tests.comparison.sides import side
from tests.verdicts import trackers
from tests.verdicts.cases import moments
from tests.verdicts.world import World, simulate


def failures(history):
    """For each run from the third on, whether its verdict fails the gate."""
    runs = [
        SimpleNamespace(number=n, started_at=datetime.fromtimestamp(seconds, UTC))
        for n, seconds in enumerate(history.seconds)
    ]
    failed = []
    for moment in moments(history)[2:]:
        collapsed = moment.scan.collapses[moment.at].any()
        if moment.state is State.WATCH:
            levels = [(None, None)] * len(runs)
            collapsed |= (
                Assessor(moment.scan, history, runs, (), levels)._watch(moment)[0].collapsed
            )
        failed.append(bool(collapsed) or moment.state in (State.DEGRADED, State.CHANGED))
    return failed


def status_gate(seeds):
    for title, world in {
        "78 items": {},
        "12 items": {"items": 12},
        "day effect doubled": {"day_effect": 2},
    }.items():
        shares = [mean(failures(simulate(World(runs=60, **world), seed).history)) for seed in seeds]
        print(f"| sound, {title} | fails {mean(shares):.1%} of days |", flush=True)
    for items, drop in ((78, 0.5), (78, 0.33), (78, 0.2), (12, 0.5), (12, 0.33)):
        world = World(runs=4, change_at=3, drop=drop, items=items)
        caught = mean(failures(simulate(world, seed).history)[-1] for seed in seeds)
        print(
            f"| −{100 * drop:.0f} points, {items} items | fails at once {caught:.0%} |",
            flush=True,
        )
    if trackers.FOLDER.is_dir():
        shares = {
            name: mean(failures(own.history())) for name, own in trackers.quiet_stretches().items()
        }
        print(
            "| real, as run |", ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        )
        swaps = [
            trackers.swap(*pair, seed, 1) for pair in trackers.swaps()["far"] for seed in seeds[:10]
        ]
        gaps = [np.nanmean(s.correct[:-1]) - np.nanmean(s.correct[-1]) for s in swaps]
        large = [
            failures(s.history())[-1] for s, gap in zip(swaps, gaps, strict=True) if gap >= 0.15
        ]
        print(f"| real, 15 points down or more | fails at once {sum(large)} of {len(large)} |")


def compared(draw, live):
    """The verdict and the panels asked of each side, where `draw(side)` gives one run."""
    runs = [[draw(0)], [draw(1)]]
    for _ in range(4 if live else 1):
        result = compare(*map(_side, runs))
        asked = len(runs[0])
        if not is_undecided(result):
            break
        runs = [own + [draw(n) for _ in own] for n, own in enumerate(runs)]
    return result.verdict in (State.DEGRADED, State.CHANGED, State.WATCH), asked


def _side(runs):
    one = side(runs[0].astype(int).tolist())
    again = [side(run.astype(int).tolist()) for run in runs]
    return replace(
        one,
        **{
            name: np.concatenate([getattr(s, name) for s in again])
            for name in ("item", "day", "outcome")
        },
        amounts={name: np.concatenate([s.amounts[name] for s in again]) for name in one.amounts},
    )


def compare_gate(seeds):
    for items, drop, live in product((12, 78), (0, 0.2, 0.33), (False, True)):
        results = []
        for seed in range(seeds.start, seeds.start + 4 * len(seeds)):
            random = np.random.default_rng(seed)
            chances = random.beta(2.2, 1.5, items).clip(1e-3, 1 - 1e-3)
            both = chances, lowered(chances, drop)
            results.append(
                compared(
                    lambda n, both=both, random=random: random.random(len(both[n])) < both[n], live
                )
            )
        failed, asked = zip(*results, strict=True)
        kind = f"live, {mean(asked):.1f} panels a side" if live else "one stored run a side"
        print(
            f"| {items} items, −{100 * drop:.0f} points, {kind} | fails {mean(failed):.1%} |",
            flush=True,
        )
    if trackers.FOLDER.is_dir():
        shares = {}
        for name, stretch in trackers.quiet_stretches().items():
            whole = stretch.correct[np.isfinite(stretch.correct).all(axis=1)]
            if len(whole) > 5:
                random = np.random.default_rng(seeds.start)
                shares[name] = mean(
                    compared(lambda _, r=random, w=whole: r.choice(w), False)[0] for _ in seeds
                )
        print(
            "| two real runs of one model |", ", ".join(f"{n} {s:.0%}" for n, s in shares.items())
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=200_000)
    options = parser.parse_args()
    for table in (status_gate, compare_gate):
        table(range(options.first_seed, options.first_seed + options.series))


if __name__ == "__main__":
    main()
