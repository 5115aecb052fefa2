"""Free picks of one word. Models have favourites, and show them without logprobs."""

from nerfconsole.probes.probe import Draw, Probe, question
from nerfconsole.records import Item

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


def _make(draw: Draw, level: int, _form: int) -> Item:
    kind = draw.pick(list(_KINDS))
    options = tuple(draw.some(_KINDS[kind].split(), 3 + level))
    prompt = f"Pick one {kind} at random: {', '.join(options)}. Reply with your pick only."
    # The cut leaves room for bold type, or a few words of preface.
    return question(prompt, "pick", choices=options, solution=options[0], max_tokens=8)


PROBE = Probe(
    name="zeroprint",
    asks="the spread of one-word picks",
    make=_make,
    form_names=("again",) * _REPEATS,  # a spread shows only when one question is asked often
    levels=(1,),
    samples=5 * _REPEATS,
    scored_by="likeness",
)
