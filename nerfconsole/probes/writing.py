"""Probes of free text that must keep to its instructions."""

import json

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe, question
from nerfconsole.records import Item

# From the easiest to the hardest.
_WORDING = {
    "has": 'contain the word "{}"',
    "first": 'start with the word "{}"',
    "last": 'end with the word "{}"',
    "words": "have exactly {} words",
    "without": 'not use the letter "{}"',
    "letters": "have exactly {} letters, not counting spaces or punctuation",
}


def _line(draw: Draw, level: int) -> tuple[str, dict[str, str | int]]:
    """A line, and the rules that will describe it."""
    banned = draw.pick("aeiorst")
    usable = [word for word in ADJECTIVES + NOUNS if banned not in word]
    words = draw.some(usable, draw.between(5, 9))
    facts: dict[str, str | int] = {
        "has": words[2],
        "first": words[0],
        "last": words[-1],
        "words": len(words),
        "without": banned,
        "letters": len("".join(words)),
    }
    kept = draw.some(list(facts)[: level + 1], 2 + level // 3)
    return " ".join(words), {rule: value for rule, value in facts.items() if rule in kept}


def _constraint(draw: Draw, level: int, _form: int) -> Item:
    """Several instructions at once. They describe a hidden text, so they can always be kept."""
    lines = [_line(draw, level) for _ in range(1 + level // 2)]
    asked, rules = [], []
    for place, (_, facts) in enumerate(lines, 1):
        wanted = "; ".join(_WORDING[rule].format(value) for rule, value in facts.items())
        asked.append(f"Line {place} must: {wanted}.")
        rules += [(place, rule, value) for rule, value in facts.items()]
    size = "1 line" if len(lines) == 1 else f"{len(lines)} lines"
    prompt = "\n".join(
        [f"Write exactly {size} of English.", *asked, "Add no title, numbering or comment."]
    )
    solution = "\n".join(line for line, _ in lines)
    return question(prompt, "rules", json.dumps([len(lines), rules]), solution=solution)


CONSTRAINT = Probe(
    name="constraint", asks="several checkable instructions at once", make=_constraint
)


def _repetition(draw: Draw, level: int, _form: int) -> Item:
    """A long list that must not loop. Its length grows with the square of the level."""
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


REPETITION = Probe(name="repetition", asks="long output without loops", make=_repetition, samples=5)
