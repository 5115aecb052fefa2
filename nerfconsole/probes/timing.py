"""A steady stretch of easy text, to time the first token and those after it."""

from nerfconsole.probes.probe import Draw, Probe, question
from nerfconsole.records import Item


def _make(draw: Draw, level: int, _form: int) -> Item:
    first = draw.between(100, 800)
    last = first + 40 * level
    prompt = f"Count from {first} to {last}, with commas between the numbers."
    solution = ", ".join(map(str, range(first, last + 1)))
    return question(prompt, "any", solution=solution, max_tokens=100 * level)


PROBE = Probe(
    name="timing",
    asks="time to first token, and tokens per second",
    make=_make,
    levels=(1,),
    samples=5,
    scored_by="likeness",
)
