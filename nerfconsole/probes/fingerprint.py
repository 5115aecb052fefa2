"""Fixed strings with an open next word. Tokenizers count them, and weights rank it, unalike."""

from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe, question
from nerfconsole.records import Item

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


def _make(draw: Draw, level: int, _form: int) -> Item:
    name = draw.pick(NAMES)
    story = " ".join(
        f'{name} reads "{draw.pick(_SIGNS)}" by the {draw.pick(ADJECTIVES)} {draw.pick(NOUNS)}.'
        for _ in range(level)
    )
    prompt = f"{story} {draw.pick(_REQUESTS).format(name)} Reply with one word."
    return question(prompt, "any", solution="Calm", max_tokens=1, logprobs=True)


PROBE = Probe(
    name="fingerprint",
    asks="served id, input-token counts and first-token logprobs",
    make=_make,
    levels=(1,),
    scored_by="likeness",
)
