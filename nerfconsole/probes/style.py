"""Open prompts that leave length, layout and tone to the model's habits."""

from nerfconsole.probes.probe import Draw, Probe, question
from nerfconsole.records import Item

_FRAMES = (
    "What should a beginner know about {}?",
    "Is it worth taking up {}?",
    "A friend is nervous about {}. What would you tell them?",
    "What do people get wrong about {}?",
    "How might {} change in the next twenty years?",
    "Why do people enjoy {}?",
)
TOPICS = (
    *("baking bread", "learning the piano", "keeping bees", "running", "growing tomatoes"),
    *("birdwatching", "sailing", "public speaking", "chess", "camping", "pottery", "cycling"),
    *("learning a language", "photography", "keeping a diary", "woodworking"),
)


def _make(draw: Draw, level: int, _form: int) -> Item:
    asked = " ".join(draw.pick(_FRAMES).format(draw.pick(TOPICS)) for _ in range(level))
    solution = "Start small and practise often. It may feel slow at first, but it gets easier."
    return question(f"{asked} Keep it fairly short.", "style", solution=solution)


PROBE = Probe(
    name="style",
    asks="length, sentences, vocabulary, markdown and hedging",
    make=_make,
    levels=(1,),
    scored_by="likeness",
)
