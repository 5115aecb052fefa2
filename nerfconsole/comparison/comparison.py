"""Compares two sides once. docs/comparing.md has the method."""

import math
import unicodedata
from typing import Any

import numpy as np
from msgspec.structs import replace

from nerfconsole.comparison import wording
from nerfconsole.comparison.efforts import effort_finding
from nerfconsole.comparison.keyless import compare_keyless
from nerfconsole.comparison.pairs import (
    Pairs,
    accuracy_interval,
    accuracy_state,
    accuracy_values,
    drop_p,
    drop_tests,
    holds_when_repeated,
    least_noise,
    log_values,
    paid_values,
)
from nerfconsole.comparison.records import (
    MAX_DROP,
    OUTCOMES,
    Comparison,
    Flip,
    ProbeRow,
    Side,
    SideCounts,
)
from nerfconsole.errors import InputError
from nerfconsole.records import GRADED, Effect, Outcome, State
from nerfconsole.stats.observations import Floats
from nerfconsole.stats.paired import ALPHA, LEAST_SE_ITEMS, smallest_drop
from nerfconsole.text import one_line

_ALL_UNPARSED = (
    "No answer could be read on either side. The likely cause is a grader that does not fit these"
    " replies, or a prompt that does not ask for the answer in its form."
)
_DECISIVE = 5  # times rarer than its level, for a drop to need no second look
_MOST_PROBES = 500  # a column with more values than this names items, not probes
_LEAST_LOG_TOKENS = 0.2  # a smaller change is reported, but is no reason for `changed`
# An exact test needs five flips, which take about seven expected ones to see four times in five.
_LEAST_FINDABLE_ITEMS = 6.7
_MOST_ITEMS = 1_000_000
_Z = 2.8  # for a 95% interval that decides four times in five


def compare(
    a: Side,
    b: Side,
    *,
    excluded_as_wrong: bool = False,
    rivals: int = 1,
    max_drop: float = MAX_DROP,
) -> Comparison:
    """`rivals` counts the sides that are set against A. Raises InputError if no item pairs."""
    level = ALPHA / rivals
    shared, reworded = _shared_items(a, b)
    scored = [item for item in shared if item not in a.open_ended and item not in b.open_ended]
    no_accuracy = _why_no_accuracy(a, b, scored)
    has_keys, scored = bool(scored), scored or shared
    pairs, probes = _accuracy_pairs(a, b, scored, excluded_as_wrong)
    estimate = pairs.estimate
    tests = drop_tests(pairs, list(probes.values()), level)
    low, high = accuracy_interval(pairs, tests.confidence)
    state = State.STABLE if no_accuracy else accuracy_state(pairs, list(probes.values()), tests)
    repeated = estimate.mean < -max_drop and not no_accuracy and holds_when_repeated(pairs)
    if state is State.STABLE:
        low = min(low, 0.0)  # the exact test found no rise, and it is the one to trust
        state = State.DEGRADED if repeated else state
    written = _token_pairs(a, b, shared)
    # The tokens and the prompts with no key share the false alarms of `changed`.
    keyless = compare_keyless(a, b, shared, level / 2)
    tokens, p_tokens = _token_change(written, level / 2 if keyless else level)
    different = keyless.different if keyless else None
    verdict = state
    if state is State.STABLE and (different or (tokens and tokens.alarmed)):
        verdict = State.CHANGED
    elif no_accuracy and (has_keys or different is None):
        verdict = State.UNRELIABLE
    elif state is State.STABLE and has_keys and (round(estimate.mean, 9) < -max_drop or high < 0):
        verdict = State.WATCH
    by_probe = zip(probes, tests.probes, strict=True)
    comparison = Comparison(
        **_difference(pairs, tests.pooled, has_keys),
        se=estimate.se,
        verdict=verdict,
        low=low,
        high=high,
        confidence=tests.confidence,
        no_accuracy=no_accuracy,
        test="McNemar" if pairs.single else "sign-flip",
        alpha=tests.alpha,
        p_largest_drop=tests.largest,
        p_fisher=tests.fisher,
        smallest_drop=min(1.0, max(smallest_drop(estimate.se), _LEAST_FINDABLE_ITEMS / len(pairs))),
        tokens=tokens,
        p_tokens=p_tokens,
        exploratory=a.origin.dated or b.origin.dated,
        day_noise=pairs.least_noise is not None,
        probes=tuple(ProbeRow(probe=name, **_difference(probes[name], p)) for name, p in by_probe),
        flipped=_flips(a, scored, pairs) if has_keys else (),
        ungraded=tuple(scored[place] for place in np.flatnonzero(~pairs.paired)),
        reworded=reworded,
        a=_counts(a, b, written.a.value),
        b=_counts(b, a, written.b.value),
        max_drop=max_drop,
        repeated=repeated,
        keyless=keyless,
    )
    otherwise = None if no_accuracy else _state_if_excluded_were_wrong(a, b, scored, level)
    return replace(
        _with_decision(comparison, a, b, shared),
        sentence=wording.sentence(comparison, effort_finding(a, b, shared)),
        notices=wording.notices(
            comparison, excluded_as_wrong, None if otherwise is state else otherwise
        ),
    )


def is_undecided(result: Comparison) -> bool:
    """Whether more samples could turn the verdict, so that a live side should be asked again."""
    if result.verdict is State.STABLE:
        return result.delta < -result.max_drop / 2 and result.low < -result.max_drop
    if result.verdict is State.DEGRADED and not result.repeated:
        p_values = (result.p, result.p_largest_drop, result.p_fisher)
        return all(p is None or p > result.alpha / _DECISIVE for p in p_values)
    return result.verdict is State.WATCH


def same_question(one: str | None, other: str | None) -> bool:
    """An unknown question may be any. Spacing and the encoding of accents do not count."""
    if not one or not other or one == other:
        return True
    return unicodedata.normalize("NFC", one).split() == unicodedata.normalize("NFC", other).split()


def _shared_items(a: Side, b: Side) -> tuple[list[str], tuple[str, ...]]:
    """The items that both sides asked, and the ids under which they asked different things."""
    ids = sorted(a.probes.keys() & b.probes.keys())
    reworded = [i for i in ids if not same_question(a.questions.get(i), b.questions.get(i))]
    both = f"{a.origin.label} and {b.origin.label}"
    if not ids:
        first, second = (one_line(min(side.probes), 40) for side in (a, b))
        raise InputError(
            f"{both} have no item in common: one has ids such as '{first}', the other '{second}'.\n"
            "Compare two sides that were asked the same panel or task."
        )
    if len(reworded) == len(ids):
        raise InputError(
            f"{both} have no item in common: they share ids, such as '{one_line(ids[0], 40)}',"
            " but under each the question differs.\n"
            "Compare two sides that were asked the same questions."
        )
    return sorted(set(ids) - set(reworded)), tuple(reworded)


def _why_no_accuracy(a: Side, b: Side, scored: list[str]) -> str | None:
    if not scored:
        return "None of these items has a right answer."
    read = [OUTCOMES.index(Outcome.CORRECT), OUTCOMES.index(Outcome.WRONG)]
    for side in (a, b):
        is_scored = np.isin(list(side.probes), scored)[side.item]
        if np.isin(side.outcome[is_scored], read).any():
            return None
    return _ALL_UNPARSED


def _accuracy_pairs(
    a: Side, b: Side, shared: list[str], excluded_as_wrong: bool
) -> tuple[Pairs, dict[str, Pairs]]:
    """All the pairs, and those of each probe."""
    values_a, values_b = (accuracy_values(side, shared, excluded_as_wrong) for side in (a, b))
    pairs = Pairs(values_a, values_b, len(shared), least_noise((a, b), "accuracy"))
    if not len(pairs):
        raise InputError(
            f"No item has a graded sample in both {a.origin.label} and {b.origin.label}: errors,"
            " refusals and truncated replies stay out of accuracy.\nRun the failing side again."
        )
    names, probe = np.unique([a.probes[item] for item in shared], return_inverse=True)
    present = np.unique(probe[pairs.paired])
    if len(present) > _MOST_PROBES:
        return pairs, {"all": pairs}
    return pairs, {str(names[place]): pairs.within(probe == place) for place in present}


def _state_if_excluded_were_wrong(
    a: Side, b: Side, shared: list[str], level: float
) -> State | None:
    if all(OUTCOMES[place] in GRADED for side in (a, b) for place in np.unique(side.outcome)):
        return None
    pairs, by_probe = _accuracy_pairs(a, b, shared, excluded_as_wrong=True)
    probes = list(by_probe.values())
    return accuracy_state(pairs, probes, drop_tests(pairs, probes, level))


def _token_pairs(a: Side, b: Side, shared: list[str]) -> Pairs:
    values_a, values_b = log_values(a, shared), log_values(b, shared)
    return Pairs(values_a, values_b, len(shared), least_noise((a, b), "output_tokens"))


def _token_change(pairs: Pairs, level: float) -> tuple[Effect | None, float | None]:
    if len(pairs) < 2:
        return None, None
    estimate = pairs.estimate
    p = min(1.0, 2 * drop_p(pairs, 1 if estimate.mean < 0 else -1))
    low, high = (math.expm1(min(bound, 50)) for bound in estimate.interval())
    return Effect(
        signal="output_tokens",
        unit="ratio",
        change=math.expm1(estimate.mean),
        low=low,
        high=high,
        alarmed=p <= level and low * high > 0 and abs(estimate.mean) >= _LEAST_LOG_TOKENS,
    ), p


def _difference(pairs: Pairs, p: float, has_keys: bool = True) -> dict[str, Any]:
    """The fields of a Difference."""
    return {
        "n": len(pairs),
        "accuracy_a": float(pairs.means_a.mean()),
        "accuracy_b": float(pairs.means_b.mean()),
        "delta": float(pairs.differences.mean()),
        "worse": int((pairs.differences < 0).sum()) if has_keys else 0,
        "better": int((pairs.differences > 0).sum()) if has_keys else 0,
        "p": p,
    }


def _flips(a: Side, shared: list[str], pairs: Pairs) -> tuple[Flip, ...]:
    items = [shared[place] for place in np.flatnonzero(pairs.paired)]
    return tuple(
        Flip(
            item=items[place],
            probe=a.probes[items[place]],
            accuracy_a=float(pairs.means_a[place]),
            accuracy_b=float(pairs.means_b[place]),
        )
        for place in np.argsort(pairs.differences, kind="stable")
        if pairs.differences[place]
    )


def _counts(side: Side, other: Side, log_tokens: Floats) -> SideCounts:
    counts = np.bincount(side.outcome, minlength=len(OUTCOMES)).tolist()
    return SideCounts(
        origin=side.origin,
        days=len(np.unique(side.day)),
        outcomes=dict(zip(OUTCOMES, counts, strict=True)),
        output_tokens=float(np.median(np.exp(log_tokens).round())) if len(log_tokens) else None,
        tokens_known=bool((side.amounts["output_tokens"] > 0).any()),
        unpaired=tuple(sorted(side.probes.keys() - other.probes.keys())),
    )


def _with_decision(result: Comparison, a: Side, b: Side, shared: list[str]) -> Comparison:
    paid = Pairs(paid_values(a, shared), paid_values(b, shared), len(shared), None)
    times_a, times_b = (log_values(side, shared, "latency_ms") for side in (a, b))
    timed = Pairs(times_a, times_b, len(shared), None)
    is_priced = 2 * len(paid) >= len(shared) and paid.means_a.sum() > 0
    is_timed = 2 * len(timed) >= len(shared) and len(a.machines | b.machines) < 2
    more = _items_to_decide(result)
    result = replace(
        result,
        cost_ratio=float(paid.means_b.sum() / paid.means_a.sum()) if is_priced else None,
        time_ratio=math.exp(timed.differences.mean()) if is_timed else None,
        items_to_decide=more,
        cost_to_decide=more * float((paid.means_a + paid.means_b).mean())
        if more and is_priced
        else None,
    )
    return replace(result, decision=wording.decision_line(result))


def _items_to_decide(result: Comparison) -> int | None:
    """To rule out the drop that matters or to prove a drop, whichever is nearer."""
    margin = max(result.max_drop + result.delta, -result.delta)
    if not result.is_open or margin <= 0:
        return None
    needed = max(result.n * (_Z * result.se / margin) ** 2, _Z * LEAST_SE_ITEMS / margin)
    return max(10, 10 * math.ceil((needed - result.n) / 10)) if needed < _MOST_ITEMS else None
