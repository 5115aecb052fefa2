"""How often `same_model` tells real models apart, from their recorded picks of a number.

    python -m tests.benchmarks.same_model numbers.json

The file maps each model to its answers. Every third model by name was set aside during design.
A model's commonest answer stands in for its answer at temperature 0.
"""

import json
import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

from nerfconsole.diagnosis import resemblance as judging
from nerfconsole.exchange.picks import Draw, Picks
from nerfconsole.probes.identity import IDENTITY_ITEMS

random = np.random.default_rng(0)
judging._share_seen = lambda _tables: None  # it only words a pass, and takes most of the time


def drawn(answers, count, temperature):
    values, counts = np.unique(answers, return_counts=True)
    if not temperature:
        return [values[counts.argmax()]] * count
    odds = (counts / counts.max()) ** (1 / temperature)
    return random.choice(values, count, p=odds / odds.sum())


def picks(habits, count, temperature, settings):
    """`habits` has the recorded answers that stand in for each question."""
    rows = (drawn(answers, count, temperature) for answers in habits)
    items = zip(IDENTITY_ITEMS, rows, strict=False)
    return Picks(settings, {item.id: [Draw(str(n), 20) for n in row] for item, row in items})


def verdict(sides, heeds):
    """Each side has its habits and its real temperature. `heeds` is None if it cannot be set."""
    settings, count = ({}, 19) if heeds is None else ({"temperature": 1.0}, 16)
    sampled = [picks(habits[:4], count, heat, settings) for habits, heat in sides]
    greedy = [picks(habits, 2, 0 if heeds else heat, settings) for habits, heat in sides]
    return str(judging.resemblance(*sampled, "", () if heeds is None else greedy).state)


def report(name, pairs):
    cells = []
    for heeds in (True, False, None):
        results = Counter(verdict(sides, heeds) for sides in pairs)
        cells.append(", ".join(f"{results[s] / len(pairs):.1%}" for s in ("fail", "unsure")))
    print(f"| {name}, of {len(pairs)} | {' | '.join(cells)} |", flush=True)


def main(path):
    data = json.loads(Path(path).read_text())
    aside = sorted(data)[2::3]
    print("| fail, unsure | temperature 0 is heeded | it is ignored | no temperature is taken |")
    for title, names in (("design", sorted(data.keys() - set(aside))), ("set aside", aside)):
        print(title)
        pairs = [
            pair
            for pair in permutations(data, 2)
            if set(pair) <= set(names) or (names is aside and set(pair) & set(aside))
        ]
        report("two models", [[([data[name]] * 6, 1) for name in pair] for pair in pairs * 3])
        mixed = (zip(*random.choice(pairs, 6), strict=True) for _ in range(500))
        report(
            "two models, other habits for each question",
            [[([data[name] for name in own], 1) for own in sides] for sides in mixed],
        )
        for heat, times in ((1, 100), (0.7, 20), (0.4, 20), (0, 20)):
            for kind, models in (
                ("", [[name] * 6 for name in names * times]),
                (", other habits for each question", random.choice(names, (300, 6))),
            ):
                hosts = [[([data[n] for n in own], t) for t in (1, heat)] for own in models]
                report(f"one model, and one host really uses {heat}{kind}", hosts)


if __name__ == "__main__":
    main(sys.argv[1])
