"""How often `compare` calls two simulated writers different, on prompts with no key.

python -m tests.benchmarks.keyless [CASES]
"""

import sys

import numpy as np

from nerfconsole.comparison.comparison import compare
from tests.comparison.sides import simulated_writers

WORLDS = {"equal": {}, "30% other words": {"own_words": 0.3}, "half as long": {"length": 0.5}}

if __name__ == "__main__":
    random, most = np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 300
    for name, world in WORLDS.items():
        cases = most // 10 if world else most
        for prompts, replies in ((3, 3), (10, 3), (20, 1)):
            pairs = (simulated_writers(random, prompts, replies, **world) for _ in range(cases))
            changed = sum(compare(*pair).verdict == "changed" for pair in pairs)
            print(f"{name}, {prompts} prompts × {replies}: different in {changed} of {cases}")
