"""Probes with no right answer, which are scored against the model's own baseline."""

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe, question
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


def _style(draw: Draw, level: int, _form: int) -> Item:
    """Open prompts that leave length, layout and tone to the model's habits."""
    asked = " ".join(draw.pick(_FRAMES).format(draw.pick(TOPICS)) for _ in range(level))
    solution = "Start small and practise often. It may feel slow at first, but it gets easier."
    return question(f"{asked} Keep it fairly short.", "style", solution=solution)


STYLE = Probe(
    name="style",
    asks="length, sentences, vocabulary, markdown and hedging",
    make=_style,
    levels=(1,),
    scored_by="likeness",
)


def _timing(draw: Draw, level: int, _form: int) -> Item:
    """A steady stretch of easy text, to time the first token and those after it."""
    first = draw.between(100, 800)
    last = first + 40 * level
    prompt = f"Count from {first} to {last}, with commas between the numbers."
    solution = ", ".join(map(str, range(first, last + 1)))
    return question(prompt, "any", solution=solution, max_tokens=100 * level)


TIMING = Probe(
    name="timing",
    asks="time to first token, and tokens per second",
    make=_timing,
    levels=(1,),
    samples=5,
    scored_by="likeness",
)


# Each is split differently by the common tokenizers.
_SIGNS = (
    *("Привет, мир", "こんにちは世界", "3.14159265358979", "naïve café façade", "🌍🌱🐝"),
    *("नमस्ते दुनिया", "x += y[i] ** 2;", "1,234,567.89", "Καλημέρα κόσμε", "你好，世界"),
)
_REQUESTS = (
    "Give one word for how {} feels.",
    "Name one thing that {} sees next.",
    "Give one word for the weather around {}.",
    "Name one animal that {} meets.",
    "Give one word for what {} does next.",
)


def _fingerprint(draw: Draw, level: int, _form: int) -> Item:
    """Fixed strings with an open next word. Tokenizers count them, and weights rank it, unalike."""
    name = draw.pick(NAMES)
    story = " ".join(
        f'{name} reads "{draw.pick(_SIGNS)}" by the {draw.pick(ADJECTIVES)} {draw.pick(NOUNS)}.'
        for _ in range(level)
    )
    prompt = f"{story} {draw.pick(_REQUESTS).format(name)} Reply with one word."
    return question(prompt, "any", solution="Calm", max_tokens=1, logprobs=True)


FINGERPRINT = Probe(
    name="fingerprint",
    asks="served id, input-token counts and first-token logprobs",
    make=_fingerprint,
    levels=(1,),
    scored_by="likeness",
)


# Common words, each one token in most tokenizers. None begins another.
_KINDS = {
    "color": "red blue green yellow black white brown pink",
    "animal": "cat dog fox bear wolf lion horse fish",
    "digit": "2 3 4 5 6 7 8 9",
    "drink": "tea coffee milk water juice wine beer soda",
    "place": "beach forest city lake farm desert island park",
    "metal": "gold silver iron copper tin lead steel zinc",
    "shape": "circle square star heart ring line cube cone",
    "food": "rice bread soup cake egg fish corn pasta",
}
_REPEATS = 6


def _zeroprint(draw: Draw, level: int, _form: int) -> Item:
    """Free picks of one word. Models have favourites, and show them without logprobs."""
    kind = draw.pick(list(_KINDS))
    options = tuple(draw.some(_KINDS[kind].split(), 3 + level))
    prompt = f"Pick one {kind} at random: {', '.join(options)}. Reply with your pick only."
    # The cut leaves room for bold type, or a few words of preface.
    return question(prompt, "pick", choices=options, solution=options[0], max_tokens=8)


ZEROPRINT = Probe(
    name="zeroprint",
    asks="the spread of one-word picks",
    make=_zeroprint,
    form_names=("again",) * _REPEATS,  # a spread shows only when one question is asked often
    levels=(1,),
    samples=5 * _REPEATS,
    scored_by="likeness",
)
