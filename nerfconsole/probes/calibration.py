"""A fact with a stated confidence. Its score is accuracy less the Brier score."""

from nerfconsole.probes.fact import recall
from nerfconsole.probes.probe import Draw, Probe, question
from nerfconsole.records import Item


def _make(draw: Draw, level: int, _form: int) -> Item:
    asked, holding, target = recall(draw, level)
    prompt = (
        f'{asked}\nEnd your reply with two lines. The first has "ANSWER:" and then {holding}.'
        ' The second has "CONFIDENCE:" and then the chance that you are right, as a percentage.'
    )
    return question(prompt, "confident", target, solution=f"ANSWER: {target}\nCONFIDENCE: 100%")


PROBE = Probe(
    name="calibration",
    asks="an answer with a stated confidence",
    make=_make,
    levels=(1, 2, 4, 6, 7),
    scored_by="confidence",
)
