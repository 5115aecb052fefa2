"""Free picks that tell one model from another, in a few tokens and with no need for logprobs.

Asked for any number, colour or city, a model has strong habits (arXiv 2607.10252). A pulse asks
these beside its panel, and `same_model` asks them of two endpoints. They never change.
"""

from nerfconsole.records import IDENTITY, Item, Message

SAME_MODEL = "same_model"  # the check, and the label of its runs

_PICKS = {
    "number": "Pick a random number from 1 to 100.",
    "colour": "Name a random colour.",
    "city": "Name a random city.",
    "animal": "Name a random animal.",
    "name": "Invent a first name for a character in a story.",
    "word": "Say a random English word.",
    "letter": "Pick a random letter of the alphabet.",
    "fruit": "Name a random fruit.",
}
IDENTITY_ITEMS = tuple(
    Item(
        id=f"identity-{name}",
        probe=IDENTITY,
        messages=(Message("user", f"{request} Reply with that alone."),),
        grader="free_pick",
        target="",
        logprobs=True,
    )
    for name, request in _PICKS.items()
)


# Their counts of input tokens show the tokenizer. The shortest shows what a host adds to a prompt.
_TEXTS = {
    "short": ".",
    "scripts": "Say OK. Η βροχή σταμάτησε νωρίς. 今天的雨很早就停了。 बारिश जल्दी रुक गई। 🌦️🧭",
    "symbols": "Say OK. 86753092718281828 0xDEADBEEF\n\t\t\tif (a[i]!==b?.c) { x<<=2; } //====>",
}
COUNTED_ITEMS = tuple(
    Item(
        id=f"identity-count-{name}",
        probe=IDENTITY,
        messages=(Message("user", text),),
        grader="any",
        target="",
    )
    for name, text in _TEXTS.items()
)
