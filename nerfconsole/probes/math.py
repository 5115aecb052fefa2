"""Exact arithmetic. Each level adds a digit, and every fifth another product."""

from nerfconsole.probes.probe import Draw, Probe, answer_line, question
from nerfconsole.records import Item


def _make(draw: Draw, level: int, _form: int) -> Item:
    value = draw.digits(level + 1)
    expression = str(value)
    if level == 1:
        added = draw.digits(2)
        expression, value = f"{value} + {added}", value + added
    else:
        for term in range(1 + level // 5):
            left, right = draw.digits(level), draw.digits(level - 1)
            expression += f" {'-' if term % 2 else '+'} {left} * {right}"
            value += left * right * (-1 if term % 2 else 1)
    return question(f"What is {expression}?\n{answer_line('the exact number')}", "number", value)


PROBE = Probe(name="math", asks="exact multi-digit and multi-step arithmetic", make=_make)
