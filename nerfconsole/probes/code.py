"""What a generated program prints. Each level adds a statement and a turn of the loop."""

from operator import add, mul, sub
from typing import NamedTuple

from nerfconsole.probes.probe import Draw, Probe, answer_line, question
from nerfconsole.records import Item

_MODULUS = 101  # a prime, so that products do not settle on zero
_OPERATORS = {"+": add, "-": sub, "*": mul}


class _Update(NamedTuple):
    name: str
    operator: str
    other: str
    constant: int

    def source(self) -> str:
        return f"{self.name} = ({self.name} {self.operator} {self.other} + {self.constant}) % 101"

    def apply(self, values: dict[str, int]) -> None:
        result = _OPERATORS[self.operator](values[self.name], values[self.other])
        values[self.name] = (result + self.constant) % _MODULUS


class _Branch(NamedTuple):
    tested: str
    divisor: int
    then: _Update
    otherwise: _Update

    def source(self) -> str:
        return (
            f"if {self.tested} % {self.divisor} == 0:\n        {self.then.source()}\n"
            f"    else:\n        {self.otherwise.source()}"
        )

    def apply(self, values: dict[str, int]) -> None:
        (self.otherwise if values[self.tested] % self.divisor else self.then).apply(values)


def _update(draw: Draw, name: str, names: str) -> _Update:
    other = draw.pick([other for other in f"{names}i" if other != name])
    return _Update(name, draw.pick("+-" if other == "i" else "+-*"), other, draw.between(1, 9))


def _statement(draw: Draw, place: int, names: str) -> _Update | _Branch:
    name = names[place % len(names)]
    update = _update(draw, name, names)
    if place % 3 != 2:
        return update
    return _Branch(draw.pick(names), draw.between(2, 3), update, _update(draw, name, names))


def _make(draw: Draw, level: int, _form: int) -> Item:
    names = "abcde"[: 2 + level // 4]
    values = {name: draw.between(2, 40) for name in names}
    lines = [f"{name} = {value}" for name, value in values.items()]
    if level > 1:
        body = [_statement(draw, place, names) for place in range(level - 1)]
        lines += [f"for i in range({level}):", *(f"    {step.source()}" for step in body)]
        for values["i"] in range(level):
            for step in body:
                step.apply(values)
    program = "\n".join([*lines, f"print({' + '.join(names)})"])
    prompt = f"What does this Python program print?\n\n```python\n{program}\n```\n\n{answer_line()}"
    return question(prompt, "number", sum(values[name] for name in names))


CODE = Probe(name="code", asks="what a generated program prints", make=_make)
