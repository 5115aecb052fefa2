"""Effects in words."""

from collections.abc import Collection, Sequence
from datetime import datetime

from nerfconsole.records import Effect
from nerfconsole.text import one_line, signed
from nerfconsole.verdicts.signals import SIGNALS

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def date(time: datetime) -> str:
    """In UTC and in English, whatever the machine's settings: the sentence travels."""
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}"


def listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def clause(effect: Effect) -> str:
    """Such as "accuracy is down 8.1 points (95%: 3.9 to 12.3)"."""
    sign = -1 if effect.change < 0 and effect.unit != "size" else 1
    signal = SIGNALS[effect.signal]
    words = signal.words.format(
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


def fitting_cause(alarmed: Collection[Effect]) -> str | None:
    """What the pattern fits. It is offered as a fit, never as a fact."""
    moved = {effect.signal for effect in alarmed}
    rose = {effect.signal for effect in alarmed if effect.change > 0}
    identity = moved & {"pick", "style", "token_profile"}
    if "other_model" in rose:
        return "requests being routed to another model"
    if "refused" in rose:
        return "a stricter safety filter"
    if "input_tokens" in moved:
        return "a hidden prompt, a new tokenizer or another model"
    if "truncated" in rose:
        return None
    if "logprob" in moved:
        return "other weights: another quantisation, or another model"
    if "output_tokens" in moved - rose and "accuracy" not in rose:
        return "lower reasoning effort"
    if "output_tokens" in rose and "accuracy" not in moved - rose:
        return "higher reasoning effort"
    return "another model under the same name" if identity else None


def signal_name(effect: Effect) -> str:
    name = SIGNALS[effect.signal].title
    return name if effect.probe is None else f"{name} on {one_line(effect.probe, 40) or 'no probe'}"


def _number(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return format(100 * value, "z.1f").replace("-", "−")
    return format(value, "z,.0%" if effect.unit == "ratio" else "z.2f").replace("-", "−")
