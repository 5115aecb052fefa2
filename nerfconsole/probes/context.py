"""A trail through shuffled notes. The text grows with the square of the level."""

from nerfconsole.probes.probe import ADJECTIVES, NOUNS, Draw, Probe, answer_line, question
from nerfconsole.records import Item


def _make(draw: Draw, level: int, _form: int) -> Item:
    spots = [f"{adjective} {noun}" for adjective in ADJECTIVES for noun in NOUNS]
    places = draw.labels(spots, 2 + 3 * level * level)
    coins = [draw.between(100, 999) for _ in places]
    notes = [f"The {place} hides {n} coins." for place, n in zip(places, coins, strict=True)]
    signs = level - 1
    asked = f"How many coins does the {places[0]} hide?"
    if signs:
        # One ring through every place, so that no note stands out as part of the trail.
        ring = zip(places, [*places[1:], places[0]], strict=True)
        notes += [f"The sign at the {here} points to the {there}." for here, there in ring]
        asked = (
            f"Start at the {places[0]} and follow exactly {signs} sign{'s' * (signs > 1)}."
            " How many coins does the place where you stop hide?"
        )
    text = "\n".join(draw.shuffled(notes))
    return question(f"Notes:\n{text}\n\n{asked}\n{answer_line()}", "number", coins[signs])


PROBE = Probe(
    name="context",
    asks="retrieval and joins across a long text",
    make=_make,
    levels=(1, 2, 4, 7, 11),
)
