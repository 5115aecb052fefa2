"""The arithmetic of a watch on a budget: what to ask each day, and how soon that sees a change.

Nothing here reads the store, so the benchmark can run years of it. docs/method.md has the method.
"""

from calendar import monthrange
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from datetime import date
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

DAYS_A_MONTH = 30.4
_RESERVE = 0.12  # of the budget, which the daily pulses leave alone
_LEANEST = 0.6  # of a usual pulse, which the reserve must leave for each day to come
_LAST_DAY = 1.5  # pulses that it is given, so that a dear one still fits
_MARGIN = 0.03  # of the budget, for replies that are longer than any so far
_IDENTITY_SHARE, _OWN_SHARE = 0.1, 0.5  # of a pulse's money, at most
_CAPS_A_BUDGET, _LEAST_CAP = 450, 256
THINKING_TOKENS = 30  # a shorter reply cannot show a cut in effort
_PRIOR_SAMPLES = 2  # that its probe's accuracy is worth, beside an item's own
_FOR_TOKENS = 0.3  # what a reply's length tells, where an item that is right half the time tells 1
SURVEY_SHARE = 0.2  # of the budget, for one step of the survey
CUT_SHORT = 2.0  # times what it cost, for a reply that the survey's cap cut
# The latest, which tell what each item costs now. One that was too dear is tried again after them.
PRICING_RUNS = 10
LEAST_ITEMS, _FEW = 5, 12
MOST_ROUNDS = 2  # of the reserve, in a day
EFFORT_CUT, DROP = (
    0.3,
    0.15,
)  # what a promise is about: a quarter fewer tokens, in logs, and 15 points
_NEVER, _BASELINE = 60, 21  # days
# Fitted to the benchmark. The reserve makes a day worth more than one run.
_CALLED, _RUNS_A_DAY, _DAY_WEIGHT = 4.6, 2.0, 6.0


class ItemRecord(Struct, frozen=True, kw_only=True):
    """How one item has done."""

    id: str
    probe: str
    usd: float  # for one request
    output_tokens: float
    right: int = 0
    graded: int = 0  # 0 where it has no right answer
    cut: bool = False  # no reply was heard to its end


class Allowance(NamedTuple):
    pulse: float  # dollars for today's
    reserve: float  # that rounds may still take today
    left: float  # which no run may pass


def usual_pulse(budget: float, days: float = DAYS_A_MONTH) -> float:
    return budget * (1 - _RESERVE) / days


def allowance(budget: float, spent: float, today: date) -> Allowance:
    """Money that earlier days did not use goes to the reserve, and never to a larger pulse."""
    days = monthrange(today.year, today.month)[1]
    to_come, left = days - today.day, max(budget * (1 - _MARGIN) - spent, 0)
    usual = usual_pulse(budget, days)
    return Allowance(
        min(usual, left / (to_come + _LAST_DAY)), left - _LEANEST * usual * to_come, left
    )


def survey_cap(budget: float, output_price: float) -> int:
    """A longer reply than this is too dear for a pulse, so the survey need not hear it out."""
    return max(round(budget / _CAPS_A_BUDGET / output_price), _LEAST_CAP)


def doubts(records: Sequence[ItemRecord]) -> dict[str, float]:
    """Each item's expected p(1 − p), under a beta prior at its probe's accuracy."""
    right, graded = Counter[str](), Counter[str]()
    for record in records:
        right[record.probe] += record.right
        graded[record.probe] += record.graded
    found = {}
    for record in records:
        usual = (right[record.probe] + 1) / (graded[record.probe] + 2)
        total = record.graded + _PRIOR_SAMPLES
        share = (record.right + _PRIOR_SAMPLES * usual) / total
        found[record.id] = share * (1 - share) * total / (total + 1) if record.graded else 0.0
    return found


def ranked(records: Sequence[ItemRecord]) -> list[str]:
    """The items that tell most for their price come first.

    Those that the model does not think about take every second place at most, or a cut in effort
    would be lost among them.
    """
    doubt = doubts(records)

    def value(record: ItemRecord) -> float:
        return (4 * doubt[record.id] + _FOR_TOKENS) / max(record.usd, 1e-9)

    best_first = sorted(records, key=lambda record: (-value(record), record.id))
    thinking = deque(r for r in best_first if r.output_tokens >= THINKING_TOKENS)
    quick = deque(r for r in best_first if r.output_tokens < THINKING_TOKENS)
    order = []
    while thinking and quick:
        if value(quick[0]) > value(thinking[0]):
            order.append(quick.popleft())
        order.append(thinking.popleft())
    return [record.id for record in (*order, *thinking, *quick)]


def choose(
    ranking: Sequence[str],
    own: Sequence[str],
    identity: Sequence[str],
    prices: Mapping[str, float],
    usd: float,
) -> list[str]:
    """A day's items. `own` are those that the user added since the ranking was made."""
    if sum(prices[item] for item in (*identity, *own, *ranking)) <= usd:
        return [*identity, *own, *ranking]
    chosen: list[str] = []
    spent = 0.0
    for items, share in ((identity, _IDENTITY_SHARE), (own, _OWN_SHARE), (ranking, 1.0)):
        before = len(chosen)
        for item in items:
            if spent + prices[item] <= share * usd:
                chosen.append(item)
                spent += prices[item]
            elif len(chosen) - before >= _FEW:  # going on would fill it with trivial items
                break
    return chosen


class Promise(NamedTuple):
    """Median days from a change to its alarm, after three weeks of pulses. None: not in 60."""

    items: int
    effort_days: int | None
    drop_days: int | None

    @property
    def is_too_small(self) -> bool:
        return self.effort_days is None and self.drop_days is None


def promise(items: int, thinking: int, doubt: float, token_sd: float) -> Promise:
    """`doubt` is the items' mean p(1 − p), and `token_sd` that of one reply's log tokens."""
    if items < LEAST_ITEMS:
        return Promise(items, None, None)
    # An item that was always right starts to vary as it falls, and one flip alone proves nothing.
    accuracy_sd = sqrt(max(doubt, DROP * (1 - DROP) / 2, 1 / items) / items)
    return Promise(
        items,
        _days(EFFORT_CUT * thinking / items, token_sd / sqrt(items), 0.035) if thinking else None,
        _days(DROP, accuracy_sd, 0.01) if doubt else None,
    )


def _days(shift: float, run_sd: float, day_sd: float) -> int | None:
    """The first day on which the shift is `_CALLED` standard errors from the baseline."""
    for days in range(2, _NEVER):
        runs = days * _RUNS_A_DAY
        variance = run_sd**2 * (1 / runs + 1 / _BASELINE) + day_sd**2 * _DAY_WEIGHT * (
            1 / days + 1 / _BASELINE
        )
        if shift >= _CALLED * sqrt(variance):
            return days
    return None
