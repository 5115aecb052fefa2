"""Answers “can I move from A to B?” in one line, with quality, cost and speed."""

from math import ceil, exp

from msgspec.structs import replace

from nerfconsole.comparison.pairs import LEAST_SE_ITEMS, Pairs, log_values, paid_values
from nerfconsole.comparison.records import Comparison, Side
from nerfconsole.records import State
from nerfconsole.text import counted, dollars

_MOST_ITEMS = 1_000_000
_Z = 2.8  # for a 95% interval that decides four times in five


def with_decision(result: Comparison, a: Side, b: Side, shared: list[str]) -> Comparison:
    paid = Pairs(paid_values(a, shared), paid_values(b, shared), len(shared), None)
    times_a, times_b = (log_values(side, shared, "latency_ms") for side in (a, b))
    timed = Pairs(times_a, times_b, len(shared), None)
    is_priced = 2 * len(paid) >= len(shared) and paid.means_a.sum() > 0
    is_timed = 2 * len(timed) >= len(shared) and len(a.machines | b.machines) < 2
    more = _items_to_decide(result)
    result = replace(
        result,
        cost_ratio=float(paid.means_b.sum() / paid.means_a.sum()) if is_priced else None,
        time_ratio=exp(timed.differences.mean()) if is_timed else None,
        items_to_decide=more,
        cost_to_decide=more * float((paid.means_a + paid.means_b).mean())
        if more and is_priced
        else None,
    )
    return replace(result, decision=_line(result))


def _is_open(result: Comparison) -> bool:
    """Whether a drop that matters is neither shown nor ruled out."""
    shown = result.verdict in (State.DEGRADED, State.IMPROVED)
    return not result.no_accuracy and not shown and result.low < -result.max_drop


def _items_to_decide(result: Comparison) -> int | None:
    """To rule out the drop that matters or to prove a drop, whichever is nearer."""
    margin = max(result.max_drop + result.delta, -result.delta)
    if not _is_open(result) or margin <= 0:
        return None
    needed = max(result.n * (_Z * result.se / margin) ** 2, _Z * LEAST_SE_ITEMS / margin)
    return max(10, 10 * ceil((needed - result.n) / 10)) if needed < _MOST_ITEMS else None


def _line(result: Comparison) -> str:
    terms = []
    if result.cost_ratio is not None:
        terms.append(f"at {_share(result.cost_ratio)} the cost")
    elif result.tokens:
        terms.append(f"with {_share(1 + result.tokens.change)} the output tokens")
    if result.time_ratio is not None:
        terms.append(f"in {_share(result.time_ratio)} the time")
    line = ", ".join(filter(None, [_quality(result), " and ".join(terms)]))
    if result.keyless and result.keyless.different and not result.no_accuracy:
        line += f"; on {counted(result.keyless.n, 'prompt')} with no key its replies are different"
    if result.items_to_decide:
        price = f", for about {dollars(result.cost_to_decide)}" if result.cost_to_decide else ""
        line += f"; about {result.items_to_decide:,} more prompts would decide it{price}"
    return f"{line}."


def _quality(result: Comparison) -> str:
    if result.no_accuracy:
        if not result.keyless:
            return "B's quality could not be measured"
        if result.verdict is State.CHANGED:
            return "B's replies are different"
        if result.keyless.different is None:
            return "Undecided: there are too few replies to set B's against A's"
        return "B's replies could not be told from A's"
    size, most = abs(round(100 * result.delta)), ceil(round(-100 * result.low, 6))
    if result.verdict is State.DEGRADED:
        pooled = result.high < 0 or result.repeated
        return f"B is {counted(size, 'point')} worse" if pooled else "B is worse on some probes"
    if result.verdict is State.IMPROVED:
        return (
            f"B is {counted(size, 'point')} better"
            if result.low > 0
            else "B is better on some probes"
        )
    if _is_open(result):
        return f"Undecided: B may be up to {counted(most, 'point')} worse"
    return f"B is no more than {counted(most, 'point')} worse" if most > 0 else "B is no worse"


def _share(ratio: float) -> str:
    return f"{ratio:.0%} of" if ratio < 2 else f"{ratio:,.1f} times"
