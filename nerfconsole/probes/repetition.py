"""A long list that must not loop. Its length grows with the square of the level."""

import json

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe, question
from nerfconsole.records import Item


def _make(draw: Draw, level: int, _form: int) -> Item:
    count = 1 + 2 * level + level * level // 2
    topic = draw.pick(NOUNS)
    prompt = (
        f"Write a numbered list of {count} sentences, one to a line. Each must have at least five"
        f' words and use the word "{topic}". Do not repeat yourself, or reuse one pattern.'
    )
    solution = "\n".join(
        f"{place}. The {draw.pick(ADJECTIVES)} {topic} gave {name} one {draw.pick(NOUNS)}."
        for place, name in enumerate(draw.labels(NAMES, count), 1)
    )
    # A loop runs on until it is cut. With a cut of our own it is graded, not set aside.
    cut = 2000 + 60 * count
    return question(prompt, "varied", json.dumps([count, topic]), solution=solution, max_tokens=cut)


PROBE = Probe(name="repetition", asks="long output without loops", make=_make, samples=5)
