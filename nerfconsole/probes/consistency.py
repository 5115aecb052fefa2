"""One bill, worded and ordered in four ways. A question counts when every form is right."""

from nerfconsole.probes.probe import ADJECTIVES, Draw, Probe, answer_line, question
from nerfconsole.records import Item

# The whole, each entry, and what comes between entries.
_WORDINGS = {
    "plain": (
        "I buy {}. How many dollars do I pay?",
        "{count} {kind} tiles at ${price} each",
        ", ",
    ),
    "question first": (
        "What is the total cost, in dollars, of this order?\n{}",
        "- {kind} tiles: ${price} apiece, quantity {count}",
        "\n",
    ),
    "story": (
        "A builder went to the shop. {} What did the builder spend there, in dollars?",
        "Each {kind} tile cost ${price}, and the builder took {count}.",
        " ",
    ),
    "terse": ("{}\ntotal in dollars??", "{count}x {kind} tile @ ${price} ea", "; "),
}


def _make(draw: Draw, level: int, form: int) -> Item:
    digits = 1 + level // 2
    bill = [
        (kind, draw.digits((level + 1) // 2), draw.digits(digits))
        for kind in draw.labels(ADJECTIVES, level)
    ]
    whole, entry, between = list(_WORDINGS.values())[form]
    order = [draw.shuffled(bill) for _ in _WORDINGS][form]
    entries = between.join(entry.format(kind=k, count=n, price=p) for k, n, p in order)
    total = sum(count * price for _, count, price in bill)
    return question(f"{whole.format(entries)}\n{answer_line()}", "number", total)


PROBE = Probe(
    name="consistency",
    asks="paraphrases and reorderings of one question",
    make=_make,
    form_names=tuple(_WORDINGS),
    levels=(1, 4, 2, 6),
    samples=16,
    scored_by="question",
)
