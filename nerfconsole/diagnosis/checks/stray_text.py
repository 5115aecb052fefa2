"""Do the other checks' replies hold stray characters of another script?"""

from nerfconsole.diagnosis.checks.check import (
    Check,
    CheckState,
    Judgement,
    Trials,
    answered,
)
from nerfconsole.records import Model
from nerfconsole.text import one_line
from nerfconsole.verdicts.stray_text import stray_excerpt

_LEAST_ITEMS = 2


def _judge(_model: Model, trials: Trials) -> Judgement:
    written = [trial for trial in answered(trials) if trial.reply.text]
    if not written:
        return Judgement(CheckState.UNSURE, "No reply held any text.")
    stray = [(words, t) for t in written if (words := stray_excerpt(t.reply.text, t.item))]
    if not stray:
        return Judgement(CheckState.PASS, f"None of {len(written)} replies holds another script.")
    text = (
        f"{len(stray)} of {len(written)} replies hold stray characters of another script, such as"
        f" “{one_line(stray[0][0])}”."
    )
    several = len({trial.item.id for _, trial in stray}) >= _LEAST_ITEMS
    state = CheckState.FAIL if several else CheckState.UNSURE
    return Judgement(state, text, [trial for _, trial in stray])


CHECK = Check(
    name="stray_text",
    judge=_judge,
    remedy="That fits a broken sampler or too coarse a quantisation. Try another host or file.",
)
