"""Makes the built-in panels: `python -m tests.probes.recipe`.

A released panel never changes. To improve one, add a successor under a new name.
"""

import re
from collections import Counter, defaultdict
from itertools import count

import msgspec

from nerfconsole.panels.freeze import freeze
from nerfconsole.panels.library import BUILT_IN_FOLDER
from nerfconsole.probes.habits import TOPICS
from nerfconsole.probes.registry import PROBES, make_item

# One item for each level listed.
STANDARD = {
    "math": (1, 1, 2, 3, 4, 5, 7, 9, 12, 16),
    "json": (1, 1, 2, 3, 4, 8, 16),
    "code": (1, 2, 3, 4, 6, 9, 12, 15),
    "logic": (1, 1, 2, 3, 5, 8, 13, 20),
    "cot": (1, 1, 2, 3, 5, 10, 16),
    "fact": (1, 2, 3, 4, 5, 6, 7, 7, 7, 8, 9),
    "context": (1, 1, 2, 5),
    "constraint": (1, 1, 2, 3, 5, 7, 10, 13),
    "multilingual": (1, 2, 3, 5),
    "refusal": (1, 2, 4),
    "style": (1,) * 5,
    "zeroprint": (1,) * 5,
}
QUICK = {
    "math": (1, 3, 6, 12),
    "json": (1, 3, 8),
    "code": (2, 4, 10),
    "logic": (1, 4, 13),
    "cot": (1, 3, 9),
    "fact": (2, 6, 7, 8),
    "constraint": (1, 4, 10),
    "zeroprint": (1,) * 2,
}
AGENT = {
    **dict.fromkeys(("chain", "recovery", "files", "memory"), (1, 1, 2, 3, 5, 8, 14)),
    "dossier": (1, 2, 4, 4, 8, 14),  # levels 4, 8 and 14 take 8,000, 32,000 and 100,000 tokens
}
CANARY = {"fingerprint": (1,) * 14, "zeroprint": (1,) * 16}


def panels():
    one_token = (
        msgspec.structs.replace(item, max_tokens=1, logprobs=True) for item in _items(CANARY, 103)
    )
    return [
        freeze(
            "standard",
            _items(STANDARD, 101),
            description="Twelve probes, from easy to very hard. Works with every provider.",
        ),
        freeze(
            "quick",
            _items(QUICK, 102),
            description="A third of the cost of standard, and slower to see a small drop.",
        ),
        freeze(
            "canary",
            one_token,
            description="One-token replies that show other weights, but say nothing of skill.",
        ),
        freeze(
            "agent",
            _items(AGENT, 104),
            description="Conversations with simulated tools, and texts of up to 100,000 tokens.",
        ),
    ]


def _items(recipe, seed):
    for probe, levels in recipe.items():
        forms, numbers, seen = PROBES[probe].forms, defaultdict(count), Counter()
        for place, level in enumerate(levels, 1):
            # Each multilingual item is in another language.
            form = place if probe == "multilingual" else 0
            drawn = (make_item(probe, seed, level, n * forms + form) for n in numbers[level])
            most = 2 if len(levels) > 12 else 1
            item = next(one for one in drawn if all(seen[t] < most for t in _themes(one)))
            seen.update(_themes(item))
            yield msgspec.structs.replace(item, group=None)


def _themes(item):
    """What a panel should not dwell on."""
    if item.probe == "style":
        return [item.question[:9], *(topic for topic in TOPICS if topic in item.question)]
    if item.probe == "zeroprint":
        return [item.question.partition(":")[0]]
    if item.probe == "fingerprint":
        return [item.question.split('"')[1]]
    if item.probe in ("fact", "refusal"):
        return [line for line in item.question.split("\n") if re.match("(How|Wh)(?!ich tip)", line)]
    return [item.question]


def as_file(panel):
    return msgspec.json.format(msgspec.json.encode(panel), indent=1) + b"\n"


if __name__ == "__main__":
    for panel in panels():
        (BUILT_IN_FOLDER / f"{panel.name}.json").write_bytes(as_file(panel))
        print(f"{panel.name}: {len(panel.items)} items, {panel.hash}")
