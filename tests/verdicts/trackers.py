"""Public trackers' real daily results, and the quiet series and swaps that are drawn from them.

The files are not in this repository. NERFCONSOLE_TEST_TRACKERS names their folder.
"""

import csv
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import permutations
from math import prod
from pathlib import Path

import numpy as np

from nerfconsole.records import Outcome
from nerfconsole.verdicts.history import OUTCOME_CODES, History
from nerfconsole.verdicts.signals import measures

FOLDER = Path(
    os.environ.get("NERFCONSOLE_TEST_TRACKERS")
    or Path(__file__).parents[3] / "shared/data/trackers"
)
QUIET_FILES = ("claude-code", "gpt-checkup", "hosted-models", "open-model-hosts")
DAY = 86_400
OLD_OPUS, NEW_OPUS = "claude-opus-4-6", "claude-opus-4-7"


@dataclass(frozen=True)
class Stretch:
    """Runs by items. `correct` is NaN where the item was not asked."""

    name: str
    tracker: str
    items: list[str]
    seconds: np.ndarray
    correct: np.ndarray
    tokens: np.ndarray

    def pick(self, runs, seconds=None):
        seconds = self.seconds[runs] if seconds is None else np.asarray(seconds, float)
        return replace(self, seconds=seconds, correct=self.correct[runs], tokens=self.tokens[runs])

    def between(self, first="2000-01-01", last="2100-01-01"):
        start, stop = (datetime.fromisoformat(f"{day}T00:00Z").timestamp() for day in (first, last))
        return self.pick((start <= self.seconds) & (self.seconds < stop + DAY))

    def then(self, other):
        joined = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("seconds", "correct", "tokens")
        }
        return replace(self, **joined)

    def daily(self):
        return replace(self, seconds=np.arange(len(self.seconds)) * float(DAY))

    def history(self):
        run, item = np.nonzero(np.isfinite(self.correct))
        right, wrong = OUTCOME_CODES[Outcome.CORRECT], OUTCOME_CODES[Outcome.WRONG]
        unknown = dict.fromkeys([*measures(), "stray_text"], np.full(len(run), np.nan))
        return History(
            seconds=self.seconds.tolist(),
            probes=["all"],
            items=self.items,
            run=run,
            item=item,
            probe=0 * item,
            outcome=np.where(self.correct[run, item] == 1, right, wrong),
            measures=unknown | {"output_tokens": self.tokens[run, item]},
        )


@cache
def models(files=QUIET_FILES):
    """Each model's whole history, by name."""
    histories = {}
    for path in (FOLDER / f"{name}.csv" for name in files):
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        items = sorted({row["item"] for row in rows})
        by_model = defaultdict(lambda: defaultdict(list))
        for row in rows:
            by_model[row["model"]][datetime.fromisoformat(row["time"]).timestamp()].append(row)
        for name, runs in by_model.items():
            seconds = sorted(runs)
            correct, tokens = np.full((2, len(runs), len(items)), np.nan)
            for run, time in enumerate(seconds):
                repeats = defaultdict(list)
                for row in runs[time]:
                    place = run, items.index(row["item"])
                    correct[place] = row["correct"] or "nan"
                    repeats[place].append(float(row["output_tokens"] or "nan"))
                for place, counts in repeats.items():  # the rule averages their logs too
                    tokens[place] = prod(counts) ** (1 / len(counts))
            histories[name] = Stretch(name, path.stem, items, np.array(seconds), correct, tokens)
    return histories


@cache
def quiet_stretches():
    stretches = dict(models())
    old, new = stretches.pop(OLD_OPUS), stretches.pop(NEW_OPUS)
    return {
        "opus-4-6, March": old.between("2026-03-08", "2026-04-07"),
        "opus-4-6, April": old.between("2026-04-17"),
        "opus-4-7": new.between("2026-04-17"),
    } | stretches


def quiet_year(stretch, seed, block_days=0):
    """365 daily runs, drawn with replacement one by one, or in blocks as they were run."""
    random, count = np.random.default_rng(seed), len(stretch.seconds)
    if not block_days:
        return stretch.pick(random.integers(count, size=365)).daily()
    days = (stretch.seconds - stretch.seconds[0]) / DAY
    starts = np.flatnonzero(days <= max(days[-1] - block_days + 1, 0))
    runs, seconds = [], []
    for block, start in enumerate(random.choice(starts, 365 // block_days)):
        own = np.flatnonzero((days >= days[start]) & (days < days[start] + block_days - 0.25))
        runs += own.tolist()
        seconds += (DAY * (block * block_days + days[own] - days[start])).tolist()
    return stretch.pick(runs, seconds)


def swap(before, after, seed, runs=5):
    """14 daily runs of one model, then some of another, each drawn from its own."""
    random = np.random.default_rng(seed)
    first = before.pick(random.integers(len(before.seconds), size=14))
    return first.then(after.pick(random.integers(len(after.seconds), size=runs))).daily()


def flipped_items(before, after):
    """Those that are right four times in five on one side, and wrong as often on the other."""
    old, new = np.nanmean(before.correct, axis=0), np.nanmean(after.correct, axis=0)
    flipped = (np.minimum(old, new) <= 0.2) & (np.maximum(old, new) >= 0.8)
    return [item for item, flips in zip(before.items, flipped, strict=True) if flips]


def swaps():
    """Each ordered pair of quiet stretches of two models in one tracker, by its kind."""
    kinds = {"far": [], "close": [], "other": []}
    for before, after in permutations(quiet_stretches().values(), 2):
        if before.tracker == after.tracker and before.name != after.name:
            gap = abs(np.nanmean(before.correct) - np.nanmean(after.correct))
            close = "close" if len(flipped_items(before, after)) >= 3 else "other"
            kinds["far" if gap >= 0.08 else close].append((before, after))
    return kinds


def spliced_siblings():
    """Two models on seven prompts, each before and after its smaller sibling took its place."""
    spliced = models(("small-panel-swaps",)).values()
    return [(own.between(last="2026-04-19"), own.between("2026-04-21")) for own in spliced]


def noisy_host(seed):
    """A stand-in: 15 runs of 35 items, of which nine are in doubt and tend to fail together."""
    random = np.random.default_rng([seed, 15])
    odds = np.exp(random.normal(0.5, 0.9, 9) + random.normal(0, 1, (15, 1)))
    correct = np.c_[
        np.ones((15, 23)), np.zeros((15, 3)), random.random((15, 9)) < odds / (1 + odds)
    ]
    items = [f"item{number}" for number in range(35)]
    return Stretch("noisy", "simulated", items, np.arange(15.0) * DAY, correct, correct * np.nan)


def two_lengths(seed):
    """A stand-in for Granite 350M, which answers some items in 2 tokens or in 9, by chance."""
    random = np.random.default_rng([seed, 18])
    terse = random.random((100, 18)) < random.choice([0, 0.3, 0.7, 1], 18)
    items, tokens = [f"item{number}" for number in range(18)], np.where(terse, 2.0, 9.0)
    return Stretch("two", "simulated", items, np.arange(100.0) * DAY, tokens * 0 + 1, tokens)
