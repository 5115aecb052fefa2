"""Effects in words."""

import re
from collections.abc import Collection, Sequence

from nerfconsole.records import Effect, Run
from nerfconsole.text import counted, date, one_line, signed
from nerfconsole.verdicts.signals import SIGNALS

CACHE_ADVICE = "Turn the gateway's cache off, or send its header for that with `add --header`."


def period(runs: Sequence[Run], first: int, last: int, *, ongoing: bool) -> str:
    """Such as "Since 14 Dec 2026 (9 runs)"."""
    began, ended = date(runs[first].started_at), date(runs[last].started_at)
    count = counted(last + 1 - first, "run")
    if ongoing:
        return f"Since {began} ({count})"
    return f"On {began} ({count})" if began == ended else f"From {began} to {ended} ({count})"


def clause(effect: Effect, *, past: bool = False) -> str:
    """Such as "accuracy is down 8.1 points (95%: 3.9 to 12.3)"."""
    sign = -1 if effect.change < 0 and effect.unit != "size" else 1
    signal = SIGNALS[effect.signal]
    # A verb is written "[is|was]".
    words = re.sub(r"\[(\w+)\|(\w+)\]", r"\2" if past else r"\1", signal.words).format(
        title=signal_name(effect),
        direction=signal.directions[sign > 0],
        size=_number(effect, sign * effect.change),
    )
    if effect.low is None or effect.high is None:
        return words
    low, high = sorted((sign * effect.low, sign * effect.high))
    return f"{words} (95%: {_number(effect, low)} to {_number(effect, high)})"


def reason(effect: Effect) -> str:
    """Such as "accuracy −8.1 points"."""
    name = signal_name(effect).removeprefix("the share of ")
    if effect.unit == "size":
        return f"{name} moved {_number(effect, effect.change)}"
    if effect.unit == "ratio":
        return f"{name} {signed(effect.change, '.0%')}"
    return f"{name} {signed(100 * effect.change)} points"


def fitting_cause(effects: Collection[Effect]) -> str | None:
    """What the pattern fits. It is offered as a fit, never as a fact."""
    alarmed = [effect for effect in effects if effect.alarmed]
    moved = {effect.signal for effect in alarmed}
    rose = {effect.signal for effect in alarmed if effect.change > 0}
    identity = moved & {"pick", "style", "token_profile"}
    if "other_model" in rose:
        return "requests being routed to another model"
    if "refused" in rose:
        return "a stricter safety filter"
    if "invalid_calls" in rose:
        return "a host that no longer handles the model's tool calls as it did"
    if "input_tokens" in moved:
        prompt = "a hidden prompt" if "input_tokens" in rose else "prompts being cut"
        return f"{prompt}, a new tokenizer or another model"
    if "truncated" in rose:
        return None
    if "pile_up" in moved:
        return "a limit on how long some replies may run"
    if "stray_text" in moved:
        return "a fault in sampling or decoding"
    if "logprob" in moved:
        return "other weights: another quantisation, or another model"
    if "flips" in moved and "accuracy" not in moved:
        return "another model under the same name"
    if "output_tokens" in moved - rose and "accuracy" not in rose:
        return "lower reasoning effort"
    if "output_tokens" in rose and "accuracy" not in moved - rose:
        return "higher reasoning effort"
    if not identity and _only_some_are_short(effects):
        return "some of the requests being served by a smaller model, or with less effort"
    return "another model under the same name" if identity else None


def _only_some_are_short(effects: Collection[Effect]) -> bool:
    """A fall in every reply's length swells the tail too, but by less than a quarter as much."""
    change = {effect.signal: effect.change for effect in effects}
    return change.get("short_replies", 0) > abs(change.get("output_tokens", 0)) / 4


def signal_name(effect: Effect) -> str:
    name = SIGNALS[effect.signal].title
    return name if effect.probe is None else f"{name} on {one_line(effect.probe, 40) or 'no probe'}"


def _number(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return format(100 * value, "z.1f").replace("-", "−")
    return format(value, "z,.0%" if effect.unit == "ratio" else "z.2f").replace("-", "−")
