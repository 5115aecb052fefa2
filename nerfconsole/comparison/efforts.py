"""Whether a host heeds effort, from two sides that differ in nothing else."""

import numpy as np

from nerfconsole.comparison.pairs import Pairs, log_values
from nerfconsole.comparison.records import Side
from nerfconsole.text import counted
from nerfconsole.verdicts.effort import effort_ratio

_ORDER = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def effort_finding(a: Side, b: Side, shared: list[str]) -> str | None:
    efforts = [side.origin.settings.get("effort") for side in (a, b)]
    if efforts[0] == efforts[1] or not all(e in _ORDER for e in efforts) or not _one_host(a, b):
        return None
    (low, lower), (high, higher) = sorted(
        (_ORDER.index(str(effort)), side) for effort, side in zip(efforts, (a, b), strict=True)
    )
    counts_reasoning = all(np.mean(s.amounts["reasoning_tokens"] > 0) > 0.9 for s in (a, b))
    amount = "reasoning_tokens" if counts_reasoning else "output_tokens"
    less, more = (log_values(side, shared, amount) for side in (lower, higher))
    pairs = Pairs(less, more, len(shared), None)
    effect = effort_ratio(np.exp(pairs.means_a), np.exp(pairs.means_b))
    if effect is None:
        return "The replies are too few or too short to tell whether this host heeds effort."
    figures = (
        f"{_ORDER[high]} takes {effect.ratio:.2f} times the {amount.replace('_', ' ')} of"
        f" {_ORDER[low]} (90%: {effect.low:.2f} to {effect.high:.2f}, on"
        f" {counted(len(pairs), 'item')})"
    )
    # Neighbouring efforts, and replies that are mostly not reasoning, differ little on any host.
    far_apart = counts_reasoning and low <= _ORDER.index("low") and high >= _ORDER.index("high")
    if effect.ignored if far_apart else effect.unmoved:
        return f"On these items, this host ignores effort: {figures}."
    if effect.heeded:
        return f"This host heeds effort: {figures}."
    return f"It is unclear whether effort makes a difference: {figures}."


def _one_host(a: Side, b: Side) -> bool:
    """A router may be held to a host on one side, and happen on the same for the other."""
    one, other = (side.origin.settings for side in (a, b))
    differing = {name for name in one | other if one.get(name) != other.get(name)}
    differing -= (
        {"effort", "panel"} if "host" in one and "host" in other else {"effort", "panel", "host"}
    )
    return "model_id" in one and not differing and a.host == b.host
