"""Facts to join across a long text, of about 500 tokens times the square of the level.

Handing in the answer ends the task, so the text is paid for once.
"""

from itertools import pairwise

from nerfconsole.probes.agent.task import task
from nerfconsole.probes.probe import ADJECTIVES, NAMES, NOUNS, Draw, Probe
from nerfconsole.records import Item
from nerfconsole.simulated_tools import SUBMIT

_FACTS_AT_LEVEL_1 = 40
_HIGHEST_GROWING = 30  # there are no names for more things


def _make(draw: Draw, level: int, _form: int) -> Item:
    depth, count = 2 + level // 4, _FACTS_AT_LEVEL_1 * min(level, _HIGHEST_GROWING) ** 2
    drawn: dict[str, None] = {}
    while len(drawn) < count // depth * depth:
        drawn[f"{draw.pick(NAMES)}'s {draw.pick(ADJECTIVES)} {draw.pick(NOUNS)}"] = None
    things, nests = list(drawn), []
    for start in range(0, len(things), depth):
        nest, shelf = things[start : start + depth], draw.digits(4)
        facts = [f"{inner} is inside {outer}." for inner, outer in pairwise(nest)]
        nests.append([*facts, f"{nest[-1]} is on shelf {shelf}."])

    # The facts that matter are spread from the start of the text to its end, in no helpful order.
    wanted = draw.shuffled(nests.pop())
    lines = draw.shuffled(fact for facts in nests for fact in facts)
    for place, fact in enumerate(wanted):
        lines.insert(round(len(lines) * (0.03 + 0.94 * place / (depth - 1))), fact)
    request = (
        "Here is the inventory of a store room.\n\n" + "\n".join(lines) + "\n\n"
        f"On which shelf is {nest[0]}? It is inside something else, so follow it outwards."
        " Hand in the shelf's number with the submit tool."
    )
    return task(request, (SUBMIT,), [("submit", {"answer": shelf})], {"answer": shelf})


PROBE = Probe(
    name="dossier",
    asks="facts joined across a long text",
    make=_make,
    levels=(1, 2, 4, 8),
    samples=4,
    needs="tools",
    converses=True,
)
