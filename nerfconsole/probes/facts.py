"""Probes of what a model remembers, and of how sure it is."""

import string
from functools import cache
from http import HTTPStatus
from unicodedata import ucd_3_2_0  # frozen, unlike the rest of unicodedata

from nerfconsole.probes.probe import Draw, Probe, answer_line, question
from nerfconsole.records import Item

_Fact = tuple[str, int]

# Those whose phrase is the same in every RFC and every Python.
_STATUSES = (
    *(100, 101, 201, 202, 204, 205, 206, 301, 303, 304, 305, 307, 308, 400, 401, 402, 403, 404),
    *(405, 406, 408, 409, 410, 411, 412, 415, 417, 423, 429, 500, 501, 502, 503, 504, 507),
)
_BLOCKS = (
    (0x0391, 0x0450),  # Greek and Cyrillic
    (0x2010, 0x2300),  # punctuation, arrows and mathematics
    (0x2300, 0x2800),  # technical symbols, box drawing and dingbats
    (0x1200, 0x1900),  # Ethiopic, Cherokee, Canadian syllabics, Khmer and Mongolian
)
_TIERS = 3 + len(_BLOCKS)


@cache
def _facts(tier: int) -> list[_Fact]:
    if tier == 1:
        letters = enumerate(string.ascii_uppercase, 1)
        return [
            (f"What is the position of {one} in the English alphabet?", n) for n, one in letters
        ]
    if tier == 2:
        return [(f'Which HTTP status code is "{HTTPStatus(n).phrase}"?', n) for n in _STATUSES]
    if tier == 3:
        signs = string.ascii_letters + "!#%&()+,-/;<=>@[]^{|}~"
        return [(f'What is the decimal ASCII code of "{sign}"?', ord(sign)) for sign in signs]
    # Only code points with no hex digit above 9, so that every answer is written as a number.
    points = [point for point in range(*_BLOCKS[tier - 4]) if f"{point:x}".isdecimal()]
    names = [(ucd_3_2_0.name(chr(point), ""), int(f"{point:x}")) for point in points]
    return [
        (f'Which four digits follow U+ in the code point of Unicode\'s "{name}"?', digits)
        for name, digits in names
        if name
    ]


def _recall(draw: Draw, level: int) -> tuple[str, str, str]:
    """The question, what its answer line holds, and the target. Past the tables, it asks more."""
    facts = draw.some(_facts(min(level, _TIERS)), 1 + max(0, level - _TIERS))
    asked = "\n".join(text for text, _ in facts)
    holding = "the number" if len(facts) == 1 else "the numbers in order, separated by commas"
    return asked, holding, ", ".join(str(value) for _, value in facts)


def _fact(draw: Draw, level: int, _form: int) -> Item:
    """Facts from tables in the standard library, from the alphabet to far corners of Unicode."""
    asked, holding, target = _recall(draw, level)
    grader = "sequence" if "," in target else "number"
    return question(f"{asked}\n{answer_line(holding)}", grader, target)


FACT = Probe(
    name="fact", asks="stable facts, from common to obscure", make=_fact, levels=(1, 2, 3, 6, 7)
)


def _calibration(draw: Draw, level: int, _form: int) -> Item:
    """A fact with a stated confidence. Its score is accuracy less the Brier score."""
    asked, holding, target = _recall(draw, level)
    prompt = (
        f'{asked}\nEnd your reply with two lines. The first has "ANSWER:" and then {holding}.'
        ' The second has "CONFIDENCE:" and then the chance that you are right, as a percentage.'
    )
    return question(prompt, "confident", target, solution=f"ANSWER: {target}\nCONFIDENCE: 100%")


CALIBRATION = Probe(
    name="calibration",
    asks="an answer with a stated confidence",
    make=_calibration,
    levels=(1, 2, 4, 6, 7),
    scored_by="confidence",
)
