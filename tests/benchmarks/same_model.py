"""How often `same_model` tells real models apart, from their recorded picks of a number.

    python -m tests.benchmarks.same_model numbers.json

The file maps each model to its answers. Every third model by name was set aside during design.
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


def picks(answers, settings):
    """76 answers, as 19 to each of four items."""
    rows = np.reshape(answers[:76], (4, 19))
    items = zip(IDENTITY_ITEMS, rows, strict=False)
    return Picks(settings, {item.id: [Draw(str(n), 20) for n in row] for item, row in items})


def tempered(answers, temperature):
    values, counts = np.unique(answers, return_counts=True)
    odds = (counts / counts.max()) ** (1 / temperature)
    return random.choice(values, 76, p=odds / odds.sum())


def report(name, pairs, settings):
    results = Counter(
        str(judging.resemblance(picks(a, settings), picks(b, settings), "").state) for a, b in pairs
    )
    print(f"  {name:<42} of {results.total():4}: {dict(results)}")


def main(path):
    data = json.loads(Path(path).read_text())
    aside, fixed = sorted(data)[2::3], {"temperature": 1.0}
    for title, names in (("design", sorted(data.keys() - set(aside))), ("set aside", aside)):
        print(title)
        pairs = [
            p
            for p in permutations(data, 2)
            if set(p) <= set(names) or (names is aside and set(p) & set(aside))
        ]
        others = [[random.permutation(data[name]) for name in pair] for pair in pairs]
        report("two models", others, fixed)
        report("two models, no temperature taken", others, {})
        halves = (random.permutation(data[name]) for name in names * 100)
        report("one model", [(both, both[76:]) for both in halves], fixed)
        for heat in (0.7, 0.4, 0.02):
            hosts = [(tempered(data[n], 1), tempered(data[n], heat)) for n in names * 15]
            report(f"one model, a host forces {heat}", hosts, fixed)
            report(f"one model, none taken, a default of {heat}", hosts, {})


if __name__ == "__main__":
    main(sys.argv[1])
