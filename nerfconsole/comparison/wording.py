"""A comparison in plain words."""

from collections.abc import Callable, Iterator
from math import ceil

from nerfconsole.comparison.records import Comparison, Figure, Keyless, SideCounts, Standing
from nerfconsole.records import ALARMS, GRADED, Effect, State
from nerfconsole.stats.paired import items_needed
from nerfconsole.text import counted, dollars, listed, one_line, percent, signed, some

_USEFUL_DROP = 0.03
_LEADS = {
    "output_tokens": "uses the fewest tokens",
    "cost_per_correct": "costs least for a correct answer",
    "latency_ms": "is the fastest",
}
# By field of a Standing: its title, and how its numbers are written.
MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "accuracy": ("accuracy, %", lambda share: f"{100 * share:.0f}"),
    "output_tokens": ("output tokens", lambda tokens: f"{tokens:,.0f}"),
    "cost_per_correct": ("$ for 1,000 correct", lambda usd: _short(1000 * usd)),
    "latency_ms": ("seconds", lambda ms: _short(ms / 1000)),
}


def sentence(result: Comparison, about_effort: str | None) -> str:
    a, b = result.a.origin, result.b.origin
    two_models = None not in (a.model, b.model) and a.model != b.model
    parts = [*filter(None, [about_effort]), _accuracy(result, two_models)]
    if result.keyless:
        parts.append(_keyless(result.keyless))
    if result.tokens and result.tokens.alarmed:
        parts.append(_tokens(result.tokens, str(b.model) if two_models else "B"))
    if result.verdict in (State.STABLE, State.CHANGED) and not result.no_accuracy:
        parts.append(_blind_spot(result))
    if two_models and result.verdict in ALARMS:
        parts.append("This is a difference between the two; it does not show that either changed.")
    return " ".join(["Exploratory:", *parts] if result.exploratory else parts)


def _accuracy(result: Comparison, two_models: bool) -> str:
    a, b = result.a.origin.model, result.b.origin.model
    if result.no_accuracy:
        return f"There is no verdict on accuracy. {result.no_accuracy}"
    levels = f"{percent(result.accuracy_a, 1)} in A, {percent(result.accuracy_b, 1)} in B"
    bounds = f"{signed(100 * result.low)} to {signed(100 * result.high)}"
    interval = f"{100 * result.confidence:.3g}%: {bounds}"
    figures = f"{levels}; {interval} points on {counted(result.n, 'paired item')}"
    if result.verdict is State.WATCH:
        return (
            f"Undecided: B scores {-100 * result.delta:.1f} points below A, and these items cannot"
            f" tell that from chance ({figures})."
        )
    if result.verdict not in (State.DEGRADED, State.IMPROVED):
        between = f" between {a} and {b}" if two_models else ""
        return f"No difference in accuracy was found{between} ({figures})."
    worse = result.verdict is State.DEGRADED
    size = f"{abs(100 * result.delta):.1f} points"
    pooled = result.p <= result.alpha and result.high < 0 if worse else result.low > 0
    if not pooled and result.repeated:
        items = counted(result.n, "paired item")
        return f"On these {items}, each asked several times, B scores {size} below A ({levels})."
    if not pooled and len(result.probes) > 1:
        rows = result.probes
        row = min(rows, key=lambda r: r.p) if worse else max(rows, key=lambda r: r.delta * r.n**0.5)
        subject = f"{b} does {'worse' if worse else 'better'} than {a}"
        subject = subject if two_models else f"Accuracy {'fell' if worse else 'rose'}"
        return (
            f"{subject} on some probes, most clearly on {one_line(row.probe, 60)}"
            f" ({signed(100 * row.delta)} points). Over all {counted(result.n, 'paired item')} no"
            f" difference is proven ({levels})."
        )
    if two_models:
        return f"{b} scores {size} {'below' if worse else 'above'} {a} ({figures})."
    return f"Accuracy {'fell' if worse else 'rose'} by {size} ({figures})."


def _keyless(keyless: Keyless) -> str:
    prompts = f"On {counted(keyless.n, 'prompt')} with no key"
    if keyless.different:
        return f"{prompts}, B is different: it has {listed(keyless.differences)}."
    if keyless.different is None:
        return f"{prompts}, there are too few replies to tell; ask with a larger --repeats."
    if keyless.p_wording is None:
        return f"{prompts}, the style is alike; comparing the words takes two replies a side."
    return f"{prompts}, the sides differ from each other no more than from themselves."


def _tokens(tokens: Effect, subject: str) -> str:
    direction = "fewer" if tokens.change < 0 else "more"
    low, high = (signed(bound or 0.0, ".0%") for bound in (tokens.low, tokens.high))
    return (
        f"{subject} uses {abs(tokens.change):.0%} {direction} output tokens (95%: {low} to {high})."
    )


def _blind_spot(result: Comparison) -> str:
    if result.smallest_drop >= 1:
        return "So few items could not have shown a drop of any size."
    return f"A drop of under {100 * result.smallest_drop:.1f} points could have been missed."


def notices(
    result: Comparison, excluded_as_wrong: bool, otherwise: State | None
) -> tuple[str, ...]:
    """`otherwise` is what accuracy would show with excluded samples as wrong, if that differs."""
    lines = [
        *result.a.origin.notices,
        *result.b.origin.notices,
        *_unlike(result),
        *_left_out(result),
        *_excluded(result, excluded_as_wrong, otherwise),
        *_limits(result),
    ]
    return tuple(dict.fromkeys(lines))


def _unlike(result: Comparison) -> Iterator[str]:
    a, b = result.a.origin, result.b.origin
    if a.settings and b.settings and a.settings.get("source") == b.settings.get("source"):
        names = sorted((a.settings.keys() | b.settings.keys()) - {"panel", "tasks"})
        if differing := [name for name in names if a.settings.get(name) != b.settings.get(name)]:
            yield f"The sides were asked differently: {', '.join(differing)}."
    if (result.a.output_tokens is None) and any(side.tokens_known for side in (result.a, result.b)):
        yield "Only one side counts its tokens, so they are not compared."


def _left_out(result: Comparison) -> Iterator[str]:
    for items, why in (
        (result.a.unpaired, "only in A"),
        (result.b.unpaired, "only in B"),
        (result.reworded, "whose question differs between the sides"),
        (result.ungraded, "with no graded sample on one side"),
    ):
        if items:
            yield f"Left out, {counted(len(items), 'item')} {why}: {some(items)}."


def _excluded(result: Comparison, as_wrong: bool, otherwise: State | None) -> Iterator[str]:
    a, b = not_graded(result.a), not_graded(result.b)
    if a or b:
        treatment = "Counted as wrong" if as_wrong else "Kept out of accuracy"
        yield f"{treatment}: {a or 'none'} in A; {b or 'none'} in B."
    if otherwise:
        yield f"Counting those as wrong would change the finding on accuracy to {otherwise}."


def not_graded(side: SideCounts) -> str:
    counts = side.outcomes.items()
    return ", ".join(f"{n:,} {outcome}" for outcome, n in counts if n and outcome not in GRADED)


def _limits(result: Comparison) -> Iterator[str]:
    if result.exploratory:
        yield (
            "Dates picked after seeing the history make a difference look surer than it is;"
            " `status` has the verdict that allows for looking."
        )
    one_day_each = result.a.days == result.b.days == 1
    if result.day_noise:
        assumed = ""
        if one_day_each:
            assumed = ", as the history shows it or else as large as real models have"
        yield f"The interval and p-values include day-to-day noise{assumed}."
    if one_day_each and result.verdict in ALARMS:
        yield "Each side is one day, so this cannot tell a lasting difference from an off day."
    elif not result.day_noise and result.se:
        needed = items_needed(result.se**2 * result.n, _USEFUL_DROP)
        if needed > result.n:
            yield f"Finding a drop of {100 * _USEFUL_DROP:.0f} points takes about {needed:,} items."


def p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.3f}" if p >= 0.001 else f"{p:.1e}"


def ranking_sentence(standings: list[Standing]) -> str:
    """It names a leader only where that side is clear of every other."""
    figures = {side.label: side.accuracy for side in standings if side.accuracy}
    behind = [label for label, figure in figures.items() if figure.best_rank > 1]
    if leader := _leader(standings, "accuracy"):
        parts = [f"{leader} is the most accurate."]
    elif behind:
        verb = "is" if len(behind) == 1 else "are"
        parts = [f"No side is clearly the most accurate, but {listed(behind)} {verb} behind."]
    elif len(figures) > 1:
        parts = [f"These items cannot tell the {len(figures)} sides apart on accuracy."]
    else:
        parts = ["The sides have too few graded items in common to be ranked on accuracy."]
    leads: dict[str, list[str]] = {}
    for measure, lead in _LEADS.items():
        if leader := _leader(standings, measure):
            leads.setdefault(leader, []).append(lead)
    return " ".join([*parts, *(f"{label} {listed(own)}." for label, own in leads.items())])


def _leader(standings: list[Standing], measure: str) -> str | None:
    figures: list[Figure | None] = [getattr(side, measure) for side in standings]
    ranks = [figure.worst_rank for figure in figures if figure]
    clear = len(ranks) == len(standings) and 1 in ranks
    return standings[ranks.index(1)].label if clear else None


def figure_text(standing: Standing, measure: str) -> str:
    """Such as “62 (48–75) #1–3”: the value, its interval and the ranks that are left open."""
    figure: Figure | None = getattr(standing, measure)
    if figure is None:
        return "–"
    value, low, high = map(MEASURES[measure][1], (figure.value, figure.low, figure.high))
    ranks = "–".join(map(str, dict.fromkeys((figure.best_rank, figure.worst_rank))))
    return f"{value} ({low}–{high}) #{ranks}"


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.5 else f"{float(f'{number:.2g}'):g}"


def decision_line(result: Comparison) -> str:
    """Answers “can I move from A to B?”, with quality, cost and speed."""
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
    if result.is_open:
        return f"Undecided: B may be up to {counted(most, 'point')} worse"
    return f"B is no more than {counted(most, 'point')} worse" if most > 0 else "B is no worse"


def _share(ratio: float) -> str:
    return f"{ratio:.0%} of" if ratio < 2 else f"{ratio:,.1f} times"
