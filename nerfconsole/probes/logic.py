"""Who finished where in a race. Clues are added until a solver is left with one order."""

from typing import NamedTuple

from nerfconsole.probes.probe import NAMES, Draw, Probe, answer_line, question
from nerfconsole.records import Item


class _Clue(NamedTuple):
    """Runners are numbered by their true place. A gap of 0 says only who was ahead."""

    one: int
    other: int
    gap: int
    ordered: bool

    def sentence(self, names: list[str]) -> str:
        one, other = names[self.one], names[self.other]
        if not self.gap:
            return f"{one} finished somewhere ahead of {other}."
        places = f"{self.gap} place{'s' * (self.gap > 1)}"
        if self.ordered:
            return f"{one} finished exactly {places} ahead of {other}."
        return f"{one} and {other} finished {places} apart, in either order."

    def narrow(self, places: list[int]) -> None:
        """Each runner's possible places are the bits of an integer."""
        one, other = places[self.one], places[self.other]
        if not self.gap:
            places[self.one] &= (1 << other.bit_length() - 1) - 1
            places[self.other] &= -((one & -one) << 1)
        else:
            places[self.one] &= other >> self.gap | (0 if self.ordered else other << self.gap)
            places[self.other] &= one << self.gap | (0 if self.ordered else one >> self.gap)


def _solved(clues: list[_Clue], count: int) -> bool:
    """Rules out places until none can be. It never guesses, so a solution is the only one."""
    places = [(1 << count) - 1] * count
    before = None
    while places != before:
        before = places.copy()
        for clue in clues:
            clue.narrow(places)
        taken = seen = shared = 0
        for options in places:
            taken |= options if options.bit_count() == 1 else 0
            shared |= seen & options
            seen |= options
        places = [
            options if options.bit_count() == 1 else options & ~shared or options & ~taken
            for options in places
        ]
    return all(options.bit_count() == 1 for options in places)


def _clue(draw: Draw, count: int, level: int) -> _Clue:
    one, other = draw.some(range(count), 2)
    ahead, behind = sorted((one, other))
    kind = draw.between(0, min(level - 1, 5))
    if kind == 0:
        return _Clue(ahead, behind, 0, True)
    if kind == 1:
        return _Clue(ahead, behind, behind - ahead, True)
    return _Clue(one, other, behind - ahead, False)


def _make(draw: Draw, level: int, _form: int) -> Item:
    names = draw.labels(NAMES, level + 2)
    clues: list[_Clue] = []
    while not _solved(clues, len(names)):
        clues.append(_clue(draw, len(names), level))
    # The plainest clues are the first to be dropped.
    for clue in sorted(clues, key=lambda clue: not (clue.ordered and clue.gap)):
        clues.remove(clue)
        if not _solved(clues, len(names)):
            clues.append(clue)
    listed = names
    while listed == names:
        listed = draw.shuffled(names)
    facts = "\n".join(clue.sentence(names) for clue in draw.shuffled(clues))
    legend = " First and third are 2 places apart." if "apart" in facts else ""
    prompt = (
        f"{', '.join(listed)} ran a race, with no ties.{legend}\n{facts}\n\n"
        "In what order did they finish?"
        f"\n{answer_line('the names from first to last, separated by commas')}"
    )
    return question(prompt, "sequence", ", ".join(names))


LOGIC = Probe(name="logic", asks="puzzles with one solution", make=_make)
