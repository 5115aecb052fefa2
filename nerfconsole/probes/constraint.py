"""Several instructions at once. They describe a hidden text, so they can always be kept."""

import json

from nerfconsole.probes.probe import ADJECTIVES, NOUNS, Draw, Probe, question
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


def _make(draw: Draw, level: int, _form: int) -> Item:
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


PROBE = Probe(name="constraint", asks="several checkable instructions at once", make=_make)
