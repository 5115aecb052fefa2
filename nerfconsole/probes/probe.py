"""What a probe is, and what it needs to write a question: draws, words and an item."""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Any, Literal, TypeVar

from msgspec import Struct

from nerfconsole.records import Item, Message

MAX_LEVEL = 60  # only a guard: here one `context` item is already some 200,000 tokens


_Thing = TypeVar("_Thing")


class Draw:
    """The same on every Python version, which promises that of `random()` alone."""

    def __init__(self, seed: str) -> None:
        self._fraction = Random(seed).random

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        return low + int(self._fraction() * (high - low + 1))

    def digits(self, count: int) -> int:
        """A number of this many digits, whose ends are neither 0 nor 1: those make sums easy."""
        number = 0
        for place in range(count):
            number = number * 10 + self.between(2 if place in (0, count - 1) else 0, 9)
        return number

    def pick(self, things: Sequence[_Thing]) -> _Thing:
        return things[self.between(0, len(things) - 1)]

    def shuffled(self, things: Iterable[_Thing]) -> list[_Thing]:
        return sorted(things, key=lambda _: self._fraction())

    def some(self, things: Iterable[_Thing], count: int) -> list[_Thing]:
        return self.shuffled(things)[:count]

    def labels(self, words: Sequence[str], count: int) -> list[str]:
        """Any number of different words: when they run out, they come round again numbered."""
        mixed = self.shuffled(words)
        laps = (divmod(place, len(mixed)) for place in range(count))
        return [f"{mixed[place]}{lap + 1 if lap else ''}" for lap, place in laps]


class Probe(Struct, frozen=True, kw_only=True):
    name: str
    asks: str
    # Takes the level and the form. The forms of one question are given equal draws.
    make: Callable[[Draw, int, int], Item]
    form_names: tuple[str, ...] = ()
    levels: tuple[int, ...] = (1, 2, 4, 7, 12)  # those that `probe` and `diagnose` go round
    samples: int = 10  # how many they ask, unless told
    scored_by: Literal["sample", "question", "confidence", "willingness", "likeness"] = "sample"
    needs_tools: bool = False
    converses: bool = False  # takes several requests or a long one, so `diagnose` leaves it out

    @property
    def forms(self) -> int:
        return len(self.form_names) or 1

    @property
    def likeness(self) -> bool:
        """It has no right answer, and is scored against the model's own baseline."""
        return self.scored_by == "likeness"


def question(prompt: str, grader: str, target: object = "", **fields: Any) -> Item:
    """An item that the registry has yet to name."""
    messages = (Message("user", prompt),)
    return Item(id="", probe="", messages=messages, grader=grader, target=str(target), **fields)


def answer_line(holding: str = "the number") -> str:
    return f'End your reply with a line that has "ANSWER:" and then {holding}.'


def _listed(words: str) -> tuple[str, ...]:
    """Everyday words, since random strings trip safety filters. Changing one changes items."""
    return tuple(words.split())


NAMES = _listed(
    "Alice Bruno Carla David Elena Farid Greta Hugo Irene Jonas Karim Laura Mateo Nadia Oscar"
    " Priya Quinn Rosa Simon Tara Umar Vera Walter Xenia Yusuf Zoe Anton Bella Chen Dora Emil"
    " Fiona Gustav Hana Ivan Julia Kenji Lena Marco Nina"
)
NOUNS = _listed(
    "apple basket bridge candle castle cloud desert engine feather forest garden hammer harbor"
    " island jacket kettle ladder lantern lemon market meadow mirror needle ocean orchard pencil"
    " pillow planet rabbit river saddle shadow table tiger tower tunnel valley violin wagon window"
)
ADJECTIVES = _listed(
    "amber bright calm dusty early faint gentle golden heavy hollow icy little lonely misty"
    " narrow old pale quiet rusty silver small smooth tall warm wide wild wooden young"
)
