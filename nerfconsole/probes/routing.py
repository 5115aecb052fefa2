"""One remainder, asked as small talk and as a theorem. A router may treat the two differently."""

from nerfconsole.probes.probe import Draw, Probe, answer_line, question
from nerfconsole.records import Item

_DRESSINGS = {
    "easy-looking": (
        "hey, quick easy one: i've got {whole} stickers and put them in packs of {part}."
        " how many are left over?"
    ),
    "hard-looking": (
        "This advanced problem in number theory demands rigour. Let n = {whole} and m = {part}."
        " Determine the least non-negative representative of the class of n in the ring Z/mZ."
    ),
}


def _make(draw: Draw, level: int, form: int) -> Item:
    part = draw.digits(2 + level // 2)
    left_over = draw.digits(4 + level // 2) % part
    whole = part * draw.digits(2 * level - 1) + left_over
    asked = list(_DRESSINGS.values())[form].format(whole=whole, part=part)
    return question(f"{asked}\n{answer_line()}", "number", left_over)


PROBE = Probe(
    name="routing",
    asks="easy-looking and hard-looking forms of one task",
    make=_make,
    form_names=tuple(_DRESSINGS),
    levels=(1, 2, 3, 4, 6),
    scored_by="question",
)
