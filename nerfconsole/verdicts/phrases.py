"""Effects in words."""

from collections.abc import Collection, Sequence
from datetime import datetime

from nerfconsole.records import Effect
from nerfconsole.text import one_line, signed
from nerfconsole.verdicts.rule import Family

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_NAMES: dict[str, str] = {
    Family.ACCURACY: "accuracy",
    Family.OUTPUT_TOKENS: "output tokens",
    Family.OTHER_MODEL: "the share of replies from another model",
    Family.REFUSED: "the share of refused replies",
    Family.TRUNCATED: "the share of truncated replies",
    Family.UNPARSED: "the share of unparsed replies",
    Family.INPUT_TOKENS: "input tokens",
    Family.LOGPROB: "first-token logprobs",
    Family.PICK: "one-word picks",
    Family.STYLE: "style",
    Family.TOKEN_PROFILE: "token profile",
    Family.LATENCY: "latency",
    Family.SPEED: "tokens per second",
}
# Each has its words for a fall and for a rise.
_RATIOS: dict[str, tuple[str, str, str]] = {
    Family.OUTPUT_TOKENS: ("replies use {} {} tokens", "fewer", "more"),
    Family.INPUT_TOKENS: ("the same prompts count as {} {} input tokens", "fewer", "more"),
    Family.LATENCY: ("replies take {} {} time", "less", "more"),
    Family.SPEED: ("tokens arrive at a {} {} rate", "lower", "higher"),
}
_SIZES: dict[str, str] = {
    Family.LOGPROB: "first-token logprobs have moved by {} nats an item",
    Family.PICK: "one-word picks have shifted, by {} on a scale of 0 to 1",
    Family.STYLE: "the writing style has shifted, by {} on a scale of 0 to 1",
    Family.TOKEN_PROFILE: "different items get the long replies, by {} in log tokens",
}


def date(time: datetime) -> str:
    """In UTC and in English, whatever the machine's settings: the sentence travels."""
    return f"{time.day} {_MONTHS[time.month - 1]} {time.year}"


def listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def clause(effect: Effect) -> str:
    """Such as "accuracy is down 8.1 points (95%: 3.9 to 12.3)"."""
    sign = -1 if effect.change < 0 and effect.unit != "size" else 1
    size = _number(effect, sign * effect.change)
    if effect.unit == "points":
        words = f"{signal_name(effect)} is {'down' if sign < 0 else 'up'} {size} points"
    elif effect.unit == "ratio":
        pattern, fall, rise = _RATIOS[effect.signal]
        words = pattern.format(size, fall if sign < 0 else rise)
    else:
        words = _SIZES[effect.signal].format(size)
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
    identity = moved & {Family.PICK, Family.STYLE, Family.TOKEN_PROFILE}
    if Family.OTHER_MODEL in rose:
        return "requests being routed to another model"
    if Family.REFUSED in rose:
        return "a stricter safety filter"
    if Family.INPUT_TOKENS in moved:
        return "a hidden prompt, a new tokenizer or another model"
    if Family.TRUNCATED in rose:
        return None
    if Family.LOGPROB in moved:
        return "other weights: another quantisation, or another model"
    if Family.OUTPUT_TOKENS in moved - rose and Family.ACCURACY not in rose:
        return "lower reasoning effort"
    if Family.OUTPUT_TOKENS in rose and Family.ACCURACY not in moved - rose:
        return "higher reasoning effort"
    return "another model under the same name" if identity else None


def signal_name(effect: Effect) -> str:
    name = _NAMES[effect.signal]
    return name if effect.probe is None else f"{name} on {one_line(effect.probe, 40) or 'no probe'}"


def _number(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return format(100 * value, "z.1f").replace("-", "−")
    return format(value, "z,.0%" if effect.unit == "ratio" else "z.2f").replace("-", "−")
